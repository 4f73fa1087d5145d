-- The host's part in a handoff: see `chats/handoff.lua`.
local adapters = require("codecompanion._extensions.history.host.adapters")
local chats = require("codecompanion._extensions.history.host.chats")
local compat = require("codecompanion._extensions.history.host.compat")
local drafts = require("codecompanion._extensions.history.host.drafts")

local M = {}

---@param name string of an adapter
---@return { adapter: string, window: integer? }? target
---@return string? problem
function M.target(name)
  local choices = adapters.choices()
  if not vim.list_contains(choices, name) then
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
    compat.guard(chat, method, function()
      return can_send(function(other)
        other[method](other)
      end)
    end)
  end
end

---Adds the user's system prompt to a fork that has none, as a fork of an agent's chat does.
---@param chat CCH.Chat
function M.ensure_system_prompt(chat)
  if chat.adapter.type ~= "acp" and (chat.messages[1] or {}).role ~= "system" then
    chat:set_system_prompt()
  end
end

---Closes a chat whose draft has moved to a fork.
---@param chat CCH.Chat
---@param state CCH.HostState
function M.close_parent(chat, state)
  if chats.is_open(chat) then
    state.prefilled = drafts.typed(chat, state)
    chat:close()
  end
end

return M
