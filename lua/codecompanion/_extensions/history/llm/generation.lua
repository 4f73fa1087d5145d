-- Sends the requests for a title or a summary, whose prompts Rust writes, to the provider that the user chose.
local ask = require("codecompanion._extensions.history.host.ask")
local config = require("codecompanion._extensions.history.config")
local native = require("codecompanion._extensions.history.native")
local service = require("codecompanion._extensions.history.service")

local M = {}

---@alias CCH.Transport fun(messages: table[], callback: fun(answer: string?, err: string?))

---A transport for the configured endpoint or adapter, or else for the chat's own adapter.
---@param options CCH.Generation
---@param tracked CCH.Tracked
---@return CCH.Transport? transport nil if the chat's adapter cannot take such requests and no other is set
---@return string? err if what is set cannot be used
function M.transport(options, tracked)
  if not options.endpoint then
    return ask.transport(options, tracked.chat, tracked.host)
  end
  return function(messages, callback)
    service.later(service.store().ask_endpoint(options.endpoint, messages), callback)
  end
end

---Gets text from one of the user's options.
---@param name string of the option
---@param option string|function|nil
---@param argument? string passed to a function, and the result if the option is not set
---@return string? text
---@return string? err
function M.user_text(name, option, argument)
  if type(option) ~= "function" then
    return option or argument
  end
  local ok, text = pcall(option, argument)
  if not ok then
    return nil, ("%s failed: %s"):format(name, tostring(text))
  elseif type(text) ~= "string" or not text:find("%S") then
    return nil, ("%s returned no text"):format(name)
  end
  return text
end

---@param id string of the chat
---@param spec table see `TaskSpec` in `crates/core/src/llm/lazy_task.rs`
---@param snapshot CCH.Mirror
---@param transport CCH.Transport
---@param done fun(result: string?, err: string?)
---@param on_progress? fun(share: number)
function M.run(id, spec, snapshot, transport, done, on_progress)
  local task, problem = native.get().task(spec, snapshot, config.options.redact)
  local function advance(answer, failure)
    if failure or not task then
      return done(nil, failure)
    end
    service.later(service.store().step(id, task, answer), function(step, err)
      if err or step.done then
        return done(step and step.done, err)
      end
      if on_progress then
        on_progress(step.progress)
      end
      transport(step.ask, advance)
    end)
  end
  advance(nil, problem)
end

return M
