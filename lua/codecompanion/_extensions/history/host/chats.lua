-- Finding, showing and reading the host's chat buffers.
local calls = require("codecompanion._extensions.history.host.compat.calls")
local compat = require("codecompanion._extensions.history.host.compat")
local input = require("codecompanion._extensions.history.host.compat.input")
local presence = require("codecompanion._extensions.history.host.presence")

local M = {}

---The host's chat object, or a script's table of the same shape.
---@alias CCH.Chat table

---Our per-chat state for the modules in `host/`.
---@class CCH.HostState
---@field parts table<string, table> each part of the chat as it was last read; see `capture.lua`
---@field typed? string the prompt that was being typed when its buffer could last be read
---@field pages? CCH.Pages while the start of a long restored chat is not drawn
---@field removed? table[] the secrets that have been redacted, which pages that are yet to be drawn still have
---@field screen? CCH.Screen
---@field view? CCH.View where the user last was in its window
---@field unplaced_draft? string a stored draft that could not be put back in the buffer
---@field parent? string the id of the chat that the host's `/fork` made this one from
---@field other_provider_until? integer the last turn that was had with another provider
---@field adapter_key? string the adapter that the chat had when last seen; see `provenance.lua`
---@field agent_titles? table<string, true> the titles that the agent has sent
---@field prefilled? string text that was in the prompt from the start, and so is no draft
---@field sent_mark? integer an extmark at the end of what the buffer held when it last sent a request
---@field streamed? { parts: string[], after: integer, cycle: integer } the streaming reply; `after` messages precede it
---@field buffer_names? table<table, string> by context item, kept in case its buffer is deleted
---@field struck_out? table<string, true> the ids of the context items whose lines the user has deleted
---@field lost_adapter? { part: table, placeholder: table } the stored adapter, while it is not configured
---@field compactions? integer counted for hosts that do not mark them in the messages
---@field discards? integer replies that were stopped or regenerated, which the buffer shows and the host forgets
---@field acp? CCH.AcpState of a chat that has been restored or cleared, or has prompted an agent
---@field acp_seen? CCH.AgentSession the agent's session when last seen, while `acp` is nil

---@param bufnr integer
---@return CCH.Chat?
function M.get(bufnr)
  if not presence.is_set_up then
    return nil
  end
  -- v18 throws for a buffer that is not a chat.
  local ok, chat = pcall(require("codecompanion").buf_get_chat, bufnr)
  return ok and chat or nil
end

---The chat in the current buffer, or else the one last used.
---@return CCH.Chat?
function M.current()
  return M.get(vim.api.nvim_get_current_buf()) or presence.is_set_up and require("codecompanion").last_chat() or nil
end

---@return CCH.Chat?
function M.new()
  return require("codecompanion").chat()
end

---@param chat CCH.Chat
---@return boolean
function M.is_open(chat)
  return chat.ui ~= nil and chat.bufnr ~= nil and vim.api.nvim_buf_is_valid(chat.bufnr)
end

---Whether a request or a tool is running in the chat.
---@param chat CCH.Chat
---@return boolean
function M.is_busy(chat)
  return (chat.current_request or chat.tool_orchestrator) ~= nil
end

---Whether an agent is connected to the chat, other than in the middle of the host's `/resume`.
---@param chat CCH.Chat
---@return boolean
function M.has_own_agent(chat)
  return chat.acp_connection ~= nil and not chat.history_replay
end

---Runs `show` with a spare window if needed: the host closes the last chat's window, which fails if it is the only one.
---@generic T
---@param show fun(): T
---@return T
function M.with_spare_window(show)
  local last = require("codecompanion").last_chat()
  local windows = vim.tbl_filter(function(window)
    return vim.api.nvim_win_get_config(window).relative == ""
      and not (last and vim.api.nvim_win_get_buf(window) == input.buffer(last))
  end, vim.api.nvim_list_wins())
  if not last or #windows > 1 or vim.api.nvim_win_get_buf(windows[1]) ~= last.bufnr then
    return show()
  end
  local scratch = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_open_win(scratch, false, { split = "left", win = windows[1], width = 1, noautocmd = true })
  local ok, result = pcall(show)
  vim.api.nvim_buf_delete(scratch, { force = true })
  return not ok and error(result, 0) or result
end

---@param chat CCH.Chat
function M.focus(chat)
  local window = vim.fn.win_findbuf(input.buffer(chat) or chat.bufnr)[1] or vim.fn.win_findbuf(chat.bufnr)[1]
  if window then
    return vim.api.nvim_set_current_win(window)
  end
  M.with_spare_window(function()
    return calls.show(chat)
  end)
end

---Whether the host is set to title chats itself.
---@return boolean
function M.makes_titles()
  local background = vim.tbl_get(compat.interactions(), "background", "chat")
  if not background or vim.tbl_get(background, "opts", "enabled") == false then
    return false
  end
  return vim.iter(pairs(background.callbacks or {})):any(function(_, callback)
    return callback.enabled and vim.inspect(callback.actions):find("chat_make_title", 1, true) ~= nil
  end)
end

---Sets the host's title for the chat, without renaming the buffer as `chat:set_title` does.
---@param chat CCH.Chat
---@param title string?
---@return string? title as the host has it, on one line, since it may be drawn as a heading
function M.set_title(chat, title)
  title = title and title:gsub("%c+", " ")
  chat.title, chat.ui.title = title, title
  pcall(calls.show_title, chat)
  return title
end

---@param line string
---@return boolean
function M.is_user_header(line)
  local header = "## " .. compat.interactions().chat.roles.user
  return line == header or vim.startswith(line, header .. " ") and not line:find("%w", #header + 1)
end

---@param chat CCH.Chat
---@param line? integer the buffer's last unless given
---@return integer line the nearest at or above it that is not blank, or 0
function M.last_nonblank(chat, line)
  line = line or vim.api.nvim_buf_line_count(chat.bufnr)
  while line > 0 and vim.fn.getbufoneline(chat.bufnr, line) == "" do
    line = line - 1
  end
  return line
end

---@param chat CCH.Chat
---@param least integer a lower bound for the result
---@return integer line the last non-blank one above the header of the next prompt
function M.conversation_end(chat, least)
  local from = math.max(chat.header_line - 1, least + 1)
  -- In a new chat `header_line` is 1, whatever is above the header. Later it is off by one line at most.
  local lines = vim.fn.getbufline(chat.bufnr, from, least == 0 and vim.v.maxcol or chat.header_line + 1)
  for number, line in ipairs(chat.current_request and {} or lines) do
    if M.is_user_header(line) then
      return math.max(M.last_nonblank(chat, from + number - 2), least)
    end
  end
  return math.max(M.last_nonblank(chat), least)
end

return M
