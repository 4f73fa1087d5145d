-- Sends snapshots of chats to Rust to be saved, and handles the results.
local capture = require("codecompanion._extensions.history.host.capture")
local config = require("codecompanion._extensions.history.config")
local fields = require("codecompanion._extensions.history.host.fields")
local log = require("codecompanion._extensions.history.log")
local mirrors = require("codecompanion._extensions.history.host.mirror")
local naming = require("codecompanion._extensions.history.chats.naming")
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

---@alias CCH.Intent "baseline"|"watch"|"unsent"|"checkpoint"|"auto"|"manual" see `Intent` in `crates/core/src/runtime/saver.rs`

---How long after a change a draft, or a reply that is coming in, is saved.
local UNSENT_DELAY_MS = 2500
---Closing a chat of more bytes than this triggers a garbage collection.
local LARGE_CHAT = 2e6
local PRIVATE_FORK = "A fork of a chat that `save_filter` refuses is not saved until `:CodeCompanionHistory save`"

---The chats for which a save event may still come. A closed chat stays until its last save is done.
---@type table<integer, CCH.Tracked>
local by_key = {}
---@type table<CCH.Tracked, true>, table<CCH.Tracked, true>
local deferred, edited = {}, {}

---The chat as its file will hold it.
---@param tracked CCH.Tracked
---@return table
local function read(tracked)
  local given, chat, failures = fields.of(tracked.chat), capture.chat(tracked.chat, tracked.host)
  if next(failures) then
    notify.warn_once("Chats are saved, but this part of them cannot be read: " .. notify.listed(failures))
  end
  chat.title, chat.history.title_source = tracked.title, tracked.title_source
  chat.title_refresh_count, chat.history.meta = given.title_refresh_count or 0, given.history_meta
  chat.project_root = tracking.project_root(tracked)
  chat.cwd = tracked.project.cwd
  return chat
end

---@param tracked CCH.Tracked
---@param chat table
---@return CCH.Mirror?, string?
local function update_mirror(tracked, chat)
  tracked.mirror = tracked.mirror or native.get().mirror()
  if not tracked.mirror then
    return nil, service.problem()
  end
  local ok, err = mirrors.update(tracked.mirror, chat)
  return ok and tracked.mirror, err
end

---An independent copy of the chat as it is now, for background work.
---@param tracked CCH.Tracked
---@return CCH.Mirror? snapshot
---@return string? err
function M.snapshot(tracked)
  local mirror, err = update_mirror(tracked, read(tracked))
  return mirror and mirror:copy(), err
end

---@param tracked CCH.Tracked
---@param err string
---@param will_retry boolean?
local function report_failure(tracked, err, will_retry)
  log.write("saving %s failed: %s", tracked.id, err)
  if not tracked.is_failing then
    tracked.is_failing = true
    notify.error(("The chat was not saved: %s%s"):format(err, will_retry and ". Saving will be tried again" or ""))
  end
end

---@param tracked CCH.Tracked
---@param intent CCH.Intent
---@param is_last boolean? whether the buffer is about to be closed or cleared
---@return CCH.Request
local function submit(tracked, intent, is_last)
  naming.adopt(tracked)
  local id, chat = tracking.id(tracked), read(tracked)
  tracked.unsent = capture.unsent(tracked.chat, tracked.host)
  local mirror, refusal = update_mirror(tracked, chat)
  if mirror then
    by_key[tracked.key] = tracked
    local epoch, was_stored = capture.epoch(tracked.chat, tracked.host), tracked.is_stored == true
    local save = { buffer = tracked.key, id = id, intent = intent, epoch = epoch, was_stored = was_stored }
    return service.store().save(save, mirror)
  end
  local recovery = require("codecompanion._extensions.history.store.recovery")
  local is_wanted = intent ~= "watch" and intent ~= "baseline"
  if tracked.mirror then
    if is_wanted and is_last then
      local ok, err = pcall(recovery.write, service.rescue_folder(), id, chat)
      notify.warn(ok and "A chat that cannot be saved is kept in " .. service.rescue_folder() or notify.cause(err))
    end
    error(refusal, 0)
  elseif intent == "manual" or (is_wanted and (tracked.has_prompted or chat.history.draft)) then
    notify.warn_once(refusal --[[@as string]])
    recovery.write(vim.fs.joinpath(config.options.dir_to_save, "recovery"), id, chat)
  end
  return service.answered(true)
end

---Queues a save, and returns at once.
---@param tracked CCH.Tracked
---@param intent CCH.Intent
---@param is_last? boolean whether the buffer is about to be closed or cleared
---@return CCH.Request request answered once the chat is on disk, or cannot be
function M.save(tracked, intent, is_last)
  deferred[tracked] = nil
  local ok, result = pcall(submit, tracked, intent, is_last)
  if not ok and intent ~= "watch" then
    report_failure(tracked, tostring(result))
  end
  return ok and result or service.answered(nil, tostring(result))
