-- Draws a restored chat from its end, a page at a time. A few pages load automatically, and the rest when the cursor
-- reaches the "more" line at the top: the host parses its whole buffer, so a huge one makes every key slow.
local chats = require("codecompanion._extensions.history.host.chats")
local decorations = require("codecompanion._extensions.history.host.compat.decorations")
local scrub = require("codecompanion._extensions.history.host.scrub")
local tool_lines = require("codecompanion._extensions.history.host.compat.tool_lines")

local M = {}

local MORE_LINE = "_Move the cursor here for earlier messages._"
local NAMESPACE = vim.api.nvim_create_namespace("codecompanion-history.pages")
local PREFETCHED_PAGES, PAUSE_MS = 9, 50

---@class CCH.Pages
---@field mirror CCH.Mirror the chat as it was restored
---@field count integer its messages
---@field start CCH.Offset of what is drawn
---@field mark integer an extmark on the "more" line

---@param mirror CCH.Mirror
---@param ending? CCH.Offset
---@return CCH.Page
function M.page(mirror, ending)
  local style = { tools = tool_lines.style(), shows_reasoning = decorations.shows_reasoning() }
  return assert(mirror:page(ending or { messages = 0, bytes = 0 }, style))
end

---@param lines string[] of a chat's buffer
---@return integer? line that stands for the messages which are not drawn yet
function M.more_line(lines)
  for number, line in ipairs(lines) do
    if line == MORE_LINE or chats.is_user_header(line) then
      return line == MORE_LINE and number or nil
    end
  end
end

---Changes lines above the conversation.
---@param chat CCH.Chat
---@param row integer from 0
---@param removed integer
---@param lines string[]
local function splice(chat, row, removed, lines)
  local options = vim.bo[chat.bufnr]
  local modifiable, undolevels = options.modifiable, options.undolevels
  -- `u` must not take the lines away again behind the host's back.
  options.modifiable, options.undolevels = true, -1
  vim.api.nvim_buf_set_lines(chat.bufnr, row, row + removed, false, lines)
  options.modifiable, options.undolevels = modifiable, undolevels
  decorations.shift(chat, row, #lines - removed)
end

---Draws blocks with their folds and icons, after `row` lines. What is drawn starts with a blank line.
---@param chat CCH.Chat
---@param row integer
---@param shown CCH.Shown[]
---@return integer count of lines
local function insert(chat, row, shown)
  local lines, places, role = {}, {}, nil
  for number, block in ipairs(shown) do
    local text = block.content or tool_lines.text(block.calls[1])
    if not block.is_verbatim or vim.startswith(text, "## ") then
      table.insert(lines, "")
    end
    if not block.is_verbatim and block.role ~= role then
      chat.ui:set_header(lines, chat.ui.roles[block.role])
    end
    local own = vim.split(text, "\n", { plain = true })
    role, places[number] = block.role, { row + #lines, #own }
    vim.list_extend(lines, own)
  end
  splice(chat, row, 0, lines)
  for number, block in ipairs(shown) do
    local offset, count = unpack(places[number])
    decorations.draw(chat, offset, count, block)
    tool_lines.link(chat, offset, count, block.calls)
  end
  chat.ui:render_headers()
  return #lines
end

---@param chat CCH.Chat
---@param row integer of the "more" line
---@return integer count of lines that are gone
local function remove_more_line(chat, row)
  local count = vim.fn.getbufline(chat.bufnr, row + 2)[1] == "" and 2 or 1
  splice(chat, row, count, {})
  return count
end

---Draws the last page in a chat that has nothing in it yet.
---@param chat CCH.Chat
---@param page CCH.Page
---@return integer row at which it starts
function M.draw_last(chat, page)
  -- The host may show a title or the chat's settings above its first header.
  local above = chats.conversation_end(chat, 0)
  local row = above > 0 and above + 1 or 0
  splice(chat, above, 0, above > 0 and { "", MORE_LINE } or { MORE_LINE, "" })
  insert(chat, row + 1, page.shown)
  if page.is_first then
    remove_more_line(chat, row)
  end
  return row
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@return integer? row of the "more" line, from 0; nil once the buffer has been cleared or closed
local function more_line_row(chat, state)
  local row = state.pages
    and vim.api.nvim_buf_is_loaded(chat.bufnr)
    and vim.api.nvim_buf_get_extmark_by_id(chat.bufnr, NAMESPACE, state.pages.mark, {})[1]
  return row and vim.fn.getbufoneline(chat.bufnr, row + 1) == MORE_LINE and row or nil
end

---Draws one more page, or as many as it takes to show message number `index`.
---@param chat CCH.Chat
---@param state CCH.HostState
---@param index? integer
---@return integer? line the last that was added
function M.reveal(chat, state, index)
  local row, pages = more_line_row(chat, state), state.pages
  if not row or not pages or chat.current_request or (index and index > pages.count - pages.start.messages) then
    return nil
  end
  local found, shown = {}, {}
  repeat
    local page = M.page(pages.mirror, pages.start)
    pages.start, found[#found + 1] = page.start, page.shown
  until not index or pages.count - pages.start.messages < math.max(index, 1)
  for earlier in vim.iter(found):rev() do
    vim.list_extend(shown, earlier)
  end
  local line = row + 1 + insert(chat, row + 1, shown)
  scrub.new_lines(chat, state)
  if pages.start.messages >= pages.count then
    state.pages, line = nil, line - remove_more_line(chat, row)
  end
  return math.max(line, 1)
end

---Sets up the loading of earlier pages, once the last page has been drawn.
---@param chat CCH.Chat
---@param state CCH.HostState
---@param mirror CCH.Mirror
---@param count integer its messages
---@param start CCH.Offset of that page
---@param row integer at which it starts
function M.lazy_load_rest(chat, state, mirror, count, start, row)
  if start.messages >= count then
    return
  end
  -- The "more" line may be missing: the last page was drawn before the chat's length was known.
  if vim.fn.getbufoneline(chat.bufnr, row + 1) ~= MORE_LINE then
    splice(chat, row, 0, { MORE_LINE, "" })
  end
  local mark = vim.api.nvim_buf_set_extmark(chat.bufnr, NAMESPACE, row, 0, {})
  state.pages = { mirror = mirror, count = count, start = start, mark = mark }
  vim.api.nvim_create_autocmd("CursorMoved", {
    group = "CodeCompanionHistory",
    buffer = chat.bufnr,
    callback = function()
      local line = vim.fn.line(".") <= (more_line_row(chat, state) or -1) + 1 and M.reveal(chat, state)
      if line then
        vim.api.nvim_win_set_cursor(0, { line, 0 })
      end
    end,
  })
  local function prefetch(left)
    vim.defer_fn(function()
      return left > 0 and M.reveal(chat, state) and prefetch(left - 1)
    end, PAUSE_MS)
  end
  prefetch(PREFETCHED_PAGES)
end

return M
