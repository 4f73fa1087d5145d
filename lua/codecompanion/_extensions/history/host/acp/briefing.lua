-- A briefing is the transcript of what an agent's session has not heard of a chat. It goes out with a prompt and is not
-- stored. Two marks in a prompt's `_meta` keep count: `left_session` names a session that did not get this prompt or
-- those after it, and `rejoined_session` one that was briefed on them with this prompt.
local M = {}

---Whether a message is one that the host leaves to the agent's memory, and never sends again.
---@param message table
---@return boolean
function M.is_remembered(message)
  local meta = message._meta or {}
  -- Stored chats may hold a briefing, under this tag.
  return meta.tag ~= "history_transcript" and message.role ~= "system" and (message.role ~= "user" or meta.sent)
end

---@param chat CCH.Chat
---@param session string one that the chat has had
---@return integer? index of the first message that it has missed
function M.first_missed(chat, session)
  local first
  for index, message in ipairs(chat.messages) do
    local meta = message._meta or {}
    first = meta.rejoined_session ~= session and (first or meta.left_session == session and index) or nil
  end
  return first
end

---@param chat CCH.Chat
---@param first integer the message to start from
---@return string? text none if nothing has been said
function M.text(chat, first)
  local mirror = require("codecompanion._extensions.history.chats.mirror").new()
  local transcript = mirror
    and mirror:update({ messages = vim.tbl_filter(M.is_remembered, vim.list_slice(chat.messages, first)) })
    and require("codecompanion._extensions.history.native").get().transcript(mirror.copy)
  if transcript and transcript ~= "" then
    local where = first == 1 and "began in an earlier" or "went on in another"
    return ("This conversation %s session. What was said:\n\n<transcript>\n%s\n</transcript>"):format(where, transcript)
  end
end

return M
