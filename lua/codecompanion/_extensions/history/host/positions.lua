-- Which lines of a chat buffer show which message. The host keeps no such map, and what it shows differs from
-- what it sends, so messages are matched to lines by their text, from the end.
local annotations = require("codecompanion._extensions.history.host.annotations")
local chats = require("codecompanion._extensions.history.host.chats")
local drafts = require("codecompanion._extensions.history.host.drafts")
local input = require("codecompanion._extensions.history.host.compat.input")
local native = require("codecompanion._extensions.history.native")
local pages = require("codecompanion._extensions.history.host.pages")
local tool_lines = require("codecompanion._extensions.history.host.compat.tool_lines")

local M = {}

---How many of a message's first lines must match.
local PROBE_LINES = 3
---How many more user headers to search past for a prompt, since tool output or a discarded reply may quote some.
local EXTRA_HEADERS = 3
---What the host writes under a user header that has no prompt.
local REGENERATING = "_Regenerating response..._"

---@param lines string[]
---@param content string
---@param from integer
---@param to integer
---@return integer? line the last from `from` to `to` at which `content` starts
local function find(lines, content, from, to)
  local probe = vim.iter(vim.gsplit(vim.trim(content), "\n", { plain = true })):take(PROBE_LINES):totable()
  for start = to, from, -1 do
    local matches = vim.iter(ipairs(probe)):all(function(offset, text)
      return vim.trim(lines[start + offset - 1] or "") == vim.trim(text)
    end)
    if matches then
      return start
    end
  end
end

---@param lines string[]
---@param line integer
---@return boolean
local function heads_prompt(lines, line)
  if not chats.is_user_header(lines[line]) then
    return false
  end
  repeat
    line = line + 1
  until lines[line] ~= "" and not vim.startswith(lines[line] or "", "> ")
  return lines[line] ~= REGENERATING
end

---@param lines string[]
---@param from integer
---@return integer line of the nearest user header at or above `from`, or 1
local function user_header(lines, from)
  while from > 1 and not heads_prompt(lines, from) do
    from = from - 1
  end
  return math.max(from, 1)
end

---@param lines string[]
---@param message table
---@param limit integer
---@return integer? line at or above `limit`, at which the message starts
local function locate(lines, message, limit)
  local text, is_prompt = (annotations.of[message] or {}).typed or message.content, message.role == "user"
  local quoted = text:find("## ", 1, true) and vim.tbl_filter(chats.is_user_header, vim.split(text, "\n")) or {}
  local nearest = user_header(lines, limit)
  local header = nearest
  for _ = 0, #quoted + (is_prompt and EXTRA_HEADERS or 0) do
    local line = find(lines, text, header, limit)
    if line then
      return line
    end
    limit, header = header - 1, user_header(lines, header - 1)
  end
  -- A prompt that has been edited in the buffer can only be found by its header.
  return is_prompt and nearest + 2 or nil
end

---@param chat CCH.Chat
---@param from? integer the first line that matters
---@return { index: integer, line: integer, top: integer }[] starts of the messages that could be found, last first
local function starts(chat, from)
  local found, lines = {}, vim.api.nvim_buf_get_lines(chat.bufnr, 0, -1, false)
  local last_header, shows_output = user_header(lines, #lines), tool_lines.style() == "output"
  -- A turn that has failed, or is not over, has no header for the next prompt.
  local ends_with_draft = not (chat.current_request or input.buffer(chat)) and last_header > drafts.last_sent(chat)
  local limit = ends_with_draft and last_header - 1 or #lines
  local undrawn = pages.more_line(lines) or 0
  for index = #chat.messages, 1, -1 do
    if limit <= undrawn or found[1] and found[#found].top <= (from or 0) then
      break
    end
    local message = chat.messages[index]
    local is_shown = message.role ~= "system"
      and (shows_output or message.role ~= "tool")
      and vim.tbl_get(message, "opts", "visible") ~= false
    if is_shown and type(message.content) == "string" and message.content:find("%S") then
      local line = locate(lines, message, limit)
      if line then
        table.insert(found, { index = index, line = math.min(line, #lines) })
        -- The header and the context list above a message count as part of it.
        limit = math.min(line - 1, limit)
        while limit > 0 and (lines[limit] == "" or lines[limit]:match("^> [-C]") or lines[limit]:match("^## ")) do
          limit = limit - 1
        end
        found[#found].top = limit + 2
      end
    end
  end
  return found
end

---@param found { index: integer, top: integer }[] at least one of `starts`
---@param line integer
---@return integer index
local function index_at(found, line)
  local start = vim.iter(found):find(function(candidate)
    return candidate.top <= line
  end)
  return (start or found[#found]).index
end

---@param chat CCH.Chat
---@return integer? index in `chat.messages`; nil if the cursor is not in this chat
function M.message_under_cursor(chat)
  if vim.api.nvim_get_current_buf() ~= chat.bufnr then
    return nil
  end
  local found = starts(chat, vim.fn.line("."))
  return found[1] and index_at(found, vim.fn.line("."))
end

---The messages that some lines of a chat's buffer show.
---@param chat CCH.Chat
---@param from integer
---@param to integer
---@return [integer, integer]? indices of the first and the last in `chat.messages`
function M.messages_between(chat, from, to)
  local found = starts(chat, from)
  if not found[1] then
    return nil
  end
  local first, last = index_at(found, from), index_at(found, to)
  -- Where a tool's output is not drawn, it goes with its call.
  while tool_lines.style() ~= "output" and (chat.messages[last + 1] or {}).role == "tool" do
    last = last + 1
  end
  return { first, last }
end

---Looks between the messages before and after: reasoning and calls are drawn apart from a message's text.
---@param chat CCH.Chat
---@param found { index: integer, line: integer }[] from `starts`
---@param index integer
---@param sought CCH.Sought
---@return [integer, integer]? cursor
local function find_words(chat, found, index, sought)
  local from, own, to = 1, nil, -1
  for _, start in ipairs(found) do
    if start.index < index then
      from = start.line
      break
    elseif start.index == index then
      own = start.line
    else
      to = start.line - 1
    end
  end
  local lines = vim.api.nvim_buf_get_lines(chat.bufnr, from - 1, to, false)
  local place = native.get().find_match(sought, lines, math.max((own or from) - from + 1, 1))
  return place and { from + place[1] - 1, place[2] }
end

---Puts the cursor on the words that were sought in a message, or else on the message, or on the next that is shown.
---@param chat CCH.Chat
---@param state CCH.HostState
---@param index integer
---@param sought? CCH.Sought
function M.go_to(chat, state, index, sought)
  pages.reveal(chat, state, index)
  local found = starts(chat)
  local start = vim.iter(found):rfind(function(candidate)
    return candidate.index >= index
  end) or found[1]
  local window = vim.fn.win_findbuf(chat.bufnr)[1]
  if start and window then
    vim.api.nvim_win_set_cursor(window, sought and find_words(chat, found, index, sought) or { start.line, 0 })
    vim.fn.win_execute(window, "normal! zvzz")
  end
end

return M
