--- Turns the user's filter into a list of ids, which the service can apply before its limit.

local api = require("codecompanion._extensions.history.api")
local notify = require("codecompanion._extensions.history.notify")

local M = {}

--- A chat that makes the filter fail stays listed: a slip in a config should not look like lost history.
---@param filter fun(chat: table): boolean?
---@return fun(): string[] allowed_ids looks at the store afresh on each call, and reports only the first failure
function M.new(filter)
  local reported = false
  return function()
    local ids = {}
    for id, chat in pairs(api.get_chats() or {}) do
      local ok, result = pcall(filter, chat)
      if not ok and not reported then
        reported = true
        notify.error("The chat filter failed: " .. tostring(result))
      end
      if result or not ok then
        table.insert(ids, id)
      end
    end
    return ids
  end
end

return M
