-- The host's tools: a restored chat's, and ours.
local notify = require("codecompanion._extensions.history.notify")
local register = require("codecompanion._extensions.history.host.register")

local M = {}

---@param value any
---@return table
local function as_table(value)
  return type(value) == "table" and setmetatable(value, nil) or {}
end

---The original stored neither groups nor flags, but its context items name the groups.
---@param chat CCH.Chat
local function infer_groups(chat)
  local registry, configured = chat.tool_registry, require("codecompanion.config").interactions.chat.tools.groups or {}
  for _, item in ipairs(chat.context_items) do
    local name = item.id:match("^<group>(.+)</group>$")
    if name then
      local group = configured[name] or {}
      registry.groups[name] = registry.groups[name]
        or vim.tbl_filter(function(tool)
          return registry.in_use[tool]
        end, group.tools or {})
      for _, flag in ipairs({ "ignore_system_prompt", "ignore_tool_system_prompt" }) do
        registry.flags[flag] = registry.flags[flag] or vim.tbl_get(group, "opts", flag)
      end
    end
  end
end

---CodeCompanion's own sessions store tools by name alone.
---@param chat CCH.Chat
local function look_up_schemas(chat)
  local registry, missing = chat.tool_registry, {}
  for name in vim.spairs(registry.in_use) do
    local entry = vim.tbl_get(chat, "tools", "tools_config", name)
    local ok, tool = pcall(chat.tools.resolve, entry)
    local schema = entry and entry._adapter_tool and { name = name, _meta = { adapter_tool = true } }
      or ok and tool and tool.schema
    if schema then
      registry.schemas["<tool>" .. name .. "</tool>"] = schema
    else
      registry.in_use[name] = nil
      table.insert(missing, name)
    end
  end
  if missing[1] then
    notify.warn("This chat goes on without tools that are not configured: " .. table.concat(missing, ", "))
  end
end

---An MCP tool only runs once its server has been started.
---@param groups table<string, string[]>
local function start_servers(groups)
  for server in pairs(vim.tbl_get(require("codecompanion.config"), "mcp", "servers") or {}) do
    local mcp = require("codecompanion.mcp")
    if groups[mcp.tool_prefix() .. server] then
      mcp.enable_server(server)
    end
  end
end

---Puts the registry back as it was. Adding the tools again would repeat their prompts.
---@param chat CCH.Chat
---@param stored table
function M.restore(chat, stored)
  local registry = chat.tool_registry
  registry.schemas, registry.in_use = as_table(stored.schemas), as_table(stored.in_use)
  registry.groups, registry.flags = as_table(stored.history.groups), as_table(stored.history.flags)
  if next(registry.schemas) == nil then
    look_up_schemas(chat)
  end
  if not stored.history.flags then
    infer_groups(chat)
  end
  start_servers(registry.groups)
end

---A message that answers a tool call, in the adapter's own format.
---@param chat CCH.Chat
---@param call table
---@param text string
---@return table
function M.result(chat, call, text)
  local ok, result = pcall(require("codecompanion.adapters").call_handler, chat.adapter, "format_response", call, text)
  return ok and result or { role = "tool", content = text, tools = { call_id = call.call_id or call.id } }
end

---Makes `memory` our search in a chat that expects that: one saved with the original's tool, or any if we claim
---the name. The host rebuilds a chat's tools before each request, and Anthropic's adapter then adds its own.
---@param chat CCH.Chat
function M.keep_memory_ours(chat)
  local refresh = chat.tools and chat.tools.refresh
  if not refresh then
    return
  end
  chat.tools.refresh = function(tools, ...)
    local result, schema = refresh(tools, ...), chat.tool_registry.schemas["<tool>memory</tool>"]
    local is_expected = schema and vim.tbl_get(schema, "function", "parameters", "properties", "keywords")
    if is_expected or (not schema and register.claims_memory) then
      tools.tools_config = vim.tbl_extend("force", tools.tools_config, { memory = register.memory_tool })
    end
    return result
  end
end

---@param name string
---@param description string
---@param parameters table a JSON schema
---@param run fun(chat: CCH.Chat, arguments: table, done: fun(answer: { text: string, notice: string }?, err: string?))
---@return table tool in the host's shape
function M.define(name, description, parameters, run)
  ---@param format fun(data: any): string, string for the LLM and for the user
  local function output(format)
    return function(tool, ...)
      -- v19 passes the results and then `{ tools }`; v18 the tools, the command and the results.
      local first, second, third = ...
      local results, tools = third or first, third and first or second.tools
      tools.chat:add_tool_output(tool, format(results[#results]))
    end
  end
  return {
    name = name,
    schema = { type = "function", ["function"] = { name = name, description = description, parameters = parameters } },
    cmds = {
      function(tools, arguments, opts, callback)
        run(tools.chat, arguments, function(answer, err)
          (callback or opts.output_cb)({ status = answer and "success" or "error", data = answer or err })
        end)
      end,
    },
    output = {
      success = output(function(answer)
        return answer.text, answer.notice
      end),
      error = output(function(err)
        return "Error: " .. tostring(err), "Could not read earlier chats: " .. tostring(err)
      end),
    },
  }
end

return M
