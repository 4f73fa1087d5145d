-- Takes a chat back to its session when its agent starts, as after a restore, or else briefs the session that it gets.
--
-- The file names another session only when the agent itself has refused that one, or the user has chosen another
-- adapter. The prompts then keep its id (see `briefing.lua`), and a later restore asks for it again.
local agent = require("codecompanion._extensions.history.host.compat.agent")
local briefing = require("codecompanion._extensions.history.host.acp.briefing")
local chats = require("codecompanion._extensions.history.host.chats")
local compat = require("codecompanion._extensions.history.host.compat")
local notify = require("codecompanion._extensions.history.notify")
local session = require("codecompanion._extensions.history.host.acp.session")
local wire = require("codecompanion._extensions.history.host.acp.wire")

local M = {}

---As long as the host itself waits for an agent, unless the adapter says.
local PATIENCE_MS = 20000
---The updates in a replay that tell how the session is now. The host drops them while it has no session.
local LASTING_UPDATES = { session_info_update = true, subagent_update = true, usage_update = true }
local WAY_OUT = "Send again, or go on in a fork with `:CodeCompanionHistory handoff`"

---@class CCH.AcpState: CCH.AgentSession what the file is to name
---@field adapter? string the name of the agent whose session it is; none while the chat is not with one
---@field cwd? string
---@field is_copy? boolean whether the chat is our copy of that session, and so can have no other
---@field capabilities? table the agent's
---@field is_asking? boolean whether we are waiting for the agent to open a session
---@field is_refused? boolean whether the agent has said that it cannot load this one
---@field is_settled? boolean whether a session is no longer worth waiting for
---@field replayed? CCH.RpcMessage[] the lasting updates that have come while we ask
---@field is_due? boolean whether the chat has a prompt on its way to the agent
---@field has_admitted? boolean whether the user has been told of a fault of ours

---@param chat CCH.Chat
---@return string?
local function session_of(chat)
  return chat.acp_connection and chat.acp_connection.session_id
end

---Makes the file name another session.
---@param chat CCH.Chat
---@param restored CCH.AcpState
---@param id string?
local function move_to(chat, restored, id)
  if restored.id ~= id or not id then
    briefing.mark_all(chat, { adapter = restored.adapter or "", id = restored.id })
    restored.id = id
  end
end

---A session belongs to its agent, so a chat whose adapter has been changed takes the one that it had with that, if any.
---@param chat CCH.Chat
---@param restored CCH.AcpState
function M.follow_adapter(chat, restored)
  local adapter = chat.adapter.type == "acp" and chat.adapter.name or nil
  if restored.is_copy or adapter == restored.adapter then
    return
  elseif restored.id and not restored.adapter then
    -- Its own adapter is no longer configured. The one that the user has chosen may be the same under another name.
    restored.adapter = adapter
  else
    move_to(chat, restored, nil)
    restored.id = adapter and briefing.sessions(chat, adapter)[1]
    restored.adapter, restored.options, restored.is_refused = adapter, {}, nil
    restored.is_asking, restored.is_settled = false, false
  end
end

---Whether the chat has another session than its own, although its agent has not refused that.
---@param chat CCH.Chat
---@param restored CCH.AcpState
---@return boolean
function M.is_our_fault(chat, restored)
  local is_elsewhere = restored.id ~= nil and (session_of(chat) or restored.id) ~= restored.id
  return is_elsewhere and not restored.is_refused and chat.adapter.name == restored.adapter
end

---@param restored CCH.AcpState
---@return string
local function next_step(restored)
  return restored.is_copy and "You can choose an adapter to go on with when you send"
    or "The agent gets the transcript with your prompt"
end

---@param chat CCH.Chat
---@param restored CCH.AcpState
---@param refusal string
local function tell_of_refusal(chat, restored, refusal)
  local has_memories = vim.iter(chat.messages):any(briefing.is_remembered)
  if restored.is_copy or has_memories then
    local what = restored.is_copy and "no longer has this session" or "cannot load this chat's session"
    notify.warn(("The agent %s (%s). %s"):format(what, refusal, next_step(restored)))
  end
end

---@param chat CCH.Chat
---@param restored CCH.AcpState
local function own_up(chat, restored)
  if M.is_our_fault(chat, restored) and not restored.has_admitted then
    restored.has_admitted = true
    local notice = "On %s this chat could not return to its session. The fault is codecompanion-history's, not the "
      .. "agent's, and the chat keeps the session for later. %s. See `:checkhealth codecompanion-history`"
    notify.warn(notice:format(compat.name(), next_step(restored)))
  end
end

---@param chat CCH.Chat
---@param restored CCH.AcpState
---@param ask CCH.Ask
---@param params table of the host's request for a new session
---@return table? result
---@return table? err
local function open(chat, restored, ask, params)
  local result, refusal, err
  for _, id in ipairs(restored.is_copy and { restored.id } or briefing.sessions(chat, chat.adapter.name, restored.id)) do
    result, refusal = session.return_to(ask, restored.capabilities or {}, params, id)
    if result then
      move_to(chat, restored, id)
      break
    end
  end
  restored.is_refused = refusal ~= nil
  if not result then
    result, err = ask("session/new", params)
  end
  if not result then
    return nil, err
  elseif refusal then
    tell_of_refusal(chat, restored, refusal)
  end
  local lost = session.set_options(ask, result, restored.options)
  if lost[1] then
    notify.warn(("The agent goes on without what this chat had chosen: `%s`"):format(table.concat(lost, "`, `")))
  end
  return result
end

