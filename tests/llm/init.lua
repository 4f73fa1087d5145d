-- A scripted LLM on loopback, for the tests and the demo. It records requests and answers as it is told to.
--
-- A streaming request is a chat turn. Any other is a background request: a title or a summary.

local http = require("llm.http")
local wait = require("harness.wait")

local FORMATS = {
  ["/chat/completions"] = require("llm.formats.openai_chat"),
  ["/responses"] = require("llm.formats.openai_responses"),
  ["/messages"] = require("llm.formats.anthropic"),
  ["enerateContent"] = require("llm.formats.gemini"),
  ["/api/chat"] = require("llm.formats.ollama"),
}

---What adapters ask for before they chat.
local MODEL_LISTS = {
  ["/models"] = { data = { { id = "mock-small" }, { id = "mock-large" } } },
  ["/api/tags"] = { models = { { name = "mock-small" }, { name = "mock-large" } } },
  ["/api/show"] = { capabilities = { "completion", "tools", "vision", "thinking" } },
}

---@class Reply
---@field text? string
---@field reasoning? string
---@field tool_calls? { name: string, arguments?: table, id?: string, namespace?: string }[]
---@field hold? true|"midway" Sends nothing, or the first half of the text, until `request.release()`.
---@field drop? true|"midway" Closes the connection at that point instead.
---@field status? integer From 400 up, the body is an error whose message is `text`.
---@field headers? table<string, string>
---@field body? string Sent as it is.

---@alias Script string|Reply|fun(request: Request): string|Reply

---@class Request
---@field path string It starts with the adapter's name: "/mock/v1/chat/completions".
---@field headers table<string, string> Names are in lower case.
---@field raw string
---@field body table
---@field text string Every string in the body, unescaped, one to a line.
---@field release? fun() Sends the rest of a held reply.

---One kind of request: those received, and the replies to come.
---@class Lane
---@field requests Request[]
---@field default Script Answers once the scripted replies have run out.
local Lane = {}
Lane.__index = Lane

function Lane.new(name, default)
  return setmetatable({ name = name, requests = {}, scripts = {}, default = default }, Lane)
end

---Queues one reply for each of the next requests.
---@param ... Script
function Lane:reply(...)
  vim.list_extend(self.scripts, { ... })
end

---@return Request
function Lane:wait_for(nth)
  return wait(("%s request %d"):format(self.name, nth), function()
    return self.requests[nth]
  end)
end

---@return Request
function Lane:last()
  return assert(self.requests[#self.requests], "no " .. self.name .. " request was made")
end

---@return Reply
function Lane:take(request)
  table.insert(self.requests, request)
  local script = table.remove(self.scripts, 1) or self.default
  if type(script) == "function" then
    script = script(request)
  end
  return type(script) == "string" and { text = script } or script
end

local function by_suffix(routes, path)
  for suffix, route in pairs(routes) do
    if vim.endswith(path:match("[^?]*"), suffix) then
      return route
    end
  end
end

local function strings_in(value)
  if type(value) ~= "table" then
    return type(value) == "string" and value .. "\n" or ""
  end
  return table.concat(vim.tbl_map(strings_in, vim.tbl_values(value)))
end

local function conversation(request)
  return request.body.messages or request.body.input or request.body.contents
end

---It depends on the request alone, so that a restored chat gets the reply that an unbroken one would.
local function numbered_reply(request)
  local earlier = vim.tbl_filter(function(message)
    return message.role == "assistant"
  end, conversation(request))
  return ("Reply %d."):format(#earlier + 1)
end

---A reply with nothing left out, as the formats take it.
local function fill_in(reply, request)
  local text = reply.text or ""
  local middle = vim.fn.byteidx(text, math.ceil(vim.fn.strchars(text, true) / 2))
  local calls = {}
  for index, call in ipairs(reply.tool_calls or {}) do
    local id = ("call_%d_%d"):format(#conversation(request), index)
    calls[index] = vim.tbl_extend("keep", call, { id = id, arguments = vim.empty_dict() })
  end
  local halves = { text:sub(1, middle), text:sub(middle + 1) }
  return { text = text, halves = halves, reasoning = reply.reasoning, calls = calls }
end

---@return string first_half
---@return string second_half
local function render(format, request, reply)
  local body = reply.body
  if not body and (reply.status or 200) >= 400 then
    body = vim.json.encode({ error = { message = reply.text or "Scripted failure" } })
  elseif not body and request.body.stream then
    return format.stream(fill_in(reply, request))
  end
  body = body or vim.json.encode(format.whole(fill_in(reply, request)))
  local middle = math.floor(#body / 2)
  return body:sub(1, middle), body:sub(middle + 1)
end

local function respond(connection, format, request, reply)
  local first_half, second_half = render(format, request, reply)
  local content_type = request.body.stream and not reply.status and "text/event-stream" or "application/json"
  local headers = vim.tbl_extend("force", { ["Content-Type"] = content_type }, reply.headers or {})
  local pause = reply.hold or reply.drop

  local function send_first_half()
    connection:begin(reply.status or 200, headers)
    connection:send(first_half)
  end
  local function send_rest()
    if pause ~= "midway" then
      send_first_half()
    end
    connection:send(second_half)
    connection:finish()
  end

  if pause == "midway" then
    send_first_half()
  end
  if reply.drop then
    connection:close()
  elseif reply.hold then
    request.release = send_rest
  else
    send_rest()
  end
end

---@class Llm
---@field url string
---@field chat Lane
---@field background Lane
---@field failure? string An error raised while answering, such as one in a script.
local Llm = {}
Llm.__index = Llm

function Llm:serve(request, connection)
  local format = by_suffix(FORMATS, request.path)
  if not format then
    local models = by_suffix(MODEL_LISTS, request.path)
    connection:begin(models and 200 or 404, { ["Content-Type"] = "application/json" })
    connection:send(vim.json.encode(models or { error = { message = "No such path" } }))
    return connection:finish()
  end
  request.body = vim.json.decode(request.raw)
  request.body.stream = request.path:find(":stream", 1, true) ~= nil or request.body.stream
  request.text = strings_in(request.body)
  local lane = request.body.stream and self.chat or self.background
  respond(connection, format, request, lane:take(request))
end

function Llm.start()
  local lanes = { chat = Lane.new("chat", numbered_reply), background = Lane.new("background", "Scripted Title") }
  local self = setmetatable(lanes, Llm)
  local port
  port, self.stop = http.listen(function(request, connection)
    local ok, err = pcall(self.serve, self, request, connection)
    if not ok then
      self.failure = "the scripted LLM failed: " .. tostring(err)
      connection:close()
    end
  end)
  self.url = "http://127.0.0.1:" .. port
  return self
end

return Llm
