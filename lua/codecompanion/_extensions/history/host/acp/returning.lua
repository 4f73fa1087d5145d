-- Takes a restored chat back to its agent's session, or else briefs the session that it gets.
--
-- The stored id changes only when the agent itself has said no, and another session has then taken a prompt. That
-- prompt keeps the old id. After any other failure the next restore asks for the same session again.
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
local WAY_OUT = "Send again, or go on in a fork with `:CodeCompanionHistory handoff`"

---@class CCH.AcpState: CCH.AgentSession what the file is to name
---@field adapter? string the name of the agent whose session it is
---@field cwd? string
---@field is_copy? boolean whether the chat is our copy of that session, and so can have no other
---@field capabilities? table the agent's
---@field is_asking? boolean whether we are waiting for the agent to open a session
---@field is_refused? boolean whether the agent has said that it cannot load this one
---@field is_settled? boolean whether a session is no longer worth waiting for
---@field is_due? boolean whether the chat has a prompt on its way to the agent
---@field has_admitted? boolean whether the user has been told of a fault of ours
---@field briefed? string the session that has heard the whole chat

---@param chat CCH.Chat
---@return string?
local function session_of(chat)
  return chat.acp_connection and chat.acp_connection.session_id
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
  if restored.id then
    result, refusal = session.return_to(ask, restored.capabilities or {}, params, restored.id)
    restored.is_refused = refusal ~= nil
  end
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
---@return fun() undo for when the agent fails the prompt
local function brief(chat, restored, id)
  local meta, before = (chat.messages[#chat.messages] or {})._meta or {}, vim.tbl_extend("force", restored, {})
  local first
  if restored.briefed ~= id and restored.id == id then
    first = briefing.first_missed(chat, id)
    meta.rejoined_session = first and id
  elseif restored.briefed ~= id then
    own_up(chat, restored)
    first, meta.left_session = 1, restored.id
    restored.id = M.is_our_fault(chat, restored) and restored.id or id
  end
  restored.briefed, restored.is_due = id, false
  return first and briefing.text(chat, first),
    function()
      restored.id, restored.briefed, meta.rejoined_session = before.id, before.briefed, nil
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
  restored.is_asking, restored.is_settled = true, false
  line:on_answer("agent", request, function()
    restored.is_asking = false
  end)
  line:answer_with(request, function(ask)
    return open(chat, restored, ask, params)
  end)
  return false
end

REQUESTS["session/prompt"] = function(chat, restored, request, line)
  if not restored.is_due then
    return nil
  end
  local text, undo = brief(chat, restored, request.params.sessionId)
  line:on_answer("agent", request, function(answer)
    if type(answer.error) == "table" then
      undo()
    end
  end)
  if text then
    table.insert(request.params.prompt, 1, { type = "text", text = text })
    return request
  end
end

---@param chat CCH.Chat
---@param restored_of fun(): CCH.AcpState? none unless the chat has been restored or cleared
---@return CCH.WireListener
function M.listener(chat, restored_of)
  return {
    starting = function(opts)
      local restored = restored_of()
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
  local text = payload and wire.is_bypassed(chat) and brief(chat, restored, chat.acp_connection.session_id)
  if payload and text then
    table.insert(payload.messages, 1, { role = chat.adapter.roles.user, content = text, _meta = {} })
  end
end

return M
