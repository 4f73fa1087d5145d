-- The tools through which an LLM reads earlier chats.
local config = require("codecompanion._extensions.history.config")
local library = require("codecompanion-history.library")
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")
local tools = require("codecompanion._extensions.history.host.tools")
local tracking = require("codecompanion._extensions.history.chats.tracked")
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
    service.later(service.store().call_memory_tool(request), function(answered, err)
      if answered and name ~= "history_read" and service.progress() then
        answered.text = answered.text .. "\n\nThe history is still being indexed, so older chats may be missing here."
      end
      done(answered, err)
    end)
  end
  local search = options.backend == "vectorcode"
    and name ~= "history_read"
    and native.get().memory_arguments(arguments, options.tool_opts.default_num)
  if not search then
    return answer(nil)
  end
  require("codecompanion._extensions.history.llm.vectorcode").query(search[1], search[2], answer)
end

---@param name "history_search"|"history_read"|"memory" "memory" is the original plugin's name for the search
---@return table tool in the host's shape
function M.tool(name)
  local described = assert(native.get().memory_tools(config.options.memory.tool_opts.default_num))
  local _, description, parameters = unpack(described[name == "history_read" and 2 or 1])
  return tools.define(name, description, parameters, function(...)
    call(name, ...)
  end)
end

---Describes the MCP server that offers these tools to an ACP agent, which cannot call the host's tools.
---@param chat CCH.Chat
---@return table? server in the protocol's shape
function M.server(chat)
  local program, tracked, redact = library.find_program(), tracking.of(chat), config.options.redact
  if not program then
    return notify.warn_once(("`memory.agents` needs `cc-history`. `%s` installs it"):format(library.build_command()))
  end
  -- The server refuses a store that has not been made yet.
  service.wait(service.store().opened())
  -- Agents pass on little of their environment, so the server is told of each folder.
  local cache, state = "--cache=" .. vim.fn.stdpath("cache"), "--state=" .. vim.fn.stdpath("state")
  local args = { "--dir=" .. config.options.dir_to_save, cache, state, "mcp" }
  args[#args + 1] = tracked and "--except=" .. tracking.id(tracked) or nil
  if config.options.memory.scope == "project" then
    args[#args + 1] = "--project=" .. (tracked and tracking.project_root(tracked) or utils.find_project_root())
  end
  args[#args + 1] = not redact and "--no-redact" or nil
  for _, pattern in ipairs(type(redact) == "table" and redact.patterns or {}) do
    args[#args + 1] = "--redact-pattern=" .. pattern
  end
  return { name = "cc-history", command = program, args = args, env = {} }
end

return M
