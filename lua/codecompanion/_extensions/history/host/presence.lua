-- Whether there is a CodeCompanion to open chats in.
local M = {}

---@return boolean
function M.is_available()
  return (pcall(require, "codecompanion"))
end

return M
