-- Chats with an ACP agent, which keeps its own memory.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")
local options = require("harness.agent").options
local transcript = require("harness.transcript")

local REAL = { needs = { "real-host" } }
local REAL_19 = { needs = { "real-host", "host-19" } }

---What the agent has been sent since the last call.
local function take_record(t)
  local record = vim.tbl_map(vim.json.decode, vim.fn.readfile(t.dir .. "/record"))
  os.remove(t.dir .. "/record")
  return record, vim.tbl_map(function(request)
    return request.method
  end, record)
end

local function open_agent(nvim, more)
  nvim:open_chat("adapter=agent " .. (more or ""))
  nvim:wait("the agent's session", "return vim.tbl_get(Probe.chat(), 'acp_connection', 'session_id')")
end

local function chat_with_agent(nvim, more)
  open_agent(nvim, more)
  nvim:say("My name is Ada")
  return nvim:save_id()
end

case("a restored chat resumes its session, in its directory, with one agent", REAL, function(t)
  local nvim = t:start(options(t, "loads"))
  local id = chat_with_agent(nvim)
  for turns = 1, 2 do
    nvim = t:restart(nvim, { cwd = t.dir })
    take_record(t)
    nvim:restore(id)
    nvim:say("Who am I?")
    local record, methods = take_record(t)
    expect.equal(methods, { "initialize", "session/load", "session/prompt" })
    expect.equal({ record[2].cwd, record[2].params.cwd }, { t.project, t.project })
    expect.equal(record[3].params.prompt, { { type = "text", text = "Who am I?" } })
    expect.contains(nvim:buffer_text(), ("I remember %d turns."):format(turns))
    expect.occurs(nvim:buffer_text(), "I remember 0 turns.", 1)
    expect.occurs(nvim:buffer_text(), "\nMy name is Ada", 1)
    expect.equal(nvim:warnings(), {})
    vim.fn.writefile({}, t.dir .. "/record")
  end
end)

