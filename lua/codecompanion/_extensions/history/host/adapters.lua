-- Saves and restores a chat's adapter, model and settings.
local compat = require("codecompanion._extensions.history.host.compat")
local names = require("codecompanion._extensions.history.host.compat.names")
local notify = require("codecompanion._extensions.history.notify")
local register = require("codecompanion._extensions.history.host.register")

local M = {}

---Keys of `config.adapters.http` and `.acp` that are not adapters.
local NOT_ADAPTERS = { opts = true, extend = true }

---@return table<string, true>
function M.configured()
  local keys, all = {}, require("codecompanion.config").adapters
  for _, kind in ipairs({ "http", "acp" }) do
    for name, adapter in pairs(all[kind] or {}) do
      keys[name] = adapter and not NOT_ADAPTERS[name] or nil
    end
  end
  return keys
end

---@param adapter table an agent's
---@return string? program that it runs, if that is not installed
local function missing_program(adapter)
  local program = vim.tbl_get(adapter, "commands", "default", 1)
  local is_missing = type(program) == "string" and not program:find("${", 1, true) and vim.fn.executable(program) == 0
  return is_missing and program or nil
end

---Why a configured adapter cannot run here. The host lists a preset for every provider, used or not. An HTTP adapter
---that the user has set up is trusted, since finding its key may run a command.
---@param name string
---@return string?
function M.lack(name)
  local all = require("codecompanion.config").adapters
  if (all.acp or {})[name] then
    local ok, adapter = pcall(require("codecompanion.adapters").resolve, name)
    local program = ok and adapter and missing_program(adapter)
    return program and ("`%s` is not installed"):format(program) or nil
  end
  local is_preset = type(all.http[name]) == "string" and not vim.tbl_get(all.http, "extend", name)
  local key = vim.tbl_get(is_preset and compat.module("adapters.http." .. all.http[name]) or {}, "env", "api_key")
  local is_unset = type(key) == "string" and key:find("^[%u_]+$") and (vim.env[key] or "") == ""
  return is_unset and ("$%s is not set"):format(key) or nil
end

---@return string[] names of the adapters that can continue a chat here
function M.choices()
  return vim.fn.sort(vim.tbl_filter(function(name)
    return names.can_chat(name) and not M.lack(name)
  end, vim.tbl_keys(M.configured())))
end

---Whether the adapter has a static list of models that lacks this one. Lists that need a request are not checked.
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

---@param adapter table a fresh copy, which is changed
---@param model string
function M.set_model(adapter, model)
  if adapter.schema and adapter.schema.model then
    adapter.schema.model.default = model
    require("codecompanion.adapters").set_model({ adapter = adapter })
  end
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@return table part
function M.capture(chat, state)
  local adapter, lost = chat.adapter, state.lost_adapter
  if lost and lost.placeholder == adapter then
    return lost.part
  elseif type(adapter) ~= "table" then
    return { adapter = adapter, settings = chat.settings }
  elseif state.acp then
    require("codecompanion._extensions.history.host.acp.resume").sync_adapter(chat, state.acp)
  end
  if adapter.type == "acp" then
    local extras = require("codecompanion._extensions.history.host.acp").capture(chat, state)
    return { adapter = register.adapter_key(adapter), settings = {}, history = extras }
  end
  local settings = chat.settings or {}
  -- Record which settings are unset, so that a default added to the config later does not change this chat's requests.
  local unset = vim.tbl_filter(function(name)
    return settings[name] == nil
  end, vim.tbl_keys(adapter.schema or {}))
  table.sort(unset)
  local extras = { unset_settings = unset[1] and unset, model_unlisted = is_unlisted(adapter, settings.model) or nil }
  return { adapter = register.adapter_key(adapter), settings = settings, history = extras }
end

---A placeholder adapter that refuses every request, including those that bypass `submit`, such as `/compact`.
---@param name string
---@param model any
---@return table
function M.inert(name, model)
  local function refuse()
    notify.error(("Nothing was sent: `%s` is not configured, and no other adapter has been chosen"):format(name))
    return false
  end
  model = type(model) == "string" and model or "unknown"
  return require("codecompanion.adapters").extend({}, {
    name = name,
    formatted_name = name,
    roles = { llm = "assistant", user = "user" },
    features = {},
    opts = { stream = true },
    url = "",
    parameters = { model = model },
    handlers = { setup = refuse },
    schema = { model = { order = 1, mapping = "parameters", type = "string", default = model } },
  })
end

