-- The tools through which an LLM reads earlier chats.
local config = require("codecompanion._extensions.history.config")
local service = require("codecompanion._extensions.history.service")
local sessions = require("codecompanion._extensions.history.sessions")
local tools = require("codecompanion._extensions.history.host.tools")
local utils = require("codecompanion._extensions.history.utils")

local M = {}

---@param name string
---@param chat CCH.Chat
---@param arguments table
---@param done fun(answer: { text: string, notice: string }?, err: string?)
local function call(name, chat, arguments, done)
  local options, session = config.options.memory, sessions.of(chat)
  local scope = { except = session and sessions.id(session) }
  if options.scope == "project" then
    scope.project_root = session and sessions.project_root(session) or utils.find_project_root()
  end
  ---@param found string[]? ids of summaries
  local function answer(found)
    local default_count = options.tool_opts.default_num
    local request = { name = name, arguments = arguments, default_count = default_count, scope = scope, found = found }
    service.request("call_memory_tool", done, request)
  end
  local search = options.backend == "vectorcode"
    and name ~= "history_read"
    and service.try("memory_arguments", arguments, options.tool_opts.default_num)
  if not search then
    return answer(nil)
  end
  require("codecompanion._extensions.history.memory.vectorcode").query(search[1], search[2], answer)
end

---@param name "history_search"|"history_read"|"memory" the last is the original's name for the first
---@return table tool in the host's shape
function M.tool(name)
  local described = assert(service.call("memory_tools", config.options.memory.tool_opts.default_num))
  local _, description, parameters = unpack(described[name == "history_read" and 2 or 1])
  return tools.define(name, description, parameters, function(...)
    call(name, ...)
  end)
end

return M
