-- The prompt that is being typed, which the host keeps nowhere but in the buffer.
local chats = require("codecompanion._extensions.history.host.chats")

local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("codecompanion-history.drafts")

---Notes that whatever the buffer holds has now been sent.
---@param chat CCH.Chat
---@param state CCH.HostState
function M.mark_sent(chat, state)
  local row = vim.api.nvim_buf_line_count(chat.bufnr) - 1
  local column = #vim.fn.getbufoneline(chat.bufnr, row + 1)
  local opts = { id = state.sent_mark, right_gravity = false }
  state.sent_mark = vim.api.nvim_buf_set_extmark(chat.bufnr, NAMESPACE, row, column, opts)
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@return string text under the user's header, or after a prompt whose request failed, which gets no new header
local function unsent_text(chat, state)
  local mark = state.sent_mark and vim.api.nvim_buf_get_extmark_by_id(chat.bufnr, NAMESPACE, state.sent_mark, {}) or {}
  local lines = vim.api.nvim_buf_get_lines(chat.bufnr, mark[1] or math.max(chat.header_line - 1, 0), -1, false)
  -- Without a mark the search starts at the prompt's own header; with one, a reply may quote a header before it.
  local first = mark[1] and math.max(chat.header_line - mark[1], 1) or 1
  for number = first <= #lines and first or 1, #lines do
    if chats.is_user_header(lines[number]) then
      return table.concat(lines, "\n", number + 1)
    end
  end
  local added = mark[1] and table.concat(lines, "\n"):sub(mark[2] + 1) or ""
  return added:find("^%s*## ") and "" or added
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@return string?
function M.read(chat, state)
  if chat.current_request or not chats.is_open(chat) then
    return nil
  end
  local text = unsent_text(chat, state):gsub("^%s*\n", "")
  if vim.startswith(text, "> Context:") then
    repeat
      local rest, removed = text:gsub("^>[^\n]*\n?", "")
      text = rest
    until removed == 0
  end
  text = text:find("%S") and text:gsub("^%s*\n", ""):match("^.*%S") or ""
  -- The host shows the summary of a compaction as a prompt, and then sends it from the messages.
  local last = chat.messages[#chat.messages] or {}
  local is_summary = vim.tbl_get(last, "_meta", "tag") == "compact_summary"
    and vim.endswith(text, vim.trim(last.content))
  return text ~= "" and not is_summary and text or nil
end

---@param chat CCH.Chat just created
---@return fun(): boolean is_blank whether it was opened for nothing in particular, and nothing has been put in it
function M.watch_blank(chat)
  local opts, messages = chat.opts, #chat.messages
  local has_purpose = opts.messages
    or opts.adapter
    or opts.title
    or chat.from_prompt_library
    or chat.buffer_context.is_visual
  return function()
    return not has_purpose
      and chats.is_open(chat)
      and #chat.messages == messages
      and not chat.current_request
      and not M.read(chat, {})
  end
end

return M
