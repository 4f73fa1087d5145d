-- Lets a chat continue with a different provider. The earlier turns' reasoning and tool calls stay in the chat as they
-- are, and each request gets them as plain text, without secrets.
local provenance = require("codecompanion._extensions.history.host.provenance")

local M = {}

---@param message table
---@return boolean
local function is_from_provider(message)
  return message.reasoning ~= nil or message.tools ~= nil or message.role == "tool" or message.role == "llm"
end

---@param message table
---@return number
local function turn_of(message)
  return tonumber(vim.tbl_get(message, "_meta", "cycle")) or 0
end

---Records that all turns so far were with another provider.
---@param chat CCH.Chat
---@param state CCH.HostState
function M.mark(chat, state)
  for _, message in ipairs(chat.messages) do
    if is_from_provider(message) then
      state.other_provider_until = math.max(state.other_provider_until or 0, turn_of(message))
    end
  end
  chat.cycle = math.max(chat.cycle, (state.other_provider_until or 0) + 1)
end

---@param chat CCH.Chat
---@param schemas table<string, table>
---@return table<string, table> those that are not built into some other provider
local function usable_tools(chat, schemas)
  local usable = {}
  for id, schema in pairs(schemas) do
    if not vim.tbl_get(schema, "_meta", "adapter_tool") or (chat.adapter.available_tools or {})[schema.name] then
      usable[id] = schema
    end
  end
  return usable
end

---Masks the other provider's turns in a request that is about to be sent, and rewrites them as plain text.
---@param chat CCH.Chat
---@param state CCH.HostState
---@param payload { messages: table[], tools: table[] } with a copy of each of the chat's messages
function M.adapt(chat, state, payload)
  provenance.sync(chat, state)
  -- An agent is sent only what the host has not marked as sent. Its transcript is masked where that is made.
  local is_whole = chat.adapter.type == "http" or vim.iter(chat.messages):any(provenance.is_unsent)
  local masked = is_whole and provenance.masked(chat) or {}
  for index, message in ipairs(next(masked) and chat.messages or {}) do
    if masked[message] then
      payload.messages[index] = chat.adapter:map_roles({ vim.deepcopy(masked[message]) })[1]
    end
  end
  if not state.other_provider_until or chat.adapter.type ~= "http" then
    return
  end
  local function is_other(message)
    return turn_of(message) <= state.other_provider_until and is_from_provider(message)
  end
  local others = vim.tbl_map(function(message)
    return masked[message] or message
  end, vim.tbl_filter(is_other, chat.messages))
  local plain = assert(require("codecompanion._extensions.history.native").get().in_plain_text(others))
  local messages, converted = {}, 0
  for index, message in ipairs(chat.messages) do
    local sent = payload.messages[index]
    if is_other(message) then
      converted = converted + 1
      sent = plain[converted] and chat.adapter:map_roles({ plain[converted] })[1]
    end
    messages[#messages + 1] = sent or nil
  end
  local tools = usable_tools(chat, payload.tools[1] or {})
  payload.messages, payload.tools = messages, { next(tools) and tools }
end

return M
