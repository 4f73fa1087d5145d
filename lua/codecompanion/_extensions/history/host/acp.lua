-- An agent keeps its own memory, in a session. A restored chat loads that session, or else tells the agent what
-- was said.
local compat = require("codecompanion._extensions.history.host.compat")
local notify = require("codecompanion._extensions.history.notify")

local M = {}

---As long as the host itself waits for an agent.
local PATIENCE_MS = 20000

---@class CCH.AcpState
---@field session_id? string the stored session, which stands until a prompt has gone to another
---@field model? string
---@field connection? table
---@field is_resumed? boolean nil until the agent has answered
---@field has_prompted? boolean

---@param chat CCH.Chat
---@param state CCH.HostState
---@param extras table the chat's `history` fields
function M.capture(chat, state, extras)
  local restored, connection = state.acp, chat.acp_connection
  if restored and not restored.has_prompted then
    extras.acp_session, extras.acp_model = restored.session_id, restored.model
    return
  end
  -- The host forgets the session when the agent ends, which at exit comes before our last save.
  if connection and connection.session_id then
    local models = connection:get_models()
    state.acp_seen = { session_id = connection.session_id, model = models and models.currentModelId }
  end
  local seen = state.acp_seen or restored or {}
  extras.acp_session, extras.acp_model = seen.session_id, seen.model
end

---A connection, not yet started, that works in the chat's directory and loads its session instead of making one.
---The host then brings it up as it would its own, so there is one agent process.
---@param chat CCH.Chat
---@param restored CCH.AcpState
---@param cwd string?
---@return table
local function prepare(chat, restored, cwd)
  local connection = require("codecompanion.acp").new({ adapter = chat.adapter, chat = chat })
  local start, send, ensure = connection.methods.job, connection.send_rpc_request, connection.ensure_session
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
    -- Agents file their sessions by directory.
    if cwd and (method == "session/load" or method == "session/new") then
      params.cwd = cwd
    end
    return send(self, method, params)
  end
  local id = restored.session_id
  ---@param is_ready any
  local function conclude(is_ready)
    restored.is_resumed = is_ready and id ~= nil and connection.session_id == id or false
    if is_ready and not restored.is_resumed then
      notify.warn("The agent cannot load this chat's session. It gets the transcript with your next prompt")
    end
    return is_ready
  end
  if ensure then
    connection.ensure_session = function(self)
      self.ensure_session = nil
      -- The buffer shows the history already, so its replay is dropped. A refused load starts a new session.
      if id and self:can_load_session() then
        self:load_session(id, { on_session_update = function() end })
      end
      return conclude(ensure(self))
    end
  else
    -- v18 loads the session that a connection has, but starts only the connections that it makes itself.
    connection.session_id = id
    vim.schedule(function()
      if conclude(connection:connect_and_initialize()) then
        local commands = require("codecompanion.interactions.chat.acp.commands")
        commands.link_buffer_to_session(chat.bufnr, connection.session_id)
      else
        chat.acp_connection = nil
      end
    end)
  end
  return connection
end

---@param chat CCH.Chat
local function add_transcript(chat)
  local service = require("codecompanion._extensions.history.service")
  local said = vim.tbl_filter(function(message)
    return message._meta.tag ~= "history_transcript" and (message.role ~= "user" or message._meta.sent)
  end, chat.messages)
  local transcript = service.call("transcript", { messages = said })
  if transcript and transcript ~= "" then
    local content = ("This conversation began in an earlier session. What was said:\n\n<transcript>\n%s\n</transcript>"):format(
      transcript
    )
    chat:add_message({ role = "user", content = content }, { visible = false, _meta = { tag = "history_transcript" } })
  end
end

---@param chat CCH.Chat whose adapter is an agent, or is yet to be chosen
---@param state CCH.HostState
---@param stored table
---@param has_agent boolean
function M.resume(chat, state, stored, has_agent)
  ---@type CCH.AcpState
  local restored = { session_id = stored.history.acp_session, model = stored.history.acp_model }
  state.acp = restored
  if has_agent then
    local cwd = stored.cwd and vim.fn.isdirectory(stored.cwd) == 1 and stored.cwd or nil
    restored.connection = prepare(chat, restored, cwd)
    chat.acp_connection = restored.connection
  end
  compat.guard(chat, "submit", function()
    if chat.adapter.type ~= "acp" or restored.has_prompted then
      return
    end
    local is_ours = chat.acp_connection == restored.connection
    vim.wait(PATIENCE_MS, function()
      return not is_ours or restored.is_resumed ~= nil
    end)
    if not is_ours or not restored.is_resumed then
      add_transcript(chat)
    end
    restored.has_prompted = true
  end)
end

return M
