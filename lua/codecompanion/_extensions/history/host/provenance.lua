-- Keeps secrets from a provider that has not had them. When a chat moves to another adapter, each message so far records
-- the one it was had with, in `_meta.had_with`, and is masked in what any other is sent.
local compat = require("codecompanion._extensions.history.host.compat")
local config = require("codecompanion._extensions.history.config")
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")
local register = require("codecompanion._extensions.history.host.register")

local M = {}

---@param message any
---@return string?
local function had_with(message)
  local meta = type(message) == "table" and message._meta
  return type(meta) == "table" and meta.had_with or nil
end

---Whether the host would send an agent this message of another adapter's turn.
---@param message table
---@return boolean
function M.is_unsent(message)
  return had_with(message) ~= nil and message.role == "user" and not message._meta.sent
end

---Marks the answered messages if the chat's adapter has changed since the last call.
---@param chat CCH.Chat
---@param state CCH.HostState
function M.sync(chat, state)
  local before = state.adapter_key
  state.adapter_key = type(chat.adapter) == "table" and register.adapter_key(chat.adapter) or before
  local is_answered = false
  for index = before and before ~= state.adapter_key and #chat.messages or 0, 1, -1 do
    local message = chat.messages[index]
    is_answered = is_answered or message.role ~= "user" and message.role ~= "system"
    if is_answered and not had_with(message) then
      message._meta = vim.tbl_extend("force", message._meta or {}, { had_with = before })
    end
  end
end

---@param messages table[]
---@param adapter string
---@return table[] messages those that are to be masked for the adapter
local function foreign(messages, adapter)
  return vim.tbl_filter(function(message)
    return (had_with(message) or adapter) ~= adapter
  end, config.options.redact ~= false and messages or {})
end

---Whether a prompt may be sent. It may not if there are messages to mask, and masking does not work.
---@param chat CCH.Chat
---@param state CCH.HostState
---@return boolean
function M.can_send(chat, state)
  M.sync(chat, state)
  if foreign(chat.messages, state.adapter_key)[1] then
    local _, problem = native.get().masked_for(state.adapter_key, {}, config.options.redact)
    if problem then
      notify.error("Nothing was sent, since the earlier turns cannot be masked for this adapter: " .. problem)
      return false
    end
  end
  return true
end

---@param count integer
---@return string
function M.masked_notice(count)
  return ("%d secret%s in the earlier turns %s masked"):format(
    count,
    count == 1 and "" or "s",
    count == 1 and "is" or "are"
  )
end

---The chat's messages that must not go to its adapter as they are. Tells the user of them once.
---@param chat CCH.Chat
---@return table<table, table> masked by message
function M.masked(chat)
  local adapter, masked = assert(register.adapter_key(chat.adapter)), {}
  local messages = foreign(chat.messages, adapter)
  if messages[1] then
    -- Some attachments are new versions of those files.
    messages = vim.tbl_filter(function(message)
      return had_with(message) ~= nil or message.role == "user" and (message.opts or {}).visible == false
    end, chat.messages)
    local result = assert(native.get().masked_for(adapter, messages, config.options.redact))
    for index, message in ipairs(messages) do
      masked[message] = result.messages[index] or nil
    end
    local notice = result.count > 0 and ("%s for `%s`"):format(M.masked_notice(result.count), adapter)
    if notice and notice ~= chat.history_masked_notice then
      chat.history_masked_notice = notice
      notify.info(notice)
    end
  end
  return masked
end

---Masks the host's own requests about a chat, such as compaction, which quote its messages as they are.
---@param chats table<CCH.Chat, true>
function M.mask_background_requests(chats)
  local class = compat.module("interactions.background") or {}
  local ask = class.ask
  class.ask = ask
    and function(background, request, ...)
      local adapter, messages =
        type(background.adapter) == "table" and register.adapter_key(background.adapter) or "", {}
      for chat in pairs(chats) do
        vim.list_extend(messages, foreign(chat.messages or {}, adapter))
      end
      if messages[1] then
        local masked = assert(native.get().without_secrets_of(messages, request, config.options.redact))
        request = vim.list_slice(request)
        for index, message in ipairs(request) do
          request[index] = masked[index] or message
        end
      end
      return ask(background, request, ...)
    end
end

return M
