-- Other agents' sessions in the editor: following their folders, and going on with them.

local Browser = require("harness.browser")
local agent = require("harness.agent")
local case = require("harness").case
local cli = require("harness.cli")
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")
local transcript = require("harness.transcript")
local wait = require("harness.wait")

local REAL = { needs = { "real-host" } }
local ID, CODEX = "claude@session-1", "codex@01a2b44a-2566-78e0-9fdc-72a03d86a2e8"
local FOLLOWING = { agents = { "claude" } }

---Adds a turn to a session, as Claude Code does.
local function add_turn(t, prompt, reply, session)
  local path = ("%s/.claude/projects/project/%s.jsonl"):format(t:environment().HOME, session or "session-1")
  local function record(kind, content)
    local fields = { type = kind, parentUuid = kind .. prompt, cwd = t.project, timestamp = os.date("!%FT%TZ") }
    return vim.json.encode(vim.tbl_extend("error", fields, { message = { content = content, model = "opus" } }))
  end
  vim.fn.mkdir(vim.fs.dirname(path), "p")
  vim.fn.writefile({ record("user", prompt), record("assistant", reply) }, path, "a")
end

local function copy_codex(folder)
  for path, content in pairs(files.snapshot(deps.root .. "/tests/fixtures/agents/codex")) do
    files.write(folder .. "/" .. path, content)
  end
end

local function wait_until_found(nvim, query, id)
  wait(("%q to be found in %s"):format(query, id), function()
    return (nvim.history.search(query)[1] or {}).save_id == id
  end)
end

---An editor that has a session about herons, and the scripted agent as Claude Code's adapter.
local function start_with_agent(t, ability)
  add_turn(t, "Where do herons nest?", "In trees.")
  vim.fn.writefile({ vim.json.encode({ prompt = "Where?", reply = "In trees." }) }, t.dir .. "/session-1")
  local options = agent.options(t, ability, FOLLOWING)
  options.host.adapters.acp.claude_code = options.host.adapters.acp.agent
  local nvim = t:start(options)
  wait_until_found(nvim, "herons", ID)
  return nvim
end

local function requests(t, method)
  return vim.tbl_filter(function(request)
    return request.method == method
  end, vim.tbl_map(vim.json.decode, vim.fn.readfile(t.dir .. "/record")))
end

case("new and growing sessions appear, in a folder that is made, removed and made again", function(t)
  local nvim = t:start({ history = FOLLOWING })
  add_turn(t, "Where do herons nest?", "In trees.")
  wait_until_found(nvim, "herons", ID)
  add_turn(t, "And puffins?", "In burrows.")
  wait_until_found(nvim, "burrows", ID)
  vim.fn.delete(t:environment().HOME .. "/.claude", "rf")
  add_turn(t, "Where do swifts nest?", "Under roofs.", "session-2")
  wait_until_found(nvim, "swifts", "claude@session-2")
  add_turn(t, "And storks?", "On chimneys.", "session-2")
  wait_until_found(nvim, "chimneys", "claude@session-2")
  expect.equal({ nvim:listed_ids(), t.store:ids(), nvim:warnings() }, { {}, {}, {} })
  expect.equal(nvim.history.recall("Where do puffins live?")[1].save_id, ID)
  expect.equal(nvim.history.get_stats().chats, 2)
end)

case("a folder comes from the option or the agent's variable, and health names one that is left out", function(t)
  copy_codex(t.dir .. "/elsewhere")
  add_turn(t, "Where do swifts nest?", "Under roofs.")
  for profile, options in pairs({
    default = { history = { agents = { { "codex", dir = t.dir .. "/elsewhere" } } } },
    other = { history = { agents = { "codex" } }, env = { CODEX_HOME = t.dir .. "/elsewhere" } },
  }) do
    local nvim = t:start(vim.tbl_extend("error", options, { profile = profile }))
    wait_until_found(nvim, "herons", CODEX)
    expect.equal(nvim.history.search("swifts"), {})
    nvim:command("checkhealth codecompanion-history")
    expect.contains(nvim:buffer_text(), "The sessions of codex are followed")
    expect.occurs(nvim:buffer_text(), 'Add "claude" to `agents`', profile == "default" and 1 or 0)
  end
end)

case("a wrong entry is named", function(t)
  t:start({ history = { agents = { "claude", "cursor" } } }):wait_for_notification("Option `agents` must be a list of")
end)

