-- What happens to a chat from its first moment to its last.
local fields = require("codecompanion._extensions.history.host.fields")
local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
local drafts = require("codecompanion._extensions.history.host.drafts")
local hooks = require("codecompanion._extensions.history.host.hooks")
local naming = require("codecompanion._extensions.history.chats.naming")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")
local views = require("codecompanion._extensions.history.chats.views")

local M = {}

---Whether the chat that the host is making now is one that we are restoring.
M.is_restoring = false
M.has_opened_a_chat = false

---@return table
local function summaries()
  return require("codecompanion._extensions.history.llm.summaries")
end

---@param tracked CCH.Tracked
local function summarize_on_close(tracked)
  if config.options.summary.auto == "on_close" then
    summaries().generate_if_due(tracked, 1)
  end
end

---@type CCH.Hooks
local HOOKS = {
  changed = saving.autosave,
  about_to_change = saving.autosave_soon,
  edited = saving.edited,
  about_to_clear = function(tracked)
    saving.autosave_last(tracked)
    if not config.options.delete_on_clearing_chat then
      summarize_on_close(tracked)
    end
  end,
  closed = function(tracked)
    views.remember(tracked)
    saving.autosave_last(tracked)
    summarize_on_close(tracked)
    saving.close(tracked)
  end,
  revived = function(chat)
    local tracked = M.attach(chat)
    saving.autosave_soon(tracked)
    return tracked
  end,
  submitted = function(tracked)
    tracked.has_spoken = true
    if config.options.record_edits then
      require("codecompanion._extensions.history.code.recording").prompted(tracked)
    end
    if tracked.lost_root then
      require("codecompanion._extensions.history.code.projects").continued(tracked)
    end
    require("codecompanion._extensions.history.llm.titles").prompted(tracked)
  end,
  completed = function(tracked)
    saving.autosave_soon(tracked)
    local every = config.options.summary.auto
    if type(every) == "number" then
      summaries().generate_if_due(tracked, every)
    end
  end,
  titled = function(tracked, source)
    naming.adopt(tracked, source)
    naming.name_buffer(tracked)
    -- Not at once: the host's `/resume` sets the title before it says which chat this is.
    saving.autosave_soon(tracked)
  end,
  agent_server = function(chat)
    return config.options.memory.agents and require("codecompanion._extensions.history.llm.memory").server(chat) or nil
  end,
}

---Tracks a chat, unless that is done already.
---@param chat CCH.Chat
---@param key? integer
---@return CCH.Tracked
function M.attach(chat, key)
  local tracked = tracking.of(chat)
  if not tracked then
    tracked = tracking.start(chat, key)
    if chats.is_open(chat) then
      hooks.attach(chat, tracking.of, HOOKS)
    end
  end
  return tracked
end

---If another plugin lets the event loop run while the host makes a chat, its agent would start before we listen to it.
---@param bufnr integer
---@param data { adapter: table? }
function M.adapter_chosen(bufnr, data)
  if vim.tbl_get(data, "adapter", "type") == "acp" and not tracking.of(chats.get(bufnr)) then
    require("codecompanion._extensions.history.host.acp.starting").hold(bufnr, "making")
  end
end

---@param bufnr integer
function M.created(bufnr)
  local chat = chats.get(bufnr)
  if not chat or M.is_restoring then
    return
  end
  local tracked = M.attach(chat)
  tracked.host.prefilled = drafts.typed(chat, tracked.host)
  local parent = tracking.of(hooks.forking)
  if parent then
    tracked.is_private = not saving.is_kept(parent)
    hooks.inherit(chat, tracked.host, parent.host, tracking.id(parent))
  end
  naming.adopt(tracked)
  naming.name_buffer(tracked)
  if not fields.of(chat).is_hidden and not M.has_opened_a_chat then
    M.has_opened_a_chat = true
    if config.options.continue_last_chat then
      require("codecompanion._extensions.history.chats.opening").continue_last(chat)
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
  if config.options.delete_on_clearing_chat then
    service.wait(service.store().has("chats", old.id), function(is_stored)
      return is_stored and require("codecompanion._extensions.history.chats.trash").delete_chat(old.id, bufnr)
    end)
  end
  for _, name in ipairs({ "save_id", "title_refresh_count", "cwd" }) do
    fields.set(chat, name, nil)
  end
  local tracked = M.attach(chat)
  tracked.host.prefilled = drafts.typed(chat, tracked.host)
  naming.set(tracked, nil, "local")
  if chats.has_own_agent(chat) and (old.has_spoken or old.is_stored) then
    require("codecompanion._extensions.history.host.acp").start_over(chat, tracked.host, old.host)
  end
end

---@param bufnr integer
function M.agent_connected(bufnr)
  local chat = chats.get(bufnr)
  if chat then
    require("codecompanion._extensions.history.host.acp").follow_replay(chat)
  end
end

---@param bufnr integer
function M.changed(bufnr)
  local tracked = tracking.of(chats.get(bufnr))
  if tracked then
    saving.autosave(tracked)
  end
end

service.on("leaving", function()
  vim.iter(tracking.all()):each(views.remember)
end)

return M
