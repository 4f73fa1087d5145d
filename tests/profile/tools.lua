-- The tools that chats can call: those of the fixtures, and two awkward ones.

local function tool(name, properties, run)
  local description = ("The %s tool"):format(name)
  local function definition()
    return {
      name = name,
      system_prompt = ("Use %s only when asked."):format(name),
      schema = {
        type = "function",
        ["function"] = {
          name = name,
          description = description,
          parameters = { type = "object", properties = properties, required = {}, additionalProperties = false },
        },
      },
      cmds = {
        function(_, args)
          local result = run(args)
          return result and { status = "success", data = result }
        end,
      },
      output = {
        success = function(self, ...)
          local first, second, third = ...
          -- Host v18 passes (tools, cmd, stdout); v19 passes (stdout, { tools }).
          local chat, stdout = first.chat or second.tools.chat, third or first
          local takes_table = debug.getinfo(require("codecompanion.interactions.chat").add_tool_output).nparams == 3
          chat:add_tool_output(self, takes_table and { content = stdout[#stdout] } or stdout[#stdout])
        end,
      },
    }
  end
  return { description = description, callback = definition }
end

return {
  clock = tool("clock", vim.empty_dict(), function()
    return "12:34"
  end),
  weather = tool("weather", { city = { type = "string" } }, function(args)
    return "Rain in " .. args.city
  end),
  -- Never answers, so a case can quit in mid-call.
  stall = tool("stall", vim.empty_dict(), function() end),
  latin1 = tool("latin1", vim.empty_dict(), function()
    return "caf\233 au lait"
  end),
  groups = { travel = { description = "Trip planning", system_prompt = "Plan trips.", tools = { "clock", "weather" } } },
  opts = { system_prompt = { prompt = "You may call tools." } },
}