for _, ability in ipairs({ "cannot", "refuses" }) do
  case("an agent that loads nothing (" .. ability .. ") gets the transcript, once", REAL, function(t)
    local nvim = t:start(options(t, ability))
    local id = chat_with_agent(nvim)
    nvim = t:restart(nvim)
    take_record(t)
    nvim:restore(id)
    nvim:wait_for_notification("cannot load this chat's session")
    nvim:say("Who am I?")
    nvim:say("And now?")
    local record = take_record(t)
    local first, second = record[#record - 1].params.prompt, record[#record].params.prompt
    expect.contains(first[1].text, "## Me\n\nMy name is Ada\n\n## Assistant\n\nI remember 0 turns.")
    expect.equal({ first[2].text, second }, { "Who am I?", { { type = "text", text = "And now?" } } })
    nvim:quit()
    expect.equal(t.store:read(id).history.acp_session, record[#record].params.sessionId)
  end)
end

case("a fork does not share its parent's session", REAL, function(t)
  local nvim = t:start(options(t, "loads"))
  nvim:restore(nvim.history.fork_chat(chat_with_agent(nvim)))
  nvim:say("Who am I?")
  local record, methods = take_record(t)
  expect.equal(vim.list_slice(methods, 4), { "initialize", "session/new", "session/prompt" })
  expect.contains(record[6].params.prompt[1].text, "My name is Ada")
end)

case("with an agent and nothing else set, the title is local and a summary names the option", REAL, function(t)
  local nvim = t:start(options(t, "loads", { auto_generate_title = true }))
  chat_with_agent(nvim)
  nvim.history.generate_summary()
  nvim:wait_for_notification("summary.generation_opts.adapter")
  expect.equal({ nvim:buffer_name(), #nvim:warnings(), t.llm.background.requests }, { "✨ My name is Ada", 1, {} })
end)

case("with an agent, titles come from the configured adapter", REAL, function(t)
  chat_with_agent(
    t:start(options(t, "loads", { auto_generate_title = true, title_generation_opts = { adapter = "mock" } }))
  )
  t.store:wait_for("Scripted Title")
end)

case("an agent that fails to start once does not cost the chat its session", REAL, function(t)
  local nvim = t:start(options(t, "loads"))
  local id = chat_with_agent(nvim)
  nvim = t:restart(nvim, { env = { AGENT = vim.json.encode({ "no-such-agent" }) } })
  local session = assert(t.store:read(id).history.acp_session)
  nvim:restore(id)
  nvim:say("Who am I?")
  nvim.history.flush()
  expect.equal(t.store:wait_for("Who am I?").history.acp_session, session)
  -- The host shows the failure as a Lua error.
  nvim.notifications = {}
end)

case("the model, the mode, other options and the command come back, over the config's", REAL_19, function(t)
  local nvim = t:start(options(t, "loads"))
  local id = chat_with_agent(nvim, "command=careful")
  nvim:call(function()
    for option, value in pairs({ model = "large", mode = "plan", effort = "high" }) do
      Probe.chat().acp_connection:set_config_option(option, value)
    end
  end)
  nvim = t:restart(nvim)
  nvim:restore(id)
  nvim:say("Your options?")
  expect.contains(nvim:buffer_text(), "large plan high --careful")
  expect.equal({ nvim.history.get_chats()[id].model, nvim:warnings() }, { "large", {} })
end)

case("the host's session events fire round the load", REAL_19, function(t)
  local nvim = t:start(options(t, "loads"))
  local id = chat_with_agent(nvim)
  nvim = t:restart(nvim)
  nvim:restore(id)
  expect.equal(nvim:wait_for_event("CodeCompanionACPSessionPost").session_id, t.store:read(id).history.acp_session)
  expect.equal(#nvim:events("CodeCompanionACPSessionPre"), 1)
end)

for ability, method in pairs({ null = "session/load", resumes = "session/resume" }) do
  case(("an agent that answers %s (%s) goes on in its session"):format(method, ability), REAL, function(t)
    local nvim = t:start(options(t, ability))
    local id = chat_with_agent(nvim)
    nvim = t:restart(nvim)
    take_record(t)
    nvim:restore(id)
    nvim:say("Who am I?")
    local _, methods = take_record(t)
    expect.equal({ methods[2], vim.list_contains(methods, "session/new") }, { method, false })
    expect.contains(nvim:buffer_text(), "I remember 1 turns.")
    expect.equal(nvim:warnings(), {})
  end)
end

case("an agent's title replaces a local one, and never the user's", REAL_19, function(t)
  local nvim = t:start(options(t, "loads"))
  local id = chat_with_agent(nvim)
  nvim:say("Name this")
  t.store:wait_for("Named by the agent")
  nvim.history.rename_chat(id, "Mine")
  nvim:say("Name this")
  nvim.history.flush()
  expect.equal({ t.store:read(id).title, nvim:buffer_name() }, { "Mine", "✨ Mine" })
end)

case("after gx the agent remembers nothing, and each chat has its own session", REAL, function(t)
  local nvim = t:start(options(t, "loads"))
  local first = chat_with_agent(nvim)
  nvim:keys("gx")
  nvim:say("Who am I?")
  nvim.history.flush()
  expect.contains(nvim:buffer_text(), "I remember 0 turns.")
  expect.differs(t.store:read(nvim:save_id()).history.acp_session, t.store:read(first).history.acp_session)
  expect.equal(nvim:warnings(), {})
end)

local function resume(nvim, title)
  open_agent(nvim)
  nvim:call(function()
    require("codecompanion.interactions.chat.slash_commands.builtin.resume")
      .new({ Chat = Probe.chat(), config = {} })
      :execute()
  end)
  nvim:choose(title)
  nvim.history.flush()
end

case("what /resume shows is saved, and is not sent again", REAL_19, function(t)
  vim.fn.writefile({ vim.json.encode({ prompt = "the terminal", reply = "Said there." }) }, t.dir .. "/session-1")
  local nvim = t:start(options(t, "loads"))
  resume(nvim, "About the terminal")
  local stored = t.store:read(nvim:save_id())
  expect.equal(transcript(stored), { "user: the terminal", "llm: Said there." })
  expect.equal({ stored.title, stored.history.acp_session }, { "About the terminal", "session-1" })
  nvim:say("Go on")
  local record = take_record(t)
  expect.equal(record[#record].params.prompt, { { type = "text", text = "Go on" } })
end)

case("/resume of a session that is one of our chats makes no second copy", REAL_19, function(t)
  local nvim = t:start(options(t, "loads"))
  local id = chat_with_agent(nvim)
  nvim = t:restart(nvim)
  local later = vim.json.encode({ prompt = "From the terminal", reply = "Noted." })
  vim.fn.writefile({ later }, t.dir .. "/" .. t.store:read(id).history.acp_session, "a")
  resume(nvim, "About My name is Ada")
  nvim:say("Who am I?")
  expect.equal(nvim:listed_ids(), { id })
  expect.equal(vim.list_slice(transcript(t.store:read(id)), 2, 5), {
    "llm: I remember 0 turns.",
    "user: From the terminal",
    "llm: Noted.",
    "user: Who am I?",
  })
end)

case("/resume finds our copy of a session among any number of chats", REAL_19, function(t)
  for number = 1, 110 do
    t.store:add({ save_id = "other-" .. number, updated_at = os.time() })
  end
  local record = { type = "user", parentUuid = "a", sessionId = "session-1", timestamp = "2020-01-01T00:00:00Z" }
  record.message = { content = "the terminal" }
  require("harness.cli")(t, "import", files.write(t.dir .. "/claude/session-1.jsonl", vim.json.encode(record) .. "\n"))
  vim.fn.writefile({ vim.json.encode({ prompt = "the terminal", reply = "Said there." }) }, t.dir .. "/session-1")
  local nvim = t:start(options(t, "loads"))
  resume(nvim, "About the terminal")
  expect.equal(nvim:save_id(), "claude@session-1")
end)

case("the blank chat that continue_last_chat replaces starts no agent", REAL, function(t)
  local start = options(t, "loads", { continue_last_chat = true })
  start.host.interactions = { chat = { adapter = "agent" } }
  local nvim = t:start(start)
  nvim:open_chat()
  nvim:say("My name is Ada")
  local id = nvim:save_id()
  nvim = t:restart(nvim)
  take_record(t)
  nvim:open_chat()
  nvim:wait_for_chat(id)
  nvim:say("Who am I?")
  expect.equal(select(2, take_record(t)), { "initialize", "session/load", "session/prompt" })
end)

case("an agent's tool calls are still shown after a restart", REAL, function(t)
  local nvim = t:start(options(t, "loads"))
  local id = chat_with_agent(nvim)
  nvim:say("Look around")
  nvim:settle()
  local before = vim.trim(nvim:buffer_text()):match("## Me.*")
  expect.contains(before, "List the files")
  nvim = t:restart(nvim)
  nvim:restore(id)
  expect.equal(vim.trim(nvim:buffer_text()):match("## Me.*"), before)
end)

case("an agent is sent an attached chat, once", REAL, function(t)
  t.store:add({ save_id = "1", reply = "The key is under the mat" })
  local nvim = t:start(options(t, "loads"))
  open_agent(nvim)
  nvim.history.attach_chat("1")
  nvim:say("Where is it?")
  nvim:say("Sure?")
  expect.occurs(vim.json.encode((take_record(t))), "under the mat", 1)
end)
