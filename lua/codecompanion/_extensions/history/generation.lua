-- Carries the requests of a title or a summary, which Rust words, to the provider that the user chose.
local ask = require("codecompanion._extensions.history.host.ask")
local service = require("codecompanion._extensions.history.service")

local M = {}

---@alias CCH.Transport fun(messages: table[], callback: fun(answer: string?, err: string?))

---The way to the configured endpoint or adapter, or else to the chat's own.
---@param options CCH.Generation
---@param session CCH.Session
---@return CCH.Transport? transport none if the chat's adapter cannot take such requests and no other is set
---@return string? err if what is set cannot be used
function M.transport(options, session)
  if not options.endpoint then
    return ask.transport(options, session.chat, session.host)
  end
  return function(messages, callback)
    service.request("ask_endpoint", callback, options.endpoint, messages)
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

---@param order table see `Order` in `crates/nvim/src/task.rs`
---@param snapshot userdata
---@param transport CCH.Transport
---@param done fun(result: string?, err: string?)
---@param on_progress? fun(share: number)
function M.run(order, snapshot, transport, done, on_progress)
  local task, problem = service.try("task", order, snapshot)
  local function advance(answer, failure)
    if failure then
      return done(nil, failure)
    end
    service.request("step", function(step, err)
      if err or step.done then
        return done(step and step.done, err)
      end
      if on_progress then
        on_progress(step.progress)
      end
      transport(step.ask, advance)
    end, task, answer)
  end
  advance(nil, problem)
end

return M