case("a title and a pin outlast the next turn, and a deleted session stays away", function(t)
  add_turn(t, "Where do herons nest?", "In trees.")
  local nvim = t:start({ history = FOLLOWING })
  wait_until_found(nvim, "herons", ID)
  nvim.history.rename_chat(ID, "Mine")
  nvim.history.pin_chat(ID)
  add_turn(t, "And puffins?", "In burrows.")
  wait_until_found(nvim, "burrows", ID)
  expect.fields(nvim.history.search("burrows")[1], { title = "Mine", pinned = true })
  nvim.history.delete_chat(ID)
  add_turn(t, "And storks?", "On chimneys.")
  add_turn(t, "Where do swifts nest?", "Under roofs.", "session-2")
  wait_until_found(nvim, "swifts", "claude@session-2")
  expect.equal(nvim.history.search("herons"), {})
  expect.equal(nvim.history.undelete_chat(ID), ID)
  add_turn(t, "And owls?", "In barns.")
  wait_until_found(nvim, "chimneys barns", ID)
end)

Browser.case("the row names the agent, also under a chat filter, and a session can be summarised", function(t, browser)
  add_turn(t, "Where do herons nest?", "Reply on herons")
  cli(t, "import", "--agents")
  local function chat_filter(entry)
    return entry.agent == "claude"
  end
  local nvim =
    browser:open({ history = { chat_filter = chat_filter, summary = { generation_opts = { adapter = "mock" } } } })
  nvim:wait_for_screen("[claude] Where do")
  nvim:keys("<CR>")
  nvim:wait_for_chat(ID)
  nvim.history.generate_summary()
  expect.equal(nvim:wait_for_event("CodeCompanionHistorySummarySaved").summary.chat_id, ID)
end)

Browser.case("a headless run is listed only for a query", function(t, browser)
  add_turn(t, "Where do swifts nest?", "Reply on swifts")
  copy_codex(t:environment().HOME .. "/.codex")
  cli(t, "import", "--agents")
  local nvim = browser:open()
  nvim:wait_for_screen("[claude] Where do")
  expect.lacks(nvim:screen(), "[codex]")
  nvim:keys("is:headless")
  nvim:wait_for_screen("[codex] Write a")
end)

case("the sessions of an excluded folder stay out until it is no longer excluded", function(t)
  add_turn(t, "Where do swifts nest?", "Under roofs.")
  copy_codex(t:environment().HOME .. "/.codex")
  local nvim = t:start({ history = { agents = { "claude", "codex", exclude = { vim.fs.dirname(t.project) } } } })
  wait_until_found(nvim, "herons", CODEX)
  expect.contains(cli(t, "import", "--agents"), "1 from excluded folders left out")
  expect.equal(nvim.history.search("swifts"), {})
  nvim:quit()
  wait_until_found(t:start({ history = FOLLOWING }), "swifts", ID)
end)

case("a refused session is named once, and health counts what was skipped", function(t)
  add_turn(t, "Where do herons nest?", "In trees.")
  files.write(t:environment().HOME .. "/.claude/projects/project/new.jsonl", '{"type":"turn","version":"9.1"}\n')
  local nvim = t:start({ history = FOLLOWING })
  nvim:wait_for_notification("new.jsonl: no message was found in it, only records of unknown kinds: turn")
  nvim = t:restart(nvim)
  add_turn(t, "And puffins?", "In burrows.")
  wait_until_found(nvim, "burrows", ID)
  nvim:command("checkhealth codecompanion-history")
  expect.contains(nvim:buffer_text(), "Claude Code 9.1: 1 record of an unknown kind (turn: 1)")
  expect.equal(nvim:warnings(), {})
end)

case("a turn from the terminal is found while a buffer shows the session, and is in it once after", function(t)
  add_turn(t, "Where do herons nest?", "In trees.")
  local nvim = t:start({ history = FOLLOWING })
  wait_until_found(nvim, "herons", ID)
  nvim:restore(ID)
  add_turn(t, "And puffins?", "In burrows.")
  expect.contains(cli(t, "search", "burrows"), ID)
  expect.occurs(cli(t, "show", ID):match("In trees.*"), "And puffins?", 1)
  nvim:call("Probe.chat():close()")
  wait("the turn to join the copy", function()
    return #nvim.history.load_chat(ID).messages >= 4
  end)
  expect.equal(transcript(nvim.history.load_chat(ID))[4], "llm: In burrows.")
  expect.occurs(cli(t, "show", ID), "And puffins?", 1)
  expect.equal(t.store:ids(), {})
end)

