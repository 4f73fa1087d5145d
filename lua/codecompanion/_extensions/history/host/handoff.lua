-- The host's part in a handoff: see `chats/handoff.lua`.
local adapters = require("codecompanion._extensions.history.host.adapters")
local chats = require("codecompanion._extensions.history.host.chats")
local compat = require("codecompanion._extensions.history.host.compat")
local drafts = require("codecompanion._extensions.history.host.drafts")
local proxy = require("codecompanion._extensions.history.host.acp.proxy")

local M = {}

---@param name string of an adapter
---@return { adapter: string, window: integer? }? target
---@return string? problem
function M.target(name)
  local choices = adapters.choices()
  local lack = adapters.configured()[name] and adapters.lack(name)
  if lack then
    return nil, ("the adapter `%s` cannot run here: %s"):format(name, lack)
  elseif not vim.list_contains(choices, name) then
    return nil, ("there is no adapter `%s`. There are: %s"):format(name, table.concat(choices, ", "))
  end
  local ok, adapter = pcall(require("codecompanion.adapters").resolve, name)
  if not ok or not adapter then
    return nil, ("the adapter `%s` cannot be used: %s"):format(name, adapter)
  end
  -- Only a static list of models is used; one that needs a request is not fetched.
  local models, model =
    vim.tbl_get(adapter, "schema", "model", "choices"), vim.tbl_get(adapter, "schema", "model", "default")
  local window = type(models) == "table" and model and tonumber(vim.tbl_get(models, model, "meta", "context_window"))
  return { adapter = name, window = window and math.floor(window) or nil }
end

---@param chat CCH.Chat
---@param can_send fun(send: fun(other: CCH.Chat)): boolean its argument repeats the blocked call on another chat
function M.before_sending(chat, can_send)
  for _, method in ipairs({ "submit", "regenerate" }) do
    compat.guard(chat, method, function(opts)
      return can_send(function(other)
        other[method](other, opts)
      end)
    end)
  end
end

---@param chat CCH.Chat
---@return integer
function M.count_context(chat)
  return #(chat.context_items or {})
end

---Adds the user's system prompt to a fork that has none, as a fork of an agent's chat does.
---@param chat CCH.Chat
function M.ensure_system_prompt(chat)
  if chat.adapter.type ~= "acp" and (chat.messages[1] or {}).role ~= "system" then
    chat:set_system_prompt()
  end
end

---Calls `settle` once: when a fork's first turn has ended, or its agent has without opening a session. The fork has
---failed only if nothing was said or done in it.
---@param chat CCH.Chat
---@param state CCH.HostState
---@param settle fun(has_failed: boolean, prompt: string?)
function M.on_first_outcome(chat, state, settle)
  local adapter, is_settled, has_acted, is_error = chat.adapter, false, false, false
  ---@type string?, integer?
  local prompt, sent_count
  local function finish(has_failed)
    if not is_settled and chats.is_open(chat) and vim.v.exiting == vim.NIL then
      is_settled = true
      settle(has_failed and chat.adapter == adapter, sent_count and prompt or drafts.typed(chat, state))
    end
  end
  compat.guard(chat, "submit", function()
    prompt = sent_count and prompt or drafts.typed(chat, state)
  end)
  compat.on(chat, "on_submitted", function()
    sent_count = sent_count or #chat.messages
  end)
  -- The host has reset its status by the time that it reports the end.
  compat.guard(chat, "done", function()
    is_error = chat.status == "error"
  end)
  compat.on(chat, "on_completed", function()
    local has_replied = vim.iter(chat.messages):skip(sent_count or 0):any(function(message)
      return message.role == "llm"
    end)
    finish(is_error and not has_replied and not has_acted)
  end)
  if adapter.type == "acp" then
    proxy.listen(chat, {
      from_agent = function(message)
        has_acted = has_acted or vim.tbl_get(message, "params", "update", "sessionUpdate") == "tool_call"
      end,
      ended = function()
        if not sent_count and not (chat.acp_connection or {}).session_id then
          finish(true)
        end
      end,
    })
  end
end

---@param chat CCH.Chat
function M.close(chat)
  if chats.is_open(chat) then
    chat:close()
  end
end

---Closes a chat whose draft has been sent in a fork, unless the user has typed on in it.
---@param chat CCH.Chat
---@param state CCH.HostState
---@param sent string?
function M.close_parent(chat, state, sent)
  if drafts.typed(chat, state) == sent then
    state.prefilled = sent
    M.close(chat)
  end
end

---Adds `text` to the chat's draft, unless it is that already.
---@param chat CCH.Chat
---@param state CCH.HostState
---@param text string?
function M.keep_draft(chat, state, text)
  if text and text ~= drafts.typed(chat, state) then
    drafts.add(chat, text)
  end
end

return M
