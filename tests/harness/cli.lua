-- Runs `cc-history` with the folders of a case's editors.

local deps = require("harness.deps")

---@param t Context
---@param ... string Its arguments. It must succeed.
---@return string output
return function(t, ...)
  return require("harness.run_program")({ deps.cli, ... }, { cwd = t.project, env = t:environment(), clear_env = true })
end
