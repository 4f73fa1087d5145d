-- Runs a function in Normal mode, ahead of any keys that are already typed.
--
-- A picker's keys run in Insert or Terminal mode, which ends only after the mapping returns. A chat or a prompt that
-- is opened before that starts in the wrong mode; one opened from `vim.schedule` misses the keys typed ahead for it.
local M = {}

local RUN = "<C-\\><C-n><Cmd>lua require('codecompanion._extensions.history.browser.normal_mode').run_next()<CR>"

---@type fun()[]
local waiting = {}

---@param fn fun()
function M.run(fn)
  if vim.api.nvim_get_mode().mode == "n" then
    return fn()
  end
  table.insert(waiting, fn)
  vim.api.nvim_feedkeys(vim.keycode(RUN), "in", false)
end

---@private
function M.run_next()
  table.remove(waiting)()
end

return M
