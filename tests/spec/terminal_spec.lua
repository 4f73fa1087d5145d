-- Going on with a session where it lives: in the agent's terminal, and in a buffer while a terminal has it too.

local Browser = require("harness.browser")
local agent = require("harness.agent")
local case = require("harness").case
local cli = require("harness.cli")
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")
local transcript = require("harness.transcript")
local wait = require("harness.wait")

local UNIX, REAL = { needs = { "unix" }, scope = "neovims" }, { needs = { "real-host" } }
local SESSION = "session-1234"
local ID = "claude@" .. SESSION

local function session_file(t, session)
  return ("%s/.claude/projects/project/%s.jsonl"):format(t:environment().HOME, session or SESSION)
end

---Adds a turn to a session, as Claude Code does.
local function add_turn(t, prompt, reply, session)
  local function record(kind, content)
    local fields = { type = kind, parentUuid = kind .. prompt, cwd = t.project, timestamp = os.date("!%FT%TZ") }
    return vim.json.encode(vim.tbl_extend("error", fields, { message = { content = content, model = "opus" } }))
  end
  vim.fn.mkdir(vim.fs.dirname(session_file(t)), "p")
  vim.fn.writefile({ record("user", prompt), record("assistant", reply) }, session_file(t, session), "a")
end

local function import_session(t)
  add_turn(t, "Where do herons nest?", "In trees.")
  cli(t, "import", "--agents")
end

---Makes these the only agents on `PATH`. Each writes down how it was run, and ends when it has read a line.
local function installed(t, ...)
  for _, name in ipairs({ ... }) do
    local path = t.dir .. "/bin/" .. name
    local script = '#!/bin/sh\nprintf "%%s\\n" "$(pwd)" "$@" >> "%s/ran"\necho "%s is ready"\nread -r line\n'
    files.write(path, script:format(t.dir, name))
    vim.fn.setfperm(path, "rwx------")
  end
  return { PATH = t.dir .. "/bin" }
end

local function prompts_sent(t)
  return vim.tbl_filter(function(request)
    return request.method == "session/prompt"
  end, vim.tbl_map(vim.json.decode, vim.fn.readfile(t.dir .. "/record")))
end

Browser.case("a key resumes the session in a terminal, which closes with the agent", UNIX, function(t, browser)
  import_session(t)
  local path = { installed(t, "claude").PATH, deps.folder .. "/tools/bin", deps.search_path }
  local nvim = browser:start({ env = { PATH = table.concat(path, deps.separator) } })
  nvim:keys(":CodeCompanionHistory<CR>")
  nvim:wait_for_screen("[claude] Where do")
  nvim:keys("<M-x>")
  nvim:wait_for_screen("claude is ready")
  expect.equal(vim.fn.readfile(t.dir .. "/ran"), { t.project, "--resume", SESSION })
  nvim:keys("<CR>")
  nvim:wait("the terminal to close", "return vim.fn.tabpagenr('$') == 1")
  expect.equal({ nvim:open_chats(), nvim:warnings() }, { 0, {} })
end)

