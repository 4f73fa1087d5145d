-- Operations on saved chats that the API and the browser share. Each reports its own failure to the user.

local naming = require("codecompanion._extensions.history.chats.naming")
local notify = require("codecompanion._extensions.history.notify")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

---@param id string
---@param title string
---@return boolean ok, string? err
function M.rename(id, title)
  saving.flush_deferred()
  local may_be_unsaved = tracking.showing(id) and type(title) == "string" and title:find("%S")
  local is_unsaved = may_be_unsaved and service.wait(service.store().has("chats", id)) == false
  local request = is_unsaved and service.answered(true) or service.store().retitle(id, title, "user", true)
  local ok, err = service.call(request, function()
    local tracked = tracking.showing(id)
    if tracked then
      naming.set(tracked, title, "user")
    end
    notify.event("TitleRenamed", { bufnr = tracked and tracked.bufnr, title = title })
    return true
  end)
  return ok == true, err
end

---@param id string
---@param pinned boolean
---@return boolean ok, string? err
function M.pin(id, pinned)
  local ok, err = service.call(service.store().pin(id, pinned))
  return ok == true, err
end

---@param id string
---@param title? string
---@return string? id, string? err
function M.duplicate(id, title)
  return service.call(service.store().duplicate(id, title))
end

---@param id string
---@param message_index? integer
---@param is_edit? boolean whether to open the fork, with that turn's prompt as its draft
---@return string? id, string? err
function M.fork(id, message_index, is_edit)
  saving.flush_deferred()
  if is_edit then
    local forking = require("codecompanion._extensions.history.chats.forking")
    return forking.open({ id = id }, { kind = "edit", message = message_index })
  end
  return service.call(service.store().fork(id, { kind = "after", message = message_index }), function(fork)
    return fork.id
  end)
end

---@param ids string[]
---@param title? string
---@param merged? fun(id: string) runs on success, even if the store answers after this has returned
---@return string? id, string? err
function M.merge(ids, title, merged)
  saving.flush_deferred()
  return service.call_briefly(service.store().merge(ids, title), merged)
end

return M
