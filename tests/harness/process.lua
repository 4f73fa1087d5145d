-- One child Neovim: calls, keys, the screen, what it reported, and how it ends. `Editor` adds chatting.

local Rpc = require("harness.rpc")
local Screen = require("harness.screen")
local wait = require("harness.wait")
local wire = require("harness.wire")

---A prompt that outlasts this is not about to be dismissed by keys already sent.
local PROMPT_GRACE_MS = 1500
local ERROR_PATTERNS = { "stack traceback", "E%d+: ", "Error executing", "Error detected", "Error in ", "panicked at" }
---Raw <C-c> would interrupt a Neovim that happens to be busy, and drop the keys before it. A request to feed it would
---let later requests overtake it, since a busy Neovim leaves its queue of events only for raw input.
local CTRL_C = "<Cmd>call feedkeys(nr2char(3), 'it')<CR>"

---@class Process
---@field notifications { message: string, level: integer }[] Every `vim.notify` so far.
---@field rpc Rpc
local Process = {}
Process.__index = Process

---@param command string[]
---@param opts { cwd: string, env: table<string, string>, columns?: integer, lines?: integer }
function Process:spawn(command, opts)
  self.notifications, self.user_events, self.last_words, self.display = {}, {}, "", Screen.new()
  local receivers = {
    redraw = function(batches)
      self.display:redraw(batches)
    end,
    notified = function(args)
      table.insert(self.notifications, args[1])
    end,
    user_event = function(args)
      table.insert(self.user_events, args[1])
    end,
    leaving = function(args)
      self.last_words = args[1]
    end,
  }
  self.rpc = Rpc.spawn(command, {
    cwd = opts.cwd,
    env = opts.env,
    on_notification = function(method, args)
      if receivers[method] then
        receivers[method](args)
      end
    end,
  })
  self:request("nvim_ui_attach", opts.columns or 160, opts.lines or 50, { ext_linegrid = true })
end

---Waits for `done`, but gives up early on a Neovim that has died or is stuck at a prompt.
function Process:await(what, done)
  local ask_at, mode = vim.uv.now() + PROMPT_GRACE_MS, nil
  wait(what, function()
    -- The end can come between the wait's last look and its return.
    if vim.wait(20, done) or self.rpc.exit and done() then
      return true
    elseif self.rpc.exit then
      error(("Neovim ended (code %d, signal %d)"):format(self.rpc.exit.code, self.rpc.exit.signal), 0)
    elseif mode and mode.done and mode.result.blocking and vim.startswith(mode.result.mode, "r") then
      error("Neovim is stuck at a prompt", 0)
    elseif vim.uv.now() > ask_at then
      ask_at, mode = vim.uv.now() + PROMPT_GRACE_MS, self.rpc:send("nvim_get_mode")
    end
  end)
end

---Calls a function of Neovim's API.
function Process:request(method, ...)
  assert(not self.rpc.exit, "this Neovim has ended")
  local response = self.rpc:send(method, ...)
  self:await("an answer to " .. method, function()
    return response.done
  end)
  if response.error then
    error(response.error, 0)
  end
  return response.result
end

---Runs `fn(...)` in the child and returns its results. `fn` cannot use the spec's locals.
---@param fn function|string A function, or a chunk of Lua.
function Process:call(fn, ...)
  local chunk = type(fn) == "string" and assert(loadstring(fn)) or fn
  return wire.decode(self:request("nvim_exec_lua", "return Probe.call(...)", { wire.encode(chunk, ...) }))
end

---Waits until `fn(...)`, run in the child, is truthy, and returns that.
function Process:wait(what, fn, ...)
  local args = vim.F.pack_len(...)
  return wait(what, function()
    return self:call(fn, vim.F.unpack_len(args))
  end)
end

function Process:command(command)
  self:request("nvim_command", command)
end

---Presses keys, written as in a mapping.
function Process:keys(keys)
  keys = keys:gsub("<C%-c>", CTRL_C)
  while keys ~= "" do
    keys = keys:sub(self:request("nvim_input", keys) + 1)
  end
end

---Types text in which `<` is only a character.
function Process:type(text)
  self:keys((text:gsub("<", "<lt>")))
