-- Tells the LLM something with a prompt, in a hidden message before it. The message stays in the chat, since over HTTP
-- the LLM knows only what each request holds.
local M = {}

---@param chat CCH.Chat
---@return integer? index of the prompt that is being sent; nil if the request only carries the results of tools
local function prompt_index(chat)
  for index = #chat.messages, 1, -1 do
    local message = chat.messages[index]
    if message.role == "user" and (message.opts or {}).visible ~= false then
      return index
    elseif message.role ~= "user" and message.role ~= "system" then
      return nil
    end
  end
end

---@param message table?
---@return boolean
local function is_unsent_context(message)
  local is_hidden = message ~= nil and message.role == "user" and (message.opts or {}).visible == false
  return is_hidden and not vim.tbl_get(message or {}, "_meta", "sent")
end

---@param chat CCH.Chat which is about to send a request
---@return boolean
function M.can_add(chat)
  local prompt = chat.messages[prompt_index(chat)]
  -- An agent knows its commands only at the very start of what it is sent.
  return prompt ~= nil and not (chat.adapter.type == "acp" and tostring(prompt.content):find("^[/\\]"))
end

---@param chat CCH.Chat for which `can_add` holds
---@param payload { messages: table[] } which ends like the chat's messages
---@param text string?
---@return boolean is_added
function M.add(chat, payload, text)
  if not text then
    return false
  end
  -- Before the prompt's attachments, which a fork expects to find next to it.
  local first = assert(prompt_index(chat))
  while is_unsent_context(chat.messages[first - 1]) do
    first = first - 1
  end
  local from_end = #chat.messages - first
  chat:add_message({ role = "user", content = text }, { visible = false, _meta = { tag = "history_note" } })
  local note = table.remove(chat.messages)
  table.insert(chat.messages, #chat.messages - from_end, note)
  table.insert(payload.messages, #payload.messages - from_end, chat.adapter:map_roles({ vim.deepcopy(note) })[1])
  return true
end

return M
