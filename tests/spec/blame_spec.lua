-- From a file or a line to the chats behind it.

local Browser = require("harness.browser")
local case = require("harness").case
local cli = require("harness.cli")
local code = require("harness.code")
local expect = require("harness.expect")

require("harness").scope("once")

local LINES = "local total = price * quantity\nreturn total + shipping\n"

---Saves a chat, as the original plugin would have, in which the second prompt led to `call`.
local function add_chat(t, id, call, result, updated_at)
  local made =
    { id = "c", type = "function", ["function"] = { name = call.name, arguments = vim.json.encode(call.arguments) } }
  local messages = {
    { role = "user", content = "Hello" },
    { role = "llm", content = "Reply on " .. id },
    { role = "user", content = "Asked of " .. id },
    { role = "llm", tools = { calls = { made } }, opts = { visible = false } },
    { role = "tool", content = result, tools = { call_id = "c" } },
    { role = "llm", content = "Done. Reply on " .. id },
  }
  t.store:add({ save_id = id, messages = messages, cwd = t.project, project_root = t.project, updated_at = updated_at })
end

local function add_chats(t)
  local path = t:write("src/Cart.lua", "-- mine\n" .. LINES)
  add_chat(t, "writer", code.create(path, LINES), "Created file `src/Cart.lua` successfully", 1000)
  add_chat(t, "reader", { name = "read_file", arguments = { filepath = "src/Cart.lua" } }, LINES, 2000)
  add_chat(t, "failed", code.create("src/other.lua", LINES), "Failed creating `src/other.lua`", 3000)
  return path
end

local function ids(hits)
  return vim.tbl_map(function(hit)
    return hit.save_id
  end, hits)
end

case("file: and edited: find a path's chats", function(t)
  local path, nvim = add_chats(t), t:start()
  nvim.history.flush()
  for query, expected in pairs({
    ["file:cart.lua"] = { "reader", "writer" },
    ["edited:" .. path] = { "writer" },
    ["file:./src -edited:src"] = { "reader" },
    ["edited:other"] = {},
  }) do
    expect.equal({ query, ids(nvim.history.search(query)) }, { query, expected })
  end
end)

case("a merge leaves the edits with its sources", function(t)
  local path, nvim = add_chats(t), t:start()
  local merged = nvim.history.merge_chats({ "reader", "writer" })
  nvim.history.flush()
  expect.equal(ids(nvim.history.blame(path, 2)), { "writer" })
  expect.equal(nvim.history.rewind_chat(merged, 1, { dry_run = true }).left, {})
end)

case("scripts, the command line and the LLM can ask who wrote a line", { scope = "hosts" }, function(t)
  add_chats(t)
  local nvim = t:start()
  nvim.history.flush()
  local hit = { save_id = "writer", prompt = "Asked of writer", message_index = 3, lines = { 2 } }
  expect.fields(nvim.history.blame("src/Cart.lua", 2)[1], hit)
  expect.equal(nvim.history.blame("src/Cart.lua", 1), {})
  expect.fields(vim.json.decode(cli(t, "blame", "--json", "src/Cart.lua:2"))[1], hit)
  expect.equal(cli(t, "blame", "--json", "src/Cart.lua:1"), "[]")
  expect.contains(cli(t, "blame", "src/Cart.lua:1-3"), "> Asked of writer")
  for place, cause in pairs({ ["src/Cart.lua:9"] = "has no line 9", ["no:1"] = "no such file", x = "a colon" }) do
    expect.contains(select(2, pcall(cli, t, "blame", place)), cause)
  end

  local arguments = { keywords = {}, file = "src/Cart.lua", line = 3 }
  t.llm.chat:reply({ tool_calls = { { name = "history_search", arguments = arguments } } })
  nvim:chat("@{history} Why this line?")
  local told = "Id: writer\n\nIt wrote this line in the turn at offset 22.\n[offset 22] User: Asked of writer"
  expect.contains(t.llm.chat:wait_for(2).text, told)
end)

Browser.case(
  "a selection lists the prompts that wrote it, and <CR> opens that turn",
  { scope = "hosts" },
  function(t, browser)
    local path = add_chats(t)
    local nvim = browser:start({ args = { path } })
    nvim:keys("Ounsaved<Esc>:CodeCompanionHistory blame<CR>")
    nvim:wait_for_notification("No chat is known to have written line 1")
    nvim:keys("jjVj:CodeCompanionHistory blame<CR>")
    expect.contains(nvim:wait_for_screen("Done"), "  2 lines")
    nvim:keys("<CR>")
    nvim:wait_for_chat("writer")
    nvim:wait("the cursor to be on the prompt", "return vim.api.nvim_get_current_line() == 'Asked of writer'")
  end
)

Browser.case("a file's chats are listed, those that edited it first", function(t, browser)
  local nvim = browser:start({ args = { add_chats(t) } })
  nvim:keys(":CodeCompanionHistory file<CR>")
  local screen = browser:wait_for_preview("writer")
  expect.equal(screen:match("## Changed files.-%- `?([%w/.]+)"), "src/Cart.lua")
  expect.lacks(screen, "Chat failed")
  browser:step_to("reader")
end)

case(
  "a line that a tool has just written is known, until it is rewound",
  { needs = { "real-host", "host-19" }, scope = "hosts" },
  function(t)
    local path = t:write("a.lua", "local total = price * quantity\n")
    code.repository(t.project)
    local nvim = t:start(code.unattended())
    local id = nvim:chat("Hello")
    code.turn(
      t,
      nvim,
      "Add tax",
      code.edit(path, "local total = price * quantity", "local total = price * quantity * tax")
    )
    expect.fields(nvim.history.blame(path, 1)[1], { save_id = id, prompt = "Add tax" })
    nvim.history.rewind_chat(id, code.index_of(nvim, id, "Add tax"), { chat = false })
    expect.equal(nvim.history.blame(path, 1), {})
  end
)
