-- `search()`: what is found, in what order, and that the index follows the files.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")
local wait = require("harness.wait")

require("harness").scope("once")

local DAY = 86400

local function found(nvim, query, opts)
  return vim.tbl_map(function(hit)
    return hit.save_id
  end, nvim.history.search(query, opts))
end

---Starts Neovim on chats that each have one prompt, the first being the newest.
local function with_prompts(t, prompts)
  for number, prompt in ipairs(prompts) do
    t.store:add({ save_id = tostring(number), title = "Z", prompt = prompt, updated_at = os.time() - number })
  end
  local nvim = t:start()
  nvim.history.flush()
  return nvim
end

local function check(nvim, expected)
  for query, ids in pairs(expected) do
    expect.equal({ [query] = table.concat(found(nvim, query), " ") }, { [query] = ids })
  end
end

case("every word must match, the last as a prefix", function(t)
  check(with_prompts(t, { "evict the oldest entry", "the oldest eviction policy", "entry point" }), {
    ["oldest evict"] = "1 2",
    ["evict oldest"] = "1",
    ["oldest en"] = "1",
    ["p"] = "2 3",
    ['"oldest entry"'] = "1",
    ['"entry oldest"'] = "",
    ['"entry an"'] = "",
    ["oldest -policy"] = "1",
    ['-"the oldest"'] = "3",
  })
end)

case("code, accents and unspaced scripts are found whole or by their parts", function(t)
  local prompts =
    { "call parse_config now", "call parseConfig now", "see src/config.rs", "Un CAFÉ", "画像の色を教えて" }
  check(with_prompts(t, vim.list_extend(prompts, { "如何优化数据库查询", "templates in C++", "plan c" })), {
    parse_config = "1 2",
    parseConfig = "1 2",
    config = "1 2 3",
    ["src/config.rs"] = "3",
    ["config.r"] = "3",
    cafe = "4",
    ["Café"] = "4",
    ["教えて"] = "5",
    ["数据库"] = "6",
    ["库数据"] = "",
    ["C++"] = "7",
  })
end)

case("any run of an expression's parts is found, also from one word into the next", function(t)
  local nvim = with_prompts(t, { "x = this.userService.getUserName(id)", "userService or getUserName" })
  check(nvim, {
    ["Service.get"] = "1",
    ["this.user_service"] = "1",
    ["Service.getUser"] = "1",
    ["UserName(id"] = "1",
    ["userservice.getusername"] = "1",
    ["UserName"] = "1 2",
    ["Service.User"] = "",
    ["Name.user"] = "",
  })
  expect.fields(
    nvim.history.search("Service.get")[1],
    { message_index = 1, snippet = "x = this.userService.getUserName(id)" }
  )
end)

