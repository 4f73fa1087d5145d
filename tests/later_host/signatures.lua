-- The arguments that v20 put in tables. The host's own code still gets the functions that it was written for.

local M = {}

local HOST = vim.fs.dirname(vim.api.nvim_get_runtime_file("lua/codecompanion/config.lua", false)[1])

---Gives `module[name]` to the host's files as it was, and to all others as `replace` makes it.
local function for_outsiders(module, replacements)
  local old, new = {}, {}
  for name, replace in pairs(replacements) do
    old[name], new[name] = module[name], replace(module[name])
    module[name] = nil
  end
  setmetatable(module, {
    __index = function(_, name)
      return old[name] and (vim.startswith(debug.getinfo(2, "S").source, "@" .. HOST) and old or new)[name]
    end,
  })
end

---Nested handlers get one table, here the two that the plugin touches. Flat ones are as they were.
local function pack_handlers(adapters)
  local ORDER = { parse_chat = { "data", "tools" }, format_response = { "tool_call", "output" } }
  local handlers = require("codecompanion.adapters.http.openai_responses").handlers
  for name, group in pairs({ parse_chat = handlers.response, format_response = handlers.tools }) do
    local positional = group[name]
    group[name] = function(self, args)
      return positional(self, args[ORDER[name][1]], args[ORDER[name][2]])
    end
  end
  local call = adapters.call_handler
  function adapters.call_handler(adapter, name, ...)
    if ORDER[name] and adapter.handlers.lifecycle and adapter.vendor == "openai" then
      return call(adapter, name, { [ORDER[name][1]] = (...), [ORDER[name][2]] = (select(2, ...)) })
    end
    return call(adapter, name, ...)
  end
  return ORDER
end

function M.install(Chat)
  for_outsiders(Chat, {
    add_tool_output = function(old)
      return function(self, tool, opts)
        -- The plugin also passes on the host's own calls, which it only watches.
        local is_the_hosts = type(opts) == "string" and not debug.traceback():find("compat/calls.lua", 1, true)
        return old(self, tool, is_the_hosts and opts or opts.content)
      end
    end,
    add_context = function(old)
      return function(self, data, opts)
        opts = vim.tbl_extend("force", {}, opts)
        return old(self, data, opts.source, opts.id, opts)
      end
    end,
    change_adapter = function(old)
      return function(self, args)
        return old(self, args.adapter, args.callback)
      end
    end,
  })
  local adapters = require("codecompanion.adapters")
  local order = pack_handlers(adapters)
  for_outsiders(adapters, {
    call_handler = function(old)
      return function(adapter, name, args)
        return old(adapter, name, args[order[name][1]], args[order[name][2]])
      end
    end,
  })
  require("codecompanion.adapters.http").call_handler = adapters.call_handler
end

return M