---Keeps a stored chat's settings enabled for its model. The host enables some only for models that it knows to support
---them, and just after start-up it knows none.
---@param adapter table
---@param settings table
local function keep_enabled(adapter, settings)
  for name in pairs(settings) do
    local field = adapter.schema[name]
    local is_enabled = field and field.enabled
    if type(is_enabled) == "function" then
      field.enabled = function(self)
        return self.schema.model.default == settings.model or is_enabled(self)
      end
    end
  end
end

---The adapter and settings with which to open a stored chat.
---@param stored table
---@return table? adapter nil if it is no longer available
---@return table? settings
function M.resolve(stored)
  local name = M.configured()[stored.adapter] and stored.adapter or names.adapter(stored.adapter)
  if not name then
    return nil
  end
  local ok, adapter = pcall(require("codecompanion.adapters").resolve, name)
  if not ok or not adapter then
    return nil
  elseif adapter.type == "acp" then
    -- The host has a preset for each agent, but someone who uses it in the terminal may not have its ACP program.
    return not (stored.history.source and missing_program(adapter)) and adapter or nil
  end
  local settings = type(stored.settings) == "table" and vim.deepcopy(stored.settings) or {}
  local model, default = settings.model, vim.tbl_get(adapter, "schema", "model", "default")
  if type(model) ~= "string" or not adapter.schema.model then
    settings.model = nil
  elseif model ~= default and is_unlisted(adapter, model) and not stored.history.model_unlisted then
    notify.warn(("Model `%s` is gone; using the default"):format(model))
    settings.model = nil
  else
    M.set_model(adapter, model)
    keep_enabled(adapter, vim.deepcopy(settings))
  end
  return adapter, settings
end

---Fills in `adapter.parameters` as a request would. Users' `roles.llm` functions read it when a header is drawn.
---@param adapter table
---@param settings table?
---@param unset string[]
function M.apply_settings(adapter, settings, unset)
  if settings and adapter.map_schema_to_params then
    local all = require("codecompanion.schema").get_default(adapter, settings)
    for _, name in ipairs(unset) do
      all[name] = nil
    end
    adapter:map_schema_to_params(all)
  end
end

---Removes from an adapter the settings that a chat's requests have written into it.
---@param adapter table a copy
function M.strip_settings(adapter)
  ---@param parent table
  ---@param path string[]
  ---@param depth integer
  local function remove(parent, path, depth)
    local value = parent[path[depth]]
    if depth < #path and type(value) == "table" then
      remove(value, path, depth + 1)
    end
    if depth == #path or depth > 1 and type(value) == "table" and next(value) == nil then
      parent[path[depth]] = nil
    end
  end
  for name, field in pairs(adapter.schema or {}) do
    if field.mapping then
      remove(adapter, vim.split(field.mapping .. "." .. name, ".", { plain = true }), 1)
    end
  end
end

---Changes a chat's adapter, and nothing else.
---@param chat CCH.Chat
---@param name string
---@return string? problem if there is one, the chat is unchanged
function M.switch(chat, name)
  -- Hide the messages: the host refuses to switch a chat with tool calls, and would replace the system prompt.
  local messages, adapter, settings = chat.messages, chat.adapter, chat.settings
  chat.messages = {}
  local ok, err = pcall(require("codecompanion._extensions.history.host.compat.calls").change_adapter, chat, name)
  chat.messages = messages
  if ok and chat.adapter ~= adapter and register.adapter_key(chat.adapter) == name then
    return nil
  end
  local instead = register.adapter_key(chat.adapter)
  chat.adapter, chat.ui.adapter, chat.settings = adapter, adapter, settings
  return ok and ("%s switched to `%s` instead"):format(compat.name(), instead) or tostring(err)
end

---Blocks the prompts of a chat whose adapter is gone, until the user has chosen another.
---@param chat CCH.Chat whose adapter is inert
---@param state CCH.HostState
function M.require_choice(chat, state)
  local placeholder = chat.adapter
  state.lost_adapter = { part = state.parts.adapter, placeholder = placeholder }
  notify.warn(("Adapter `%s` is missing; choose one when you send"):format(placeholder.name))
  for _, method in ipairs({ "submit", "regenerate" }) do
    local function on_choice(choice)
      local problem = choice and M.switch(chat, choice)
      if problem then
        notify.error(("Nothing was sent. The adapter `%s` cannot be used: %s"):format(choice, problem))
      elseif choice then
        chat[method](chat)
      end
    end
    compat.guard(chat, method, function()
      if chat.adapter ~= placeholder then
        return
      end
      vim.schedule(function()
        local prompt = ("`%s` is not configured. Continue with:"):format(placeholder.name)
        vim.ui.select(M.choices(), { prompt = prompt }, on_choice)
      end)
      return false
    end)
  end
end

return M
