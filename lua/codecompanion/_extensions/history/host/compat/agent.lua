-- Reads the host's connection to an ACP agent. v18 has only a model and a mode; later hosts have a list of options.
local M = {}

---@class CCH.AgentOption
---@field id? string
---@field category? string such as "model" or "mode"
---@field value string

---The session's current options, the model first, since the others can depend on it.
---@param connection table
---@return CCH.AgentOption[]
function M.options(connection)
  local chosen = {}
  local function add(id, category, value)
    if type(value) == "string" then
      table.insert(chosen, category == "model" and 1 or #chosen + 1, { id = id, category = category, value = value })
    end
  end
  if not connection.get_config_options then
    add(nil, "model", (connection:get_models() or {}).currentModelId)
    add(nil, "mode", (connection:get_modes() or {}).currentModeId)
    return chosen
  end
  for _, option in ipairs(connection:get_config_options()) do
    add(option.id, type(option.category) == "string" and option.category or nil, option.currentValue)
  end
  return chosen
end

---Makes the host reconnect at the next prompt if the chat has no session. v18 connects only a new connection.
---@param chat CCH.Chat
function M.allow_retry(chat)
  local connection = chat.acp_connection
  if connection and not connection.session_id and not connection.ensure_session then
    chat.acp_connection = nil
    pcall(connection.disconnect, connection)
  end
end

return M
