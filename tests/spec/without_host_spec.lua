-- `require("codecompanion-history").setup()`, with no CodeCompanion and beside it.

local Browser = require("harness.browser")
local case = require("harness").case
local code = require("harness.code")
local expect = require("harness.expect")
local files = require("harness.files")
local wait = require("harness.wait")

require("harness").scope("neovims")

local ID, LINE = "claude@session-1", "local total = price * quantity"

local function alone(options)
  return { on = "nothing", alone = options or {} }
end

---Adds a turn to a session, in which Claude Code has written `a.lua`.
local function add_session(t)
  local path = t:write("a.lua", LINE .. "\n")
  local function record(kind, content, more)
    local fields = { type = kind, parentUuid = kind, cwd = t.project, timestamp = os.date("!%FT%TZ") }
    return vim.json.encode(vim.tbl_extend("error", fields, { message = { content = content } }, more or {}))
  end
  local call = { type = "tool_use", id = "c", name = "Write", input = { file_path = path, content = LINE .. "\n" } }
  local account = { toolUseResult = { type = "create", filePath = path, content = LINE .. "\n" } }
  local records = {
    record("user", "Add up the kestrels"),
    record("assistant", { call }),
    record("user", { { type = "tool_result", tool_use_id = "c", content = "File created successfully" } }, account),
    record("assistant", "They are added up."),
  }
  files.write(t:environment().HOME .. "/.claude/projects/project/session-1.jsonl", table.concat(records, "\n") .. "\n")
  return path
end

local function start_following(t)
  local path, nvim = add_session(t), t:start(alone({ agents = { "claude" } }))
  wait("the session to be found", function()
    nvim.history.flush()
    return nvim.history.search("kestrels")[1]
  end)
  return nvim, path
end

case("sessions are followed, found, blamed, exported and rewound", function(t)
  code.repository(t.project)
  local nvim, path = start_following(t)
  expect.fields(nvim.history.blame(path, 1)[1], { save_id = ID, prompt = "Add up the kestrels" })
  expect.contains(files.read(nvim.history.export_chat(ID, { path = t.dir .. "/note.md" })), "They are added up.")
  expect.fields(nvim.history.rewind_chat(ID, 1), { removed = { path } })
  expect.equal({ files.exists(path), nvim:listed_ids() }, { false, {} })
  nvim:command("CodeCompanionHistory rewind undo")
  nvim:wait_for_notification("is undone")
  expect.equal({ files.read(path), nvim:warnings() }, { LINE .. "\n", {} })
end)

case("what needs CodeCompanion says so, and changes nothing", function(t)
  local nvim, path = start_following(t)
  for _, attempt in ipairs({
    "Probe.history().restore_chat(...)",
    "Probe.history().attach_chat(...)",
    "Probe.history().fork_chat(..., 1, { edit = true })",
    "Probe.history().rewind_chat(..., 1, { chat = true })",
    "Probe.history().save_chat()",
    "Probe.history().generate_summary()",
    "vim.cmd('CodeCompanionHistory handoff')",
    "vim.cmd('CodeCompanionHistory continue ' .. ...)",
  }) do
    nvim.notifications = {}
    nvim:call(attempt, ID)
    nvim:wait_for_notification("needs CodeCompanion")
  end
  expect.equal(nvim:call("return vim.fn.getcompletion('CodeCompanionHistory handoff ', 'cmdline')"), {})
  expect.equal({ files.exists(path), nvim:listed_ids() }, { true, {} })
end)

