-- `recall()` and the tools through which an LLM reads earlier chats.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")

local SEARCH_BYTES, READ_BYTES = 12000, 24000

local function add_chats(t)
  local function add(id, title, prompt, reply, more)
    t.store:add(
      vim.tbl_extend(
        "force",
        { save_id = id, title = title, prompt = prompt, reply = reply, project_root = t.project },
        more or {}
      )
    )
  end
  add("cache", "Cache design", "Which entries should we be evicting?", "Evict the least recently used.")
  add(
    "deploy",
    "Releases",
    "How is the service deployed?",
    "With a blue-green switch.",
    { updated_at = os.time({ year = 2021, month = 3, day = 14 }) }
  )
  add("rollout", "Releases", "How is the service deployed?", "By hand.")
  add("elsewhere", "Other project", "Eviction of tenants", "Secret.", { project_root = "/elsewhere" })
  add("japanese", "質問", "データベースの接続が遅い", "接続プールを使います。")
  files.write(t.store.dir .. "/summaries/cache.md", "We chose LRU.")
end

local function recalled(nvim, question, opts)
  return vim.tbl_map(function(hit)
    return hit.save_id
  end, nvim.history.recall(question, opts))
end

---Has the LLM call a tool, and returns what it was told.
local function call(t, nvim, prompt, name, arguments)
  t.llm.chat:reply({ tool_calls = { { name = name, arguments = arguments } } }, "Done.")
  nvim:say(prompt)
  local messages = t.llm.chat:last().body.messages
  local result = messages[#messages].content
  return type(result) == "string" and result or result[1].content
end

case("recall ranks for a question in plain language, by stems, dates and summaries", { scope = "once" }, function(t)
  add_chats(t)
  local nvim = t:start()
  nvim.history.flush()
  expect.equal(recalled(nvim, "What did we decide about eviction?"), { "cache" })
  expect.equal(#recalled(nvim, "What did we decide about eviction?", { scope = "all" }), 2)
  expect.equal(recalled(nvim, "how did we deploy in March 2021", { limit = 1 }), { "deploy" })
  expect.equal(recalled(nvim, "was it lru?"), { "cache" })
  expect.equal(recalled(nvim, "接続はなぜ遅かった"), { "japanese" })
  expect.equal(recalled(nvim, '"(*'), {})
  expect.fields(
    nvim.history.recall("least recent")[1],
    { snippet = "Evict the least recently used.", message_index = 2 }
  )
end)

for _, adapter in ipairs({ "mock", "anthropic" }) do
  local needs = { needs = adapter ~= "mock" and { "real-host" } or {} }
  case("@{history} searches and reads under " .. adapter .. ", and the user sees one line", needs, function(t)
    add_chats(t)
    local nvim = t:start()
    nvim:open_chat("adapter=" .. adapter)
    local found = call(t, nvim, "@{history} What about eviction?", "history_search", { keywords = { "eviction" } })
    expect.contains(found, "Title: Cache design\nDate: " .. os.date("%Y-%m-%d", os.time() - 3600) .. "\nId: cache")
    expect.contains(found, "Summary: We chose LRU.")
    expect.contains(found, "Assistant: Evict the least recently used.")
    expect.occurs(found, "<memory>", 1)
    -- v20 draws the line itself.
    local has_tool_lines = nvim:call("return Probe.chat().tool_calls ~= nil")
    expect.contains(
      nvim:buffer_text(),
      has_tool_lines and "history_search" or 'Recalled 1 earlier chat: "Cache design"'
    )
    expect.lacks(nvim:buffer_text(), "least recently")
    expect.contains(call(t, nvim, "Read it", "history_read", { id = "deploy" }), "Assistant: With a blue-green switch.")
  end)

  case("@{memory} is ours under " .. adapter .. " when the name is claimed", needs, function(t)
    add_chats(t)
    local nvim = t:start({ history = { memory = { claim_name = true } } })
    nvim:open_chat("adapter=" .. adapter)
    expect.contains(call(t, nvim, "@{memory} Eviction?", "memory", { keywords = { "evict" } }), "We chose LRU.")
    expect.contains(t.llm.chat:last().raw, '"keywords"')
    expect.lacks(t.llm.chat:last().raw, "memory_2025")
  end)
end

case(
  "unclaimed, @{memory} stays the host's, but a chat saved with the original's can call that",
  { needs = { "real-host" } },
  function(t)
    add_chats(t)
    local parameters = { type = "object", properties = { keywords = { type = "array", items = { type = "string" } } } }
    t.store:add({
      save_id = "old",
      cwd = t.project,
      project_root = t.project,
      in_use = { memory = true },
      schemas = {
        ["<tool>memory</tool>"] = { type = "function", ["function"] = { name = "memory", parameters = parameters } },
      },
      context_items = { { id = "<tool>memory</tool>", source = "tool" } },
    })
    local nvim = t:start()
    nvim:chat("@{memory} Hello")
    expect.equal(t.llm.chat:last().body.tools[1]["function"].parameters.properties.keywords, nil)
    nvim:restore("old")
    expect.contains(call(t, nvim, "Eviction?", "memory", { keywords = { "evict" }, count = 1 }), "We chose LRU.")
  end
)

case("@{history} names its tools to the LLM", { needs = { "real-host" } }, function(t)
  t:start():chat("Use @{history} now")
  expect.contains(t.llm.chat:last().text, "Use the history_search and history_read tools now")
end)

case("both tools keep to memory.scope", { scope = "once" }, function(t)
  add_chats(t)
  for scope, times in pairs({ project = 0, all = 1 }) do
    local nvim = t:start({ history = { memory = { scope = scope } } })
    nvim:open_chat()
    expect.occurs(call(t, nvim, "@{history} Go", "history_search", { keywords = { "tenants" } }), "Secret.", times)
    expect.occurs(call(t, nvim, "Go", "history_read", { id = "elsewhere" }), "Secret.", times)
    expect.contains(call(t, nvim, "Go", "history_read", { id = "../index" }), "no earlier chat")
  end
end)

case("what an earlier chat recalled is not recalled from it", function(t)
  add_chats(t)
  local nvim = t:start()
  nvim:open_chat()
  call(t, nvim, "@{history} Look it up", "history_search", { keywords = { "evict" } })
  local asker = nvim:save_id()
  nvim:open_chat()
  expect.lacks(call(t, nvim, "@{history} Again", "history_search", { keywords = { "evict", "recently" } }), asker)
  expect.lacks(call(t, nvim, "Read", "history_read", { id = asker }), "recently")
end)

case("answers keep within the budget, and reading goes on from an offset", { scope = "once" }, function(t)
  for number = 1, 30 do
    t.store:add({
      save_id = "long" .. number,
      project_root = t.project,
      prompt = ("語 kestrel "):rep(3000),
      reply = "The end",
    })
  end
  local nvim = t:start({ history = { memory = { tool_opts = { default_num = 3 } } } })
  nvim:open_chat()
  expect.occurs(call(t, nvim, "@{history} Go", "history_search", { keywords = "kestrel" }), "<memory>", 3)
  local many = call(t, nvim, "Go", "history_search", { keywords = { "kestrel" }, count = 1000 })
  expect.occurs(many, "<memory>", 25)
  local page = call(t, nvim, "Go", "history_read", { id = "long1" })
  expect.equal({ #many <= SEARCH_BYTES, #page <= READ_BYTES }, { true, true })
  local rest = call(t, nvim, "Go", "history_read", { id = "long1", offset = tonumber(page:match("from offset (%d+)")) })
  expect.contains(rest, "Assistant: The end")
  expect.occurs(call(t, nvim, "Go", "history_search", { keywords = {} }), "<memory>", 3)
end)

---A program in VectorCode's place, which records its arguments and whether the last is a file.
local function vectorcode(t, ending, more)
  local script = ('#!/bin/sh\nfor last; do :; done\necho "$* $(test -f "$last" && echo exists)" >> %s/calls\n%s\n'):format(
    t.dir,
    ending
  )
  local program = t:write("vectorcode", script)
  vim.uv.fs_chmod(program, 448)
  local memory = vim.tbl_extend("force", { backend = "vectorcode", vectorcode_exe = program }, more or {})
  return { history = { memory = memory } }
end

case("VectorCode indexes summaries, answers searches, and forgets a summary before it goes", function(t)
  add_chats(t)
  local folder = t.store.dir .. "/summaries"
  local answer = [[echo '[{"path": "cache.md", "document": "We chose LRU."}, {"path": "gone.md"}]']]
  local nvim = t:start(vectorcode(t, answer, { index_on_startup = true }))
  nvim:wait_for_notification("Indexed for")
  nvim:open_chat()
  local found = call(t, nvim, "@{memory} Go", "memory", { keywords = { "--help", "nothing alike" }, count = 2 })
  expect.occurs(found, "<memory>", 1)
  expect.contains(found, "We chose LRU.")
  nvim.notifications = {}
  nvim.history.generate_summary()
  nvim:wait_for_notification("Indexed for")
  nvim.history.delete_summary("cache")
  local common = (" --project_root %s --pipe -- "):format(folder)
  expect.equal(vim.fn.readfile(t.dir .. "/calls"), {
    "vectorise" .. common .. folder .. "/*.md ",
    "query -n 2" .. common .. "--help nothing alike ",
    "vectorise" .. common .. folder .. "/" .. nvim:save_id() .. ".md exists",
    "files rm" .. common .. folder .. "/cache.md exists",
  })
end)

for cause, options in pairs({
  ["cannot be run"] = function(t)
    return vectorcode(t, "", { vectorcode_exe = "no-such-program" })
  end,
  ["status 3: No database"] = function(t)
    return vectorcode(t, "echo 'No database' >&2; exit 3")
  end,
}) do
  case(
    "a VectorCode that fails (" .. cause .. ") gives a message and the built-in results",
    { scope = "once" },
    function(t)
      add_chats(t)
      local nvim = t:start(options(t))
      nvim:open_chat()
      expect.contains(call(t, nvim, "@{history} Go", "history_search", { keywords = { "blue-green" } }), "Id: deploy")
      expect.equal(#nvim:warnings(), 1)
      expect.contains(nvim:warnings()[1], cause)
    end
  )
end
