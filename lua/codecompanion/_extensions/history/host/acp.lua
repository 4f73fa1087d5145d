-- An agent keeps its own memory, in an ACP session. A restored chat returns to that session, or else tells the agent
-- what was said.
local agent = require("codecompanion._extensions.history.host.compat.agent")
local compat = require("codecompanion._extensions.history.host.compat")
local notify = require("codecompanion._extensions.history.notify")

local M = {}

---As long as the host itself waits for an agent.
local PATIENCE_MS = 20000

---@class CCH.AgentSession
---@field id? string
---@field options CCH.AgentOption[]

---@class CCH.AcpState: CCH.AgentSession what was stored, which stands until a prompt has gone to another session
---@field connection? table
---@field is_resumed? boolean nil until the agent has answered
---@field has_prompted? boolean
---@field is_copy? boolean whether the chat is our copy of that session, and so can have no other

---@param chat CCH.Chat
---@param state CCH.HostState
---@return CCH.AgentSession
local function current(chat, state)
  local restored, connection = state.acp, chat.acp_connection
  local waiting = restored and not restored.has_prompted and restored or nil
  -- The host forgets the session when the agent ends, which at exit comes before our last save.
  if connection and connection.session_id and not (waiting and waiting.is_resumed == nil) then
    local options = agent.options(connection)
    options = not options[1] and restored and restored.options or options
    state.acp_seen = { id = waiting and waiting.id or connection.session_id, options = options }
  end
  return state.acp_seen or restored or { options = {} }
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@return table extras the agent's part of the chat's `history` fields
function M.capture(chat, state)
  local session, commands = current(chat, state), chat.adapter.commands or {}
  local first = session.options[1]
  return {
    acp_session = session.id,
    acp_model = first and first.category == "model" and first.value or nil,
    acp_options = first and session.options,
    acp_command = vim.iter(vim.spairs(commands)):find(function(name, command)
      return name ~= "selected" and command == commands.selected and command ~= commands.default
    end),
  }
end

---Asks for the stored session. `session/resume` spares the agent a replay of what the buffer shows already.
---@param connection table
---@param send function
---@param params table of a request for a new session
---@param id string
---@return table? result like that of `session/new`
local function return_to(connection, send, params, id)
  local can = vim.tbl_get(connection, "_agent_info", "agentCapabilities") or {}
  local can_resume = type(vim.tbl_get(can, "sessionCapabilities", "resume")) == "table"
  for _, method in ipairs({ can_resume and "session/resume", can.loadSession == true and "session/load" }) do
    -- The host drops updates for any session but its own.
    connection.session_id = id
    local result = method and send(connection, method, vim.tbl_extend("force", params, { sessionId = id }))
    connection.session_id = nil
    if result then
      -- Agents may answer `null`.
      return vim.tbl_extend("force", type(result) == "table" and result or {}, { sessionId = id })
    end
  end
end

---@param connection table
---@param options CCH.AgentOption[]
local function set_options(connection, options)
  local lost = vim.iter(options):map(function(option)
    return not agent.set_option(connection, option) and ("`%s`"):format(option.value) or nil
  end)
  local names = lost:join(", ")
  if names ~= "" then
    notify.warn("The agent goes on without what this chat had chosen: " .. names)
  end
end

---The host would put the config's choices back over the chat's own.
---@param defaults table an adapter's
---@param options CCH.AgentOption[]
local function drop_defaults(defaults, options)
  for _, option in ipairs(options) do
    if option.category == "model" or option.category == "mode" then
      defaults[option.category] = nil
    end
    if option.category and defaults.session_config_options then
      defaults.session_config_options[option.category] = nil
    end
  end
end

