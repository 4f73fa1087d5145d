-- Resumes a chat's stored session when its agent starts. If that fails, the new session is sent a transcript.
--
-- The stored session changes only if the agent has refused it or the user has chosen another adapter. The prompts then
-- keep the old id (see `transcript.lua`), and a later restore tries it again.
local agent = require("codecompanion._extensions.history.host.compat.agent")
local chats = require("codecompanion._extensions.history.host.chats")
local compat = require("codecompanion._extensions.history.host.compat")
local notify = require("codecompanion._extensions.history.notify")
local proxy = require("codecompanion._extensions.history.host.acp.proxy")
local session = require("codecompanion._extensions.history.host.acp.session")
local transcript = require("codecompanion._extensions.history.host.acp.transcript")

local M = {}

---The host's own timeout for an agent, used unless the adapter sets one.
local TIMEOUT_MS = 20000
---The replayed updates that describe the session's current state. The host drops them while it has no session.
local STATE_UPDATES = { session_info_update = true, subagent_update = true, usage_update = true }
local ADVICE = "Send again, or go on in a fork with `:CodeCompanionHistory handoff`"

---@class CCH.AcpState: CCH.AgentSession the session to store with the chat
---@field adapter? string the name of the agent whose session it is; nil while the chat is not with one
---@field cwd? string
---@field is_copy? boolean whether the chat is our copy of that session, and so can have no other
---@field capabilities? table the agent's
---@field is_opening? boolean whether we are waiting for the agent to open a session
---@field is_refused? boolean whether the agent has said that it cannot load this one
---@field is_settled? boolean whether no session is expected any more
---@field replayed? CCH.RpcMessage[] the state updates received while opening the session
---@field has_pending_prompt? boolean whether the chat has a prompt on its way to the agent
---@field has_warned? boolean whether the user has been told that resuming failed through our fault

---@param chat CCH.Chat
---@return string?
local function session_of(chat)
  return chat.acp_connection and chat.acp_connection.session_id
end

---Changes the session that is stored with the chat.
---@param chat CCH.Chat
---@param state CCH.AcpState
---@param id string?
local function switch_session(chat, state, id)
  if state.id ~= id or not id then
    transcript.mark_all(chat, { adapter = state.adapter or "", id = state.id })
    state.id = id
  end
end

---After a change of adapter, switches to the session that the chat last had with that adapter, if any.
---@param chat CCH.Chat
---@param state CCH.AcpState
function M.sync_adapter(chat, state)
  local adapter = chat.adapter.type == "acp" and chat.adapter.name or nil
  if state.is_copy or adapter == state.adapter then
    return
  elseif state.id and not state.adapter then
    -- The stored adapter is no longer configured. The one that the user has chosen may be the same, renamed.
    state.adapter = adapter
  else
    switch_session(chat, state, nil)
    state.id = adapter and transcript.sessions(chat, adapter)[1]
    state.adapter, state.options, state.is_refused = adapter, {}, nil
    state.is_opening, state.is_settled = false, false
  end
end

---Whether the chat is connected to the wrong session although the agent has not refused the stored one.
---@param chat CCH.Chat
---@param state CCH.AcpState
---@return boolean
function M.is_our_fault(chat, state)
  local is_elsewhere = state.id ~= nil and (session_of(chat) or state.id) ~= state.id
  return is_elsewhere and not state.is_refused and chat.adapter.name == state.adapter
end

---@param state CCH.AcpState
---@return string
local function next_step(state)
  return state.is_copy and "Send, and you can hand it off" or "The agent gets the transcript with your prompt"
end

---@param chat CCH.Chat
---@param state CCH.AcpState
---@param refusal string
local function warn_of_refusal(chat, state, refusal)
  local has_memories = vim.iter(chat.messages):any(transcript.is_remembered)
  if state.is_copy or has_memories then
    local which = state.is_copy and "this session" or "this chat's session"
    local what = refusal == session.GONE and "no longer has " .. which or ("cannot load %s (%s)"):format(which, refusal)
    notify.warn(("The agent %s. %s"):format(what, next_step(state)))
  end
