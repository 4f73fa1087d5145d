-- A scripted agent that speaks the Agent Client Protocol (version 1) on standard input and output.
-- Usage: nvim -l acp_agent.lua FOLDER [loads|resumes|null|refuses|cannot|stalls|dies|modes|reports]. It keeps its
-- sessions and a record in FOLDER, and forgets its options when it ends. `modes` has its model and mode in the protocol's
-- older form, and `reports` tells of its tokens and a sub-agent as it loads.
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

---Tells of a call that makes an edit.
local function announce(session, order, fields)
  local diff = { type = "diff", path = order.path, oldText = order.old or vim.NIL, newText = order.new }
  local call = { sessionUpdate = "tool_call", toolCallId = "call-" .. order.new, title = "Edit", kind = "edit" }
  call = vim.tbl_extend("force", call, { content = { diff } }, fields)
  send({ method = "session/update", params = { sessionId = session, update = call } })
  return call
end

---Waits for the case to make a file of this name.
local function await(name)
  local parent = vim.uv.os_getppid()
  while not os.remove(folder .. "/" .. name) and vim.uv.os_getppid() == parent do
    vim.uv.sleep(5)
  end
end

local chosen = { model = "small", mode = "ask", effort = "low" }

local function with_options(result)
  local function option(id, category, values)
    local choices = vim.tbl_map(function(value)
      return { value = value, name = value }
    end, values)
    return { id = id, name = id, category = category, type = "select", currentValue = chosen[id], options = choices }
  end
  if ability == "modes" then
    result.models =
      { currentModelId = chosen.model, availableModels = { { modelId = "small" }, { modelId = "large" } } }
    result.modes = { currentModeId = chosen.mode, availableModes = { { id = "ask" }, { id = "plan" } } }
    return result
  end
  result.configOptions = {
    option("mode", "mode", { "ask", "plan" }),
    option("model", "model", { "small", "large" }),
    option("effort", nil, { "low", "high" }),
  }
  return result
end

local methods = {}

function methods.initialize()
  local sessions = { list = vim.empty_dict(), close = vim.empty_dict() }
  sessions.resume = ability == "resumes" and vim.empty_dict() or nil
  local can = { loadSession = ability ~= "cannot", sessionCapabilities = sessions }
  return { protocolVersion = 1, agentCapabilities = can, authMethods = {} }
end

methods["session/new"] = function()
  local session = "session-" .. vim.uv.os_getpid()
  vim.fn.writefile({}, folder .. "/" .. session)
  return with_options({ sessionId = session })
end

methods["session/list"] = function()
  local sessions = vim.iter(vim.fs.dir(folder)):map(function(name)
    local first = vim.startswith(name, "session-") and turns_of(name)[1]
    return first and { sessionId = name, title = "About " .. first.prompt } or nil
  end)
  return { sessions = sessions:totable() }
end

local REPORTS = {
  { sessionUpdate = "subagent_update", sessionId = "helper" },
  { sessionUpdate = "usage_update", used = 4242, size = 9999 },
}

methods["session/load"] = function(params)
  assert(ability ~= "refuses", "Session not found")
  if ability == "stalls" then
    await("go")
  elseif ability == "dies" then
    os.exit(1)
  end
  for _, update in ipairs(ability == "reports" and REPORTS or {}) do
    send({ method = "session/update", params = { sessionId = params.sessionId, update = update } })
  end
  for _, turn in ipairs(turns_of(params.sessionId)) do
    say(params.sessionId, "user_message_chunk", turn.prompt)
    if turn.prompt:match("^Edit {") then
      local order = vim.json.decode(turn.prompt:sub(6))
      announce(params.sessionId, order, { toolCallId = "replayed", status = "completed" })
    end
    say(params.sessionId, "agent_message_chunk", turn.reply)
  end
  return ability == "null" and vim.NIL or with_options({})
end

methods["session/resume"] = function()
  return with_options({})
end

methods["session/close"] = vim.empty_dict

methods["session/set_model"] = function(params)
  chosen.model = params.modelId
  return vim.empty_dict()
end

methods["session/set_mode"] = function(params)
  chosen.mode = params.modeId
  return vim.empty_dict()
end

methods["session/set_config_option"] = function(params)
  chosen[params.configId] = params.value
  return with_options({})
end

---Sends a request to the client, and waits for its answer.
local function ask(method, params)
  send({ id = 1000, method = method, params = params })
  return vim.json.decode(io.stdin:read()).result
end

local CHOICES =
  { { optionId = "yes", name = "Yes", kind = "allow_once" }, { optionId = "no", name = "No", kind = "reject_once" } }

---Edits a file as the JSON in a prompt says: through the `client`, or by itself with a diff of the part.
local function edit(session, order)
  if order.renames_first then
    vim.fn.writefile({ order.new }, order.path .. ".new", "b")
    os.rename(order.path .. ".new", order.path)
  end
  local call = announce(session, order, { status = "pending" })
  if order.next_turn then
    coroutine.yield()
  end
  local answer = order.asks
    and ask("session/request_permission", { sessionId = session, toolCall = call, options = CHOICES })
  local file = io.open(order.path)
  local text = order.old and file:read("*a"):gsub(vim.pesc(order.old), order.new) or order.new
  local goes_on = not order.fails and (not answer or answer.outcome.optionId == "yes")
  if goes_on and order.client then
    ask("fs/write_text_file", { sessionId = session, path = order.path, content = text })
  elseif goes_on and not order.renames_first then
    vim.fn.writefile(vim.split(text, "\n"), order.path, "b")
  end
  local status = order.fails and "failed" or "completed"
  local update = { sessionUpdate = "tool_call_update", toolCallId = call.toolCallId, status = status }
  send({ method = "session/update", params = { sessionId = session, update = update } })
