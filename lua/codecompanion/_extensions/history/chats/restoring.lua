-- Restores a saved chat, by its id or as the latest. The API, the commands and the browser all come through here.

local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
local entries = require("codecompanion._extensions.history.store.entries")
local opening = require("codecompanion._extensions.history.chats.opening")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")
local utils = require("codecompanion._extensions.history.utils")

local M = {}

---@class CCH.RestoreOptions
---@field message_index? integer where to put the cursor
---@field sought? CCH.Sought the words to put it on, in that message
---@field opened? fun(chat: CCH.Chat?) as in `CCH.OpenOptions`
---@field blank? fun(): CCH.Chat? as in `CCH.OpenOptions`

---@param id string
---@param opts? CCH.RestoreOptions
---@return CCH.Chat?
function M.restore(id, opts)
  opts = opts or {}
  local function opened(chat)
    local tracked = tracking.of(chat)
    if tracked and opts.message_index then
      local positions = require("codecompanion._extensions.history.host.positions")
      positions.go_to(tracked.chat, tracked.host, opts.message_index, opts.sought)
    end
    return opts.opened and opts.opened(chat)
  end
  local prepare = require("codecompanion._extensions.history.chats.moved_on").guard_restored
  return opening.open_stored(id, { prepare = prepare, opened = opened, blank = opts.blank })
end

---Finds the most recently saved chat that passes `chat_filter` and `scope`.
---@param found fun(id: string?)
function M.latest(found)
  saving.flush_deferred()
  local filter = config.options.chat_filter
  local project = config.options.scope == "project" and utils.find_project_root() or nil
  service.wait(service.store().latest(filter and vim.tbl_keys(entries.filtered(filter)), project), function(id, err)
    service.report(err)
    found(id)
  end)
end

---Implements `continue_last_chat`: replaces the editor's first chat, if that is blank, with the last saved one.
---@param chat CCH.Chat
function M.continue_last(chat)
  local is_still_blank = require("codecompanion._extensions.history.host.blank").watch(chat)
  if not is_still_blank then
    return
  end
  local start_agent = require("codecompanion._extensions.history.host.acp").hold(chat)
  local is_replaced = false
  local function blank()
    is_replaced = is_still_blank()
    return is_replaced and chat or nil
  end
  local function finish(restored)
    if chats.is_open(chat) then
      start_agent()
    elseif is_replaced and not restored then
      chats.new()
    end
  end
  vim.schedule(function()
    M.latest(function(id)
      if id then
        M.restore(id, { opened = finish, blank = blank })
      else
        finish()
      end
    end)
  end)
end

return M
