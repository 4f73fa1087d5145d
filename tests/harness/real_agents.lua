-- What the cases with the agents' own programs share.

local wait = require("harness.wait")

local M = {}

---The variables that point Claude Code at the scripted LLM, with no update check and no telemetry.
function M.claude_env(t, more)
  return vim.tbl_extend("error", {
    ANTHROPIC_BASE_URL = t.llm.url,
    ANTHROPIC_API_KEY = "scripted",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1",
    DISABLE_AUTOUPDATER = "1",
    DISABLE_TELEMETRY = "1",
  }, more or {})
end

---Runs an agent in the project until it has succeeded. The event loop keeps turning, since the LLM is in this process.
---@return string stdout
function M.run(t, command, env)
  local result
  local program = vim.system(command, { cwd = t.project, env = env, clear_env = true }, function(ended)
    result = ended
  end)
  if not pcall(wait, vim.fs.basename(command[1]) .. " to end", function()
    return result
  end) then
    result = program:wait(1)
  end
  assert(result.code == 0, result.stdout .. result.stderr)
  return result.stdout
end

return M