end

---The screen after a redraw.
function Process:screen()
  self:command("redraw")
  return self.display:text()
end

---Waits for `text` to be drawn. It asks Neovim nothing, so it also works at a prompt.
function Process:wait_for_screen(text)
  return wait(("%q on the screen"):format(text), function()
    local screen = self.display:text()
    return screen:find(text, 1, true) and screen
  end)
end

---Lets the child finish the keys and callbacks that it has queued, and delivers what it reported meanwhile.
function Process:settle()
  if not self.rpc.exit then
    self:call("Probe.settle()")
  end
end

---Waits until `find` finds something in what the child has reported. Asking it again and again would slow it down.
function Process:await_report(what, find)
  self:await(what, find)
  self:settle()
  return find()
end

local function data_of(events, name)
  local found = {}
  for _, event in ipairs(events) do
    if event.name == name then
      table.insert(found, event.data or {})
    end
  end
  return found
end

---@param name string In full, such as "CodeCompanionHistoryChatSaved".
---@return table[] data Of each such `User` event so far.
function Process:events(name)
  self:settle()
  return data_of(self.user_events, name)
end

---@return table data Of the `nth` (by default the first) such event.
function Process:wait_for_event(name, nth)
  return self:await_report("the event " .. name, function()
    return data_of(self.user_events, name)[nth or 1]
  end)
end

---@return { message: string, level: integer } notification The first that holds `text`, in any case.
function Process:wait_for_notification(text)
  return self:await_report(("a notification with %q"):format(text), function()
    return vim.iter(self.notifications):find(function(notification)
      return notification.message:lower():find(text:lower(), 1, true) ~= nil
    end)
  end)
end

---@return string[] messages The warnings and errors notified so far.
function Process:warnings()
  self:settle()
  local messages = {}
  for _, notification in ipairs(self.notifications) do
    if notification.level >= vim.log.levels.WARN then
      table.insert(messages, notification.message)
    end
  end
  return messages
end

---Fails if the child has printed or notified a Lua or Vim error, or has ended unasked.
function Process:check()
  local exit = self.rpc.exit
  if exit and not self.told_to_end then
    error(("Neovim ended by itself (code %d, signal %d)"):format(exit.code, exit.signal), 0)
  end
  local printed = (exit and self.last_words or self:call("return Probe.printed()")) .. self.rpc.stderr
  for _, pattern in ipairs(ERROR_PATTERNS) do
    if printed:find(pattern) then
      error("Neovim printed an error:\n" .. printed, 0)
    end
  end
  for _, message in ipairs(self:warnings()) do
    if message:find("%.lua:%d+:") then
      error("a Lua error was notified:\n" .. message, 0)
    end
  end
end

function Process:wait_for_exit()
  self.told_to_end = true
  self:await("Neovim to end", function()
    return self.rpc.exit ~= nil
  end)
  return self.rpc.exit
end

---Quits as a user would, and expects a clean exit.
function Process:quit()
  self.rpc:send("nvim_command", "qall!")
  local exit = self:wait_for_exit()
  assert(exit.code == 0 and exit.signal == 0, ("Neovim quit with code %d, signal %d"):format(exit.code, exit.signal))
  self:check()
end

---@param signal? string By default "sigkill", which gives the plugin no chance to finish anything.
function Process:kill(signal)
  self:check()
  self.rpc:kill(signal or "sigkill")
  self:wait_for_exit()
end

---What helps to understand a failure.
function Process:describe()
  local lines = {}
  for _, notification in ipairs(self.notifications) do
    table.insert(lines, "notified: " .. notification.message)
  end
  if self.rpc.stderr ~= "" then
    table.insert(lines, "stderr: " .. self.rpc.stderr)
  end
  for line in vim.gsplit(self.told_to_end and "" or self.display:text(), "\n") do
    if line:find("%w") then
      table.insert(lines, "| " .. line:gsub("    +", "    "))
    end
  end
  return table.concat(lines, "\n")
end

function Process:close()
  self.rpc:kill("sigkill")
  wait("Neovim to be killed", function()
    return self.rpc.exit
  end)
  self.rpc:close()
end

return Process