case("a session is read, and the commands then work on it", function(t)
  code.repository(t.project)
  local nvim, path = start_following(t)
  nvim:command("CodeCompanionHistory read session-1")
  nvim:wait_for_screen("They are added up.")
  nvim:command("CodeCompanionHistory rename Kestrels")
  nvim:command("CodeCompanionHistory export " .. t.dir .. "/note.md")
  nvim:wait_for_notification("note.md")
  expect.contains(files.read(t.dir .. "/note.md"), "# Kestrels")
  nvim:command("CodeCompanionHistory changes")
  nvim:wait_for_screen("A a.lua  +1 -0")
  nvim:keys("qU")
  nvim:wait_for_screen("Add up the kestrels  a.lua")
  nvim:keys("<CR>")
  nvim:choose("The code only")
  nvim:wait_for_notification("Rewound 1 file")
  expect.equal(files.exists(path), false)
end)

Browser.case("chats are browsed, searched and read", function(_, browser)
  browser:add_chats("Apple", "Banana")
  local nvim = browser:open(alone({ picker = browser.picker.name }))
  nvim:keys("banana")
  browser:wait_until_gone("Apple")
  browser:wait_for_preview("banana")
  nvim:keys("<CR>")
  nvim:wait("the reader", "return vim.fn.bufname() == 'history://banana'")
  nvim:keys("C")
  nvim:wait_for_notification("needs CodeCompanion")
end)

Browser.case("an empty list stays open for the first sessions", function(t, browser)
  vim.fn.mkdir(t:environment().HOME .. "/.claude/projects/project", "p")
  local nvim = browser:start(alone({ picker = browser.picker.name, agents = { "claude" } }))
  nvim:keys(":CodeCompanionHistory<CR>")
  nvim:wait_for_screen("No chats yet")
  add_session(t)
  nvim:wait_for_screen("Add up the kestrels")
  browser:wait_until_gone("No chats yet")
  expect.equal(nvim.notifications, {})
end)

case("the reader's bar offers no key that needs CodeCompanion", function(t)
  local nvim = start_following(t)
  nvim:command("CodeCompanionHistory read session-1")
  expect.lacks(nvim:wait_for_screen("D changes  R resume"), "C continue")
  nvim = t:restart(nvim, { on = require("harness.deps").default_host })
  nvim:command("CodeCompanionHistory read session-1")
  nvim:wait_for_screen("C continue  R resume")
end)

case("the health check has no complaint", function(t)
  local nvim = t:start(alone())
  nvim:command("checkhealth codecompanion-history")
  expect.contains(nvim:buffer_text(), "0 chats, 0 summaries")
  expect.contains(nvim:buffer_text(), "CodeCompanion is not installed")
  expect.lacks(nvim:buffer_text(), "ADVICE")
end)

case("with the extension too there is one instance, which has the options of both", { scope = "hosts" }, function(t)
  local folder = t.dir .. "/chats"
  local nvim = t:start({ alone = { dir_to_save = folder, icon = "A ", nonsense = 1 }, history = { icon = "B " } })
  local id = nvim:chat("Hello")
  nvim.history.flush()
  expect.equal({ files.exists(("%s/chats/%s.json"):format(folder, id)), #nvim:warnings() }, { true, 1 })
  expect.contains(nvim:call("return vim.fn.bufname()"), "B Hello")
  local names = nvim:call("return vim.tbl_keys(require('codecompanion._extensions.history').exports)")
  for _, name in ipairs(names) do
    expect.equal(nvim:call("return require('codecompanion-history')[...] == Probe.history()[...]", name), true)
  end
end)

case("a host that is loaded lazily is left alone until a chat is continued", { scope = "hosts" }, function(t)
  t.store:add({ save_id = "1", prompt = "About kestrels", reply = "They hover." })
  local nvim = t:start({ alone = {}, is_host_lazy = true })
  nvim.history.flush()
  nvim:keys(":CodeCompanionHistory search kestrels<CR>")
  nvim:wait_for_screen("They hover.")
  expect.equal(nvim:call("return package.loaded.codecompanion ~= nil"), false)
  nvim:keys("<CR>")
  nvim:wait_for_chat("1")
  nvim:say("And then?")
  expect.contains(t.llm.chat:last().text, "They hover.")
end)
