-- Keeps a chat's title the same in its three places: our session, the host, and the buffer's name.
local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")
local sessions = require("codecompanion._extensions.history.sessions")

local M = {}

local MAX_NAME_CHARS = 120
local MAX_CLASHES = 1000

---@param bufnr integer
---@param name string
---@return boolean renamed false if another buffer has the name
local function rename_buffer(bufnr, name)
  local newest = vim.fn.bufnr("$")
  -- Without `keepalt` the old name becomes the alternate file, to which the host's "buffer" layout returns.
  local rename = ("nvim_buf_set_name(%d, %s)"):format(bufnr, vim.fn.string(name))
  local renamed = pcall(vim.api.nvim_cmd, { cmd = "call", args = { rename }, mods = { keepalt = true } }, {})
  -- Neovim keeps the old name in a new, empty buffer.
  local leftover = vim.fn.bufnr("$")
  if leftover > newest and not vim.api.nvim_buf_is_loaded(leftover) then
    pcall(vim.api.nvim_buf_delete, leftover, { force = true })
  end
  return renamed
end

---Names the buffer after the session's title, summary and status.
---@param session CCH.Session
function M.name_buffer(session)
  local chat, options = session.chat, config.options
  if session.is_closed or not chats.is_open(chat) then
    return
  end
  local name, ending = options.default_buf_title .. chat.id, ""
  if session.title then
    name = options.icon .. vim.fn.strcharpart((session.title:gsub("%c+", " ")), 0, MAX_NAME_CHARS)
  end
  if session.status then
    ending = (" (%s)"):format(session.status)
  elseif session.title and service.try("has", "summaries", sessions.id(session)) then
    ending = " (📝)"
  end
  for clash = 0, MAX_CLASHES do
    if rename_buffer(chat.bufnr, name .. (clash > 0 and (" (%d)"):format(clash) or "") .. ending) then
      break
    end
  end
end

---@param session CCH.Session
---@param title string?
---@param source CCH.TitleSource
function M.set(session, title, source)
  session.title, session.title_source = title, source
  session.renames = session.renames + (source == "user" and 1 or 0)
  if session.is_closed then
    return
  end
  local chat = session.chat
  chat.opts.title = title
  if not chats.is_open(chat) then
    session.host_title = chat.title
    return
  end
  -- The host makes no title of its own for a chat that has one.
  session.host_title = chats.set_title(chat, not (source == "local" and chats.makes_titles()) and title or nil)
  M.name_buffer(session)
  if title then
    notify.event("TitleSet", { bufnr = chat.bufnr, title = title })
  end
end

---@param title any
---@return boolean
local function is_title(title)
  return type(title) == "string" and title:find("%S") ~= nil
end

---Takes over a title that the user or the host has put in `chat.opts.title` or `chat.title`.
---@param session CCH.Session
---@param source? CCH.TitleSource of the latter, if that is not the user
function M.adopt(session, source)
  local chat = session.chat
  if is_title(chat.opts.title) and chat.opts.title ~= session.title then
    M.set(session, chat.opts.title, "user")
  elseif is_title(chat.title) and chat.title ~= session.host_title then
    if source == "llm" and session.title_source == "user" then
      return M.set(session, session.title, "user")
    end
    M.set(session, chat.title, source or "user")
  end
end

return M