end

---@param chat CCH.Chat
---@param state CCH.AcpState
local function warn_of_our_fault(chat, state)
  if M.is_our_fault(chat, state) and not state.has_warned then
    state.has_warned = true
    local notice = "On %s this chat could not return to its session. The fault is codecompanion-history's, not the "
      .. "agent's, and the chat keeps the session for later. %s. See `:checkhealth codecompanion-history`"
    notify.warn(notice:format(compat.name(), next_step(state)))
  end
end

---@param chat CCH.Chat
---@param state CCH.AcpState
---@param ask CCH.AcpRequester
---@param params table of the host's request for a new session
---@return table? result
---@return table? err
local function open_session(chat, state, ask, params)
  local result, refusal, err
  for _, id in ipairs(state.is_copy and { state.id } or transcript.sessions(chat, chat.adapter.name, state.id)) do
    result, refusal = session.load(ask, state.capabilities or {}, params, id)
    if result then
      switch_session(chat, state, id)
      break
    end
  end
  state.is_refused = refusal ~= nil
  if not result then
    result, err = ask("session/new", params)
  end
  if not result then
    return nil, err
  elseif refusal then
    warn_of_refusal(chat, state, refusal)
  end
  local lost = session.set_options(ask, result, state.options)
  if lost[1] then
    notify.warn(("The agent goes on without what this chat had chosen: `%s`"):format(table.concat(lost, "`, `")))
  end
  return result
end

---Records that the chat's latest prompt is going to this session.
---@param chat CCH.Chat
---@param state CCH.AcpState
---@param id string
---@return string? text the transcript to send before the prompt
---@return fun() on_accepted to be called once the session has answered the prompt
local function prepare_prompt(chat, state, id)
  state.has_pending_prompt = false
  warn_of_our_fault(chat, state)
  local text, prompt = transcript.text(chat, id, state.id), transcript.latest_prompt(chat)
  if not state.id then
    switch_session(chat, state, id)
  end
  local mark = { adapter = chat.adapter.name, id = id }
  transcript.mark(prompt, (text or id ~= state.id) and vim.tbl_extend("error", mark, { is_unanswered = true }) or nil)
  local is_our_fault = M.is_our_fault(chat, state)
  return text,
    function()
      if not is_our_fault and state.adapter == mark.adapter then
        switch_session(chat, state, id)
      end
      transcript.mark(prompt, id ~= state.id and mark or nil)
    end
end

---@type table<string, fun(chat: CCH.Chat, state: CCH.AcpState, request: CCH.RpcMessage, channel: CCH.AcpChannel): any>
local REQUESTS = {}

function REQUESTS.initialize(_, state, request, channel)
  channel:on_answer("agent", request, function(answer)
    local capabilities = type(answer.result) == "table" and answer.result.agentCapabilities
    state.capabilities = type(capabilities) == "table" and capabilities or nil
  end)
end

REQUESTS["session/new"] = function(chat, state, request, channel)
  -- After the first prompt, or for another adapter, a request for a new session is not ours to replace.
  if channel.is_prompted or chat.adapter.name ~= state.adapter then
    return nil
  end
  -- Agents look up sessions by directory.
  local params = vim.tbl_extend("force", request.params, { cwd = state.cwd })
  state.is_opening, state.is_settled, state.replayed = true, false, {}
  channel:on_answer("agent", request, function()
    state.is_opening = false
  end)
  channel:answer_with(request, function(ask)
    local result, err = open_session(chat, state, ask, params)
    channel:redeliver(state.replayed)
    state.replayed = nil
    return result, err
  end)
  return false
end

