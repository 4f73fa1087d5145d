-- Adapters, which all speak OpenAI's chat format here.

local config = require("codecompanion.config")

local M = {}

local Adapter = {}
Adapter.__index = Adapter

---Roles are mapped as a request is sent.
function Adapter.map_roles(_, messages)
  return messages
end

local handlers = {
  format_response = function(_, call, text)
    return { role = "tool", content = text, tools = { call_id = call.id, name = call["function"].name } }
  end,
  parse_chat = function(_, response)
    local ok, body = pcall(vim.json.decode, response.body, { luanil = { object = true } })
    local message = ok and type(body) == "table" and vim.tbl_get(body, "choices", 1, "message")
    return message and { status = "success", output = message } or nil
  end,
  on_exit = function(_, response)
    if response.status >= 400 then
      vim.notify("Error: " .. response.body, vim.log.levels.ERROR)
    end
  end,
}

function M.extend(_, overrides)
  local base = { type = "http", opts = { stream = true }, handlers = handlers }
  return setmetatable(vim.deepcopy(vim.tbl_deep_extend("force", base, overrides)), Adapter)
end

function M.resolve(wanted, opts)
  wanted = wanted or config.interactions.chat.adapter
  if getmetatable(wanted) == Adapter then
    return wanted
  elseif type(wanted) == "table" then
    return M.resolve(wanted.name, wanted)
  end
  local adapter = assert(type(wanted) == "function" and wanted or config.adapters.http[wanted], "Adapter not found")()
  adapter.schema.model.default = opts and opts.model or adapter.schema.model.default
  return M.set_model({ adapter = adapter })
end

function M.set_model(args)
  args.adapter.model = { name = args.adapter.schema.model.default }
  return args.adapter
end

---The schema's defaults under `chosen`. Settings that the schema does not know are dropped.
function M.settings(adapter, chosen)
  local settings = {}
  for name, field in pairs(adapter.schema) do
    settings[name] = vim.F.if_nil((chosen or {})[name], field.default)
  end
  return settings
end

function M.get_handler(adapter, name)
  return adapter.handlers[name]
end

function M.call_handler(adapter, name, ...)
  return adapter.handlers[name] and adapter.handlers[name](adapter, ...)
end

return M
