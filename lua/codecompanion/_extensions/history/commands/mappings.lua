-- The subcommands' `<Plug>` mappings.
local M = {}

---@param subcommand CCH.Subcommand
---@return string
local function plug(subcommand)
  return ("<Plug>(codecompanion-history-%s)"):format(subcommand.name)
end

---@param subcommands CCH.Subcommand[]
function M.define(subcommands)
  for _, subcommand in ipairs(subcommands) do
    local lhs, command = plug(subcommand), ("CodeCompanionHistory %s<CR>"):format(subcommand.name)
    vim.api.nvim_set_keymap("n", lhs, "<Cmd>" .. command, { noremap = true, desc = subcommand.description })
    if subcommand.on_range then
      vim.api.nvim_set_keymap("x", lhs, ":" .. command, { noremap = true, silent = true, desc = subcommand.on_range })
    end
  end
end

---Reads the user's mappings, those of the current buffer included.
---@param mode "n"|"x"
---@return fun(subcommand: CCH.Subcommand): string? key that is mapped to its `<Plug>` mapping
function M.user_keys(mode)
  local by_rhs = {}
  for _, map in ipairs(vim.list_extend(vim.api.nvim_get_keymap(mode), vim.api.nvim_buf_get_keymap(0, mode))) do
    by_rhs[(map.rhs or ""):lower()] = map.lhs
  end
  return function(subcommand)
    local key = by_rhs[plug(subcommand):lower()]
    return key and (key:gsub(" ", "<Space>"))
  end
end

return M
