-- Sends one-off requests through the user's own adapters, which handle each provider's API and credentials.
local adapters = require("codecompanion._extensions.history.host.adapters")
local calls = require("codecompanion._extensions.history.host.compat.calls")
local compat = require("codecompanion._extensions.history.host.compat")
local notify = require("codecompanion._extensions.history.notify")
local register = require("codecompanion._extensions.history.host.register")

local M = {}

---The host has no timeout of its own.
local TIMEOUT_MS = 300000

---Replaces a handler, whichever of the host's two layouts the adapter has.
---@param adapter table
---@param name string
---@param replace fun(handler: function): function?
local function replace_handler(adapter, name, replace)
  local handler = require("codecompanion.adapters").get_handler(adapter, name)
  for _, group in ipairs(vim.list_extend({ adapter.handlers }, vim.tbl_values(adapter.handlers))) do
    for key, value in pairs(type(group) == "table" and group or {}) do
      if value == handler then
        group[key] = replace(handler)
      end
    end
  end
end

---The cause of a failure, without the command line or the keys that the host's own text can hold.
---@param err any
---@param adapter table
---@return string
local function cause_of(err, adapter)
  local response = type(err) == "table" and err.stderr or err
  local text = type(response) == "string" and (response:match('curl: %(%d+%)[^"\n]*') or response)
    or "the request failed"
  if type(response) == "table" and response.status then
    local ok, body = pcall(vim.json.decode, response.body)
    local message = ok and type(body) == "table" and (vim.tbl_get(body, "error", "message") or body.error)
    text = ("the provider answered %s: %s"):format(
      response.status,
      type(message) == "string" and message or response.body
    )
  end
  for name, value in pairs(adapter.env or {}) do
    local secret = name:lower():find("key") and type(value) == "string" and (vim.env[value] or value)
    text = secret and #secret > 7 and text:gsub(vim.pesc(secret), "[key]") or text
  end
  return vim.fn.strcharpart((text:gsub("%c+", " ")), 0, 400)
end

---@param template table an adapter, which is left as it is
---@param messages table[]
---@param finish fun(answer: string?, err: string?)
---@return table handle
local function send(template, messages, finish)
  local adapter, body, has_refused = vim.deepcopy(template), nil, false
  -- The adapter's `on_exit` would show each failure, which we report ourselves.
  replace_handler(adapter, "on_exit", function() end)
  replace_handler(adapter, "setup", function(setup)
    return function(...)
      local is_set_up = setup(...)
      has_refused = is_set_up == false
      return is_set_up
    end
  end)
  -- The adapter's `parse_chat` throws on a malformed response.
  replace_handler(adapter, "parse_chat", function(parse)
    return function(self, response, ...)
      response, body = calls.response(response)
      local ok, result = pcall(parse, self, response, ...)
      return ok and result or nil
    end
  end)
  local handle = require("codecompanion.interactions.background").new({ adapter = adapter }):ask(messages, {
    silent = true,
    on_done = function(result)
      local output = result and result.output
      local problem = body and require("codecompanion._extensions.history.native").get().answer_error(body, messages)
      if problem then
        return finish(nil, cause_of(problem, adapter))
      elseif type(output) == "table" then
        return finish(type(output.content) == "string" and output.content or "")
      end
      finish(
        nil,
        type(output) == "string" and cause_of(output, adapter) or "the provider's answer was empty or malformed"
      )
    end,
    on_error = function(err)
      finish(nil, cause_of(err, adapter))
    end,
  })
  -- When `setup` refuses, the host calls neither `on_done` nor `on_error`.
  assert(not has_refused, "the adapter could not be set up")
  return handle
end

---@param options CCH.Generation
---@param chat CCH.Chat
---@param state CCH.HostState
---@return table? adapter
---@return string? err
local function choose(options, chat, state)
  local wanted, own = options.adapter, type(chat.adapter) == "table" and chat.adapter or {}
  if not compat.can_ask() then
    return nil
  end
  local is_own = own.type == "http" and not (state.lost_adapter and state.lost_adapter.placeholder == own)
  if is_own and (wanted == nil or wanted == register.adapter_key(own)) then
    own = vim.deepcopy(own)
    adapters.strip_settings(own)
    if chat.settings and type(chat.settings.model) == "string" then
      adapters.set_model(own, chat.settings.model)
    end
    return own
  elseif wanted == nil then
    return nil
  elseif type(wanted) == "string" and not adapters.configured()[wanted] then
    return nil, ("the adapter `%s` is not configured"):format(wanted)
  end
  local ok, adapter = pcall(require("codecompanion.adapters").resolve, wanted)
  if not ok or not adapter then
    return nil, "the adapter cannot be loaded: " .. tostring(adapter)
  elseif adapter.type ~= "http" then
    return nil, ("`%s` is an agent, and only an HTTP adapter or an endpoint can do this"):format(adapter.name)
  end
  return (vim.deepcopy(adapter))
end

---Which adapter `options` lead to in a new chat, for the health check.
---@param options CCH.Generation
---@return string? description
---@return string? problem
function M.describe(options)
  local wanted = options.adapter or compat.interactions().chat.adapter
  local adapter, problem = choose({ adapter = wanted }, {}, { parts = {} })
  if not adapter then
    return nil, problem or "this CodeCompanion cannot send the request"
  end
  local name = options.adapter and adapter.name or ("each chat's own adapter, by default %s"):format(adapter.name)
  return name .. (options.model and ", model " .. options.model or "")
end

---A transport for the adapter that `options` name, or else for the chat's own. It never falls back to a third.
---@param options CCH.Generation
---@param chat CCH.Chat
---@param state CCH.HostState
---@return CCH.Transport?
---@return string? err
function M.transport(options, chat, state)
  local adapter, problem = choose(options, chat, state)
  if not adapter then
    return nil, problem
  elseif options.model then
    adapters.set_model(adapter, options.model)
  end
  return function(messages, callback)
    local timer, handle
    local function finish(...)
      if not timer:is_closing() then
        timer:close()
        callback(...)
      end
    end
    timer = vim.defer_fn(function()
      pcall(handle.cancel)
      callback(nil, ("no answer came within %d seconds"):format(TIMEOUT_MS / 1000))
    end, TIMEOUT_MS)
    local ok, result = pcall(send, adapter, messages, finish)
    handle = result
    if not ok then
      finish(nil, notify.cause(result))
    end
  end
end

return M
