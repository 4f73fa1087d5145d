-- A scripted agent that speaks the Agent Client Protocol (version 1) on standard input and output.
-- Usage: nvim -l acp_agent.lua FOLDER [loads|refuses|cannot]. It keeps its sessions and a record in FOLDER.
local folder, ability = arg[1], arg[2]

local function append(name, value)
  local file = assert(io.open(folder .. "/" .. name, "a"))
  file:write(vim.json.encode(value), "\n")
  file:close()
end

local function turns_of(session)
  return vim.tbl_map(vim.json.decode, vim.fn.readfile(folder .. "/" .. session))
end

local function send(message)
  io.stdout:write(vim.json.encode(vim.tbl_extend("error", message, { jsonrpc = "2.0" })), "\n")
  io.stdout:flush()
end

local function say(session, kind, text)
  local update = { sessionUpdate = kind, content = { type = "text", text = text } }
  send({ method = "session/update", params = { sessionId = session, update = update } })
end

local methods = {}

function methods.initialize()
  return { protocolVersion = 1, agentCapabilities = { loadSession = ability ~= "cannot" }, authMethods = {} }
end

methods["session/new"] = function()
  local session = "session-" .. vim.uv.os_getpid()
  vim.fn.writefile({}, folder .. "/" .. session)
  return { sessionId = session }
end

methods["session/load"] = function(params)
  assert(ability == "loads", "Session not found")
  for _, turn in ipairs(turns_of(params.sessionId)) do
    say(params.sessionId, "user_message_chunk", turn.prompt)
    say(params.sessionId, "agent_message_chunk", turn.reply)
  end
  return vim.empty_dict()
end

methods["session/prompt"] = function(params)
  local reply = ("I remember %d turns."):format(#turns_of(params.sessionId))
  append(params.sessionId, { prompt = params.prompt[#params.prompt].text, reply = reply })
  say(params.sessionId, "agent_message_chunk", reply)
  return { stopReason = "end_turn" }
end

for line in io.stdin:lines() do
  local request = vim.json.decode(line)
  append("record", { method = request.method, params = request.params, cwd = vim.uv.cwd() })
  if request.id then
    local ok, result = pcall(methods[request.method], request.params)
    send({
      id = request.id,
      result = ok and result or nil,
      error = not ok and { code = -32602, message = "Session not found" } or nil,
    })
  end
end
