-- Reads and restores the draft: the prompt that is being typed, which the host keeps only in the buffer.
local chats = require("codecompanion._extensions.history.host.chats")
local input = require("codecompanion._extensions.history.host.compat.input")

local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("codecompanion-history.drafts")

---Marks the end of the buffer, up to which everything has now been sent.
---@param chat CCH.Chat
---@param state CCH.HostState
function M.mark_sent(chat, state)
  -- Skip trailing blank lines: the host removes them, and a mark on one would move past later text.
  local row = math.max(chats.last_nonblank(chat) - 1, 0)
  local column = #vim.fn.getbufoneline(chat.bufnr, row + 1)
  local opts = { id = state.sent_mark, right_gravity = false }
  state.sent_mark = vim.api.nvim_buf_set_extmark(chat.bufnr, NAMESPACE, row, column, opts)
end

---@param chat CCH.Chat
---@return integer line the last that the buffer held when it last sent a request, or 0
function M.last_sent(chat)
  local mark = vim.api.nvim_buf_get_extmarks(chat.bufnr, NAMESPACE, -1, 0, { limit = 1 })[1]
  return mark and mark[2] + 1 or 0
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
  local is_reply = added:find("^%s*## ") and chat._last_role ~= "user"
  return is_reply and "" or added
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@return string?
local function at_end_of_chat(chat, state)
  if chat.current_request then
    return nil
  end
  local text = unsent_text(chat, state):gsub("^%s*\n", "")
  if vim.startswith(text, "> Context:") then
    text = text:sub((text:find("\n[^>]") or #text) + 1)
  end
  text = text:find("%S") and text:gsub("^%s*\n", ""):match("^.*%S") or ""
  -- The host shows the summary of a compaction as a prompt, and then sends it from the messages.
  local last = chat.messages[#chat.messages] or {}
  local is_summary = vim.tbl_get(last, "_meta", "tag") == "compact_summary"
    and vim.endswith(text, vim.trim(last.content))
  return text ~= "" and not is_summary and text or nil
end

---The text that the user has typed and not sent.
---@param chat CCH.Chat
---@param state CCH.HostState
---@return string?
function M.typed(chat, state)
  if not chats.is_open(chat) then
    return nil
  end
  -- When the terminal closes, Neovim unloads every buffer before it lets us save.
  if vim.api.nvim_buf_is_loaded(input.buffer(chat) or chat.bufnr) then
    local text = input.buffer(chat) and input.read(chat) or at_end_of_chat(chat, state)
    state.typed = text ~= "" and text or nil
  end
  return state.typed
end

---Calls `changed` soon after each change to the chat's buffers, until they are unloaded.
---@param chat CCH.Chat
---@param changed fun()
function M.on_change(chat, changed)
  local is_due = false
  local function on_lines()
    if not is_due then
      is_due = true
      vim.schedule(function()
        is_due = false
        changed()
      end)
    end
  end
  for _, bufnr in ipairs({ chat.bufnr, input.buffer(chat) }) do
    vim.api.nvim_buf_attach(bufnr, false, { on_lines = on_lines })
  end
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@return table part with the draft, which includes a queued prompt
function M.capture(chat, state)
  local typed, texts = M.typed(chat, state), {}
  for _, text in ipairs({ state.unplaced_draft or false, chat._btw or false, typed ~= state.prefilled and typed }) do
    texts[#texts + 1] = text or nil
  end
  return { history = { draft = texts[1] and table.concat(texts, "\n\n") } }
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@param draft string
function M.restore(chat, state, draft)
  state.unplaced_draft = draft
  if input.buffer(chat) then
    input.write(chat, draft)
  else
    vim.api.nvim_buf_set_lines(chat.bufnr, -2, -1, false, vim.split(draft, "\n", { plain = true }))
  end
  state.unplaced_draft = nil
end

---Puts `text` after whatever has been typed.
---@param chat CCH.Chat
---@param text string
function M.add(chat, text)
  if input.buffer(chat) then
    return input.write(chat, text)
  end
  vim.api.nvim_buf_set_lines(chat.bufnr, chats.last_nonblank(chat), -1, false, vim.split("\n" .. text, "\n"))
end

return M
