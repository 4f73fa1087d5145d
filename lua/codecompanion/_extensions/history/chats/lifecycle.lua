-- Starts tracking chats, and connects what happens in each to autosave, titles, summaries and edit recording.
local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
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

---@param tracked CCH.Tracked
local function summarize_on_close(tracked)
  if config.options.summary.auto == "on_close" then
    require("codecompanion._extensions.history.llm.summaries").generate_if_due(tracked, 1)
  end
end

---@param tracked CCH.Tracked
---@param event "completed"|"closed"
local function tell_recording(tracked, event)
  if tracked.recording then
    require("codecompanion._extensions.history.code.recording")[event](tracked)
  end
end

---@type CCH.Hooks
local HOOKS = {
  changed = saving.autosave,
  about_to_change = saving.autosave_soon,
  edited = saving.edited,
  about_to_clear = function(tracked)
    tell_recording(tracked, "closed")
    saving.autosave_last(tracked)
    if not config.options.delete_on_clearing_chat then
      summarize_on_close(tracked)
    end
  end,
  closed = function(tracked)
    tell_recording(tracked, "closed")
    views.save(tracked)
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
    tracked.has_prompted = true
    if config.options.record_edits then
      require("codecompanion._extensions.history.code.recording").prompted(tracked)
    end
    if tracked.lost_root then
      require("codecompanion._extensions.history.code.projects").continued(tracked)
    end
    require("codecompanion._extensions.history.llm.titles").prompted(tracked)
  end,
  note = function(tracked)
    return require("codecompanion._extensions.history.code.rewind_note").take(tracked)
  end,
  completed = function(tracked)
    tell_recording(tracked, "completed")
    saving.autosave_soon(tracked)
    local every = config.options.summary.auto
    if type(every) == "number" then
      require("codecompanion._extensions.history.llm.summaries").generate_if_due(tracked, every)
    end
  end,
  titled = function(tracked, source)
    naming.adopt(tracked, source)
    naming.name_buffer(tracked)
    -- Deferred, because the host's `/resume` sets the title before it says which chat this is.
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

service.on("exit", function()
  vim.iter(tracking.all()):each(views.save)
end)

return M
