-- Adds tools to a chat and runs their calls.

local config = require("codecompanion.config")
local fire = require("codecompanion.fire")

local Tools = {}
Tools.__index = Tools

function Tools.new(chat)
  chat.tool_registry = { schemas = {}, in_use = {}, groups = {}, flags = {} }
  return setmetatable({ chat = chat }, Tools):refresh()
end

function Tools:refresh()
  self.tools_config = config.interactions.chat.tools
  return self
end

function Tools.resolve(entry)
  return entry.callback()
end

function Tools:add_prompt(id, prompt)
  if prompt then
    local opts = { visible = false, context = { id = id }, _meta = { tag = "tool" } }
    self.chat:add_message({ role = "system", content = prompt }, opts)
  end
end

function Tools:add(name, visible)
  local chat, registry = self.chat, self.chat.tool_registry
  local group, entry = self.tools_config.groups[name], self.tools_config[name]
  if group and not registry.groups[name] then
    local id = "<group>" .. name .. "</group>"
    registry.groups[name] = group.tools
    self:add_prompt(id, group.system_prompt)
    chat.context:add({ id = id, source = "tool" })
    for _, member in ipairs(group.tools) do
      self:add(member, false)
    end
  elseif entry and not registry.in_use[name] then
    local id, tool = "<tool>" .. name .. "</tool>", entry.callback()
    registry.in_use[name], registry.schemas[id] = true, tool.schema
    self:add_prompt(id, tool.system_prompt)
    -- The entry holds a function, as it does in the host.
    chat.context:add({ id = id, source = "tool", opts = { visible = visible, config = entry } })
    chat:put_system_message("tool_system_prompt", self.tools_config.opts.system_prompt.prompt, 2)
  end
end

---Adds the tools that the prompt names, and returns the prompt as the LLM gets it.
function Tools:expand(prompt)
  return (prompt:gsub("@{([%w_]+)}", function(name)
    self:add(name)
    return "the " .. name .. " tool"
  end))
end

---Runs the calls one after another, then gives their results to the LLM.
function Tools:execute(calls, index)
  local chat, call = self.chat, calls[index]
  if not call then
    fire("ToolsFinished", chat)
    return chat:request()
  end
  local tool = vim.tbl_extend("force", self.tools_config[call["function"].name].callback(), { function_call = call })
  local function finish(result)
    tool.output[result.status](tool, { result.data }, { tools = self })
    fire("ToolFinished", chat)
    self:execute(calls, index + 1)
  end
  fire("ToolStarted", chat)
  local result = tool.cmds[1](self, vim.json.decode(call["function"].arguments), { output_cb = finish })
  if result then
    finish(result)
  end
end

return Tools
