-- The connection to an ACP agent. v18 knows a model and a mode; later hosts have a list of options that includes both.
local M = {}

---@class CCH.AgentOption
---@field id? string
---@field category? string such as "model" or "mode"
---@field value string

---What has been chosen, the model first, since the other options can depend on it.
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

---@param connection table
---@param wanted CCH.AgentOption
---@return boolean is_set
function M.set_option(connection, wanted)
  local current = vim.iter(M.options(connection)):find(function(option)
    return option.id and wanted.id and option.id == wanted.id
      or not (option.id and wanted.id) and option.category == wanted.category
  end)
  if not current then
    -- An agent need not list its options when it loads a session.
    return wanted.id ~= nil
      and connection.set_config_option ~= nil
      and connection:set_config_option(wanted.id, wanted.value)
  elseif current.value == wanted.value then
    return true
  elseif current.id then
    return connection:set_config_option(current.id, wanted.value)
  end
  return connection["set_" .. current.category](connection, wanted.value)
end

---Has `conclude` run once the host has given the connection its session, or has failed to.
---@param chat CCH.Chat
---@param connection table not yet started
---@param conclude fun(is_ready: any)
function M.after_session(chat, connection, conclude)
  local ensure = connection.ensure_session
  if ensure then
    connection.ensure_session = function(self)
      self.ensure_session = nil
      local is_ready = ensure(self)
      conclude(is_ready)
      return is_ready
    end
    return
  end
  -- v18 starts only the connections that it makes itself.
  vim.schedule(function()
    local is_ready = connection:connect_and_initialize()
    if is_ready then
      local commands = require("codecompanion.interactions.chat.acp.commands")
      commands.link_buffer_to_session(chat.bufnr, connection.session_id)
    else
      chat.acp_connection = nil
    end
    conclude(is_ready)
  end)
end

return M
