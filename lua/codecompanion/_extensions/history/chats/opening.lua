-- Loads a chat into a new buffer and starts tracking it. To restore a chat that the user names, use `restoring.lua`.
local blocking = require("codecompanion._extensions.history.store.blocking")
local chats = require("codecompanion._extensions.history.host.chats")
local fields = require("codecompanion._extensions.history.host.fields")
local lifecycle = require("codecompanion._extensions.history.chats.lifecycle")
local log = require("codecompanion._extensions.history.log")
local naming = require("codecompanion._extensions.history.chats.naming")
local notify = require("codecompanion._extensions.history.notify")
local presence = require("codecompanion._extensions.history.host.presence")
local restore = require("codecompanion._extensions.history.host.restore")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")
local utils = require("codecompanion._extensions.history.utils")

local M = {}

---How long to wait for the rest of a chat once its end is on screen.
local LOAD_TIMEOUT_MS = 5000
---A key does not wait for a chat with a larger file, which opens when it has been read.
local LONG_BYTES = 6e6
---How long messages are read into Lua before the editor has a turn.
local SLICE_MS = 30

---Runs `callback` once the plan's messages are in Lua: at once, unless they are many and no caller needs the result.
---@param plan CCH.RestorePlan?
---@param callback fun(): CCH.Chat?
---@return CCH.Chat?
local function when_loaded(plan, callback)
  -- A failure comes up again in `open`, which reports it.
  local ok, messages = pcall(restore.messages_of, plan, not service.is_result_needed() and SLICE_MS or nil)
  if messages or not ok then
    return callback()
  end
  vim.defer_fn(function()
    when_loaded(plan, callback)
  end, 1)
end

---@param id string
---@param key integer
---@param first CCH.RestorePlan the whole chat, or its end
---@param whole? fun(): CCH.RestorePlan loads the whole chat, if `first` is only its end
---@param opts { blank: CCH.Chat?, prepare: fun(tracked: CCH.Tracked)?, unsaved: { passes_filter: boolean }? }
---@return CCH.Chat?
local function open(id, key, first, whole, opts)
  local blank, unsaved = opts.blank, opts.unsaved
  local args = blank and require("codecompanion._extensions.history.host.blank").close_to_replace(blank) or {}
  local plan
  lifecycle.is_restoring, lifecycle.has_opened_a_chat = true, true
  local ok, chat, failures = pcall(restore.open, first, args, function()
    plan = whole and whole() or first
    return plan, assert(restore.messages_of(plan))
  end, function(opened, host_state, project_root)
    local tracked = lifecycle.attach(opened, key)
    tracked.host, tracked.has_summary, tracked.mirror = host_state, plan.has_summary, plan.loaded.mirror
    tracked.is_stored, tracked.is_private = not unsaved, unsaved and not unsaved.passes_filter
    tracked.project = { cwd = fields.of(opened).cwd, root = project_root }
  end)
  lifecycle.is_restoring = false
  if not ok or not chat then
    service.store().close(key)
    return notify.error(("Chat %s cannot be restored: %s"):format(id, ok and failures.opening or notify.cause(chat)))
  elseif next(failures) then
    notify.warn(("The chat is open, but this part of restoring it failed: %s"):format(notify.listed(failures)))
  end
  local tracked = lifecycle.attach(chat)
  naming.set(tracked, plan.title, plan.title_source)
  saving.save(tracked, "baseline")
  if opts.prepare then
    opts.prepare(tracked)
  end
  require("codecompanion._extensions.history.chats.views").restore(tracked)
  log.write("restored %s", id)
  require("codecompanion._extensions.history.code.projects").on_restored(tracked, utils.find_project_root())
  notify.event("ChatRestored", { save_id = id, bufnr = tracked.bufnr })
  return chat
end

---Opens a fork that is not in the store.
---@param id string
---@param key integer
---@param plan CCH.RestorePlan
---@param passes_filter boolean whether its parent passes `save_filter`
---@param opened fun(chat: CCH.Chat?)
function M.open_unsaved(id, key, plan, passes_filter, opened)
  when_loaded(plan, function()
    local chat = open(id, key, plan, nil, { unsaved = { passes_filter = passes_filter } })
    if chat then
      saving.autosave(lifecycle.attach(chat))
    end
    opened(chat)
  end)
end

---@param id string
---@return CCH.Chat? chat if it is open
local function focus(id)
  local tracked = tracking.showing(id)
  if tracked then
    chats.focus(tracked.chat)
    return tracked.chat
  end
end

---@class CCH.OpenOptions
---@field prepare? fun(tracked: CCH.Tracked) runs for a newly opened chat, before `ChatRestored` is fired
---@field opened fun(chat: CCH.Chat?) runs when the chat is open, or has failed to open
---@field blank? fun(): CCH.Chat? gives the chat to replace; if it gives nil, nothing is opened

---Opens a saved chat, or focuses it if it is open. With a slow store or a long chat, that happens after this has returned.
---@param id string
---@param opts CCH.OpenOptions
---@return CCH.Chat?
function M.open_stored(id, opts)
  if presence.refuse("Continuing a chat here") then
    opts.opened(nil)
    return nil
  end
  local key, here, request = tracking.new_key(), utils.find_project_root(), nil
  local function finish(first, whole)
    local chat, replaced = focus(id), opts.blank and opts.blank()
    if not chat and first and (replaced or not opts.blank) then
      chat = open(id, key, first, whole, { blank = replaced, prepare = opts.prepare })
    elseif request then
      service.store().close(key)
    end
    opts.opened(chat)
    return chat
  end
  if tracking.showing(id) then
    return finish()
  end
  return (
    service.wait_briefly(service.store().tail(id, here), function(tail)
      request = service.store().restore(id, key, here)
      if tail and (tail.file_bytes < LONG_BYTES or service.is_result_needed()) then
        return finish(tail, function()
          assert(blocking.wait(request, LOAD_TIMEOUT_MS), "the store does not respond")
          return assert(request:take())
        end)
      end
      return service.wait_briefly(request, function(plan, err)
        service.report(err)
        return when_loaded(plan, function()
          return finish(plan)
        end)
      end)
    end)
  )
end

return M
