-- The arguments that v20 put in tables. Each `older_` function is what `sources.lua` has the real host call instead.

local M = {}

local function chat_methods(Chat)
  local add_tool_output, add_context, change_adapter = Chat.add_tool_output, Chat.add_context, Chat.change_adapter
  function Chat:add_tool_output(tool, opts)
    return add_tool_output(self, tool, (assert(opts.content)))
  end
  function Chat:older_add_tool_output(tool, for_llm)
    return self:add_tool_output(tool, { content = for_llm })
  end
  function Chat:add_context(data, opts)
    opts = vim.tbl_extend("force", {}, opts)
    return add_context(self, data, opts.source, opts.id, opts)
  end
  function Chat:older_add_context(data, source, id, opts)
    return self:add_context(data, vim.tbl_extend("force", opts or {}, { source = source, id = id }))
  end
  function Chat:change_adapter(args)
    return change_adapter(self, args.adapter, args.callback)
  end
  function Chat:older_change_adapter(name, callback)
    return self:change_adapter({ adapter = name, callback = callback })
  end
end

---The names of the arguments of the two handlers that the plugin touches.
local ORDER = { parse_chat = { "data", "tools" }, format_response = { "tool_call", "output" } }

---Nested handlers, here those of `openai`, get one table. Flat ones are as they were.
local function handlers(adapters)
  local nested = require("codecompanion.adapters.http.openai").handlers
  for name, group in pairs({ parse_chat = nested.response, format_response = nested.tools }) do
    local positional = group[name]
    group[name] = function(self, args)
      return positional(self, args[ORDER[name][1]], args[ORDER[name][2]])
    end
  end
  local call = adapters.call_handler
  function adapters.call_handler(adapter, name, args)
    if not ORDER[name] then
      return call(adapter, name, vim.F.unpack_len(args))
    elseif adapter.handlers.lifecycle and adapter.vendor == "openai" then
      return call(adapter, name, args)
    end
    return call(adapter, name, args[ORDER[name][1]], args[ORDER[name][2]])
  end
  function adapters.older_call_handler(adapter, name, ...)
    local order = ORDER[name]
    local args = order and { [order[1]] = (...), [order[2]] = (select(2, ...)) } or vim.F.pack_len(...)
    return adapters.call_handler(adapter, name, args)
  end
  require("codecompanion.adapters.http").call_handler = adapters.call_handler
end

local function requests(Connection)
  local send = Connection.send_rpc_request
  function Connection:send_rpc_request(opts)
    return send(self, opts.method, opts.params)
  end
  function Connection:older_send_rpc_request(method, params)
    return self:send_rpc_request({ method = method, params = params })
  end
end

function M.install(Chat)
  chat_methods(Chat)
  handlers(require("codecompanion.adapters"))
  requests(require("codecompanion.acp"))
end

return M
