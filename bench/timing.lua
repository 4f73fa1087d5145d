-- What the measures share.
local run_program = require("harness.run_program")

local M = {}

function M.median(values)
  table.sort(values)
  return values[math.ceil(#values / 2)]
end

function M.median_of(count, measure)
  local values = {}
  for index = 1, count do
    values[index] = measure(index)
  end
  return M.median(values)
end

---The median time that a program takes.
function M.command(command, env)
  -- Starting a program takes longer from a large process.
  collectgarbage()
  return M.median_of(7, function()
    local start = vim.uv.hrtime()
    run_program(command, { env = env })
    return (vim.uv.hrtime() - start) / 1e6
  end)
end

---Adds a message and raises what each plugin saves on. It runs in the measured Neovim.
function M.autosave(pause)
  local chat = Probe.chat()
  chat:add_message({ role = "user", content = "One more turn " .. #chat.messages })
  return Bench.stall(function()
    chat:dispatch("on_checkpoint", {})
    chat:dispatch("on_submitted", {})
    -- For the plugin's group alone: the host's own listeners take longer than our save.
    local event =
      { group = "CodeCompanionHistory", pattern = "CodeCompanionChatSubmitted", data = { bufnr = chat.bufnr } }
    vim.api.nvim_exec_autocmds("User", event)
  end, pause)
end

return M
