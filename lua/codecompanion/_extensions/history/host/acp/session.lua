-- The requests that we send in place of the host's `session/new`: load the stored session, then set the chat's options.
-- The host gets a single answer, shaped like that for a new session.
local M = {}

---ACP's legacy way to set a model and a mode, from before `configOptions`.
local LEGACY = {
  model = { list = "models", current = "currentModelId", method = "session/set_model", param = "modelId" },
  mode = { list = "modes", current = "currentModeId", method = "session/set_mode", param = "modeId" },
}

---The refusal for a session that the agent does not have.
M.GONE = "it is gone"

---ACP's code for that. Most agents give another, and say it in words.
local NOT_FOUND = -32002
local NOT_FOUND_WORDS = { "session.* not found", "no conversation found", "no rollout found", "invalid session id" }

---@param err table a JSON-RPC error
---@return string
local function reason(err)
  local details = type(err.data) == "table" and err.data.details
  local text =
    vim.fn.strcharpart((tostring(type(details) == "string" and details or err.message):gsub("%c+", " ")), 0, 200)
  local is_gone = err.code == NOT_FOUND
    or vim.iter(NOT_FOUND_WORDS):any(function(words)
      return text:lower():find(words) ~= nil
    end)
  return is_gone and M.GONE or text
end

---Loads a session. `session/resume` is tried first, since it skips the replay of what the buffer already shows.
---@param ask CCH.AcpRequester
---@param capabilities table the agent's capabilities
---@param params table of the request for a new session
---@param id string
---@return table? result like that of `session/new`
---@return string? refusal
function M.load(ask, capabilities, params, id)
  local can_resume = type(vim.tbl_get(capabilities, "sessionCapabilities", "resume")) == "table"
  local refusal = "it loads no sessions"
  for _, method in ipairs({ can_resume and "session/resume", capabilities.loadSession == true and "session/load" }) do
    if method then
      local result, err = ask(method, vim.tbl_extend("force", params, { sessionId = id }))
      if result then
        return vim.tbl_extend("force", result, { sessionId = id })
      end
      refusal = reason(err)
    end
  end
  return nil, refusal
end

---@param ask CCH.AcpRequester
---@param session table the answer that the host will get, which is kept up to date
---@param wanted CCH.AgentOption
---@return boolean is_set
local function set_option(ask, session, wanted)
  local listed = vim.iter(vim.islist(session.configOptions) and session.configOptions or {}):find(function(option)
    return wanted.id and option.id == wanted.id or not wanted.id and option.category == wanted.category
  end)
  local legacy = LEGACY[wanted.category]
  local state = legacy and type(session[legacy.list]) == "table" and session[legacy.list]
  local answer
  if
    listed and listed.currentValue == wanted.value or not listed and state and state[legacy.current] == wanted.value
  then
    return true
  elseif state and not listed then
    answer = ask(legacy.method, { sessionId = session.sessionId, [legacy.param] = wanted.value })
  elseif listed or wanted.id then
    -- An agent need not list its options when it loads a session.
    local params = { sessionId = session.sessionId, configId = (listed or wanted).id, value = wanted.value }
    answer = ask("session/set_config_option", params)
  end
  if answer and listed then
    listed.currentValue = wanted.value
  end
  if answer and state then
    state[legacy.current] = wanted.value
  end
  session.configOptions = answer and vim.islist(answer.configOptions) and answer.configOptions or session.configOptions
  return answer ~= nil
end

---@param ask CCH.AcpRequester
---@param session table the answer that the host will get
---@param options CCH.AgentOption[]
---@return string[] values that the agent rejected
function M.set_options(ask, session, options)
  local rejected = {}
  for _, option in ipairs(options) do
    rejected[#rejected + 1] = not set_option(ask, session, option) and option.value or nil
  end
  return rejected
end

return M