case("a session can be attached to a chat", function(t)
  add_turn(t, "Where do herons nest?", "In trees.")
  cli(t, "import", "--agents")
  local nvim = t:start()
  nvim:open_chat()
  nvim.history.attach_chat(ID)
  nvim:say("What did the agent say?")
  expect.contains(t.llm.chat:last().text, "In trees.")
end)

case("opening a session resumes it in its folder, and it stays one chat", REAL, function(t)
  local nvim = start_with_agent(t, "loads")
  nvim:command("cd " .. t.dir)
  nvim:restore(ID)
  nvim:say("And puffins?")
  expect.fields(requests(t, "session/load")[1].params, { sessionId = "session-1", cwd = t.project })
  expect.equal(requests(t, "session/prompt")[1].params.prompt, { { type = "text", text = "And puffins?" } })
  add_turn(t, "And puffins?", "As the agent has it.")
  add_turn(t, "Where do swifts nest?", "Under roofs.", "session-2")
  wait_until_found(nvim, "swifts", "claude@session-2")
  nvim:say("Unheard by the agent")
  nvim:call("Probe.chat():close()")
  wait_until_found(nvim, '"as the agent has it"', ID)
  expect.equal(
    transcript(nvim.history.load_chat(ID)),
    { "user: Where do herons nest?", "llm: In trees.", "user: And puffins?", "llm: As the agent has it." }
  )
  wait_until_found(nvim, "unheard", ID)
  expect.equal({ t.store:ids(), nvim:warnings() }, { {}, {} })
end)

case("without its adapter a session goes on as a fork, and nothing is sent before the choice", function(t)
  copy_codex(t:environment().HOME .. "/.codex")
  cli(t, "import", "--agents")
  local nvim = t:start()
  local before = transcript(nvim.history.load_chat(CODEX))
  nvim:restore(CODEX)
  nvim:submit("And puffins?")
  nvim:choose(nil)
  expect.equal({ t.llm.chat.requests, nvim:listed_ids() }, { {}, {} })
  nvim:keys("<CR>")
  nvim:choose("other")
  nvim:wait_for_event("CodeCompanionChatDone")
  local request = t.llm.chat:last()
  expect.contains(request.path, "/other/")
  expect.equal(request.body.messages[1].content, "You are a terse assistant.")
  expect.contains(request.text, "I wrote the heron note.")
  -- The stand-in lets nobody change a request.
  if not deps.first_missing({ "real-host" }) then
    expect.contains(request.text, "I called the tool apply_patch")
    expect.lacks(request.raw, "tool_calls")
  end
  expect.occurs(request.text, "And puffins?", 1)
  expect.equal({ nvim:listed_ids(), nvim:open_chats() }, { { nvim:save_id() }, 1 })
  local copy = nvim.history.load_chat(CODEX)
  expect.equal({ transcript(copy), copy.adapter, copy.history.draft }, { before, "codex" })
  expect.equal(t.store:read(nvim:save_id()).history.parent, CODEX)
end)

