-- Deleting and bringing back, with open buffers and the memory backend kept in step.
local config = require("codecompanion._extensions.history.config")
local log = require("codecompanion._extensions.history.log")
local naming = require("codecompanion._extensions.history.naming")
local notify = require("codecompanion._extensions.history.notify")
local saving = require("codecompanion._extensions.history.saving")
local service = require("codecompanion._extensions.history.service")
local sessions = require("codecompanion._extensions.history.sessions")

local M = {}

---@return table? vectorcode if it is the memory backend
local function vectorcode()
  return config.options.memory.backend == "vectorcode"
      and require("codecompanion._extensions.history.memory.vectorcode")
    or nil
end

---@param id string
local function rename_buffer(id)
  local session = sessions.showing(id)
  if session then
    naming.name_buffer(session)
  end
end

---@param id string
---@param bufnr? integer the buffer that showed it, if that no longer does
---@return boolean
function M.delete_chat(id, bufnr)
  saving.settle()
  if not service.call("delete", "chats", id) then
    return false
  end
  local session = sessions.showing(id)
  if session then
    -- Only what is said from now on saves it again.
    saving.save(session, "baseline")
  end
  log.write("deleted %s", id)
  notify.event("ChatDeleted", { save_id = id, bufnr = session and session.chat.bufnr or bufnr })
  return true
end

---@param id string
---@param ... string the store's function that removes it, and its arguments
---@return boolean
local function remove_summary(id, ...)
  local backend = vectorcode()
  if backend and service.try("has", "summaries", id) then
    backend.forget(id)
  end
  local deleted = service.call(...)
  rename_buffer(id)
  return deleted == true
end

---@param id string
---@return boolean
function M.delete_summary(id)
  return remove_summary(id, "delete", "summaries", id)
end

---Removes a chat's summary for good, and any earlier ones in the trash.
---@param id string
---@return boolean
function M.purge_summaries(id)
  return remove_summary(id, "purge_summaries", id)
end

---@param id string
---@return boolean # whether this deleted chat's title lives on with a summary
function M.leaves_summary(id)
  return service.try("leaves_summary", id) == true
end

---@param name string of an item in the trash
---@return string? id under which it is back
function M.bring_back(name)
  local item, backend = service.call("bring_back", name), vectorcode()
  if item and item.is_summary then
    rename_buffer(item.id)
    if backend then
      backend.summary_saved(item.id)
    end
  end
  return item and item.id
end

---@param shelf CCH.Shelf
---@param id string
---@return string? id
local function undelete(shelf, id)
  local name = service.call("find_in_trash", shelf, id)
  return name and M.bring_back(name)
end

---@param id string
---@return string? id a new one if another chat has taken the old
function M.undelete_chat(id)
  return undelete("chats", id)
end

---@param id string
---@return string? id
function M.undelete_summary(id)
  return undelete("summaries", id)
end

---@param name string of an item in the trash
---@return boolean
function M.purge(name)
  return service.call("purge", name) == true
end

return M
