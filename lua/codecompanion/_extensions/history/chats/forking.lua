-- Makes a fork and opens it. A fork of an unsaved chat is stored only if autosave accepts it.
local opening = require("codecompanion._extensions.history.chats.opening")
local presence = require("codecompanion._extensions.history.host.presence")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local targets = require("codecompanion._extensions.history.chats.targets")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

---See `ForkPoint` in `crates/core/src/ops/fork.rs`.
---@alias CCH.ForkPoint { kind: "after"|"edit", message: integer? }|{ kind: "handoff", target: table }

---Removes a fork that has come to nothing, without a trace in the trash.
---@param id string
function M.discard(id)
  service.later(service.store().discard(id), function(_, err)
    service.report(err)
  end)
end

---@param parent CCH.ChatTarget
---@param forking CCH.ForkPoint
---@param opened? fun(chat: CCH.Chat, withheld: { is_shortened: boolean, masked: integer })
---@return string? id
---@return string? err
function M.open(parent, forking, opened)
  local refusal = presence.refuse("Opening a fork")
  if refusal then
    return nil, refusal
  end
  local function finish(chat, fork)
    if chat and opened then
      opened(chat, fork.withheld)
    end
  end
  if not parent.unsaved then
    return service.call_briefly(service.store().fork(parent.id, forking), function(fork)
      opening.open_stored(fork.id, {
        opened = function(chat)
          if not chat and forking.kind == "handoff" then
            M.discard(fork.id)
          end
          finish(chat, fork)
        end,
      })
      return fork.id
    end)
  end
  local key, passes_filter = tracking.new_key(), saving.passes_save_filter(parent.unsaved)
  return service.call_briefly(service.store().fork_unsaved(targets.native(parent), forking, key), function(plan)
    opening.open_unsaved(plan.id, key, plan, passes_filter, function(chat)
      finish(chat, plan)
    end)
    return plan.id
  end)
end

return M
