-- One-off requests that do not stream.

local adapters = require("codecompanion.adapters")
local http = require("codecompanion.http")

local Background = {}
Background.__index = Background

function Background.new(args)
  return setmetatable({ adapter = adapters.resolve(args.adapter) }, Background)
end

function Background:ask(messages, opts)
  return http.send(self.adapter, vim.tbl_extend("force", adapters.settings(self.adapter), { messages = messages }), {
    done = function(response)
      opts.on_done(adapters.call_handler(self.adapter, "parse_chat", response))
    end,
    error = opts.on_error,
  })
end

return Background
