-- What happens to a chat from its first moment to its last.
local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
local drafts = require("codecompanion._extensions.history.host.drafts")
local hooks = require("codecompanion._extensions.history.host.hooks")
local log = require("codecompanion._extensions.history.log")
local naming = require("codecompanion._extensions.history.naming")
local notify = require("codecompanion._extensions.history.notify")
local saving = require("codecompanion._extensions.history.saving")
local service = require("codecompanion._extensions.history.service")
local sessions = require("codecompanion._extensions.history.sessions")

local M = {}

local is_restoring, has_opened_a_chat = false, false

---@return table
local function summaries()
  return require("codecompanion._extensions.history.summaries")
end

---@param session CCH.Session
local function summarize_on_close(session)
  if config.options.summary.auto == "on_close" then
    summaries().generate_if_due(session, 1)
  end
end

---@type CCH.Hooks
local HOOKS = {
  changed = saving.autosave,
  about_to_change = saving.autosave_soon,
  about_to_clear = function(session)
    if not config.options.delete_on_clearing_chat then
      summarize_on_close(session)
    end
  end,
  closed = function(session)
    saving.autosave(session)
    summarize_on_close(session)
    saving.close(session)
  end,
  revived = function(chat)
    local session = M.attach(chat)
    saving.autosave_soon(session)
    return session
  end,
  submitted = function(session)
    session.has_spoken = true
    require("codecompanion._extensions.history.titles").prompted(session)
  end,
  completed = function(session)
    saving.autosave_soon(session)
    local every = config.options.summary.auto
    if type(every) == "number" then
      summaries().generate_if_due(session, every)
    end
  end,
  titled = function(session, source)
    naming.adopt(session, source)
    naming.name_buffer(session)
    -- Not at once: the host's `/resume` sets the title before it says which chat this is.
    saving.autosave_soon(session)
  end,
}

---The session of a chat, started if it has none.
---@param chat CCH.Chat
---@param key? integer
---@return CCH.Session
function M.attach(chat, key)
  local session = sessions.of(chat)
  if not session then
    session = sessions.start(chat, key)
    if chats.is_open(chat) then
      hooks.attach(chat, sessions.of, HOOKS)
    end
  end
  return session
end

---Opens a saved chat, or focuses it if it is open.
---@param id string
---@param blank? CCH.Chat one whose place it takes
---@return CCH.Chat?
function M.restore(id, blank)
  local open = sessions.showing(id)
  if open then
    chats.focus(open.chat)
    return open.chat
  end
  local key, restore = sessions.new_key(), require("codecompanion._extensions.history.host.restore")
  ---@type CCH.RestorePlan?
  local plan = service.call("restore", id, key, restore.tool_style())
  if not plan then
    return nil
  end
  local args = blank and require("codecompanion._extensions.history.host.blank").give_way(blank) or {}
  is_restoring, has_opened_a_chat = true, true
  local ok, chat, failures = pcall(restore.open, plan, args, function(opened, host_state)
    local session = M.attach(opened, key)
    session.host, session.is_stored = host_state, true
    session.project = { cwd = opened.opts.cwd, root = plan.chat.project_root }
  end)
  is_restoring = false
  if not ok or not chat then
    service.request("close", function() end, key)
    return notify.error(("Chat %s cannot be restored: %s"):format(id, ok and failures.opening or notify.cause(chat)))
  elseif next(failures) then
    notify.warn(("The chat is open, but this part of restoring it failed: %s"):format(notify.listed(failures)))
  end
  local session = M.attach(chat)
  naming.set(session, plan.title, plan.title_source)
  saving.save(session, "baseline")
  log.write("restored %s", id)
  notify.event("ChatRestored", { save_id = id, bufnr = chat.bufnr })
  return chat
end

---The id of the chat last saved, of those that `chat_filter` lets through.
---@return string?
function M.latest()
  local filter, api = config.options.chat_filter, require("codecompanion._extensions.history.api")
  saving.settle()
  local allowed = filter and vim.tbl_keys(api.get_chats(filter))
  return service.call("latest", allowed)
end

---Puts the last saved chat in the place of a first chat that has been opened for nothing in particular.
---@param chat CCH.Chat
local function continue_last(chat)
  local is_still_blank = require("codecompanion._extensions.history.host.blank").watch(chat)
  if not is_still_blank then
    return
  end
  local start_agent = require("codecompanion._extensions.history.host.acp").hold(chat)
  vim.schedule(function()
    local id = is_still_blank() and M.latest()
    local restored = id and M.restore(id, chat)
    if chats.is_open(chat) then
      start_agent()
    elseif id and not restored then
      chats.new()
    end
  end)
end

---@param bufnr integer
function M.created(bufnr)
  local chat = chats.get(bufnr)
  if not chat or is_restoring then
    return
  end
  local session = M.attach(chat)
  session.host.prefilled = drafts.typed(chat, session.host)
  local parent = sessions.of(hooks.forking)
  if parent then
    session.host.parent, session.host.other_provider_until = sessions.id(parent), parent.host.other_provider_until
    chat.cycle = parent.host.other_provider_until and parent.chat.cycle or chat.cycle
  end
  naming.adopt(session)
  naming.name_buffer(session)
  if not chat.hidden and not has_opened_a_chat then
    has_opened_a_chat = true
    if config.options.continue_last_chat then
      continue_last(chat)
    end
  end
end

---The host has already emptied the buffer, which from now on is a new chat.
---@param bufnr integer
function M.cleared(bufnr)
  local chat = chats.get(bufnr)
  if not chat then
    return
  end
  local old = M.attach(chat)
  saving.close(old)
  if config.options.delete_on_clearing_chat and service.try("settle") and service.try("has", "chats", old.id) then
    require("codecompanion._extensions.history.trash").delete_chat(old.id, bufnr)
  end
  chat.opts.save_id, chat.opts.title_refresh_count, chat.opts.cwd = nil, nil, nil
  local session = M.attach(chat)
  session.host.prefilled = drafts.typed(chat, session.host)
  naming.set(session, nil, "local")
  if chat.acp_connection and not chat.history_replay and (old.has_spoken or old.is_stored) then
    require("codecompanion._extensions.history.host.acp").start_over(chat, session.host, old.host)
  end
end

---@param bufnr integer
function M.agent_connected(bufnr)
  local chat = chats.get(bufnr)
  if chat then
    require("codecompanion._extensions.history.host.acp").follow(chat, function()
      return (sessions.of(chat) or {}).host
    end)
  end
end

---The host's `/resume` has opened a chat, which we may have already.
---@param bufnr integer
---@param data { stem: string? } names the host's files; an agent's session has none
function M.resumed(bufnr, data)
  local chat = chats.get(bufnr)
  local session = sessions.of(chat)
  if not chat or not session then
    return
  end
  hooks.keep_replay(chat)
  local found = service.call("resume", saving.snapshot(session), session.key, data.stem)
  chat.opts.save_id = found and found.id or chat.opts.save_id
  if not (found and found.title) then
    return saving.autosave(session)
  end
  session.is_stored, chat.messages = true, found.messages or chat.messages
  if found.cwd ~= "" then
    chat.opts.cwd = found.cwd
    session.project = { cwd = found.cwd, root = found.project_root ~= "" and found.project_root or nil }
  end
  naming.set(session, found.title, found.title_source)
  saving.save(session, "baseline")
end

---@param bufnr integer
function M.changed(bufnr)
  local session = sessions.of(chats.get(bufnr))
  if session then
    saving.autosave(session)
  end
end

return M
