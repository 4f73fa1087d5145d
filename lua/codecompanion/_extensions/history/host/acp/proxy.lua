-- A proxy for the JSON-RPC messages between the host and a chat's agent. The Agent Client Protocol specifies those,
-- whereas the host's functions may change. It relies only on a connection starting its agent with `methods.job`, which
-- has the signature of `vim.system`.
local notify = require("codecompanion._extensions.history.notify")

local M = {}

---Our requests are numbered from here, far from the host's.
local FIRST_ID = 1000000000

---@class CCH.RpcMessage a request has an id and a method, a notification only a method, and an answer only an id
---@field id? integer|string
---@field method? string
---@field params? any
---@field result? any
---@field error? any

---@class CCH.AcpListener
---@field starting? fun(opts: vim.SystemOpts) may change the options of the agent's process
---@field ended? fun() the agent has exited, or could not be started
---@field from_host? fun(message: CCH.RpcMessage, channel: CCH.AcpChannel): CCH.RpcMessage|false|nil replaces it; false drops it
---@field from_agent? fun(message: CCH.RpcMessage, channel: CCH.AcpChannel) runs before the host has the message

---@alias CCH.AcpRequester fun(method: string, params: table): any, any gives the result, or else nil and the error

---@class CCH.AcpChannel the proxied stdin and stdout of one agent process
---@field is_prompted? boolean whether a prompt has been sent since a session was last opened
---@field package write_now fun(line: string?) to the agent
---@field package holds integer
---@field package held { line: string? }[] what waits for the holds to end, in order
---@field package deliver fun(line: string) to the host
---@field package last_id integer
---@field package ours table<any, fun(answer: CCH.RpcMessage)> callbacks for the answers to our own requests, by id
---@field package awaited table<"agent"|"host", table<any, function[]>> `on_answer` callbacks, by answering side and id
local Channel = {}
Channel.__index = Channel

---The methods that open a session.
M.OPENING = { ["session/new"] = true, ["session/load"] = true, ["session/resume"] = true }

---@param message CCH.RpcMessage
---@return string
local function encode(message)
  return vim.json.encode(vim.tbl_extend("force", message, { jsonrpc = "2.0" })) .. "\n"
end

---@param line any
---@return CCH.RpcMessage? message nil for other data, which is passed on untouched
local function decode(line)
  local ok, message = pcall(vim.json.decode, line)
  return ok and type(message) == "table" and message or nil
end

local FAILURE = "codecompanion-history failed on a message to or from the agent: "
---An error of ours must not interrupt the traffic between the host and the agent.
local safely = notify.protected(FAILURE)

---@package
---@param line string? nil closes the agent's input
function Channel:write(line)
  if self.holds > 0 then
    table.insert(self.held, { line = line })
  else
    self.write_now(line)
  end
end

---Holds back all that is sent to the agent, starting with the message that is being handled.
---@return fun() release to be called once
function Channel:hold()
  self.holds = self.holds + 1
  return function()
    self.holds = self.holds - 1
    while self.holds == 0 and self.held[1] do
      -- The write fails only if the agent has exited, which the host learns by itself.
      pcall(self.write_now, table.remove(self.held, 1).line)
    end
  end
end

---Takes back each permission that is being held, so that no command starts after the user has stopped the turn.
---@package
function Channel:cancel_held()
  for _, held in ipairs(self.held) do
    local answer = decode(held.line)
    if answer and vim.tbl_get(answer, "result", "outcome") then
      held.line = encode({ id = answer.id, result = { outcome = { outcome = "cancelled" } } })
    end
  end
end

---Has `callback` run just before the answer to a request is passed on.
---@param side "agent"|"host" who is to answer
---@param request CCH.RpcMessage
---@param callback fun(answer: CCH.RpcMessage)
function Channel:on_answer(side, request, callback)
  self.awaited[side][request.id] = vim.list_extend(self.awaited[side][request.id] or {}, { callback })
end

---@package
---@param side "agent"|"host" who has sent it
---@param message CCH.RpcMessage
function Channel:dispatch_answer(side, message)
  local callbacks = not message.method and self.awaited[side][message.id]
  if callbacks then
    self.awaited[side][message.id] = nil
    for _, callback in ipairs(callbacks) do
      safely(callback, message)
    end
  end
end

---Answers a host's request with the result of `work`, run as a coroutine. If that throws, the request is forwarded.
---@param request CCH.RpcMessage which the listener holds back
---@param work fun(ask: CCH.AcpRequester): any, any gives the result, or else nil and the error
function Channel:answer_with(request, work)
  local thread = coroutine.create(work)
  local function step(...)
    local ok, result, err = coroutine.resume(thread, ...)
    if not ok then
      notify.warn_once(FAILURE .. notify.cause(result))
      pcall(self.write, self, encode(request))
    elseif coroutine.status(thread) == "dead" then
      local answer = { id = request.id, result = result, error = err }
      self:dispatch_answer("agent", answer)
      self.deliver(encode(answer))
    end
  end
  step(function(method, params)
    self.last_id = self.last_id + 1
    self.ours[self.last_id] = step
    -- The write fails only if the agent has exited, which the host learns by itself.
    pcall(self.write, self, encode({ id = self.last_id, method = method, params = params }))
    local answer = coroutine.yield()
    if type(answer.error) == "table" then
      return nil, answer.error
    end
    -- Agents may answer `null`.
    return type(answer.result) == "table" and answer.result or vim.empty_dict()
  end)
