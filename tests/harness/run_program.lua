-- Runs a program that must succeed.

---@param command string[]
---@param options? vim.SystemOpts
---@return string output
return function(command, options)
  local result = vim.system(command, options):wait()
  assert(result.code == 0, ("%s failed:\n%s%s"):format(command[1], result.stdout, result.stderr))
  return vim.trim(result.stdout)
end