end

---Runs a command as the JSON in a prompt says. With `late`, it tells of it only afterwards.
local function run(session, order)
  local call = { sessionUpdate = "tool_call", toolCallId = "run", title = "Run", kind = "execute", status = "pending" }
  local function tell(fields)
    call = vim.tbl_extend("force", call, fields)
    send({ method = "session/update", params = { sessionId = session, update = call } })
    call.sessionUpdate = "tool_call_update"
  end
  if not order.late then
    tell({})
  end
  local answer = order.asks
    and ask("session/request_permission", { sessionId = session, toolCall = call, options = CHOICES })
  local is_allowed = not answer or answer.outcome.optionId == "yes"
  tell({ status = is_allowed and vim.system({ "sh", "-c", order.cmd }):wait().code == 0 and "completed" or "failed" })
end

---What is done once the prompt has been answered.
local afterwards
---The latest edit, which with `next_turn` stops half way.
local editing

---Has a sub-agent make an edit when the turn has ended and the case says so.
local function delegate(session, order)
  local update = { sessionUpdate = "subagent_update", sessionId = "helper" }
  send({ method = "session/update", params = { sessionId = session, update = update } })
  afterwards = function()
    await("go")
    edit("helper", order)
    -- Its answer comes after the client has acted on all before.
    ask("fs/read_text_file", { sessionId = "helper", path = order.path })
    append("helped", true)
  end
end

---Announces a command when the turn has ended and the case says so, and never runs it.
local function announce_late(session)
  afterwards = function()
    await("go")
    local call =
      { sessionUpdate = "tool_call", toolCallId = "late", title = "Run", kind = "execute", status = "pending" }
    send({ method = "session/update", params = { sessionId = session, update = call } })
    ask("fs/read_text_file", { sessionId = session, path = folder .. "/record" })
    append("announced", true)
  end
end

methods["session/prompt"] = function(params)
  local prompt = params.prompt[#params.prompt].text
  assert(prompt ~= "Fail")
  if prompt == "Die" then
    os.exit(1)
  elseif prompt == "Think" then
    say(params.sessionId, "agent_message_chunk", "Thinking")
    assert(vim.json.decode(io.stdin:read()).method == "session/cancel")
    return { stopReason = "cancelled" }
  elseif prompt == "Ask the helper" then
    local is_known = ask("fs/read_text_file", { sessionId = "helper", path = folder .. "/record" }) ~= nil
    say(params.sessionId, "agent_message_chunk", is_known and "The helper reads. " or "The helper is refused. ")
  end
  if prompt:match("^Edit {") then
    editing = coroutine.wrap(edit)
    editing(params.sessionId, vim.json.decode(prompt:sub(6)))
  elseif prompt:match("^Run {") then
    run(params.sessionId, vim.json.decode(prompt:sub(5)))
  elseif prompt == "Announce late" then
    announce_late(params.sessionId)
  elseif prompt == "Finish the edit" then
    editing()
  elseif prompt == "Goodbye" then
    afterwards = os.exit
  elseif prompt:match("^Delegate {") then
    delegate(params.sessionId, vim.json.decode(prompt:sub(10)))
  end
  local reply = ("I remember %d turns."):format(#turns_of(params.sessionId))
  if prompt == "Your options?" then
    reply = table.concat({ chosen.model, chosen.mode, chosen.effort, arg[3] }, " ")
  elseif prompt == "Look around" then
    local call = { sessionUpdate = "tool_call", toolCallId = "c1", title = "List the files", kind = "search" }
    for _, status in ipairs({ "pending", "completed" }) do
      call.status = status
      send({ method = "session/update", params = { sessionId = params.sessionId, update = call } })
      call.sessionUpdate = "tool_call_update"
    end
  elseif prompt == "Name this" then
    for _, title in ipairs({ "A first try", "Named by the agent" }) do
      local update = { sessionUpdate = "session_info_update", title = title }
      send({ method = "session/update", params = { sessionId = params.sessionId, update = update } })
    end
  end
  append(params.sessionId, { prompt = prompt, reply = reply })
  say(params.sessionId, "agent_message_chunk", reply)
  return { stopReason = "end_turn" }
end

for line in io.stdin:lines() do
  local request = vim.json.decode(line)
  -- Only some hosts close a session as they leave.
  local record = request.method == "session/close" and "closed" or "record"
  append(record, { method = request.method, params = request.params, cwd = vim.uv.cwd() })
  if request.id then
    local ok, result = pcall(methods[request.method], request.params)
    send({
      id = request.id,
      result = ok and result or nil,
      error = not ok and { code = -32602, message = "Session not found" } or nil,
    })
  end
  if afterwards then
    afterwards()
    afterwards = nil
  end
end
