-- Reads and restores a chat's view: the cursor, the scroll position and the open folds. Lines are counted back from the
-- end of the conversation, since the start of a restored chat may not be drawn.
local chats = require("codecompanion._extensions.history.host.chats")
local decorations = require("codecompanion._extensions.history.host.compat.decorations")
local pages = require("codecompanion._extensions.history.host.pages")

local M = {}

---At most this many pages are drawn to reach a stored position.
local MAX_PAGES = 10

---@class CCH.View
---@field messages integer how many the chat had
---@field cursor? { line: integer, column: integer, top: integer } nil if it was at the next prompt
---@field open integer[] the first line of each open fold

---@param chat CCH.Chat
---@return CCH.View? view nil if the chat is in no window
local function read_window(chat)
  return decorations.in_window(chat, function()
    local last, place = chats.conversation_end(chat, 1), vim.fn.winsaveview()
    local view = { messages = #chat.messages, open = {} }
    -- During a turn the host keeps the cursor at the end.
    if place.lnum < last or place.lnum == last and last < vim.fn.line("$") then
      view.cursor = { line = last - place.lnum, column = place.col, top = last - place.topline }
    end
    for row in pairs(decorations.labels(chat)) do
      if row < last and vim.fn.foldlevel(row + 1) > 0 and vim.fn.foldclosed(row + 1) == -1 then
        table.insert(view.open, last - row - 1)
      end
    end
    return view
  end)
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@return CCH.View? view nil if it is the default view
function M.read(chat, state)
  state.view = chats.is_open(chat) and vim.api.nvim_buf_is_loaded(chat.bufnr) and read_window(chat) or state.view
  return state.view and (state.view.cursor or state.view.open[1]) and state.view or nil
end

---@param chat CCH.Chat
---@param state_of fun(): CCH.HostState?
function M.attach(chat, state_of)
  vim.api.nvim_create_autocmd("BufWinLeave", {
    group = "CodeCompanionHistory",
    buffer = chat.bufnr,
    callback = function()
      pcall(M.read, chat, state_of())
    end,
  })
end

---@param chat CCH.Chat just restored
---@param state CCH.HostState
---@param view CCH.View
function M.restore(chat, state, view)
  if view.messages ~= #chat.messages then
    return
  end
  local reach = vim.fn.max(vim.list_extend({ view.cursor and view.cursor.top or 0 }, view.open))
  for _ = 1, MAX_PAGES do
    if chats.conversation_end(chat, 1) > reach + 2 or not pages.reveal(chat, state) then
      break
    end
  end
  decorations.in_window(chat, function()
    local last, cursor = chats.conversation_end(chat, 1), view.cursor
    for _, line in ipairs(view.open) do
      if line < last and vim.fn.foldclosed(last - line) ~= -1 then
        vim.cmd.foldopen({ range = { last - line } })
      end
    end
    if cursor and cursor.line < last then
      vim.fn.winrestview({ lnum = last - cursor.line, col = cursor.column, topline = math.max(last - cursor.top, 1) })
    end
  end)
end

return M
