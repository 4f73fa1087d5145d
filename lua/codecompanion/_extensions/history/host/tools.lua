-- Saves and restores a chat's tools, and defines ours in the host's format.
local calls = require("codecompanion._extensions.history.host.compat.calls")
local names = require("codecompanion._extensions.history.host.compat.names")
local notify = require("codecompanion._extensions.history.notify")
local register = require("codecompanion._extensions.history.host.register")

local M = {}

---@param value any
---@return table
local function as_table(value)
  return type(value) == "table" and setmetatable(value, nil) or {}
end

---The original plugin stored neither groups nor flags, but its context items name the groups.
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

---@param chat CCH.Chat
---@param name string
---@return table? tool as this host defines it
local function look_up(chat, name)
  local entry = vim.tbl_get(chat, "tools", "tools_config", name)
  if entry and entry._adapter_tool then
    return { schema = { name = name, _meta = { adapter_tool = true } } }
  end
  local ok, tool = pcall(chat.tools.resolve, entry)
  return ok and tool and tool.schema and tool or nil
end

---@param name string
---@return string
local function tool_id(name)
  return "<tool>" .. name .. "</tool>"
end

---Offers a tool under the name that this host gives it. Past calls stay as they were made.
---@param chat CCH.Chat
---@param old string
---@param new string
local function rename(chat, old, new)
  local registry, tool = chat.tool_registry, look_up(chat, new)
  if not tool then
    return
  end
  registry.in_use[old], registry.in_use[new] = nil, true
  if registry.schemas[tool_id(old)] then
    registry.schemas[tool_id(old)], registry.schemas[tool_id(new)] = nil, tool.schema
  end
  for group, members in pairs(registry.groups) do
    registry.groups[group] = vim.tbl_map(function(member)
      return member == old and new or member
    end, members)
  end
  for _, item in ipairs(chat.context_items) do
    item.id = item.id == tool_id(old) and tool_id(new) or item.id
  end
  local prompt = type(tool.system_prompt) == "function" and tool.system_prompt(tool.schema) or tool.system_prompt
  chat.messages = vim.tbl_filter(function(message)
    if vim.tbl_get(message, "context", "id") == tool_id(old) then
      message.context.id, message.content = tool_id(new), prompt
      return prompt ~= nil
    elseif message.role == "system" and type(message.content) == "string" then
      message.content = message.content:gsub("%f[%w_]" .. old .. "%f[^%w_]", new)
    end
    return true
  end, chat.messages)
end

---CodeCompanion's own sessions store tools by name alone.
---@param chat CCH.Chat
local function look_up_schemas(chat)
  local registry, missing = chat.tool_registry, {}
  for name in vim.spairs(registry.in_use) do
    local tool = look_up(chat, name)
    if tool then
      registry.schemas[tool_id(name)] = tool.schema
    else
      registry.in_use[name] = nil
      table.insert(missing, name)
    end
  end
  if missing[1] then
    notify.warn("Tools left out as not configured: " .. table.concat(missing, ", "))
  end
end

---@return table<string, string> servers of MCP tools, by the name of their group
local function mcp_groups()
  local groups = {}
  for server in pairs(vim.tbl_get(require("codecompanion.config"), "mcp", "servers") or {}) do
    groups[require("codecompanion.mcp").tool_prefix() .. server] = server
  end
  return groups
end

---Keeps restored tools in their groups. With each prompt the host drops tools that their group does not list, but an
---MCP server's group is empty until the server is up, and the config may have moved a tool.
---@param chat CCH.Chat
local function keep_groups(chat)
  local check = chat.check_context
  chat.check_context = check
    and function(...)
      local configured, from_servers = chat.tools.tools_config, mcp_groups()
      local groups = vim.tbl_extend("force", configured.groups or {}, {})
      for name, members in pairs(chat.tool_registry.groups) do
        local kept = vim.tbl_filter(function(member)
          return configured[member] or from_servers[name] and not groups[name]
        end, members)
        groups[name] = { tools = vim.list_extend(kept, groups[name] and groups[name].tools or {}) }
      end
      chat.tools.tools_config = vim.tbl_extend("force", configured, { groups = groups })
      check(...)
      chat.tools.tools_config = configured
    end
end

---@param chat CCH.Chat
---@return table part
function M.capture(chat)
  local registry = chat.tool_registry or {}
  local extras = { groups = registry.groups, flags = registry.flags }
  return { schemas = registry.schemas or {}, in_use = registry.in_use or {}, history = extras }
end

---Puts the registry back as it was. Adding the tools again would repeat their prompts.
---@param chat CCH.Chat
---@param stored table
function M.restore(chat, stored)
  local registry, configured = chat.tool_registry, require("codecompanion.config").interactions.chat.tools
  registry.schemas, registry.in_use = as_table(stored.schemas), as_table(stored.in_use)
  registry.groups, registry.flags = as_table(stored.history.groups), as_table(stored.history.flags)
  keep_groups(chat)
  for old, new in pairs(names.TOOLS) do
    if registry.in_use[old] and not configured[old] then
      rename(chat, old, new)
    end
  end
  if next(registry.schemas) == nil then
    look_up_schemas(chat)
  end
  if not stored.history.flags then
    infer_groups(chat)
  end
  for group, server in pairs(mcp_groups()) do
    if registry.groups[group] then
      require("codecompanion.mcp").enable_server(server, {
        -- Refresh, for tool calls in reply to a prompt that was sent before the server was up.
        on_tools_loaded = function()
          chat.tools:refresh({ adapter = chat.adapter })
        end,
      })
    end
  end
end

---Makes `memory` mean our search in a chat saved with the original plugin's tool, or in any chat if we claim the name.
---The host rebuilds a chat's tools before each request, and Anthropic's adapter then adds its own `memory`.
---@param chat CCH.Chat
function M.override_memory_tool(chat)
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
      local chat, result = calls.tool_outcome(...)
      calls.add_tool_output(chat, tool, format(result))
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
