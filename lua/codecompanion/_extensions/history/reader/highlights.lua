-- Highlights a reader's lines as they are drawn, so that opening one costs nothing for the lines out of sight.
local GROUPS = require("codecompanion._extensions.history.browser.highlights").of_style

local M = {}

---@param name string of the kind of buffer
---@param layout_of fun(buf: integer): CCH.Reading|CCH.NativeChangeList|nil what a buffer of that kind shows
function M.provide(name, layout_of)
  local namespace = vim.api.nvim_create_namespace("codecompanion-history." .. name)
  vim.api.nvim_set_decoration_provider(namespace, {
    on_win = function(_, _, buf)
      return layout_of(buf) ~= nil
    end,
    on_line = function(_, _, buf, row)
      for _, mark in ipairs(assert(layout_of(buf)):marks(row + 1)) do
        local opts = { end_col = mark[2], hl_group = GROUPS[mark[3]], ephemeral = true, strict = false }
        vim.api.nvim_buf_set_extmark(buf, namespace, row, mark[1], opts)
      end
    end,
  })
end

return M