end

---Delivers an agent's messages to the host again, after the host has handled the answer that it is about to get.
---@param messages CCH.RpcMessage[]
function Channel:redeliver(messages)
  -- The host takes a turn of the event loop to read an answer, and another to act on it.
  vim.schedule(vim.schedule_wrap(function()
    for _, message in ipairs(messages) do
      self.deliver(encode(message))
    end
  end))
end

---@package
---@param data any what the host writes: one message
---@param listeners CCH.AcpListener[]
function Channel:from_host(data, listeners)
  local message = decode(data)
  if not message then
    return self:write(data)
  end
  self:dispatch_answer("host", message)
  if message.method == "session/cancel" then
    self:cancel_held()
  end
  for _, listener in ipairs(listeners) do
    local other = listener.from_host and safely(listener.from_host, message, self)
    if other == false then
      return
    elseif other then
      message, data = other, encode(other)
    end
  end
  self.is_prompted = message.method == "session/prompt" or self.is_prompted and not M.OPENING[message.method]
  self:write(data)
end

---@package
---@param line string
---@param listeners CCH.AcpListener[]
function Channel:from_agent(line, listeners)
  local message = decode(line)
  local waiting = message and not message.method and self.ours[message.id]
  if message and waiting then
    self.ours[message.id] = nil
    return waiting(message)
  elseif message then
    self:dispatch_answer("agent", message)
    for _, listener in ipairs(listeners) do
      if listener.from_agent then
        safely(listener.from_agent, message, self)
      end
    end
  end
  self.deliver(line .. "\n")
end

---@param on_line fun(line: string)
---@return fun(data: string) takes chunks that may end in mid-line
local function line_reader(on_line)
  local chunks = {}
  return function(data)
    for chunk, ending in data:gmatch("([^\n]*)(\n?)") do
      table.insert(chunks, chunk)
      if ending ~= "" then
        local line = table.concat(chunks)
        chunks = {}
        on_line(line)
      end
    end
  end
end

---The chats with listeners. Each keeps its own in `history_proxy`, so that they are garbage-collected with it.
---@type table<CCH.Chat, true>
local chats = setmetatable({}, { __mode = "k" })

---The connections that have sent something through the proxy.
---@type table<table, true>
local proxied = setmetatable({}, { __mode = "k" })

---@param connection table
---@return CCH.Chat?
local function chat_of(connection)
  for chat in pairs(chats) do
    if chat.acp_connection == connection then
      return chat
    end
  end
end

---Starts a chat's agent as the host would, with its stdin and stdout proxied.
---@param chat CCH.Chat
---@param start function
---@param command string[]
---@param opts table
---@param on_exit function
---@return vim.SystemObj
local function start_proxied(chat, start, command, opts, on_exit)
  local connection, stdout = chat.acp_connection, opts.stdout
  local channel = setmetatable({ last_id = FIRST_ID, ours = {}, awaited = { agent = {}, host = {} } }, Channel)
  channel.holds, channel.held = 0, {}
  ---The chat's listeners; empty once it has switched to another agent.
  local function listeners()
    return chat.acp_connection == connection and chat.history_proxy.listeners or {}
  end
  local function emit(event, ...)
    for _, listener in ipairs(listeners()) do
      if listener[event] then
        safely(listener[event], ...)
      end
    end
  end
  local read = line_reader(function(line)
    channel:from_agent(line, listeners())
  end)
  opts = vim.tbl_extend("force", opts, {
    stdout = vim.schedule_wrap(function(err, data)
      if data then
        return read(data)
      end
      stdout(err, data)
    end),
  })
  emit("starting", opts)
  local is_started, job = pcall(
    start,
    command,
    opts,
    vim.schedule_wrap(function(exit)
      emit("ended")
      on_exit(exit)
    end)
  )
  if not is_started then
    emit("ended")
    error(job, 0)
  end
  local write = job.write
  function channel.write_now(data)
    write(job, data)
  end
  function channel.deliver(line)
    stdout(nil, line)
  end
  function job.write(_, data)
    proxied[connection] = true
    channel:from_host(data, listeners())
  end
  return job
end

local is_installed = false

local function install()
  is_installed = true
  local Connection = require("codecompanion._extensions.history.host.compat").module("acp") or {}
  local new = Connection.new
  if not new then
    return
  end
  Connection.new = function(...)
    local connection = new(...)
    local start = vim.tbl_get(connection, "methods", "job")
    if start then
      connection.methods.job = function(command, opts, ...)
        local chat = type(opts) == "table" and type(opts.stdout) == "function" and chat_of(connection)
        if chat then
          return start_proxied(chat, start, command, opts, ...)
        end
        return start(command, opts, ...)
      end
    end
    return connection
  end
end

---Adds a listener for all of the chat's future agents. It sees each message as earlier listeners have changed it.
---@param chat CCH.Chat whose agent, if this is its first listener, has not been started
---@param listener CCH.AcpListener
function M.listen(chat, listener)
  if not is_installed then
    install()
  end
  chats[chat], chat.history_proxy = true, chat.history_proxy or { listeners = {} }
  table.insert(chat.history_proxy.listeners, listener)
end

---Whether the host has opened a session without going through the proxy.
---@param chat CCH.Chat
---@return boolean
function M.is_bypassed(chat)
  local connection = chat.acp_connection
  return connection ~= nil and connection.session_id ~= nil and not proxied[connection]
end

return M
