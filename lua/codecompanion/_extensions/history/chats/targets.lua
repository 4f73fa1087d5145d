-- Prepares an open chat for a command that works on the whole chat. A command must not store a chat as a side effect,
-- so one that autosave skips, or that has been deleted, is read from its buffer.
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

---@class CCH.ChatTarget
---@field id string
---@field unsaved? CCH.Tracked the open chat, if it is not to be read from the store

---@param tracked CCH.Tracked
---@param callback fun(target: CCH.ChatTarget)
function M.of(tracked, callback)
  if not saving.is_autosaved(tracked) then
    return callback({ id = tracking.id(tracked), unsaved = tracked })
  end
  service.wait_briefly(saving.save(tracked, "auto"), function(ok, err)
    -- The save may have given the chat a new id.
    service.drain()
    if not ok then
      return not tracked.is_failing and notify.warn("The chat was not saved: " .. err)
    end
    local id = tracking.id(tracked)
    service.call(service.store().has("chats", id), function(is_stored)
      callback({ id = id, unsaved = not is_stored and tracked or nil })
    end)
  end)
end

---Converts a target to the argument that the store's functions take.
---@param target CCH.ChatTarget
---@return CCH.NativeChatTarget
function M.native(target)
  local tracked = target.unsaved
  if not tracked then
    return target.id
  elseif not tracked.is_closed then
    saving.save(tracked, "watch")
  end
  local recording, root = tracked.recording or { waiting = {} }, tracking.project_root(tracked)
  return native.get().unsaved(target.id, tracked.key, root, vim.fn.getcwd(), recording.waiting, recording.command)
    or target.id
end

return M
