-- Moves messages between the host's list and Rust's copy of it, with their annotations.
local annotations = require("codecompanion._extensions.history.host.annotations")

local M = {}

---@param mirror CCH.Mirror
---@param chat table in the shape of its file
---@return true? ok
---@return string? err if the chat exceeds a limit; the mirror is then unchanged
function M.update(mirror, chat)
  local fields = vim.tbl_extend("force", chat, { messages = false })
  return mirror:update(fields, chat.messages, table.maxn(chat.messages), annotations)
end

---Adds a stored chat's next messages to a list. The mirror then takes those for its own, until they change.
---@param mirror CCH.Mirror
---@param messages table[]
---@return boolean has_added
function M.read_more(mirror, messages)
  local batch = mirror:next_batch()
  if batch then
    mirror:adopt(annotations.detach(batch), annotations)
    vim.list_extend(messages, batch)
  end
  return batch ~= nil
end

return M
