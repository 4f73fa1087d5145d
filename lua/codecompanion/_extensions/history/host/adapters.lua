-- A chat's adapter, model and settings across a restart.
local compat = require("codecompanion._extensions.history.host.compat")
local notify = require("codecompanion._extensions.history.notify")
local register = require("codecompanion._extensions.history.host.register")

local M = {}

---Keys of `config.adapters.http` and `.acp` that are not adapters.
local NOT_ADAPTERS = { opts = true, extend = true }

---@return table<string, true>
function M.configured()
  local names, all = {}, require("codecompanion.config").adapters
  for _, kind in ipairs({ "http", "acp" }) do
    for name, adapter in pairs(all[kind] or {}) do
      names[name] = adapter and not NOT_ADAPTERS[name] or nil
    end
  end
  return names
end

---The name under which the user's config has this adapter.
---@param adapter table
---@return string?
function M.key(adapter)
  return register.adapter_keys[adapter] or adapter.name
end

---Whether the adapter lists its models, and not this one. A list that would have to be fetched is not asked for.
---@param adapter table
---@param model any
---@return boolean
local function is_unlisted(adapter, model)
  local choices = vim.tbl_get(adapter, "schema", "model", "choices")
  return type(choices) == "table"
    and next(choices) ~= nil
    and not choices[model]
    and not vim.list_contains(choices, model)
end

---@param adapter table resolved afresh
---@param model string
function M.set_model(adapter, model)
  if adapter.schema and adapter.schema.model then
    adapter.schema.model.default = model
    require("codecompanion.adapters").set_model({ adapter = adapter })
  end
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@param stored table to which the adapter's part is added
function M.capture(chat, state, stored)
  local adapter, lost = chat.adapter, state.lost_adapter
  if lost and lost.stand_in == adapter then
    stored.adapter, stored.settings = lost.name, lost.settings
    stored.history.acp_session = state.acp and state.acp.session_id
    return
  elseif type(adapter) ~= "table" then
    stored.adapter, stored.settings = adapter, chat.settings
    return
  end
  stored.adapter = M.key(adapter)
  if adapter.type == "acp" then
    stored.settings = {}
    return require("codecompanion._extensions.history.host.acp").capture(chat, state, stored.history)
  end
  stored.settings = chat.settings or {}
  -- A default that the config gains later must not enter this chat's requests.
  local unset = vim.tbl_filter(function(name)
    return stored.settings[name] == nil
  end, vim.tbl_keys(adapter.schema or {}))
  table.sort(unset)
  stored.history.unset_settings = unset[1] and unset
  stored.history.model_unlisted = is_unlisted(adapter, stored.settings.model) or nil
end

---The adapter and settings with which to open a stored chat.
---@param stored table
---@return table? adapter none if it can no longer be had
---@return table? settings
function M.resolve(stored)
  local name = stored.adapter
  if not M.configured()[name] then
    return nil
  end
  local ok, adapter = pcall(require("codecompanion.adapters").resolve, name)
  if not ok or not adapter then
    return nil
  elseif adapter.type == "acp" then
    return adapter
  end
  local settings = type(stored.settings) == "table" and vim.deepcopy(stored.settings) or {}
  local model, default = settings.model, vim.tbl_get(adapter, "schema", "model", "default")
  if type(model) ~= "string" then
    settings.model = nil
  elseif model ~= default and is_unlisted(adapter, model) and not vim.tbl_get(stored, "history", "model_unlisted") then
    notify.warn(("The model `%s` is no longer offered by `%s`; the chat goes on with its default"):format(model, name))
    settings.model = nil
  else
    M.set_model(adapter, model)
  end
  return adapter, settings
end

---@param chat CCH.Chat
---@param name string
local function switch(chat, name)
  -- The host would refuse for a chat with tool calls, and would put today's system prompt in.
  local messages = chat.messages
  chat.messages = {}
  local ok, err = pcall(chat.change_adapter, chat, name)
  chat.messages = messages
  return ok or notify.error(("The adapter `%s` cannot be used: %s"):format(name, err))
end

---A copy that sends nothing, for the requests that go round the chat: `/compact`, and those of a `/fork`.
---@param adapter table
---@param name string of the adapter that it stands in for
---@return table
local function disarmed(adapter, name)
  local copy = vim.deepcopy(adapter)
  local handlers = copy.handlers.lifecycle or copy.handlers
  handlers.setup = function()
    notify.error(("Nothing was sent: `%s` is not configured, and no other adapter has been chosen"):format(name))
    return false
  end
  register.adapter_keys[copy] = name
  return copy
end

---Holds back every prompt of a chat whose adapter is gone, until the user has chosen where it may go.
---@param chat CCH.Chat
---@param state CCH.HostState
---@param stored table
function M.await_choice(chat, state, stored)
  local name = tostring(stored.adapter or "unknown")
  if chat.adapter.type == "http" then
    chat.adapter = disarmed(chat.adapter, name)
  end
  state.lost_adapter = { name = name, settings = stored.settings, stand_in = chat.adapter }
  notify.warn(("This chat's adapter, `%s`, is not configured. You can choose another when you send"):format(name))
  for _, method in ipairs({ "submit", "regenerate" }) do
    compat.guard(chat, method, function()
      if chat.adapter ~= state.lost_adapter.stand_in then
        return
      end
      local names = vim.tbl_keys(M.configured())
      table.sort(names)
      vim.schedule(function()
        vim.ui.select(names, { prompt = ("`%s` is not configured. Continue with:"):format(name) }, function(choice)
          if choice and switch(chat, choice) then
            chat[method](chat)
          end
        end)
      end)
      return false
    end)
  end
end

return M