case("a program's colour codes are neither searched nor shown, and stay in the file", function(t)
  local output = "\27[1;31merror\27[0m: mis\27[38;5;200mmatch\27[m\n\27]never ended, trailer"
  t.store:add({
    save_id = "1",
    messages = { { role = "user", content = "Build" }, { role = "tool", content = output } },
  })
  local nvim = t:start()
  nvim.history.flush()
  check(nvim, { ['"error mismatch"'] = "1", ["31m"] = "", trailer = "1", ["\27[1;31merror\27[0m"] = "1" })
  expect.equal(#nvim.history.recall("\27[1;31merror", { scope = "all" }), 1)
  expect.equal(nvim.history.search("error")[1].snippet, "error: mismatch")
  expect.equal(nvim.history.load_chat("1").messages[2].content, output)
end)

case("when nothing matches exactly, titles match fuzzily", function(t)
  t.store:add({ save_id = "title", title = "LRU Cache Eviction" })
  t.store:add({ save_id = "text", title = "Typos", prompt = "cach evicton notice" })
  t.store:add({ save_id = "scattered", title = "Please refuse every vast concert ticket" })
  local nvim = t:start()
  nvim.history.flush()
  check(nvim, { ["lru evct"] = "title", ["cach evicton"] = "text", ["lru evct -cache"] = "", ['"lru evct"'] = "" })
end)

case("a title or a prompt outranks tool output, and system prompts and images are left out", function(t)
  local function add(id, age, message)
    local messages = { { role = "user", content = "Hello" }, message }
    t.store:add({ save_id = id, messages = messages, updated_at = os.time() - age })
  end
  add("tool", 1, { role = "tool", content = "a wombat" })
  add("context", 2, { role = "user", content = "a wombat", opts = { visible = false } })
  add("call", 3, { role = "llm", tools = { calls = { { ["function"] = { name = "grep", arguments = '"wombat"' } } } } })
  add("prompt", 4, { role = "user", content = "first line\nabout a wombat\nlast line" })
  add("system", 0, { role = "system", content = "a wombat" })
  add("image", 0, { role = "user", content = "wombat", opts = { visible = false }, _meta = { tag = "image" } })
  t.store:add({ save_id = "title", title = "Wombat", updated_at = 5 })
  local nvim = t:start()
  nvim.history.flush()
  expect.equal(found(nvim, "wombat"), { "title", "prompt", "call", "tool", "context" })
  expect.equal(found(nvim, "wombat", { limit = 2 }), { "title", "prompt" })
  expect.fields(
    nvim.history.search("wombat")[2],
    { snippet = "about a wombat", message_index = 2, model = "mock-small" }
  )
end)

case("all of a huge tool output is indexed", function(t)
  local padding = ("filler "):rep(20000)
  local output = { role = "tool", content = "opening " .. padding .. "middle " .. padding .. "ending" }
  t.store:add({ save_id = "1", messages = { { role = "user", content = padding .. "typed " .. padding }, output } })
  local nvim = t:start()
  nvim.history.flush()
  check(nvim, { ["opening ending"] = "1", middle = "1", typed = "1" })
end)

case("filters narrow a search, or a listing", function(t)
  local now = os.time()
  t.store:add({ save_id = "a", project_root = "/code/web shop", updated_at = now - DAY, adapter = "other" })
  t.store:add({ save_id = "b", project_root = "/code/api", updated_at = now - 10 * DAY, settings = { model = "big" } })
  t.store:add({ save_id = "c", project_root = "/code/api", updated_at = os.time({ year = 2020, month = 6, day = 1 }) })
  files.write(t.store.dir .. "/summaries/b.md", "Notes on a platypus")
  local nvim = t:start()
  nvim.history.pin_chat("c", true)
  nvim.history.flush()
  check(nvim, {
    [""] = "c a b",
    ["question project:API"] = "b c",
    ['project:"web shop"'] = "a",
    ["project:code"] = "",
    ["adapter:other"] = "a",
    ["-model:big answer"] = "a c",
    ["after:7d"] = "a",
    ["before:7d after:2021-01-01"] = "b",
    ["before:2020-06-02"] = "c",
    ["has:summary"] = "b",
    ["is:pinned"] = "c",
    platypus = "b",
  })
end)

case("text that looks like query syntax is only text", function(t)
  local nvim = with_prompts(t, { "a->b with std::vec", "open http://x AND wait", "NEAR(x) OR not" })
  check(nvim, { ["a->b"] = "1", ["std::vec"] = "1", ["http://x"] = "2", AND = "2", ["NEAR(x"] = "3", ['"'] = "1 2 3" })
  check(nvim, { ["*"] = "1 2 3", ["\255\0"] = "" })
  expect.equal(nvim:warnings(), {})
end)

case("each save, rename and deletion updates the index", function(t)
  local nvim = t:start()
  local id = nvim:chat("About herons")
  nvim:say("And egrets")
  nvim.history.rename_chat(id, "Wading birds")
  nvim.history.flush()
  check(nvim, { ["herons egrets wading"] = id })
  nvim.history.delete_chat(id)
  check(nvim, { herons = "" })
end)

case("files that appear, change or vanish outside Neovim are picked up unasked", { scope = "neovims" }, function(t)
  local nvim = with_prompts(t, { "before" })
  local function wait_for(query, ids)
    wait(query, function()
      return vim.deep_equal(found(nvim, query), ids)
    end)
  end
  t.store:add({ save_id = "new", prompt = "arrival" })
  wait_for("arrival", { "new" })
  t.store:add({ save_id = "1", prompt = "afterwards" })
  wait_for("afterwards", { "1" })
  wait_for("before", {})
  os.remove(t.store:path("new"))
  wait_for("arrival", {})
end)

case("a large store lists from index.json at first, and from its files in the end", function(t)
  local index = {}
  for number = 1, 600 do
    local id = ("%03d"):format(number)
    t.store:add({ save_id = id, title = "True " .. id, prompt = "common word" .. id, updated_at = number })
    index[id] = { save_id = id, title = "Stale", updated_at = number }
  end
  index["600"], index.gone = nil, { save_id = "gone", title = "Gone", updated_at = 1 }
  files.write_json(t.store.dir .. "/index.json", index)
  local nvim = t:start()
  local listed = nvim.history.get_chats()
  expect.equal({ vim.tbl_count(listed), listed["600"].title, listed.gone }, { 600, "True 600" })
  nvim.history.flush()
  expect.equal(t.store:index()["001"].title, "True 001")
  expect.equal(found(nvim, "common", { limit = 3 }), { "600", "599", "598" })
  check(nvim, { word042 = "042" })

  t.store:add({ save_id = "042", title = "Rewritten in place" })
  nvim:wait("the new title", "return Probe.history().get_chats()['042'].title == 'Rewritten in place'")
  t.store:add({ save_id = "arrival" })
  expect.equal(vim.tbl_count(nvim.history.get_chats()), 601)
end)

case("reindex rebuilds the index from the files", function(t)
  local nvim = with_prompts(t, { "kept" })
  nvim:command("CodeCompanionHistory reindex")
  nvim:wait_for_notification("is rebuilt")
  check(nvim, { kept = "1" })
end)

case("code in a tool call is found by every word, and a rules file excludes nothing", function(t)
  local arguments = [[{"content":"import os\nfrobnicate()\n\tcaf\u00e9"}]]
  t.store:add({
    save_id = "1",
    messages = {
      { role = "user", content = "Always use rust", opts = { visible = false }, _meta = { tag = "rules" } },
      { role = "user", content = "Write it" },
      { role = "llm", tools = { calls = { { id = "a", ["function"] = { name = "create", arguments = arguments } } } } },
    },
  })
  local nvim = t:start()
  nvim.history.flush()
  check(nvim, { frobnicate = "1", cafe = "1", nfrobnicate = "", ["write -rust"] = "1" })
  expect.equal(nvim.history.search("frobnicate")[1].snippet, "frobnicate()")
end)

case("a date that is none, or a symbol that no title has, matches nothing", function(t)
  t.store:add({ save_id = "1", title = "Colours 🎨", project_root = "/code/app" })
  t.store:add({ save_id = "2", title = "Plain", updated_at = os.time() })
  check(t:start(), {
    ["before:2099-02-30"] = "",
    ["after:30days"] = "",
    ["after:2020-0"] = "2 1",
    ["🎨"] = "1",
    ["=>"] = "",
    ["project:/code/app/"] = "1",
  })
end)

case("tool:, is:fork, today and yesterday narrow a listing", function(t)
  local call = { role = "llm", tools = { calls = { { id = "a", ["function"] = { name = "grep_search" } } } } }
  local noon = os.time(vim.tbl_extend("force", os.date("*t"), { hour = 12 }))
  t.store:add({ save_id = "today", updated_at = noon, messages = { { role = "user", content = "Look" }, call } })
  t.store:add({ save_id = "eve", updated_at = noon - DAY, prompt = "grep_search", history = { parent = "old" } })
  t.store:add({ save_id = "old", updated_at = noon - 2 * DAY })
  local nvim = t:start()
  nvim.history.flush()
  check(nvim, {
    ["tool:GREP"] = "today",
    ["-tool:grep"] = "eve old",
    ["is:fork"] = "eve",
    ["after:today"] = "today",
    ["after:yesterday"] = "today eve",
    ["before:yesterday"] = "old",
  })
end)

case(
  "reasoning ranks below replies and previews folded, and what was recalled is no hit",
  { scope = "neovims" },
  function(t)
    local function add(id, age, ...)
      t.store:add({
        save_id = id,
        messages = { { role = "user", content = "Hello" }, ... },
        updated_at = os.time() - age,
      })
    end
    add("thought", 1, { role = "llm", content = "Done", reasoning = { content = "First\n\nPerhaps a wombat" } })
    add("reply", 2, { role = "llm", content = "A wombat" })
    local call = { id = "a", ["function"] = { name = "history_search", arguments = '{"keywords":["wombat"]}' } }
    local output = { role = "tool", content = "A wombat", tools = { call_id = "a" } }
    add("recalled", 0, { role = "llm", tools = { calls = { call } } }, output)
    local nvim = t:start({ history = { picker = "builtin" } })
    nvim.history.flush()
    check(nvim, { wombat = "reply thought" })
    nvim:command("CodeCompanionHistory search done")
    nvim:wait_for_screen("> Reasoning: First")
  end
)