end

---Whether autosave, if on, stores this chat. If `save_filter` throws it does, so that nothing is lost.
---@param tracked CCH.Tracked
---@return boolean
function M.passes_save_filter(tracked)
  local filter, is_hidden = config.options.save_filter, fields.of(tracked.chat).is_hidden
  if is_hidden or not filter then
    return not is_hidden
  end
  local ok, keeps = pcall(filter, tracked.chat)
  if not ok then
    notify.warn_once("save_filter failed, so the chat is saved: " .. tostring(keeps))
  end
  if ok and not keeps then
    -- The filter refuses the fork on its own merits, so the refusal inherited from its parent is no longer needed.
    tracked.is_private = nil
    return false
  elseif tracked.is_private then
    notify.warn_once(PRIVATE_FORK)
  end
  return not tracked.is_private
end

---@param tracked CCH.Tracked
---@return boolean
function M.is_autosaved(tracked)
  return config.options.auto_save and M.passes_save_filter(tracked)
end

---@param tracked CCH.Tracked
---@param intent CCH.Intent
---@param is_last? boolean
local function autosave(tracked, intent, is_last)
  if not tracked.is_closed then
    M.save(tracked, M.is_autosaved(tracked) and intent or "watch", is_last)
  end
end

---@param tracked CCH.Tracked
function M.autosave(tracked)
  autosave(tracked, "checkpoint")
end

---Autosaves a chat whose buffer is about to be closed or cleared.
---@param tracked CCH.Tracked
function M.autosave_last(tracked)
  autosave(tracked, "auto", true)
end

---Queues the saves that `autosave_soon` has deferred, so that the next request to the store sees them.
function M.flush_deferred()
  vim.iter(vim.tbl_keys(deferred)):each(M.autosave)
  deferred = {}
end

---Autosaves once the host has finished what it is doing.
---@param tracked CCH.Tracked
function M.autosave_soon(tracked)
  deferred[tracked] = true
  vim.schedule(M.flush_deferred)
end

local function save_unsent()
  local due = edited
  edited = {}
  for tracked in pairs(due) do
    if not tracked.is_closed and capture.unsent(tracked.chat, tracked.host) ~= (tracked.unsent or "") then
      autosave(tracked, "unsent")
    end
  end
end

---Schedules a save of the draft after a change to the buffer. The timer is one-shot, so an idle editor has none.
---@param tracked CCH.Tracked
function M.edited(tracked)
  if not next(edited) then
    vim.defer_fn(save_unsent, UNSENT_DELAY_MS)
  end
  edited[tracked] = true
end

---Stops tracking a chat. Call this after its last save has been queued.
---@param tracked CCH.Tracked
function M.close(tracked)
  tracking.id(tracked)
  tracking.finish(tracked)
  local size = tracked.mirror and tracked.mirror:release() or 0
  tracked.mirror = nil
  service.later(service.store().close(tracked.key), function(_, err)
    by_key[tracked.key] = nil
    if err and size > 0 then
      notify.error("The closed chat could not be kept: " .. err)
    elseif size > LARGE_CHAT then
      -- Lua's collector does not count the memory that Rust's copies hold, so it would not run soon.
      vim.schedule(function()
        collectgarbage()
        service.store().trim_memory()
      end)
    end
  end)
end

---@param tracked CCH.Tracked
---@param result { save_id: string, forked: string? }
local function saved(tracked, result)
  log.write("saved %s", result.save_id)
  if tracked.is_failing then
    notify.info("The chat is saved now")
  end
  tracked.is_stored, tracked.is_failing, tracked.is_private = true, nil, nil
  if result.forked then
    tracked.id, tracked.has_summary = result.save_id, nil
    if not tracked.is_closed then
      fields.set(tracked.chat, "save_id", result.save_id)
    end
    notify.warn(("This chat is now saved as a fork, %s, because %s"):format(result.save_id, result.forked))
  end
  notify.event("ChatSaved", { save_id = result.save_id, bufnr = not tracked.is_closed and tracked.bufnr or nil })
end

service.on("save", function(event)
  local tracked = by_key[event.buffer]
  if event.error then
    report_failure(tracked, event.error, event.will_retry)
  elseif event.result.outcome == "saved" then
    saved(tracked, event.result)
  end
end)

service.on("redacted", function(event)
  local tracked = by_key[event.buffer]
  if tracked and not tracked.is_closed then
    require("codecompanion._extensions.history.host.scrub").chat(tracked.chat, tracked.host, event.removed)
  end
end)

service.on("exit", function()
  for _, tracked in ipairs(tracking.all()) do
    if tracked.bufnr then
      M.autosave_last(tracked)
    end
  end
end)

return M
