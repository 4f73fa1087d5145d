-- This module is public: the original plugin's README has users require it.
local M = {}

---The project that `path`, or the working directory, belongs to.
---@param path? string
---@return string
function M.find_project_root(path)
  path = vim.fs.normalize(vim.fs.abspath(path or vim.fn.getcwd()), { expand_env = false })
  return require("codecompanion._extensions.history.native").get().project_root(path) or path
end

return M
