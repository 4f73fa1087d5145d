-- From v20 the prompt can be typed in a buffer of its own, the input, and the chat's buffer is then locked.
local M = {}

---@param chat CCH.Chat
---@return integer? bufnr nil if the prompt is typed at the end of the chat's buffer
function M.buffer(chat)
  return vim.tbl_get(chat, "ui", "input", "bufnr")
end

---@param chat CCH.Chat which has an input
---@return string
function M.read(chat)
  return chat.ui.input:get_prompt()
end

---@param chat CCH.Chat which has an input
---@param text string
function M.write(chat, text)
  chat.prompt:add({ content = text })
end

return M
