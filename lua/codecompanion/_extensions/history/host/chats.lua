-- Finding, showing and reading the host's chat buffers.
local compat = require("codecompanion._extensions.history.host.compat")

local M = {}

---The host's chat object, or a script's table of the same shape.
---@alias CCH.Chat table

---What we must know of a chat beyond what the host keeps.
---@class CCH.HostState
---@field prefilled? string what stood in the prompt before the user could type
---@field sent_mark? integer an extmark at the end of what the buffer held when it last sent a request
---@field streamed? { parts: string[], after: integer, cycle: integer } the reply coming in, after so many messages
---@field buffer_names? table<table, string> by context item, for when its buffer has gone
---@field lost_adapter? { name: string, settings: table?, stand_in: table } until the user has chosen another
---@field compactions? integer those of a host that leaves no mark of them in the messages
---@field discards? integer replies that were stopped or regenerated, which the buffer shows and the host forgets
---@field acp? CCH.AcpState of a restored chat
---@field acp_seen? { session_id: string, model: string? } the agent's session when last seen

---@param bufnr integer
---@return CCH.Chat?
function M.get(bufnr)
  -- v18 throws for a buffer that is not a chat.
  local ok, chat = pcall(require("codecompanion").buf_get_chat, bufnr)
  return ok and chat or nil
end

---The chat in the current buffer, or else the one last used.
---@return CCH.Chat?
function M.current()
  return M.get(vim.api.nvim_get_current_buf()) or require("codecompanion").last_chat()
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

---@param chat CCH.Chat
function M.focus(chat)
  local window = vim.fn.win_findbuf(chat.bufnr)[1]
  if window then
    return vim.api.nvim_set_current_win(window)
  end
  require("codecompanion.interactions.chat").close_last_chat()
  chat.ui:open()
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

---Sets the host's own idea of the title, without the renaming of the buffer that `chat:set_title` does.
---@param chat CCH.Chat
---@param title string?
function M.set_title(chat, title)
  chat.title, chat.ui.title = title, title
  local has_registry, registry = pcall(require, "codecompanion.interactions.shared.registry")
  if has_registry and title then
    registry.update(chat.bufnr, { description = title })
  end
end

---@param line string
---@return boolean
function M.is_user_header(line)
  local header = "## " .. compat.interactions().chat.roles.user
  return line == header or vim.startswith(line, header .. " ") and not line:find("%w", #header + 1)
end

---@param chat CCH.Chat
---@param id string
---@param content string
---@return boolean is_new
function M.add_context(chat, id, content)
  for _, message in ipairs(chat.messages) do
    if message.context and message.context.id == id then
      return false
    end
  end
  chat:add_context({ role = "user", content = content }, "summary", id)
  return true
end

return M