case("a session that is running is shown, and not started again", UNIX, function(t)
  import_session(t)
  local nvim = t:start({ env = installed(t, "claude") })
  nvim:command("CodeCompanionHistory resume session-12")
  nvim:wait_for_screen("claude is ready")
  nvim:keys("<C-\\><C-n>:tabclose<CR>")
  nvim:wait("the tab to close", "return vim.fn.tabpagenr('$') == 1")
  expect.equal(nvim.history.resume_chat(ID), true)
  nvim:wait_for_screen("claude is ready")
  expect.equal(#vim.fn.readfile(t.dir .. "/ran"), 3)
end)

case("without an id it resumes the buffer's session, or else one that is picked", UNIX, function(t)
  import_session(t)
  local nvim = t:start({ env = installed(t, "claude"), history = { picker = "builtin" } })
  nvim:command("CodeCompanionHistory resume")
  nvim:wait_for_screen("[claude] Where do")
  nvim:keys("<CR>")
  nvim:wait_for_screen("claude is ready")
  nvim:keys("<CR>")
  nvim:wait("the terminal to close", "return vim.fn.tabpagenr('$') == 1")
  nvim:restore(ID)
  nvim:command("CodeCompanionHistory resume")
  nvim:wait_for_screen("claude is ready")
  expect.occurs(files.read(t.dir .. "/ran"), SESSION, 2)
end)

case("an option gets the command instead, and a chat of ours opens in a buffer", UNIX, function(t)
  import_session(t)
  t.store:add({ save_id = "ours", prompt = "Hello" })
  local function open_terminal(launch)
    vim.g.launch = vim.json.encode(launch)
  end
  local nvim = t:start({ env = installed(t, "claude"), history = { open_terminal = open_terminal } })
  nvim.history.resume_chat(SESSION)
  local launch = vim.json.decode(nvim:call("return vim.g.launch"))
  expect.fields(launch, { id = ID, agent = "claude", cmd = { "claude", "--resume", SESSION }, cwd = t.project })
  expect.contains(launch.shell, " && claude --resume " .. SESSION)
  nvim:command("CodeCompanionHistory resume ours")
  nvim:wait_for_chat("ours")
  expect.equal(vim.uv.fs_stat(t.dir .. "/ran"), nil)
end)

case("in a chat of ours, resume says why no terminal opens", function(t)
  t.store:add({ save_id = "ours", cwd = t.project, project_root = t.project })
  local nvim = t:start()
  nvim:command("CodeCompanionHistory resume ours")
  nvim:wait_for_chat("ours")
  expect.equal(nvim.notifications, {})
  nvim:command("CodeCompanionHistory resume")
  nvim:wait_for_notification("no agent's session")
end)

case("a session that is gone can be handed to an agent that is installed", UNIX, function(t)
  import_session(t)
  os.remove(session_file(t))
  local nvim = t:start({ env = installed(t, "codex", "pi") })
  nvim:command("CodeCompanionHistory resume " .. ID)
  expect.equal(nvim:choices(), { "Codex", "pi" })
  expect.contains(nvim:call("return Probe.selection.prompt"), "Claude Code no longer has this session")
  nvim:choose("Codex")
  nvim:wait_for_screen("codex is ready")
  local prompt = vim.fn.readfile(t.dir .. "/ran")[2]
  expect.lacks(prompt, "herons")
  expect.contains(files.read(prompt:match("in (/.*%.md)")), "## Me\n\nWhere do herons nest?")
end)

case("the agent's own id names a session in functions, completion and search", { scope = "once" }, function(t)
  add_turn(t, "Where do swifts nest?", "Under roofs.", "session-1299")
  import_session(t)
  local nvim = t:start()
  expect.equal(nvim.history.load_chat("session-123").save_id, ID)
  expect.equal(nvim.history.search("session-123")[1].save_id, ID)
  expect.equal(#nvim:call("return vim.fn.getcompletion('CodeCompanionHistory resume session-12', 'cmdline')"), 2)
  expect.equal(nvim.history.delete_chat("session-12"), false)
  nvim:wait_for_notification('2 ids start with "session-12"')
  expect.equal({ nvim.history.delete_chat(SESSION), nvim.history.undelete_chat("session-123") }, { true, ID })
end)

---The scripted agent as Claude Code's adapter.
local function start_with_agent(t)
  local options = agent.options(t, "loads")
  options.host.adapters.acp.claude_code = options.host.adapters.acp.agent
  return t:start(options)
end

---An editor whose prompt has been held back, because a turn was had in the terminal. Nothing follows the agent.
local function overtaken(t)
  import_session(t)
  vim.fn.writefile({}, t.dir .. "/" .. SESSION)
  local nvim = start_with_agent(t)
  nvim:restore(ID)
  nvim:say("And storks?")
  add_turn(t, "And storks?", "I remember 0 turns.")
  add_turn(t, "And puffins?", "In burrows.")
  nvim:submit("And owls?")
  nvim:choices()
  expect.contains(nvim:call("return Probe.selection.prompt"), "has gone on elsewhere, by 1 turn")
  expect.equal(#prompts_sent(t), 1)
  return nvim
end

case("a session that has moved on is reloaded, with the prompt still to be sent", REAL, function(t)
  local nvim = overtaken(t)
  agent.take_record(t)
  nvim:choose("Reload")
  nvim:wait_for_notification("The session is reloaded")
  expect.occurs(nvim:buffer_text():match("In burrows.*"), "And owls?", 1)
  nvim:keys("<CR>")
  nvim:wait_for_event("CodeCompanionChatDone", 2)
  expect.fields(prompts_sent(t)[1].params, { sessionId = SESSION, prompt = { { type = "text", text = "And owls?" } } })
  expect.contains(files.read(t.dir .. "/record"), "session/load")
  expect.equal({ nvim:save_id(), nvim:open_chats(), t.store:ids(), nvim:warnings() }, { ID, 1, {}, {} })
end)

case("or the prompt goes to a fork, in a session of its own", REAL, function(t)
  local nvim = overtaken(t)
  nvim:choose("fork")
  nvim:wait_for_event("CodeCompanionChatDone", 2)
  local sent = prompts_sent(t)[2].params
  expect.differs(sent.sessionId, SESSION)
  expect.contains(sent.prompt[1].text, "And storks?")
  expect.equal({ sent.prompt[2].text, nvim:open_chats(), nvim:listed_ids() }, { "And owls?", 1, { nvim:save_id() } })
end)

case("or it is sent anyway, and only when that is chosen", REAL, function(t)
  local nvim = overtaken(t)
  nvim:choose(nil)
  nvim:keys("<CR>")
  nvim:choose("anyway")
  nvim:wait_for_event("CodeCompanionChatDone", 2)
  expect.equal({ #prompts_sent(t), prompts_sent(t)[2].params.sessionId }, { 2, SESSION })
end)

case("a chat that began in the editor notices the terminal too, and its session's id names it", REAL, function(t)
  local nvim = start_with_agent(t)
  nvim:open_chat("adapter=claude_code")
  nvim:wait("the agent's session", "return vim.tbl_get(Probe.chat(), 'acp_connection', 'session_id')")
  nvim:say("My name is Ada")
  local id, session = nvim:save_id(), prompts_sent(t)[1].params.sessionId
  add_turn(t, "My name is Ada", "I remember 0 turns.", session)
  add_turn(t, "And puffins?", "In burrows.", session)
  nvim:submit("And owls?")
  nvim:choose("Reload")
  nvim:wait_for_notification("The session is reloaded")
  nvim.history.flush()
  expect.equal(transcript(nvim.history.load_chat(session))[4], "llm: In burrows.")
  expect.equal({ nvim:save_id(), nvim.history.search(session)[1].save_id }, { id, id })
end)

case("only adapters that can run here are offered for a handoff", REAL, function(t)
  local options = agent.options(t, "loads")
  options.env.AGENT, options.host.adapters.http = vim.json.encode({ "no-such-agent" }), { deepseek = "deepseek" }
  local nvim = t:start(options)
  local id = nvim:chat("My name is Ada")
  nvim:command("CodeCompanionHistory handoff")
  expect.equal(nvim:choices(), { "anthropic", "mock", "ollama", "openai_responses", "other" })
  nvim:choose(nil)
  nvim:command("CodeCompanionHistory handoff agent")
  nvim:wait_for_notification("`no-such-agent` is not installed")
  nvim:command("CodeCompanionHistory handoff deepseek")
  nvim:wait_for_notification("$DEEPSEEK_API_KEY is not set")
  expect.equal(nvim:listed_ids(), { id })
end)

local function expect_no_fork(t, nvim, id)
  nvim:wait_for_notification("failed, so you are back in the chat")
  wait("the fork to go", function()
    return vim.deep_equal(t.store:ids(), { id }) and cli(t, "trash", "--json"):find("^%[%]")
  end)
  expect.equal({ nvim:save_id(), nvim:open_chats() }, { id, 1 })
end

case("a handoff whose first request fails leaves no fork, and gives the prompt back", REAL, function(t)
  local nvim = t:start()
  local id = nvim:chat("My name is Ada")
  nvim:command("CodeCompanionHistory handoff other")
  nvim:wait_for_notification("You are now in a fork")
  t.llm.chat:reply({ status = 400 })
  nvim:submit("Who am I?")
  expect_no_fork(t, nvim, id)
  nvim:keys("<CR>")
  expect.occurs(t.llm.chat:wait_for(3).text, "Who am I?", 1)
end)

case("a handoff to an agent that ends at once leaves no fork", REAL, function(t)
  local options = agent.options(t, "loads")
  options.env.AGENT = vim.json.encode({ vim.v.progpath, "--clean", "--headless", "+cquit" })
  local nvim = t:start(options)
  local id = nvim:chat("My name is Ada")
  nvim:command("CodeCompanionHistory handoff agent")
  expect_no_fork(t, nvim, id)
end)

for what, keep in pairs({
  pinned = function(nvim, fork)
    nvim.history.pin_chat(fork)
  end,
  renamed = function(nvim, fork)
    nvim.history.rename_chat(fork, "Mine")
  end,
  ["given an attachment"] = function(nvim, _, other)
    nvim.history.attach_chat(other)
  end,
}) do
  case(("a handoff's fork that was %s stays though its first request fails"):format(what), REAL, function(t)
    t.store:add({ save_id = "other" })
    local nvim = t:start()
    nvim:chat("My name is Ada")
    nvim:command("CodeCompanionHistory handoff other")
    nvim:wait_for_notification("You are now in a fork")
    local fork = nvim:save_id()
    keep(nvim, fork, "other")
    t.llm.chat:reply({ status = 400, body = "{}" })
    nvim:say("Who am I?")
    nvim.history.flush()
    expect.equal(vim.list_contains(nvim:listed_ids(), fork), true)
  end)
end
