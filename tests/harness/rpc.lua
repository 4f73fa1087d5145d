-- A msgpack-RPC connection to an embedded Neovim. Unlike `vim.rpcrequest` it never blocks, so callers can give up.

local REQUEST, RESPONSE, NOTIFICATION = 0, 1, 2

---@class Rpc
---@field pid integer
---@field exit? { code: integer, signal: integer } Set once the process has ended and its output is read.
---@field stderr string
local Rpc = {}
Rpc.__index = Rpc

---@param command string[]
---@param opts { cwd: string, env: table<string, string>, on_notification: fun(method: string, args: any[]) }
function Rpc.spawn(command, opts)
  local self = setmetatable({ stderr = "", pending = {}, last_id = 0, on_notification = opts.on_notification }, Rpc)
  local stdin, stdout, stderr = vim.uv.new_pipe(), vim.uv.new_pipe(), vim.uv.new_pipe()
  self.pipes = { stdin, stdout, stderr }

  local env = {}
  for name, value in pairs(opts.env) do
    table.insert(env, name .. "=" .. value)
  end
  local status, drained
  -- Detached, it leads a process group, so that `kill` also reaches a wrapper's child and a running curl.
  local spawn_opts = { args = { unpack(command, 2) }, cwd = opts.cwd, env = env, stdio = self.pipes, detached = true }
  self.process, self.pid = assert(vim.uv.spawn(command[1], spawn_opts, function(code, signal)
    status = { code = code, signal = signal }
    self.exit = drained and status or nil
  end))

  local unpacker = vim.mpack.Unpacker({ ext = Rpc.handle_decoders })
  stdout:read_start(function(_, chunk)
    if not chunk then
      drained, self.exit = true, status
      return
    end
    local position = 1
    while position <= #chunk do
      local message
      message, position = unpacker(chunk, position)
      if message then
        self:dispatch(message)
      end
    end
  end)
  stderr:read_start(function(_, chunk)
    self.stderr = self.stderr .. (chunk or "")
  end)
  return self
end

local function decode_handle(_, bytes)
  return vim.mpack.decode(bytes)
end

---Buffers, windows and tab pages arrive as extension types that wrap their number.
Rpc.handle_decoders = { [0] = decode_handle, decode_handle, decode_handle }

function Rpc:dispatch(message)
  if message[1] == RESPONSE then
    local response = self.pending[message[2]]
    self.pending[message[2]] = nil
    response.done, response.result = true, message[4]
    response.error = message[3] ~= vim.NIL and message[3][2] or nil
  elseif message[1] == NOTIFICATION then
    self.on_notification(message[2], message[3])
  end
end

---@return { done?: boolean, result?: any, error?: string } response Filled in when the answer comes.
function Rpc:send(method, ...)
  local response = {}
  self.last_id = self.last_id + 1
  self.pending[self.last_id] = response
  self.pipes[1]:write(vim.mpack.encode({ REQUEST, self.last_id, method, { ... } }))
  return response
end

function Rpc:kill(signal)
  if not self.exit then
    -- Windows has no process groups.
    vim.uv.kill(jit.os == "Windows" and self.pid or -self.pid, signal)
  end
end

function Rpc:close()
  for _, handle in ipairs({ self.process, unpack(self.pipes) }) do
    handle:close()
  end
end

return Rpc
