-- The log that `enable_logging` turns on. It records events and ids, never text, keys or a provider's answer.
local config = require("codecompanion._extensions.history.config")

local M = {}

---@return string
function M.path()
  return vim.fs.joinpath(vim.fn.stdpath("log") --[[@as string]], "codecompanion-history.log")
end

---@param format string
---@param ... any
function M.write(format, ...)
  if not config.options.enable_logging then
    return
  end
  pcall(vim.fn.mkdir, vim.fs.dirname(M.path()), "p")
  local file = vim.uv.fs_open(M.path(), "a", tonumber("600", 8))
  if file then
    vim.uv.fs_write(file, ("%s %s\n"):format(os.date("%Y-%m-%d %H:%M:%S"), format:format(...)))
    vim.uv.fs_close(file)
  end
end

return M
