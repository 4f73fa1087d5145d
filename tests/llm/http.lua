-- Just enough of an HTTP server, on loopback: one request for each connection.

local M = {}

---@class Connection
---@field closed? boolean
local Connection = {}
Connection.__index = Connection

function Connection:write(bytes)
  if not self.closed then
    self.socket:write(bytes)
  end
end

---Bodies are chunked, so that a client can tell a dropped connection from a finished reply.
function Connection:begin(status, headers)
  local lines = { ("HTTP/1.1 %d Scripted"):format(status), "Transfer-Encoding: chunked", "Connection: close" }
  for name, value in pairs(headers) do
    table.insert(lines, name .. ": " .. value)
  end
  self:write(table.concat(lines, "\r\n") .. "\r\n\r\n")
end

function Connection:send(chunk)
  if chunk ~= "" then
    self:write(("%x\r\n%s\r\n"):format(#chunk, chunk))
  end
end

function Connection:finish()
  self:write("0\r\n\r\n")
  self:close()
end

function Connection:close()
  if not self.closed then
    self.closed = true
    local function release()
      self.socket:close()
    end
    if not self.socket:shutdown(release) then
      release()
    end
  end
end

local function parse_head(head)
  local request = { headers = {} }
  request.method, request.path = head:match("^(%S+) (%S+)")
  for name, value in head:gmatch("\r\n([^:]+):%s*([^\r]*)") do
    request.headers[name:lower()] = value
  end
  return request
end

local function read_request(connection, on_request)
  -- A string would be copied for each chunk, which for a request of 50 MB takes gigabytes.
  local received, request = require("string.buffer").new(), nil
  connection.socket:read_start(function(_, chunk)
    if not chunk then
      return connection:close()
    end
    received:put(chunk)
    local head_end = not request and received:tostring():find("\r\n\r\n", 1, true)
    if head_end then
      request = parse_head(received:get(head_end + 3))
      if request.headers.expect then
        connection:write("HTTP/1.1 100 Continue\r\n\r\n")
      end
    end
    if request and not request.raw and #received >= tonumber(request.headers["content-length"] or 0) then
      request.raw = received:get()
      on_request(request, connection)
    end
  end)
end

---@param on_request fun(request: table, connection: Connection) Runs on the main loop.
---@return integer port
---@return fun() stop
function M.listen(on_request)
  local server, connections = vim.uv.new_tcp(), {}
  assert(server:bind("127.0.0.1", 0))
  assert(server:listen(128, function()
    local connection = setmetatable({ socket = vim.uv.new_tcp() }, Connection)
    server:accept(connection.socket)
    connection.socket:nodelay(true)
    table.insert(connections, connection)
    read_request(connection, vim.schedule_wrap(on_request))
  end))
  return server:getsockname().port, function()
    vim.iter(connections):each(Connection.close)
    server:close()
  end
end

return M
