-- Tells when the host's tools change files, and what passes between the host and an agent. The host's `FileEdited`
-- event names no chat, comes too late to see what was there, and is not fired for a deletion.
local notify = require("codecompanion._extensions.history.notify")

local M = {}

---A tool counts as one that changes its file if its name holds one of these.
local VERBS = { "edit", "create", "delete", "write", "replace", "remove" }

---@class CCH.EditListener
---@field writing fun(chat: CCH.Chat, path: string): fun()? returns what to call if the write succeeds
---@field agent_call fun(chat: CCH.Chat, call: table) news of a tool call, as the agent has sent it
---@field agent_answered fun(chat: CCH.Chat, id: string, is_allowed: boolean) runs before the agent hears the answer

---Whatever goes wrong in recording, the tool goes on.
---@param run function
---@return any
local function safely(run, ...)
  local ok, result = pcall(run, ...)
  if not ok then
    notify.warn_once("An edit could not be recorded: " .. notify.cause(result))
  end
  return ok and result or nil
end

---Runs `before` ahead of each call of a method of one of the host's classes, and what it returns after the call.
---@param module string
---@param method string
---@param before fun(...): function?
local function around(module, method, before)
  local exists, class = pcall(require, "codecompanion." .. module)
  local original = exists and class[method]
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
  local args = type(tool.args) == "table" and tool.args or {}
  local path = args.filepath or args.file_path or args.path
  local writes = vim.iter(VERBS):any(function(verb)
    return tostring(tool.name):lower():find(verb, 1, true) ~= nil
  end)
  -- As the host's tools read it.
  return writes and type(path) == "string" and vim.fs.abspath(vim.fs.normalize(path)) or nil
end

---@param listener CCH.EditListener
function M.follow_tools(listener)
  local module, succeeded = "interactions.chat.tools.orchestrator", setmetatable({}, { __mode = "k" })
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

---@param listener CCH.EditListener
---@param open_chats fun(): CCH.Chat[]
function M.follow_agents(listener, open_chats)
  ---By connection and request id, the requests for permission that are waiting for the user.
  local asking = setmetatable({}, { __mode = "k" })
  ---Between prompts an agent only replays what it did before.
  local function prompted_chat(connection)
    return vim.iter(open_chats()):find(function(chat)
      return chat.acp_connection == connection and chat.current_request ~= nil
    end)
  end
  around("acp", "handle_incoming_request_or_notification", function(connection, message)
    local params = type(message.params) == "table" and message.params or {}
    local call = type(params.update) == "table" and params.update or params.toolCall
    local is_call = type(call) == "table" and type(call.toolCallId) == "string"
    local is_write = message.method == "fs/write_text_file" and type(params.path) == "string"
    local chat = (is_call or is_write) and prompted_chat(connection)
    if chat and is_write then
      return listener.writing(chat, vim.fs.abspath(params.path))
    elseif chat then
      listener.agent_call(chat, call)
      if message.method == "session/request_permission" and message.id then
        asking[connection] = asking[connection] or {}
        asking[connection][message.id] = params
      end
    end
  end)
  around("acp", "send_result", function(connection, id, result)
    local request = (asking[connection] or {})[id]
    local chat = request and prompted_chat(connection)
    if chat then
      asking[connection][id] = nil
      local is_allowed = vim.iter(request.options):any(function(option)
        return option.optionId == result.outcome.optionId and vim.startswith(option.kind, "allow")
      end)
      listener.agent_answered(chat, request.toolCall.toolCallId, is_allowed)
    end
  end)
end

---@param chat CCH.Chat
---@return boolean
function M.is_agents(chat)
  return chat.adapter.type == "acp"
end

return M
