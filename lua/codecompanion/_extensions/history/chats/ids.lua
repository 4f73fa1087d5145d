-- Turns what a user or a script gives as an id into a chat's id.
local native = require("codecompanion._extensions.history.native")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

---@param given any a chat's id, or an agent's own id for a session, which may be cut short
---@return string id as given, unless it names exactly one session
function M.resolve(given)
  -- The original plugin's ids are strings of digits, which scripts often pass as numbers.
  if type(given) ~= "string" then
    return type(given) == "number" and ("%d"):format(given) or ""
  elseif not native.get().may_name_session(given) or tracking.showing(given) then
    return given
  end
  local id, err = service.wait(service.store().id_of_session(given))
  if err ~= service.SLOW then
    service.report(err)
  end
  return id or given
end

return M
