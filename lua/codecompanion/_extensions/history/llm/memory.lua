-- The tools through which an LLM reads earlier chats.
local native = require("codecompanion._extensions.history.native")
local config = require("codecompanion._extensions.history.config")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")
local tools = require("codecompanion._extensions.history.host.tools")
local utils = require("codecompanion._extensions.history.utils")

local M = {}

---@param name string
---@param chat CCH.Chat
---@param arguments table
---@param done fun(answer: { text: string, notice: string }?, err: string?)
local function call(name, chat, arguments, done)
  local options, tracked = config.options.memory, tracking.of(chat)
  local scope = { except = tracked and tracking.id(tracked), redact = config.options.redact }
  if options.scope == "project" then
    scope.project_root = tracked and tracking.project_root(tracked) or utils.find_project_root()
  end
  ---@param found string[]? ids of summaries
  local function answer(found)
    local default_count = options.tool_opts.default_num
    local request = { name = name, arguments = arguments, default_count = default_count, scope = scope, found = found }
    service.later(service.store().call_memory_tool(request), done)
  end
  local search = options.backend == "vectorcode"
    and name ~= "history_read"
    and (type(arguments.file) ~= "string" or arguments.file == "")
    and native.get().memory_arguments(arguments, options.tool_opts.default_num)
  if not search then
    return answer(nil)
  end
  require("codecompanion._extensions.history.llm.vectorcode").query(search[1], search[2], answer)
end

---@param name "history_search"|"history_read"|"memory" the last is the original's name for the first
---@return table tool in the host's shape
function M.tool(name)
  local described = assert(native.get().memory_tools(config.options.memory.tool_opts.default_num))
  local _, description, parameters = unpack(described[name == "history_read" and 2 or 1])
  return tools.define(name, description, parameters, function(...)
    call(name, ...)
  end)
end

return M
