-- Reports the edits and commands of the host's tools and of agents. The host's `FileEdited` event would not do: it names no
-- chat, comes too late to read the old content, and is not fired for a deletion.
local compat = require("codecompanion._extensions.history.host.compat")
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")
local proxy = require("codecompanion._extensions.history.host.acp.proxy")

local M = {}

---@class CCH.EditListener
---@field writing fun(chat: CCH.Chat, path: string): fun()? returns what to call if the write succeeds
---@field running fun(chat: CCH.Chat, call: table, start: fun()): fun()? returns what to call at its end, if it will call `start`
---@field agent_prompted fun(chat: CCH.Chat, release: fun()): boolean whether the prompt is to wait for `release`
---@field agent_call fun(chat: CCH.Chat, id: string, call: table, is_asking: boolean) an update to a call, as the agent sent it
---@field agent_answered fun(chat: CCH.Chat, id: string, is_allowed: boolean, release: fun()): boolean as `agent_prompted`

---An error in recording must not fail the tool.
local safely = notify.protected("An edit could not be recorded: ")
M.safely = safely

---Runs `before` ahead of each call of a method of one of the host's classes, and what it returns after the call.
---@param module string
---@param method string
---@param before fun(...): function?
local function around(module, method, before)
  local class = compat.module(module) or {}
  local original = class[method]
  if original then
    class[method] = function(...)
      local after = safely(before, ...)
      local results = vim.F.pack_len(original(...))
      if after then
        safely(after)
      end
      return vim.F.unpack_len(results)
    end
  end
end

---@param tool table
---@return string?
local function written_path(tool)
  local path = native.get().path_to_observe(tostring(tool.name), tool.args)
  -- Resolve the path as the host's tools do.
  return path and vim.fs.abspath(vim.fs.normalize(path))
end

---Holds each command back until the listener starts it.
---@param module string
---@param listener CCH.EditListener
local function watch_commands(module, listener)
  local class, endings = compat.module(module) or {}, setmetatable({}, { __mode = "k" })
  local execute = class.execute_tool
  if not (execute and class.finalize_tool) then
    return
  end
  function class.execute_tool(orchestrator, ...)
    local tool, arguments = orchestrator.tool, vim.F.pack_len(...)
    local function start()
      -- The user may have stopped or closed the chat meanwhile.
      if orchestrator.tool == tool and vim.api.nvim_buf_is_loaded(orchestrator.tools.bufnr) then
        return execute(orchestrator, vim.F.unpack_len(arguments))
      end
    end
    endings[orchestrator] = safely(function()
      return native.get().runs_command(tostring(tool.name)) and listener.running(orchestrator.tools.chat, {}, start)
    end)
    if not endings[orchestrator] then
      return start()
    end
  end
  -- The host calls this however a tool has ended.
  around(module, "finalize_tool", function(orchestrator)
    local finish = endings[orchestrator]
    endings[orchestrator] = nil
    if finish then
      finish()
    end
  end)
end

---@param listener CCH.EditListener
function M.watch_tools(listener)
  local module, succeeded = "interactions.chat.tools.orchestrator", setmetatable({}, { __mode = "k" })
  watch_commands(module, listener)
  around(module, "execute_tool", function(orchestrator)
    local path = written_path(orchestrator.tool)
    succeeded[orchestrator.tool] = path and listener.writing(orchestrator.tools.chat, path)
  end)
  around(module, "success", function(orchestrator)
    local tool = orchestrator.tool or {}
    local finish = succeeded[tool]
    succeeded[tool] = nil
    if finish then
      finish()
    end
  end)
end

---@param request CCH.RpcMessage for permission
---@param answer CCH.RpcMessage
---@return boolean
local function is_allowed(request, answer)
  local chosen = vim.tbl_get(answer, "result", "outcome", "optionId")
  return vim.iter(request.params.options):any(function(option)
    return option.optionId == chosen and vim.startswith(option.kind, "allow")
  end)
end

---Holds back what the agent is sent, if `wants` says that it will release it.
---@param channel CCH.AcpChannel
---@param wants fun(release: fun()): boolean
local function hold_if(channel, wants)
  local release = channel:hold()
  if not safely(wants, release) then
    release()
  end
end

---@param chat CCH.Chat
---@param listener CCH.EditListener
---@param message CCH.RpcMessage from the agent
---@param channel CCH.AcpChannel
local function on_agent_message(chat, listener, message, channel)
  local params = type(message.params) == "table" and message.params or {}
  local call = type(params.update) == "table" and params.update or params.toolCall
  if message.method == "fs/write_text_file" and type(params.path) == "string" then
    local finish = listener.writing(chat, vim.fs.abspath(params.path))
    channel:on_answer("host", message, function(answer)
      if finish and not answer.error then
        safely(finish)
      end
    end)
  elseif type(call) == "table" and type(call.toolCallId) == "string" then
    -- Each sub-agent has a session of its own, in which it numbers its calls.
    local id = ("%s/%s"):format(params.sessionId, call.toolCallId)
    local is_asking = message.method == "session/request_permission"
    listener.agent_call(chat, id, call, is_asking)
    if is_asking then
      channel:on_answer("host", message, function(answer)
        hold_if(channel, function(release)
          return listener.agent_answered(chat, id, is_allowed(message, answer), release)
        end)
      end)
    end
  end
end

---@type table<CCH.Chat, true>
local watched = setmetatable({}, { __mode = "k" })

---Watches a chat's agent, between turns too: a sub-agent may keep working in the background.
---@param chat CCH.Chat
---@param listener CCH.EditListener
function M.watch_agent(chat, listener)
  if watched[chat] then
    return
  end
  watched[chat] = true
  proxy.listen(chat, {
    from_host = function(message, channel)
      if message.method == "session/prompt" then
        hold_if(channel, function(release)
          return listener.agent_prompted(chat, release)
        end)
      end
    end,
    from_agent = function(message, channel)
      -- Until it is prompted, an agent only replays what it did before.
      if channel.is_prompted then
        safely(on_agent_message, chat, listener, message, channel)
      end
    end,
  })
  if proxy.is_bypassed(chat) then
    notify.warn_once("codecompanion-history cannot record an agent's edits on this CodeCompanion")
  end
end

---@param chat CCH.Chat
---@return boolean
function M.has_agent(chat)
  return chat.adapter.type == "acp"
end

---Whether the chat has one of the host's tools that run commands.
---@param chat CCH.Chat
---@return boolean
function M.may_run_commands(chat)
  return not M.has_agent(chat)
    and vim.iter(pairs(vim.tbl_get(chat, "tool_registry", "in_use") or {})):any(function(name)
      return native.get().runs_command(tostring(name)) == true
    end)
end

return M
