-- Handles the host's `User` events. `host/register.lua` says which event calls which function.

local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
local drafts = require("codecompanion._extensions.history.host.drafts")
local fields = require("codecompanion._extensions.history.host.fields")
local hooks = require("codecompanion._extensions.history.host.hooks")
local lifecycle = require("codecompanion._extensions.history.chats.lifecycle")
local naming = require("codecompanion._extensions.history.chats.naming")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

---Delays a new chat's agent until our proxy is attached. It could start sooner if a plugin runs the event loop.
---@param bufnr integer
---@param data { adapter: table? }
function M.adapter_chosen(bufnr, data)
  if vim.tbl_get(data, "adapter", "type") == "acp" and not tracking.of(chats.get(bufnr)) then
    require("codecompanion._extensions.history.host.acp.deferred_start").hold(bufnr, "creating")
  end
end

---@param bufnr integer
function M.created(bufnr)
  local chat = chats.get(bufnr)
  if not chat or lifecycle.is_restoring then
    return
  end
  local tracked = lifecycle.attach(chat)
  tracked.host.prefilled = drafts.typed(chat, tracked.host)
  local parent = tracking.of(hooks.forking)
  if parent then
    tracked.is_private = not saving.passes_save_filter(parent)
    hooks.inherit(chat, tracked.host, parent.host, tracking.id(parent))
  end
  naming.adopt(tracked)
  naming.name_buffer(tracked)
  if not fields.of(chat).is_hidden and not lifecycle.has_opened_a_chat then
    lifecycle.has_opened_a_chat = true
    if config.options.continue_last_chat then
      require("codecompanion._extensions.history.chats.restoring").continue_last(chat)
    end
  end
end

---Handles a cleared buffer, which from now on holds a new chat.
---@param bufnr integer
function M.cleared(bufnr)
  local chat = chats.get(bufnr)
  if not chat then
    return
  end
  local old = lifecycle.attach(chat)
  saving.close(old)
  if config.options.delete_on_clearing_chat then
    service.wait(service.store().has("chats", old.id), function(is_stored)
      return is_stored and require("codecompanion._extensions.history.chats.trash").delete_chat(old.id, bufnr)
    end)
  end
  for _, name in ipairs({ "save_id", "title_refresh_count", "cwd" }) do
    fields.set(chat, name, nil)
  end
  local tracked = lifecycle.attach(chat)
  tracked.host.prefilled = drafts.typed(chat, tracked.host)
  naming.set(tracked, nil, "local")
  if chats.has_own_agent(chat) and (old.has_prompted or old.is_stored) then
    require("codecompanion._extensions.history.host.acp").start_over(chat, tracked.host, old.host)
  end
end

---@param bufnr integer
function M.agent_connected(bufnr)
  local chat = chats.get(bufnr)
  if chat then
    require("codecompanion._extensions.history.host.acp").collect_replay(chat)
    require("codecompanion._extensions.history.chats.moved_on").guard(chat)
  end
end

---@param bufnr integer
function M.changed(bufnr)
  local tracked = tracking.of(chats.get(bufnr))
  if tracked then
    saving.autosave(tracked)
  end
end

---Handles a chat that the host's `/resume` has opened, and links it to our stored copy if there is one.
---@param bufnr integer
---@param data { stem: string? } names the host's files; an agent's session has none
function M.resumed(bufnr, data)
  local tracked = tracking.of(chats.get(bufnr))
  if not tracked then
    return
  end
  local chat = tracked.chat
  -- The host may have changed the adapter to the one that the resumed turns were had with.
  tracked.host.adapter_key = nil
  hooks.keep_replay(chat)
  naming.adopt(tracked)
  local snapshot = saving.snapshot(tracked)
  -- A late answer could overwrite newer messages, so after a timeout the chat is saved as a separate one.
  local found = snapshot
    and service.with_long_timeout(service.call, service.store().resume(snapshot, tracked.key, data.stem))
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
