-- Draws a restored chat from its end, a page at a time. The first few pages follow by themselves. The others wait behind
-- a note until the cursor comes to it, since the host parses its whole buffer and a huge one makes every key slow.
local tool_lines = require("codecompanion._extensions.history.host.compat.tool_lines")

local M = {}

local NOTE = "_Move the cursor here for earlier messages._"
local NAMESPACE = vim.api.nvim_create_namespace("codecompanion-history.pages")
local UNASKED_PAGES, PAUSE_MS = 9, 50

---@class CCH.Pages
---@field mirror CCH.Mirror the chat as it was restored
---@field count integer its messages
---@field start CCH.Place of what is drawn
---@field mark integer an extmark on the note

---@param mirror CCH.Mirror
---@param ending? CCH.Place
---@return { shown: CCH.Shown[], start: CCH.Place }
function M.page(mirror, ending)
  return assert(mirror:page(ending or { messages = 0, bytes = 0 }, tool_lines.style()))
end

---@param shown CCH.Shown[]
---@return { role: string, content: string }[] sections one for each change of speaker
function M.sections(shown)
  local sections = {}
  for _, piece in ipairs(shown) do
    -- The host puts no blank line between two messages of one speaker.
    if #sections == 0 or sections[#sections].role ~= piece.role then
      table.insert(sections, { role = piece.role, parts = {} })
    end
    table.insert(sections[#sections].parts, piece.content or tool_lines.text(piece))
  end
  for _, section in ipairs(sections) do
    section.content, section.parts = table.concat(section.parts, "\n\n"), nil
  end
  return sections
end

---Changes lines above the conversation, and moves the line numbers that the host keeps.
---@param chat CCH.Chat
---@param row integer from 0
---@param removed integer
---@param lines string[]
local function splice(chat, row, removed, lines)
  local options, shift = vim.bo[chat.bufnr], #lines - removed
  local modifiable, undolevels = options.modifiable, options.undolevels
  -- `u` must not take the lines away again behind the host's back.
  options.modifiable, options.undolevels = true, -1
  vim.api.nvim_buf_set_lines(chat.bufnr, row, row + removed, false, lines)
  options.modifiable, options.undolevels = modifiable, undolevels
  chat.header_line = chat.header_line + shift
  local state = vim.tbl_get(chat, "builder", "state") or {}
  for _, name in ipairs({ "current_header_line", "current_section_start" }) do
    state[name] = state[name] and state[name] + shift
  end
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@return integer? row of the note, from 0; none once the buffer has been cleared or closed
local function note_row(chat, state)
  local row = state.pages
    and vim.api.nvim_buf_is_loaded(chat.bufnr)
    and vim.api.nvim_buf_get_extmark_by_id(chat.bufnr, NAMESPACE, state.pages.mark, {})[1]
  return row and vim.fn.getbufoneline(chat.bufnr, row + 1) == NOTE and row or nil
end

---Draws one more page, or as many as it takes to show message number `index`.
---@param chat CCH.Chat
---@param state CCH.HostState
---@param index? integer
---@return integer? line the last that was added
function M.reveal(chat, state, index)
  local row, pages = note_row(chat, state), state.pages
  if not row or not pages or chat.current_request or (index and index > pages.count - pages.start.messages) then
    return nil
  end
  local found, shown, lines = {}, {}, {}
  repeat
    local page = M.page(pages.mirror, pages.start)
    pages.start, found[#found + 1] = page.start, page.shown
  until not index or pages.count - pages.start.messages < math.max(index, 1)
  for earlier in vim.iter(found):rev() do
    vim.list_extend(shown, earlier)
  end
  for _, section in ipairs(M.sections(shown)) do
    chat.ui:set_header(lines, chat.ui.roles[section.role])
    vim.list_extend(lines, vim.split(section.content .. "\n", "\n", { plain = true }))
  end
  local is_whole = pages.start.messages >= pages.count
  splice(chat, is_whole and row or row + 2, is_whole and 2 or 0, lines)
  state.pages = not is_whole and pages or nil
  chat.ui:render_headers()
  tool_lines.link(chat, shown)
  return math.max(row + #lines + (is_whole and 0 or 2), 1)
end

---Offers the rest of a chat whose last page has been drawn.
---@param chat CCH.Chat
---@param state CCH.HostState
---@param mirror CCH.Mirror
---@param count integer its messages
---@param start CCH.Place of that page
function M.offer_rest(chat, state, mirror, count, start)
  if start.messages >= count then
    return
  end
  -- The host may show the chat's settings above its first header.
  local row = vim.fn.match(vim.api.nvim_buf_get_lines(chat.bufnr, 0, -1, false), "^## ")
  splice(chat, row, 0, { NOTE, "" })
  local mark = vim.api.nvim_buf_set_extmark(chat.bufnr, NAMESPACE, row, 0, {})
  state.pages = { mirror = mirror, count = count, start = start, mark = mark }
  vim.api.nvim_create_autocmd("CursorMoved", {
    group = "CodeCompanionHistory",
    buffer = chat.bufnr,
    callback = function()
      local line = vim.fn.line(".") <= (note_row(chat, state) or -1) + 1 and M.reveal(chat, state)
      if line then
        vim.api.nvim_win_set_cursor(0, { line, 0 })
      end
    end,
  })
  local function follow(left)
    vim.defer_fn(function()
      return left > 0 and M.reveal(chat, state) and follow(left - 1)
    end, PAUSE_MS)
  end
  follow(UNASKED_PAGES)
end

return M