---Notes that the chat's latest prompt is going to this session.
---@param chat CCH.Chat
---@param restored CCH.AcpState
---@param id string
---@return string? text that the session needs first
---@return fun() taken to be called once the session has answered the prompt
local function brief(chat, restored, id)
  restored.is_due = false
  own_up(chat, restored)
  local text, prompt = briefing.text(chat, id, restored.id), briefing.latest_prompt(chat)
  if not restored.id then
    move_to(chat, restored, id)
  end
  local mark = { adapter = chat.adapter.name, id = id }
  briefing.mark(prompt, (text or id ~= restored.id) and vim.tbl_extend("error", mark, { is_unanswered = true }) or nil)
  local is_our_fault = M.is_our_fault(chat, restored)
  return text,
    function()
      if not is_our_fault and restored.adapter == mark.adapter then
        move_to(chat, restored, id)
      end
      briefing.mark(prompt, id ~= restored.id and mark or nil)
    end
end

---@type table<string, fun(chat: CCH.Chat, restored: CCH.AcpState, request: CCH.RpcMessage, line: CCH.Wire): any>
local REQUESTS = {}

function REQUESTS.initialize(_, restored, request, line)
  line:on_answer("agent", request, function(answer)
    local can = type(answer.result) == "table" and answer.result.agentCapabilities
    restored.capabilities = type(can) == "table" and can or nil
  end)
end

REQUESTS["session/new"] = function(chat, restored, request, line)
  -- Once the chat is under way, a new session is for something else.
  if line.is_prompted or chat.adapter.name ~= restored.adapter then
    return nil
  end
  -- Agents file their sessions by directory.
  local params = vim.tbl_extend("force", request.params, { cwd = restored.cwd })
  restored.is_asking, restored.is_settled, restored.replayed = true, false, {}
  line:on_answer("agent", request, function()
    restored.is_asking = false
  end)
  line:answer_with(request, function(ask)
    local result, err = open(chat, restored, ask, params)
    line:repeat_later(restored.replayed)
    restored.replayed = nil
    return result, err
  end)
  return false
end

REQUESTS["session/prompt"] = function(chat, restored, request, line)
  if not restored.is_due then
    return nil
  end
  local text, taken = brief(chat, restored, request.params.sessionId)
  line:on_answer("agent", request, function(answer)
    if type(answer.error) ~= "table" and vim.tbl_get(answer, "result", "stopReason") ~= "cancelled" then
      taken()
    end
  end)
  if text then
    table.insert(request.params.prompt, 1, { type = "text", text = text })
    return request
  end
end

---@param chat CCH.Chat
---@param restored_of fun(): CCH.AcpState? none until the chat has been restored or cleared, or has prompted an agent
---@return CCH.WireListener
function M.listener(chat, restored_of)
  return {
    starting = function(opts)
      local restored = restored_of()
      if restored then
        M.follow_adapter(chat, restored)
      end
      if restored and chat.adapter.name == restored.adapter then
        opts.cwd, restored.is_settled = restored.cwd or opts.cwd, false
      end
    end,
    ended = function()
      local restored = restored_of() or {}
      if restored.is_asking and restored.id and chats.is_open(chat) and vim.v.exiting == vim.NIL then
        notify.warn("The agent ended while it was loading this chat's session. " .. WAY_OUT)
      end
      restored.is_asking, restored.is_settled = false, true
    end,
    from_agent = function(message)
      local replayed, update = (restored_of() or {}).replayed, vim.tbl_get(message, "params", "update")
      if replayed and type(update) == "table" and LASTING_UPDATES[update.sessionUpdate] then
        -- What a sub-agent was doing back then is not what it does now.
        update.state, update.capabilities = nil, nil
        table.insert(replayed, message)
      end
    end,
    from_host = function(message, line)
      local restored = restored_of()
      if not (restored and message.method and message.id) then
        return nil
      end
      line:on_answer("agent", message, function(answer)
        -- After a failure to start or to log in, no session will come.
        restored.is_settled = restored.is_settled or type(answer.error) == "table"
      end)
      return REQUESTS[message.method] and REQUESTS[message.method](chat, restored, message, line)
    end,
  }
end

---Waits until the chat's agent has opened a session, or will open none.
---@param chat CCH.Chat
---@param restored CCH.AcpState
local function settle(chat, restored)
  if chat.adapter.name == restored.adapter then
    local has_ended = vim.wait(vim.tbl_get(chat.adapter, "defaults", "timeout") or PATIENCE_MS, function()
      return session_of(chat) ~= nil or restored.is_settled == true
    end, 10)
    restored.is_settled = restored.is_settled or not has_ended and not restored.is_asking
  end
end

---Whether the chat is connected to the session that it had. This waits for the agent to say.
---@param chat CCH.Chat
---@param restored CCH.AcpState
---@return boolean
function M.has_returned(chat, restored)
  settle(chat, restored)
  own_up(chat, restored)
  return restored.id ~= nil and session_of(chat) == restored.id
end

---Whether a prompt may be sent. A session that is slow to load is not given up for a new one.
---@param chat CCH.Chat
---@param restored CCH.AcpState
---@return boolean
function M.may_send(chat, restored)
  M.follow_adapter(chat, restored)
  settle(chat, restored)
  if restored.is_asking and chat.adapter.name == restored.adapter then
    notify.warn("Nothing was sent: the agent is still loading this chat's session. " .. WAY_OUT)
    return false
  end
  agent.allow_retry(chat)
  return true
end

---@param chat CCH.Chat
---@param restored CCH.AcpState
---@param payload? { messages: table[] } what the host is about to make a prompt of
function M.submitted(chat, restored, payload)
  restored.is_due = true
  if payload and wire.is_bypassed(chat) then
    local text, taken = brief(chat, restored, chat.acp_connection.session_id)
    if text then
      table.insert(payload.messages, 1, { role = chat.adapter.roles.user, content = text, _meta = {} })
    end
    -- We will not see the answer.
    taken()
  end
end

return M
