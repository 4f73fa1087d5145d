-- Holds back a prompt if the chat's session has gone on in a terminal. The chat's agent would not know those turns, and
-- the session would lose either them or the prompt.
local blocking = require("codecompanion._extensions.history.store.blocking")
local chats = require("codecompanion._extensions.history.host.chats")
local drafts = require("codecompanion._extensions.history.host.drafts")
local handoff = require("codecompanion._extensions.history.chats.handoff")
local host_handoff = require("codecompanion._extensions.history.host.handoff")
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")
local opening = require("codecompanion._extensions.history.chats.opening")
local register = require("codecompanion._extensions.history.host.register")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

---How long the editor waits for the agent's file to be read, and how long a prompt then does.
local BLOCK_MS, HOLD_MS = 150, 5000

---@type table<CCH.Chat, true>
local guarded = setmetatable({}, { __mode = "k" })

---Opens the chat again, with the new turns and the draft. Its new agent loads the session as it is now.
---@param tracked CCH.Tracked
local function reload(tracked)
  local id, draft = tracking.id(tracked), drafts.typed(tracked.chat, tracked.host)
  -- Turns join a chat only while no buffer shows it.
  host_handoff.close(tracked.chat)
  service.later(service.store().take_in_session(id), function(_, err)
    service.report(err)
    opening.open_stored(id, {
      prepare = M.guard_restored,
      opened = function(chat)
        local again = tracking.of(chat)
        if again then
          host_handoff.keep_draft(again.chat, again.host, draft)
          notify.info("The session is reloaded. Your prompt has not been sent")
        end
      end,
    })
  end)
end

---@param tracked CCH.Tracked
---@param turns integer
---@param send fun(chat: CCH.Chat)
---@param send_anyway fun()
local function ask(tracked, turns, send, send_anyway)
  local choices = {
    { "Reload it, and keep my prompt", reload },
    {
      "Send in a fork, which lacks that",
      function()
        handoff.send_in_fork(tracked, register.adapter_key(tracked.chat.adapter), send)
      end,
    },
    { "Send anyway", send_anyway },
  }
  -- Closing a chat that is not being saved would lose it.
  if not (saving.is_autosaved(tracked) or native.get().agent_of(tracking.id(tracked))) then
    table.remove(choices, 1)
  end
  local function format_item(choice)
    return choice[1]
  end
  local prompt = ("This session has gone on elsewhere, by %d turn%s:"):format(turns, turns == 1 and "" or "s")
  vim.ui.select(choices, { prompt = prompt, format_item = format_item }, function(choice)
    if choice and not tracked.is_closed then
      choice[2](tracked)
    end
  end)
end

---Checks before each of the chat's prompts to an agent.
---@param chat CCH.Chat
function M.guard(chat)
  if guarded[chat] then
    return
  end
  guarded[chat] = true
  local is_cleared, is_checking = false, false
  host_handoff.before_sending(chat, function(send)
    local tracked = tracking.of(chat)
    if is_checking then
      return false
    elseif is_cleared or not tracked or chat.adapter.type ~= "acp" or chats.is_busy(chat) then
      return true
    end
    local snapshot = saving.snapshot(tracked)
    if not snapshot then
      return true
    end
    local function send_anyway()
      is_cleared = true
      local ok, err = pcall(send, chat)
      is_cleared = false
      return ok or error(err, 0)
    end
    local request, is_settled = service.store().turns_elsewhere(tracking.id(tracked), snapshot), false
    ---@param turns integer? nil if the file cannot be read in time, which must not stop the chat
    local function settle(turns)
      if is_settled then
        return
      end
      is_settled, is_checking = true, false
      if tracked.is_closed then
        return
      elseif turns and turns > 0 then
        vim.schedule_wrap(ask)(tracked, turns, send, send_anyway)
      else
        send_anyway()
      end
    end
    if blocking.wait(request, BLOCK_MS) then
      local turns = request:take() or 0
      if turns == 0 then
        return true
      end
      settle(turns)
    else
      is_checking = true
      service.later(request, settle)
      vim.defer_fn(settle, HOLD_MS)
    end
    return false
  end)
end

---Installs the checks that a restored chat needs before it sends.
---@param tracked CCH.Tracked
function M.guard_restored(tracked)
  if native.get().agent_of(tracking.id(tracked)) then
    handoff.guard(tracked)
  end
  M.guard(tracked.chat)
end

return M
