-- Chats with an ACP agent, which keeps its own memory.

local case = require("harness").case
local deps = require("harness.deps")
local expect = require("harness.expect")

local REAL = { needs = { "real-host" } }

local function options(t, ability, history)
  local function agent()
    return {
      name = "scripted",
      formatted_name = "Scripted",
      type = "acp",
      roles = { llm = "assistant", user = "user" },
      commands = { default = vim.json.decode(vim.env.AGENT) },
      defaults = { mcpServers = {}, timeout = 20000 },
      parameters = { protocolVersion = 1, clientCapabilities = vim.empty_dict() },
      handlers = {
        form_messages = function(self, messages, capabilities)
          return require("codecompanion.adapters.acp.helpers").form_messages(self, messages, capabilities)
        end,
      },
    }
  end
  local command = { vim.v.progpath, "--clean", "-l", deps.root .. "/tests/profile/acp_agent.lua", t.dir, ability }
  return {
    host = { adapters = { acp = { agent = agent } } },
    env = { AGENT = vim.json.encode(command) },
    history = history,
  }
end

---What the agent has been sent since the last call.
local function take_record(t)
  local record = vim.tbl_map(vim.json.decode, vim.fn.readfile(t.dir .. "/record"))
  os.remove(t.dir .. "/record")
  return record, vim.tbl_map(function(request)
    return request.method
  end, record)
end

local function chat_with_agent(nvim)
  nvim:open_chat("adapter=agent")
  nvim:wait("the agent's session", "return vim.tbl_get(Probe.chat(), 'acp_connection', 'session_id')")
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
    expect.occurs(nvim:buffer_text(), "My name is Ada", 1)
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
