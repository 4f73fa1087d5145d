-- Deletes and undeletes chats and summaries, and updates open buffers and the memory backend to match.
local config = require("codecompanion._extensions.history.config")
local log = require("codecompanion._extensions.history.log")
local naming = require("codecompanion._extensions.history.chats.naming")
local notify = require("codecompanion._extensions.history.notify")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

---@return table? vectorcode if it is the memory backend
local function vectorcode()
  return config.options.memory.backend == "vectorcode" and require("codecompanion._extensions.history.llm.vectorcode")
    or nil
end

---@param id string
---@param bufnr? integer the buffer that showed it, if that no longer does
---@return true? is_deleted
---@return string? err
function M.delete_chat(id, bufnr)
  saving.flush_deferred()
  return service.call(service.store().delete("chats", id), function()
    local tracked = tracking.showing(id)
    if tracked then
      -- A baseline, so that the open chat is saved again only if it changes.
      saving.save(tracked, "baseline")
    end
    log.write("deleted %s", id)
    notify.event("ChatDeleted", { save_id = id, bufnr = tracked and tracked.bufnr or bufnr })
    return true
  end)
end

---@param id string
---@param remove fun(): CCH.Request
---@return true? is_removed
---@return string? err
local function remove_summary(id, remove)
  local backend = vectorcode()
  if backend and service.wait(service.store().has("summaries", id)) then
    backend.forget(id)
  end
  return service.call(remove(), function()
    naming.mark_summary(tracking.showing(id), false)
    return true
  end)
end

---@param id string
---@return true? is_deleted
---@return string? err
function M.delete_summary(id)
  return remove_summary(id, function()
    return service.store().delete("summaries", id)
  end)
end

---Removes a chat's summary for good, and any earlier ones in the trash.
---@param id string
function M.purge_summaries(id)
  remove_summary(id, function()
    return service.store().purge_summaries(id)
  end)
end

---@param item { id: string, is_summary: boolean }
---@return string id
local function on_undeleted(item)
  local backend = vectorcode()
  if item.is_summary then
    naming.mark_summary(tracking.showing(item.id), true)
    if backend then
      backend.summary_saved(item.id)
    end
  end
  return item.id
end

---@param name string of an item in the trash
---@return string? id of the undeleted item
function M.undelete_item(name)
  return (service.call(service.store().undelete_item(name), on_undeleted))
end

---@param collection "chats"|"summaries"
---@param id string
---@return string? id a new one if another chat has taken the old
function M.undelete(collection, id)
  return (service.call(service.store().undelete(collection, id), on_undeleted))
end

return M
