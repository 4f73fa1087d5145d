-- Reuses saved content in an open chat: whole chats as context, or a prompt as the draft.
local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
local context = require("codecompanion._extensions.history.host.context")
local drafts = require("codecompanion._extensions.history.host.drafts")
local notify = require("codecompanion._extensions.history.notify")
local presence = require("codecompanion._extensions.history.host.presence")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

---@param problem string
---@return nil
---@return string problem
local function refuse(problem)
  notify.warn("Nothing was added: " .. problem)
  return nil, problem
end

---@param chat? CCH.Chat the current one, or else a new one, unless given
---@return CCH.Chat? chat
---@return string? err
local function idle_chat(chat)
  local refusal = presence.refuse("Adding to a chat")
  if refusal then
    return nil, refusal
  end
  chat = chat or chats.current() or chats.new()
  if type(chat) ~= "table" or not chats.is_open(chat) then
    return refuse("there is no open chat")
  elseif chats.is_busy(chat) then
    -- A message between a tool call and its result would make the request invalid.
    return refuse("the chat is in the middle of a turn")
  end
  return chat
end

---@param wanted { id: string, query: string? }[]
---@param into? CCH.Chat
---@return boolean ok
---@return string? err
function M.attach(wanted, into)
  -- Choose the target now: the user may have moved to another chat by the time that the store answers.
  local target = into or chats.current()
  local tracked = type(target) == "table" and tracking.of(target)
  wanted = vim.tbl_filter(function(chat)
    return not tracked or chat.id ~= tracking.id(tracked)
  end, wanted)
  if #wanted == 0 then
    return false, select(2, refuse("a chat cannot be attached to itself"))
  end
  saving.flush_deferred()
  local request = { chats = wanted, tokens = config.options.attach_tokens, redact = config.options.redact }
  local ok, err = service.call_briefly(service.store().attachments(request), function(attachments)
    local chat, problem = idle_chat(target)
    if not chat then
      return false, problem
    elseif not into then
      chats.focus(chat)
    end
    local added, cut = 0, 0
    for _, attachment in ipairs(attachments) do
      if context.add(chat, ("<past_chat>%s</past_chat>"):format(attachment.label), attachment.content, "past_chat") then
        added, cut = added + 1, cut + (attachment.is_whole and 0 or 1)
      end
    end
    local shortened = cut > 0 and (", %d cut to fit `attach_tokens`"):format(cut) or ""
    local done = ("Attached %d chat%s%s"):format(added, added == 1 and "" or "s", shortened)
    notify.info(added > 0 and done or "That is attached already")
    return true
  end)
  return ok == true, err
end

---@param text string
function M.draft(text)
  local chat = idle_chat()
  if chat then
    chats.focus(chat)
    drafts.add(chat, text)
    vim.api.nvim_win_set_cursor(0, { vim.fn.line("$"), vim.v.maxcol - 1 })
  end
end

return M