REQUESTS["session/prompt"] = function(chat, state, request, channel)
  if not state.has_pending_prompt then
    return nil
  end
  local text, on_accepted = prepare_prompt(chat, state, request.params.sessionId)
  channel:on_answer("agent", request, function(answer)
    if type(answer.error) ~= "table" and vim.tbl_get(answer, "result", "stopReason") ~= "cancelled" then
      on_accepted()
    end
  end)
  if text then
    table.insert(request.params.prompt, 1, { type = "text", text = text })
    return request
  end
end

---@param chat CCH.Chat
---@param state_of fun(): CCH.AcpState? nil until the chat has been restored or cleared, or has prompted an agent
---@return CCH.AcpListener
function M.listener(chat, state_of)
  return {
    starting = function(opts)
      local state = state_of()
      if state then
        M.sync_adapter(chat, state)
      end
      if state and chat.adapter.name == state.adapter then
        opts.cwd, state.is_settled = state.cwd or opts.cwd, false
      end
    end,
    ended = function()
      local state = state_of() or {}
      if state.is_opening and state.id and chats.is_open(chat) and vim.v.exiting == vim.NIL then
        notify.warn("The agent ended while it was loading this chat's session. " .. ADVICE)
      end
      state.is_opening, state.is_settled = false, true
    end,
    from_agent = function(message)
      local replayed, update = (state_of() or {}).replayed, vim.tbl_get(message, "params", "update")
      if replayed and type(update) == "table" and STATE_UPDATES[update.sessionUpdate] then
        -- A sub-agent's replayed state is stale.
        update.state, update.capabilities = nil, nil
        table.insert(replayed, message)
      end
    end,
    from_host = function(message, channel)
      local state = state_of()
      if not (state and message.method and message.id) then
        return nil
      end
      channel:on_answer("agent", message, function(answer)
        -- After a failure to start or to log in, no session will come.
        state.is_settled = state.is_settled or type(answer.error) == "table"
      end)
      return REQUESTS[message.method] and REQUESTS[message.method](chat, state, message, channel)
    end,
  }
end

---Waits until the chat's agent has opened a session, or will open none.
---@param chat CCH.Chat
---@param state CCH.AcpState
local function wait_for_session(chat, state)
  if chat.adapter.name == state.adapter then
    local has_ended = vim.wait(vim.tbl_get(chat.adapter, "defaults", "timeout") or TIMEOUT_MS, function()
      return session_of(chat) ~= nil or state.is_settled == true
    end, 10)
    state.is_settled = state.is_settled or not has_ended and not state.is_opening
  end
end

---Whether the chat is connected to its stored session. Blocks until the agent has answered.
---@param chat CCH.Chat
---@param state CCH.AcpState
---@return boolean
function M.is_resumed(chat, state)
  wait_for_session(chat, state)
  warn_of_our_fault(chat, state)
  return state.id ~= nil and session_of(chat) == state.id
end

---Whether a prompt may be sent. A session that is slow to load is not given up for a new one.
---@param chat CCH.Chat
---@param state CCH.AcpState
---@return boolean
function M.can_send(chat, state)
  M.sync_adapter(chat, state)
  wait_for_session(chat, state)
  if state.is_opening and chat.adapter.name == state.adapter then
    notify.warn("Nothing was sent: the agent is still loading this chat's session. " .. ADVICE)
    return false
  end
  agent.allow_retry(chat)
  return true
end

---@param chat CCH.Chat
---@param state CCH.AcpState
---@param payload? { messages: table[] } what the host is about to make a prompt of
function M.submitted(chat, state, payload)
  state.has_pending_prompt = true
  if payload and proxy.is_bypassed(chat) then
    local text, on_accepted = prepare_prompt(chat, state, chat.acp_connection.session_id)
    if text then
      table.insert(payload.messages, 1, { role = chat.adapter.roles.user, content = text, _meta = {} })
    end
    -- The answer will bypass the proxy, so assume that the prompt is accepted.
    on_accepted()
  end
end

return M