case("a session that the agent has deleted goes on as a fork, with the transcript", REAL, function(t)
  local nvim = start_with_agent(t, "refuses")
  nvim:restore(ID)
  nvim:wait_for_notification("no longer has this session")
  nvim:submit("And puffins?")
  nvim:choices()
  expect.equal(requests(t, "session/prompt"), {})
  nvim:choose("claude_code")
  nvim:wait_for_event("CodeCompanionChatDone")
  local prompt = requests(t, "session/prompt")[1].params.prompt
  expect.contains(prompt[1].text, "User: Where do herons nest?\n\nAssistant: In trees.")
  expect.equal({ #prompt, prompt[2].text, nvim:listed_ids() }, { 2, "And puffins?", { nvim:save_id() } })
  expect.equal(nvim.history.load_chat(ID).history.acp_session, "session-1")
end)

case("an adapter whose program is not installed counts as not configured", REAL, function(t)
  local nvim = t:restart(start_with_agent(t, "loads"), { env = { AGENT = vim.json.encode({ "no-such-agent" }) } })
  nvim:restore(ID)
  nvim:submit("And puffins?")
  nvim:choose("mock")
  expect.contains(t.llm.chat:wait_for(1).text, "In trees.")
end)

case("handoff forks any chat onto the adapter that is named or chosen", function(t)
  local nvim = t:start()
  local id = nvim:chat("My name is Ada")
  nvim:command("CodeCompanionHistory handoff nowhere")
  nvim:wait_for_notification("there is no adapter `nowhere`")
  expect.equal(nvim:call("return vim.fn.getcompletion('CodeCompanionHistory handoff ot', 'cmdline')"), { "other" })
  nvim:command("CodeCompanionHistory handoff")
  nvim:choose("other")
  nvim:wait_for_notification("You are now in a fork of the chat, on `other`")
  expect.equal(#t.llm.chat.requests, 1)
  nvim:say("Who am I?")
  expect.equal(t.llm.chat:last().body.model, "other-small")
  expect.contains(t.llm.chat:last().text, "My name is Ada")
  expect.equal({ #nvim:listed_ids(), t.store:read(id).adapter }, { 2, "mock" })
end)

case("a handoff sends the latest that fits, and the chat keeps it all", function(t)
  local messages = {}
  for turn = 1, 40 do
    local meta = { cycle = turn }
    table.insert(messages, { role = "user", content = ("Prompt %d."):format(turn), _meta = meta })
    table.insert(messages, { role = "llm", content = ("Some words. "):rep(800), _meta = meta })
  end
  t.store:add({ save_id = "long", messages = messages })
  local nvim = t:start()
  nvim:restore("long")
  nvim:command("CodeCompanionHistory handoff other")
  nvim:wait_for_notification("The oldest parts did not fit")
  nvim:say("Go on")
  local request = t.llm.chat:last()
  expect.contains(request.text, "Prompt 25.")
  expect.lacks(request.text, "Prompt 15.")
  expect.contains(request.text, "left out for lack of room")
  expect.equal(#t.store:read("long").messages, 80)
end)

case("a chat that is handed to an agent reaches it once, as a transcript", REAL, function(t)
  local nvim = t:start(agent.options(t, "loads"))
  nvim:chat("My name is Ada")
  nvim:command("CodeCompanionHistory handoff agent")
  nvim:wait_for_notification("You are now in a fork")
  nvim:say("Who am I?")
  expect.occurs(vim.json.encode(requests(t, "session/prompt")), "My name is Ada", 1)
  expect.equal(nvim:warnings(), {})
end)

case("with memory.agents an agent gets a server that finds the project's other chats", REAL, function(t)
  t.store:add({ save_id = "here", prompt = "Herons at pin 1234", cwd = t.project, project_root = t.project })
  t.store:add({ save_id = "there", prompt = "Herons elsewhere" })
  local options = agent.options(t, "loads", { memory = { agents = true }, redact = { patterns = { [[pin \d+]] } } })
  options.env.PATH = vim.fs.dirname(deps.cli) .. deps.separator .. deps.search_path
  local nvim = t:start(options)
  nvim:open_chat("adapter=agent")
  nvim:wait("the agent's session", "return vim.tbl_get(Probe.chat(), 'acp_connection', 'session_id')")
  nvim:say("What of herons, I ask?")
  local id, servers = nvim:save_id(), requests(t, "session/new")[1].params.mcpServers
  nvim = t:restart(nvim)
  nvim:restore(id)
  nvim:say("Well?")
  expect.equal({ #servers, requests(t, "session/load")[1].params.mcpServers }, { 1, servers })

  local env, answers = {}, ""
  for _, variable in ipairs(servers[1].env) do
    env[variable.name] = variable.value
  end
  local function collect(_, text)
    answers = answers .. (text or "")
  end
  local command = { servers[1].command, unpack(servers[1].args) }
  local server = vim.system(command, { env = env, clear_env = true, stdin = true, stdout = collect })
  local client =
    { protocolVersion = "2025-06-18", capabilities = vim.empty_dict(), clientInfo = { name = "a", version = "1" } }
  for _, message in ipairs({
    { id = 1, method = "initialize", params = client },
    { method = "notifications/initialized" },
    { id = 2, method = "tools/call", params = { name = "history_search", arguments = { keywords = { "herons" } } } },
  }) do
    server:write(vim.json.encode(vim.tbl_extend("error", message, { jsonrpc = "2.0" })) .. "\n")
  end
  wait("the server's answer", function()
    return answers:find('"id":2.*\n')
  end)
  server:write(nil)
  expect.contains(answers, "Herons at [REDACTED")
  expect.lacks(answers, "elsewhere")
  expect.lacks(answers, "I ask")
end)
