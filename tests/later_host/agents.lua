-- What v20 does differently with an ACP agent: a prompt waits for the connection without holding the editor, a session
-- is closed before its agent is ended, and sub-agents may work on after the turn.

local async = require("codecompanion.utils.async")

local M = {}

---Has those who call a method while it is under way wait for its result.
local function share(Connection, method)
  local run, under_way = Connection[method], {}
  Connection[method] = function(self)
    if under_way[self] then
      return async.wait(function(resume)
        table.insert(under_way[self], resume)
      end)
    end
    local waiting = {}
    under_way[self] = waiting
    local result = run(self)
    under_way[self] = nil
    for _, resume in ipairs(waiting) do
      vim.schedule_wrap(resume)(result)
    end
    return result
  end
end

local function prompt_in_background(Chat, Connection)
  share(Connection, "connect_and_authenticate")
  share(Connection, "ensure_session")
  function Chat:_submit_acp(payload)
    local handler, prompt = require("codecompanion.interactions.chat.acp.handler").new(self), nil
    self.current_request = {
      cancel = function()
        return prompt and prompt.cancel()
      end,
    }
    async.sync(function()
      prompt = handler:submit(payload)
    end)()
  end
end

local function close_sessions(Connection)
  local disconnect = Connection.disconnect
  function Connection:disconnect()
    if self.session_id and vim.tbl_get(self._agent_info, "agentCapabilities", "sessionCapabilities", "close") then
      self:send_rpc_request({ method = "session/close", params = { sessionId = self.session_id } })
    end
    disconnect(self)
  end
end

---A sub-agent has a session of its own, which the agent announces. What it does is not drawn here.
local function accept_subagents(Connection)
  local handle = Connection.handle_incoming_request_or_notification
  function Connection:handle_incoming_request_or_notification(message)
    local params = message.params or {}
    self.subagents = self.subagents or {}
    if params.update and params.update.sessionUpdate == "subagent_update" then
      local has_parent = params.sessionId == self.session_id or self.subagents[params.sessionId]
      self.subagents[params.update.sessionId] = has_parent or nil
    elseif not self.subagents[params.sessionId] then
      handle(self, message)
    elseif message.method == "session/request_permission" then
      vim.ui.select(params.options, { format_item = vim.inspect }, function(option)
        self:send_result(message.id, { outcome = { outcome = "selected", optionId = option.optionId } })
      end)
    elseif message.id then
      handle(self, vim.tbl_deep_extend("force", message, { params = { sessionId = self.session_id } }))
    end
  end
end

function M.install(Chat)
  local Connection = require("codecompanion.acp")
  prompt_in_background(Chat, Connection)
  close_sessions(Connection)
  accept_subagents(Connection)
end

return M
