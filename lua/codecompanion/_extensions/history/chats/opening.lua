-- Opens saved chats, and ties those that the host's `/resume` opens to our copies.
local Mirror = require("codecompanion._extensions.history.chats.mirror")
local blocking = require("codecompanion._extensions.history.store.blocking")
local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
local fields = require("codecompanion._extensions.history.host.fields")
local hooks = require("codecompanion._extensions.history.host.hooks")
local lifecycle = require("codecompanion._extensions.history.chats.lifecycle")
local log = require("codecompanion._extensions.history.log")
local naming = require("codecompanion._extensions.history.chats.naming")
local notify = require("codecompanion._extensions.history.notify")
local restore = require("codecompanion._extensions.history.host.restore")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")
local utils = require("codecompanion._extensions.history.utils")

local M = {}

---How long a chat whose end is on screen waits for a store that does not give the rest.
local REST_MS = 5000

---@param id string
---@param key integer
---@param first CCH.RestorePlan the whole chat, or its end
---@param whole fun(): CCH.RestorePlan
---@param blank? CCH.Chat
---@param unsaved? { is_kept: boolean } for a fork that is not in the store
---@return CCH.Chat?
local function open(id, key, first, whole, blank, unsaved)
  local args = blank and require("codecompanion._extensions.history.host.blank").give_way(blank) or {}
  local plan, mirror
  lifecycle.is_restoring, lifecycle.has_opened_a_chat = true, true
  local ok, chat, failures = pcall(restore.open, first, args, function()
    plan = whole()
    local messages = restore.messages_of(plan)
    mirror = Mirror.new(plan.mirror:copy(), messages)
    return plan, messages
  end, function(opened, host_state, project_root)
    local tracked = lifecycle.attach(opened, key)
    tracked.host, tracked.has_summary, tracked.mirror = host_state, plan.has_summary, mirror
    tracked.is_stored, tracked.is_private = not unsaved, unsaved and not unsaved.is_kept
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
  if require("codecompanion._extensions.history.native").get().agent_of(id) then
    require("codecompanion._extensions.history.chats.handoff").guard(tracked)
  end
  require("codecompanion._extensions.history.chats.views").recall(tracked)
  log.write("restored %s", id)
  require("codecompanion._extensions.history.code.projects").restored(tracked, utils.find_project_root())
  notify.event("ChatRestored", { save_id = id, bufnr = tracked.bufnr })
  return chat
end

---Opens a fork that is not in the store.
---@param id string
---@param key integer
---@param plan CCH.RestorePlan
---@param is_kept boolean whether `save_filter` lets its parent through
---@return CCH.Chat?
function M.open_unsaved(id, key, plan, is_kept)
  local chat = open(id, key, plan, function()
    return plan
  end, nil, { is_kept = is_kept })
  if chat then
    saving.autosave(lifecycle.attach(chat))
  end
  return chat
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

---Opens a saved chat, or focuses it if it is open. On a slow store that happens after this has returned.
---@param id string
---@param opened? fun(chat: CCH.Chat?) runs when it is open, or has failed
---@param blank? fun(): CCH.Chat? a chat whose place it takes; if that gives none, nothing is opened
---@return CCH.Chat?
function M.restore(id, opened, blank)
  local key, here, request = tracking.new_key(), utils.find_project_root(), nil
  local function finish(first, whole)
    local chat, replaced = focus(id), blank and blank()
    if not chat and first and (replaced or not blank) then
      chat = open(id, key, first, whole, replaced)
    elseif request then
      service.store().close(key)
    end
    if opened then
      opened(chat)
    end
    return chat
  end
  if tracking.showing(id) then
    return finish()
  end
  return (
    service.wait(service.store().ending(id, here), function(ending)
      request = service.store().restore(id, key, here)
      if ending then
        return finish(ending, function()
          assert(blocking.wait(request, REST_MS), "the store does not respond")
          return assert(request:take())
        end)
      end
      return service.wait(request, function(plan, err)
        service.report(err)
        return finish(plan, function()
          return plan
        end)
      end)
    end)
  )
end

---Finds the chat last saved, of those that `chat_filter` and `scope` let through.
---@param found fun(id: string?)
function M.latest(found)
  local filter, api = config.options.chat_filter, require("codecompanion._extensions.history.api")
  saving.catch_up()
  local project = config.options.scope == "project" and utils.find_project_root() or nil
  service.wait(service.store().latest(filter and vim.tbl_keys(api.get_chats(filter)), project), function(id, err)
    service.report(err)
    found(id)
  end)
end

---Puts the last saved chat in the place of a first chat that has been opened for nothing in particular.
---@param chat CCH.Chat
function M.continue_last(chat)
  local is_still_blank = require("codecompanion._extensions.history.host.blank").watch(chat)
  if not is_still_blank then
    return
  end
  local start_agent = require("codecompanion._extensions.history.host.acp").hold(chat)
  local has_given_way = false
  local function blank()
    has_given_way = is_still_blank()
    return has_given_way and chat or nil
  end
  local function finish(restored)
    if chats.is_open(chat) then
      start_agent()
    elseif has_given_way and not restored then
      chats.new()
    end
  end
  vim.schedule(function()
    M.latest(function(id)
      if id then
        M.restore(id, finish, blank)
      else
        finish()
      end
    end)
  end)
end

---The host's `/resume` has opened a chat, which we may have already.
---@param bufnr integer
---@param data { stem: string? } names the host's files; an agent's session has none
function M.resumed(bufnr, data)
  local tracked = tracking.of(chats.get(bufnr))
  if not tracked then
    return
  end
  local chat = tracked.chat
  hooks.keep_replay(chat)
  naming.adopt(tracked)
  local snapshot = saving.snapshot(tracked)
  -- An answer that came late could undo what had been said meanwhile, so the chat then becomes one of its own.
  local found = snapshot and service.patiently(service.call, service.store().resume(snapshot, tracked.key, data.stem))
  fields.set(chat, "save_id", found and found.id or tracking.id(tracked))
  if not (found and found.title) then
    return saving.autosave(tracked)
  end
  tracked.is_stored = true
  if found.messages then
    hooks.replace_replay(chat, found.messages)
  end
  if found.cwd ~= "" then
    fields.set(chat, "cwd", found.cwd)
    tracked.project = { cwd = found.cwd, root = found.project_root ~= "" and found.project_root or nil }
  end
  naming.set(tracked, found.title, found.title_source)
  saving.save(tracked, "baseline")
end

return M