---A connection, not yet started, that works in the chat's directory and returns to its session when the host asks
---for a new one. The host brings it up as it would its own, with the same events and one agent process.
---@param chat CCH.Chat
---@param restored CCH.AcpState
---@param cwd string?
---@return table
local function prepare(chat, restored, cwd)
  drop_defaults(chat.adapter.defaults or {}, restored.options)
  local connection = require("codecompanion.acp").new({ adapter = chat.adapter, chat = chat })
  local start, send, id = connection.methods.job, connection.send_rpc_request, restored.id
  connection.methods.job = function(command, opts, on_exit)
    -- A prompt is not to wait for an agent that cannot be started, or has ended.
    restored.is_resumed = false
    local job = start(command, vim.tbl_extend("force", opts, { cwd = cwd }), function(exit)
      restored.is_resumed = restored.is_resumed or false
      on_exit(exit)
    end)
    restored.is_resumed = nil
    return job
  end
  connection.send_rpc_request = function(self, method, params)
    if method ~= "session/new" then
      return send(self, method, params)
    end
    -- Agents file their sessions by directory.
    params.cwd = cwd or params.cwd
    local result = id and return_to(self, send, params, id) or send(self, method, params)
    -- The host asks again if the agent ends and is started anew.
    id = type(result) == "table" and result.sessionId or id
    return result
  end
  agent.after_session(chat, connection, function(is_ready)
    local is_resumed = is_ready and restored.id ~= nil and connection.session_id == restored.id or false
    if is_ready then
      set_options(connection, restored.options)
    end
    if is_ready and not is_resumed and restored.is_copy then
      notify.warn("The agent no longer has this session. You can choose an adapter to go on with when you send")
    elseif is_ready and not is_resumed and restored.id and vim.iter(chat.messages):any(M.is_remembered) then
      notify.warn("The agent cannot load this chat's session. It gets the transcript with your next prompt")
    end
    restored.is_resumed = is_resumed
  end)
  return connection
end

---Whether a message is one that the host leaves to the agent's memory, and never sends again.
---@param message table
---@return boolean
function M.is_remembered(message)
  local meta = message._meta or {}
  return meta.tag ~= "history_transcript" and message.role ~= "system" and (message.role ~= "user" or meta.sent)
end

---@param chat CCH.Chat
local function add_transcript(chat)
  local mirror = require("codecompanion._extensions.history.chats.mirror").new()
  local transcript = mirror
    and mirror:update({ messages = vim.tbl_filter(M.is_remembered, chat.messages) })
    and require("codecompanion._extensions.history.native").get().transcript(mirror.copy)
  if transcript and transcript ~= "" then
    local content = ("This conversation began in an earlier session. What was said:\n\n<transcript>\n%s\n</transcript>"):format(
      transcript
    )
    chat:add_message({ role = "user", content = content }, { visible = false, _meta = { tag = "history_transcript" } })
  end
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@param restored CCH.AcpState
---@param cwd string?
local function connect(chat, state, restored, cwd)
  state.acp = restored
  if chat.adapter.type == "acp" then
    restored.connection = prepare(chat, restored, cwd and vim.fn.isdirectory(cwd) == 1 and cwd or nil)
    chat.acp_connection = restored.connection
  end
end

---Whether a restored chat is connected to the session that it had. This waits for the agent to say.
---@param chat CCH.Chat
---@param state CCH.HostState
---@return boolean
function M.is_resumed(chat, state)
  local restored = state.acp
  if not (restored and restored.connection and chat.acp_connection == restored.connection) then
    return false
  end
  vim.wait(PATIENCE_MS, function()
    return restored.is_resumed ~= nil
  end)
  return restored.is_resumed == true
end

---Before a prompt: waits for the agent to have found its session, and tells it what was said if it has not.
---@param chat CCH.Chat
---@param state CCH.HostState
function M.before_prompt(chat, state)
  local restored = state.acp
  if not restored or restored.has_prompted or chat.adapter.type ~= "acp" then
    return
  end
  if not M.is_resumed(chat, state) then
    add_transcript(chat)
  end
  restored.has_prompted = true
end

