-- Shows what a rewind would do, as a diff.
local native = require("codecompanion._extensions.history.native")

local M = {}

local COMMANDS_WARNING = "This chat ran commands whose changes were not recorded"

---@param path string
---@param modifiers? string as for `fnamemodify()`
---@return string
function M.shown(path, modifiers)
  return (vim.fn.fnamemodify(path, modifiers or ":~:."):gsub("%c", " "))
end

---@param plan CCH.RewindReport of a dry run
---@return string diff after comments on what is in the way
function M.of_plan(plan)
  local comments = { plan.stopped and native.get().count_conflicts(#plan.left, plan.file_count) or nil }
  for _, left in ipairs(plan.left) do
    table.insert(comments, ("%s: %s"):format(M.shown(left.path), left.reason))
  end
  comments[#comments + 1] = plan.ran_commands and COMMANDS_WARNING or nil
  comments[#comments + 1] = plan.file_count == 0 and "No file would change" or nil
  return (comments[1] and "# " .. table.concat(comments, "\n# ") .. "\n" or "") .. plan.diff
end

---@param diff string
function M.open_tab(diff)
  local bufnr = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_lines(bufnr, 0, -1, true, vim.split(diff, "\n", { trimempty = true }))
  vim.bo[bufnr].modifiable, vim.bo[bufnr].bufhidden, vim.bo[bufnr].modeline = false, "wipe", false
  vim.cmd("tab sbuffer " .. bufnr)
  vim.bo[bufnr].filetype = "diff"
  vim.keymap.set("n", "q", "<Cmd>close<CR>", { buffer = bufnr, desc = "Close the changes" })
end

return M
