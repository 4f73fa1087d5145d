-- Saves and restores chats with an ACP agent. The agent keeps the conversation in a session, whose id the chat stores.
local agent = require("codecompanion._extensions.history.host.compat.agent")
local compat = require("codecompanion._extensions.history.host.compat")
local deferred_start = require("codecompanion._extensions.history.host.acp.deferred_start")
local notify = require("codecompanion._extensions.history.notify")
local proxy = require("codecompanion._extensions.history.host.acp.proxy")
local resume = require("codecompanion._extensions.history.host.acp.resume")

local M = {}

---@class CCH.AgentSession
---@field id? string
---@field options CCH.AgentOption[]

---@param chat CCH.Chat
---@param state CCH.HostState
---@return CCH.AgentSession
local function current_session(chat, state)
  local acp_state, connection = state.acp, chat.acp_connection
  -- The host forgets the session when the agent ends, which at exit comes before our last save.
  local options = connection and connection.session_id and agent.options(connection)
  if not acp_state then
    state.acp_seen = options and { id = connection.session_id, options = options } or state.acp_seen
  elseif options and options[1] and not resume.is_our_fault(chat, acp_state) then
    acp_state.options = options
  end
  return acp_state or state.acp_seen or { options = {} }
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@return table extras the agent's part of the chat's `history` fields
function M.capture(chat, state)
  local session, commands = current_session(chat, state), chat.adapter.commands or {}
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

---Removes the adapter's defaults for these options, which the host would apply over the chat's own choices.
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

---Sets the session and options to request from the next agent that the host starts for the chat.
---@param chat CCH.Chat
---@param state CCH.HostState
---@param wanted CCH.AcpState
local function set_wanted_session(chat, state, wanted)
  state.acp = wanted
  if chat.adapter.type == "acp" then
    wanted.adapter = chat.adapter.name
    drop_defaults(chat.adapter.defaults or {}, wanted.options)
  end
end

---Whether a restored chat is connected to its stored session. Blocks until the agent has answered.
---@param chat CCH.Chat
---@param state CCH.HostState
---@return boolean
function M.is_resumed(chat, state)
  return state.acp ~= nil and resume.is_resumed(chat, state.acp)
end

---@param chat CCH.Chat whose adapter is an agent, or may later be changed to one
---@param state CCH.HostState
---@param stored table
function M.restore(chat, state, stored)
  local extras, commands = stored.history, chat.adapter.commands
  local options = vim.islist(extras.acp_options) and extras.acp_options
    or { extras.acp_model and { category = "model", value = extras.acp_model } }
  set_wanted_session(chat, state, {
    id = type(extras.acp_session) == "string" and extras.acp_session or nil,
    options = options,
    is_copy = extras.source ~= nil,
    cwd = stored.cwd and vim.fn.isdirectory(stored.cwd) == 1 and stored.cwd or nil,
  })
  if commands and extras.acp_command then
    commands.selected = commands[extras.acp_command] or commands.selected
    if not commands[extras.acp_command] then
      notify.warn(("The agent's command `%s` is not configured; the default is used"):format(extras.acp_command))
    end
  end
end

---Restarts a cleared chat's agent. The host would continue the old session, which belongs to the saved chat.
---@param chat CCH.Chat
---@param state CCH.HostState the new chat's
---@param before CCH.HostState the old chat's
function M.start_over(chat, state, before)
  local connection = chat.acp_connection
  if chat.adapter.type ~= "acp" or not connection then
    return
  end
  set_wanted_session(chat, state, { options = current_session(chat, before).options })
  chat.acp_connection = nil
  pcall(connection.disconnect, connection)
  require("codecompanion.interactions.chat.helpers").create_acp_connection(chat)
end

---Delays the start of the agent of a new chat that may be closed in a moment.
---@param chat CCH.Chat
---@return fun() release lets the agent start
function M.hold(chat)
  if chat.adapter.type == "acp" then
    deferred_start.hold(chat.bufnr, "closing")
  end
  return function()
    deferred_start.release(chat.bufnr, "closing")
  end
end

---Adds an MCP server to each session that the chat's agent starts or resumes, unless the user has one of that name.
---@param describe fun(): { name: string }?
---@return CCH.AcpListener
local function server_injector(describe)
  return {
    from_host = function(message)
      local server = proxy.OPENING[message.method] and describe()
      local servers = server and vim.islist(message.params.mcpServers) and message.params.mcpServers or {}
      local is_new = server
        and vim.iter(servers):all(function(other)
          return other.name ~= server.name
        end)
      if is_new then
        message.params.mcpServers = vim.list_extend(servers, { server })
        return message
      end
    end,
  }
end

---Attaches our listeners to the chat's present and future agents. Call this before the host starts one.
---@param chat CCH.Chat
---@param state_of fun(): CCH.HostState? asked each time, since `gx` starts a new chat
---@param describe_server fun(): { name: string }? an MCP server to offer, in the protocol's shape
function M.attach(chat, state_of, describe_server)
  proxy.listen(chat, server_injector(describe_server))
  proxy.listen(chat, {
    -- Remember the session at the first prompt, so that it is resumed if the agent restarts.
    from_host = function(message)
      local state = message.method == "session/prompt" and state_of()
      if state and not state.acp then
        local cwd = vim.fn.isdirectory(chat.opts.cwd or "") == 1 and chat.opts.cwd or nil
        local options = current_session(chat, state).options
        set_wanted_session(chat, state, { id = message.params.sessionId, options = options, cwd = cwd })
      end
    end,
  })
  local function acp_state_of()
    return (state_of() or {}).acp
  end
  proxy.listen(chat, resume.listener(chat, acp_state_of))
  proxy.listen(chat, {
    from_agent = function(message)
      local update, state = vim.tbl_get(message, "params", "update"), state_of()
      local title = type(update) == "table" and update.sessionUpdate == "session_info_update" and update.title
      if state and type(title) == "string" then
        state.agent_titles = vim.tbl_extend("force", state.agent_titles or {}, { [title] = true })
      end
    end,
  })
  -- Scheduled, so that a restore has set the session that it wants before the agent starts.
  vim.schedule(function()
    deferred_start.release(chat.bufnr, "creating")
  end)
end

---Collects the messages that the host's `/resume` replays into the buffer, in `chat.history_replay`.
---@param chat CCH.Chat whose connection has just come up
function M.collect_replay(chat)
  local connection = chat.acp_connection
  if not connection or rawget(connection, "load_session") then
    return
  end
  compat.observe(connection, "load_session", function()
    -- `/resume` clears the chat, draws the replay and sets the title within this turn of the event loop.
    chat.history_replay = {}
    vim.schedule(function()
      chat.history_replay = nil
    end)
  end)
end

return M
