-- Where the user was when a chat was opened.

local M = {}

function M.get(bufnr, command)
  local is_visual = command ~= nil and (command.range or 0) > 0
  local lines = is_visual and vim.fn.getbufline(bufnr, command.line1, command.line2) or {}
  return { bufnr = bufnr, is_visual = is_visual, lines = lines }
end

return M
