-- Keeps a chat's title in sync between our state, the host and the buffer's name.
local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
local fields = require("codecompanion._extensions.history.host.fields")
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")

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

---Names the buffer after the chat's title, summary and status.
---@param tracked CCH.Tracked
function M.name_buffer(tracked)
  local chat, options = tracked.chat, config.options
  if tracked.is_closed or not chats.is_open(chat) then
    return
  end
  local name, ending = options.default_buf_title .. fields.of(chat).number, ""
  if tracked.title then
    name = options.icon .. vim.fn.strcharpart((tracked.title:gsub("%c+", " ")), 0, MAX_NAME_CHARS)
  end
  if tracked.status then
    ending = (" (%s)"):format(tracked.status)
  elseif tracked.title and tracked.has_summary then
    ending = " (📝)"
  end
  for clash = 0, MAX_CLASHES do
    if rename_buffer(tracked.bufnr, name .. (clash > 0 and (" (%d)"):format(clash) or "") .. ending) then
      break
    end
  end
end

---@param tracked CCH.Tracked
---@param title string?
---@param source CCH.TitleSource
function M.set(tracked, title, source)
  tracked.title, tracked.title_source = title, source
  tracked.renames = tracked.renames + (source == "user" and 1 or 0)
  if tracked.is_closed then
    return
  end
  local chat = tracked.chat
  fields.set(chat, "title", title)
  if not chats.is_open(chat) then
    tracked.host_title = fields.of(chat).host_title
    return
  end
  -- The host makes no title of its own for a chat that has one.
  tracked.host_title = chats.set_title(chat, not (source == "local" and chats.makes_titles()) and title or nil)
  M.name_buffer(tracked)
  if title then
    notify.event("TitleSet", { bufnr = tracked.bufnr, title = title })
  end
end

---Whether a title from this source may replace the chat's current one.
---@param tracked CCH.Tracked
---@param source CCH.TitleSource
---@return boolean
function M.accepts(tracked, source)
  return source == "user" or native.get().title_replaces(source, tracked.title_source) == true
end

---@param tracked CCH.Tracked?
---@param has_summary boolean
function M.mark_summary(tracked, has_summary)
  if tracked then
    tracked.has_summary = has_summary
    M.name_buffer(tracked)
  end
end

---@param title any
---@return boolean
local function is_title(title)
  return type(title) == "string" and title:find("%S") ~= nil
end

---Takes over a title that the user or the host has put in `chat.opts.title` or `chat.title`.
---@param tracked CCH.Tracked
---@param source? CCH.TitleSource of `chat.title`; "user" by default
function M.adopt(tracked, source)
  local given = fields.of(tracked.chat)
  if is_title(given.title) and given.title ~= tracked.title then
    M.set(tracked, given.title, "user")
  elseif is_title(given.host_title) and given.host_title ~= tracked.host_title then
    local is_taken = not source or M.accepts(tracked, source)
    M.set(
      tracked,
      is_taken and given.host_title or tracked.title,
      is_taken and (source or "user") or tracked.title_source
    )
  end
end

return M
