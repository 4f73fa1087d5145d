-- Builds the transcript of the turns that an agent's session has missed, which is sent with the next prompt and not
-- stored. To know what was missed, a prompt that went anywhere but to the chat's stored session records its destination
-- in `_meta.sent_to`. That also preserves the id of every session that the chat has had.
local M = {}

---@class CCH.SentTo
---@field adapter string empty for an HTTP adapter
---@field id? string the session
---@field is_unanswered? true until the session is known to have received the prompt, and any transcript with it

---Whether the host expects the agent to remember a message, and so never sends it again.
---@param message table
---@return boolean
function M.is_remembered(message)
  local meta = message._meta or {}
  -- Stored chats may hold a transcript as a message with this tag.
  return meta.tag ~= "history_transcript" and message.role ~= "system" and (message.role ~= "user" or meta.sent)
end

---@param message table
---@return boolean
local function is_prompt(message)
  return message.role == "user" and (message.opts or {}).visible ~= false
end

---@param message table
---@return CCH.SentTo?
local function mark_of(message)
  local mark = (message._meta or {}).sent_to
  return type(mark) == "table" and mark or nil
end

---@param message table a prompt
---@param own? string the chat's stored session
---@return string? session that received it
local function receiving_session(message, own)
  local mark = mark_of(message)
  if not mark then
    return own
  end
  return not mark.is_unanswered and mark.id or nil
end

---@param message table?
---@param mark CCH.SentTo?
function M.mark(message, mark)
  if message and (mark or message._meta) then
    message._meta = message._meta or {}
    message._meta.sent_to = mark
  end
end

---@param chat CCH.Chat
---@return table? message
function M.latest_prompt(chat)
  return vim.iter(chat.messages):rfind(is_prompt)
end

---Records the destination of every unmarked prompt. Call this before the chat's stored session changes.
---@param chat CCH.Chat
---@param own CCH.SentTo the stored session before the change
function M.mark_all(chat, own)
  for _, message in ipairs(chat.messages) do
    if is_prompt(message) and not mark_of(message) then
      M.mark(message, vim.deepcopy(own))
    end
  end
end

---The sessions that the chat has had with an agent, those with the most prompts first. `own` wins a tie.
---@param chat CCH.Chat
---@param adapter string
---@param own? string
---@return string[]
function M.sessions(chat, adapter, own)
  -- 0.5 breaks a tie but never outweighs a prompt.
  local taken = own and { [own] = 0.5 } or {}
  for _, message in ipairs(chat.messages) do
    local id = is_prompt(message)
      and (mark_of(message) or { adapter = adapter }).adapter == adapter
      and receiving_session(message, own)
    if type(id) == "string" then
      taken[id] = (taken[id] or 0) + 1
    end
  end
  local ids = vim.tbl_keys(taken)
  table.sort(ids, function(a, b)
    return taken[a] > taken[b] or taken[a] == taken[b] and a < b
  end)
  return ids
end

---The transcript of the turns that a session has missed, up to the chat's latest prompt.
---@param chat CCH.Chat
---@param session string
---@param own? string
---@return string? text nil if it has missed nothing
function M.text(chat, session, own)
  local latest, first, knows_earlier_prompts = M.latest_prompt(chat), nil, false
  for index = #chat.messages, 1, -1 do
    local message = chat.messages[index]
    if is_prompt(message) and message ~= latest then
      knows_earlier_prompts = receiving_session(message, own) == session
      if knows_earlier_prompts then
        break
      end
      first = index
    end
  end
  -- A session that is new to the chat also gets the messages before the first prompt.
  if not knows_earlier_prompts and (first or session ~= own) then
    first = 1
  end
  local native = require("codecompanion._extensions.history.native").get()
  local mirror = first and native.mirror()
  if not mirror then
    return nil
  end
  local masked = require("codecompanion._extensions.history.host.provenance").masked(chat)
  local missed = vim.tbl_map(function(message)
    return masked[message] or message
  end, vim.tbl_filter(M.is_remembered, vim.list_slice(chat.messages, first)))
  if require("codecompanion._extensions.history.host.mirror").update(mirror, { messages = missed }) then
    return (native.briefing(mirror, knows_earlier_prompts))
  end
end

return M
