-- Fetches the note that tells a chat's LLM which of its edits have been taken back.
local blocking = require("codecompanion._extensions.history.store.blocking")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local targets = require("codecompanion._extensions.history.chats.targets")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

local TIMEOUT_MS = 150

---What the LLM is to be told with the chat's next prompt, if edits have been taken back since the last. Given once.
---@param tracked CCH.Tracked
---@return string?
function M.take(tracked)
  local id = tracking.id(tracked)
  local request = service.store().has_untold_rewind(id)
  -- A store that hangs must not hold up the prompt. The note then goes with a later one.
  if blocking.wait(request, TIMEOUT_MS) and request:take() then
    local target = targets.native({ id = id, unsaved = not saving.is_autosaved(tracked) and tracked or nil })
    service.with_long_timeout(service.call, service.store().take_rewind_note(target), function(note)
      tracked.rewind_note = (tracked.rewind_note or "") .. note
    end)
  end
  local note = tracked.rewind_note
  tracked.rewind_note = nil
  return note ~= "" and note or nil
end

return M