---@param chat CCH.Chat whose adapter is an agent, or may later be changed to one
---@param state CCH.HostState
---@param stored table
function M.restore(chat, state, stored)
  local extras, commands = stored.history, chat.adapter.commands
  local options = vim.islist(extras.acp_options) and extras.acp_options
    or { extras.acp_model and { category = "model", value = extras.acp_model } }
  connect(chat, state, { id = extras.acp_session, options = options, is_copy = extras.source ~= nil }, stored.cwd)
  if commands and extras.acp_command then
    commands.selected = commands[extras.acp_command] or commands.selected
    if not commands[extras.acp_command] then
      notify.warn(("The agent's command `%s` is not configured; the default is used"):format(extras.acp_command))
    end
  end
end

---Gives a cleared chat an agent that remembers nothing. The host would go on in the old session, which belongs to
---the chat that was saved.
---@param chat CCH.Chat
---@param state CCH.HostState the new chat's
---@param before CCH.HostState the old chat's
function M.start_over(chat, state, before)
  local connection = chat.acp_connection
  if chat.adapter.type ~= "acp" or not connection then
    return
  end
  local options = current(chat, before).options
  pcall(connection.disconnect, connection)
  connect(chat, state, { options = options })
  require("codecompanion.interactions.chat.helpers").create_acp_connection(chat)
end

---@type table<CCH.Chat, boolean> whether the host has tried to start each chat's agent
local held = setmetatable({}, { __mode = "k" })
---@type function?
local host_start

---Keeps the host from starting the agent of a chat that it has just made, and that may be gone in a moment.
---@param chat CCH.Chat
---@return fun() release starts it after all
function M.hold(chat)
  if chat.adapter.type ~= "acp" then
    return function() end
  end
  local helpers = require("codecompanion.interactions.chat.helpers")
  if not host_start then
    host_start = helpers.create_acp_connection
    helpers.create_acp_connection = function(other, ...)
      if held[other] == nil then
        return host_start(other, ...)
      end
      held[other] = true
    end
  end
  held[chat] = false
  return function()
    local was_wanted = held[chat]
    held[chat] = nil
    if was_wanted and not chat.acp_connection then
      host_start(chat)
    end
  end
end

---Adds an MCP server to each session that the chat's agent starts or returns to, unless the user has one of that name.
---@param chat CCH.Chat whose connection has just come up
---@param describe fun(): { name: string }?
function M.offer_server(chat, describe)
  local connection = chat.acp_connection
  if not connection then
    return
  end
  local send = connection.send_rpc_request
  connection.send_rpc_request = function(self, method, params)
    local server = type(params) == "table" and params.mcpServers and describe()
    local servers = server and type(params.mcpServers) == "table" and vim.list_slice(params.mcpServers) or {}
    local is_new = server and vim.iter(servers):all(function(other)
      return other.name ~= server.name
    end)
    return send(
      self,
      method,
      is_new and vim.tbl_extend("force", params, { mcpServers = vim.list_extend(servers, { server }) }) or params
    )
  end
end

---Follows what the agent does to a chat through the host: its titles, and the replay that `/resume` draws.
---@param chat CCH.Chat whose connection has just come up
---@param state_of fun(): CCH.HostState?
function M.follow(chat, state_of)
  local connection = chat.acp_connection
  if not connection or rawget(connection, "handle_rpc_message") then
    return
  end
  local handle = connection.handle_rpc_message
  connection.handle_rpc_message = function(...)
    local state = state_of() or {}
    state.is_agent_speaking = true
    local ok, err = pcall(handle, ...)
    state.is_agent_speaking = nil
    return not ok and error(err, 0) or nil
  end
  compat.observe(connection, "load_session", function()
    -- `/resume` goes on at once to clear the chat, draw the replay and set the title.
    chat.history_replay = {}
    vim.schedule(function()
      chat.history_replay = nil
    end)
  end)
end

return M
