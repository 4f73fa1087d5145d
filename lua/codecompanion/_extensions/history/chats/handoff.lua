-- Continues a chat as a fork on another adapter: on request, or because its agent cannot resume it.
local acp = require("codecompanion._extensions.history.host.acp")
local adapters = require("codecompanion._extensions.history.host.adapters")
local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
local forking = require("codecompanion._extensions.history.chats.forking")
local host_handoff = require("codecompanion._extensions.history.host.handoff")
local notify = require("codecompanion._extensions.history.notify")
local provenance = require("codecompanion._extensions.history.host.provenance")
local register = require("codecompanion._extensions.history.host.register")
local targets = require("codecompanion._extensions.history.chats.targets")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

---Goes back from a fork whose adapter has failed before it said anything, and removes the fork.
---@param parent CCH.Tracked
---@param fork CCH.Tracked
---@param prompt string? what the user has typed in the fork
---@param attached integer how many context items the fork had when it was opened
local function take_back(parent, fork, prompt, attached)
  -- With the parent closed, only the fork has the prompt. Only it has a new name or new attachments.
  if
    parent.is_closed
    or fork.is_closed
    or fork.title_source == "user"
    or host_handoff.count_context(fork.chat) > attached
  then
    return
  end
  local id, adapter = tracking.id(fork), register.adapter_key(fork.chat.adapter)
  chats.focus(parent.chat)
  host_handoff.close(fork.chat)
  forking.discard(id)
  host_handoff.keep_draft(parent.chat, parent.host, prompt)
  notify.warn(("`%s` failed, so you are back in the chat"):format(adapter))
end

---@param tracked CCH.Tracked
---@param adapter string
---@param send? fun(fork: CCH.Chat) sends the draft, in which case the fork takes the chat's place
local function hand_off(tracked, adapter, send)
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
      local fork, attached = assert(tracking.of(chat)), host_handoff.count_context(chat)
      host_handoff.on_first_outcome(chat, fork.host, function(has_failed, prompt)
        if has_failed then
          vim.schedule_wrap(take_back)(tracked, fork, prompt, attached)
        elseif send then
          host_handoff.close_parent(tracked.chat, tracked.host, prompt)
        end
      end)
      if send then
        send(chat)
      end
    end)
  end)
end

M.send_in_fork = hand_off

---@param prompt string
---@param chosen fun(adapter: string)
local function choose(prompt, chosen)
  local choices = adapters.choices()
  if not choices[1] then
    return notify.warn("No adapter can run here: each lacks its program or its key")
  end
  vim.ui.select(choices, { prompt = prompt }, function(adapter)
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
        hand_off(tracked, adapter, send)
      end)
    end)
    return false
  end)
end

return M
