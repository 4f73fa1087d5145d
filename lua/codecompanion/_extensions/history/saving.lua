-- Hands snapshots of chats to Rust, and acts on what became of them.
local capture = require("codecompanion._extensions.history.host.capture")
local config = require("codecompanion._extensions.history.config")
local log = require("codecompanion._extensions.history.log")
local naming = require("codecompanion._extensions.history.naming")
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")
local sessions = require("codecompanion._extensions.history.sessions")

local M = {}

---@alias CCH.Intent "baseline"|"watch"|"auto"|"manual" see `Intent` in `crates/nvim/src/saver.rs`

---The sessions that Rust may yet report on. A closed one stays until its last save has gone through.
---@type table<integer, CCH.Session>
local reporting = {}
---@type table<CCH.Session, true>
local deferred = {}

---The chat as its file will hold it.
---@param session CCH.Session
---@return table
function M.snapshot(session)
  naming.adopt(session)
  local opts, chat, failures = session.chat.opts, capture.chat(session.chat, session.host)
  if next(failures) then
    notify.warn_once("Chats are saved, but this part of them cannot be read: " .. notify.listed(failures))
  end
  chat.title, chat.history.title_source = session.title, session.title_source
  chat.title_refresh_count = opts.title_refresh_count or 0
  chat.history.meta = opts.history_meta
  chat.project_root = sessions.project_root(session)
  chat.cwd = session.project.cwd
  return chat
end

---@param session CCH.Session
---@param err string
---@param will_retry boolean?
local function complain(session, err, will_retry)
  log.write("saving %s failed: %s", session.id, err)
  if not session.is_failing then
    session.is_failing = true
    notify.error(("The chat was not saved: %s%s"):format(err, will_retry and ". Saving will be tried again" or ""))
  end
end

---@param session CCH.Session
---@param intent CCH.Intent
---@param tickets integer[]
---@return true? is_queued
---@return string? err
local function submit(session, intent, tickets)
  local id, chat = sessions.id(session), M.snapshot(session)
  local store, problem = service.store()
  if store then
    reporting[session.key] = session
    local request = { session = session.key, id = id, intent = intent, tickets = tickets }
    request.epoch, request.was_stored = capture.epoch(session.chat, session.host), session.is_stored == true
    return store.save(request, chat)
  end
  if intent == "manual" or (intent == "auto" and (session.has_spoken or chat.history.draft)) then
    notify.warn_once(problem --[[@as string]])
    return nil, select(2, require("codecompanion._extensions.history.recovery").save(id, chat))
  end
end

---Queues a save, and returns at once.
---@param session CCH.Session
---@param intent CCH.Intent
---@param callback? fun(ok: boolean, err: string?) runs once the chat is on disk, or cannot be
function M.save(session, intent, callback)
  deferred[session] = nil
  local ticket = callback and service.ticket(callback)
  local ran, is_queued, err = pcall(submit, session, intent, { ticket })
  if ran and is_queued then
    return
  end
  err = not ran and tostring(is_queued) or err
  if err and intent ~= "watch" then
    complain(session, err)
  end
  if ticket then
    service.answer(ticket, not err, err)
  end
end

---Whether autosave keeps this chat. A filter that fails keeps it, since nothing may be lost.
---@param session CCH.Session
---@return boolean
function M.is_kept(session)
  local filter = config.options.save_filter
  if session.chat.hidden or not filter then
    return not session.chat.hidden
  end
  local ok, keeps = pcall(filter, session.chat)
  if not ok then
    notify.warn_once("save_filter failed, so the chat is saved: " .. tostring(keeps))
  end
  return not ok or not not keeps
end

---@param session CCH.Session
function M.autosave(session)
  if not session.is_closed then
    M.save(session, config.options.auto_save and M.is_kept(session) and "auto" or "watch")
  end
end

local function run_deferred()
  vim.iter(vim.tbl_keys(deferred)):each(M.autosave)
  deferred = {}
end

---Autosaves once the host has finished what it is doing.
---@param session CCH.Session
function M.autosave_soon(session)
  deferred[session] = true
  vim.schedule(run_deferred)
end

---Returns once every chat is as far on disk as it can get.
function M.settle()
  run_deferred()
  service.try("settle")
  service.drain()
end

---Ends a session, whose last snapshot has been taken.
---@param session CCH.Session
function M.close(session)
  sessions.id(session)
  sessions.finish(session)
  service.request("close", function()
    reporting[session.key] = nil
  end, session.key)
end

---@param session CCH.Session
---@param result { save_id: string, forked: string? }
local function saved(session, result)
  log.write("saved %s", result.save_id)
  if session.is_failing then
    notify.info("The chat is saved now")
  end
  session.is_stored, session.is_failing = true, nil
  if result.forked then
    session.id = result.save_id
    if not session.is_closed then
      session.chat.opts.save_id = result.save_id
    end
    notify.warn(("This chat is now saved as a fork, %s, because %s"):format(result.save_id, result.forked))
  end
  notify.event("ChatSaved", { save_id = result.save_id, bufnr = not session.is_closed and session.chat.bufnr or nil })
end

service.on("save", function(event)
  local session, err = reporting[event.session], event.error
  if err then
    complain(session, err, event.will_retry)
  elseif event.result.outcome == "saved" then
    saved(session, event.result)
  elseif event.result.outcome == "empty" then
    err = "nothing has been said in this chat"
  end
  for _, ticket in ipairs(event.tickets) do
    service.answer(ticket, not err, err)
  end
end)

service.on("leaving", function()
  vim.iter(sessions.all()):each(function(session)
    if session.chat.bufnr then
      M.autosave(session)
    end
  end)
end)

return M
