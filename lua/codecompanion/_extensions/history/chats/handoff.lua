-- Continues a chat as a fork on another adapter: on request, or because its agent cannot resume it.
local acp = require("codecompanion._extensions.history.host.acp")
local adapters = require("codecompanion._extensions.history.host.adapters")
local config = require("codecompanion._extensions.history.config")
local forking = require("codecompanion._extensions.history.chats.forking")
local host_handoff = require("codecompanion._extensions.history.host.handoff")
local notify = require("codecompanion._extensions.history.notify")
local provenance = require("codecompanion._extensions.history.host.provenance")
local targets = require("codecompanion._extensions.history.chats.targets")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

---@param tracked CCH.Tracked
---@param adapter string
---@param opened? fun(fork: CCH.Chat)
local function hand_off(tracked, adapter, opened)
  local target, problem = host_handoff.target(adapter)
  if not target then
    return notify.error("The chat was not handed off: " .. problem)
  end
  local point = { kind = "handoff", target = vim.tbl_extend("error", target, { redact = config.options.redact }) }
  targets.of(tracked, function(parent)
    forking.open(parent, point, function(chat, withheld)
      host_handoff.ensure_system_prompt(chat)
      local sentences = { ("You are now in a fork of the chat, on `%s`"):format(adapter) }
      table.insert(sentences, withheld.masked > 0 and provenance.masked_notice(withheld.masked) or nil)
      table.insert(sentences, withheld.is_shortened and "The oldest parts did not fit, and are left out" or nil)
      notify.info(table.concat(sentences, ". "))
      if opened then
        opened(chat)
      end
    end)
  end)
end

---@param prompt string
---@param chosen fun(adapter: string)
local function choose(prompt, chosen)
  vim.ui.select(adapters.choices(), { prompt = prompt }, function(adapter)
    if adapter then
      chosen(adapter)
    end
  end)
end

---@param tracked CCH.Tracked
---@param adapter string? the user is asked if nil
function M.command(tracked, adapter)
  if adapter then
    return hand_off(tracked, adapter)
  end
  choose("Continue with:", function(choice)
    hand_off(tracked, choice)
  end)
end

---Lets our copy of an agent's session send only if that session was resumed. Otherwise the user is offered a handoff.
---@param copy CCH.Tracked
function M.guard(copy)
  local chat, id = copy.chat, tracking.id(copy)
  host_handoff.before_sending(chat, function(send)
    local tracked = tracking.of(chat)
    if not tracked or tracking.id(tracked) ~= id or acp.is_resumed(chat, tracked.host) then
      return true
    end
    vim.schedule(function()
      choose("This chat cannot return to its session. Continue with:", function(adapter)
        hand_off(tracked, adapter, function(fork)
          host_handoff.close_parent(chat, tracked.host)
          send(fork)
        end)
      end)
    end)
    return false
  end)
end

return M
