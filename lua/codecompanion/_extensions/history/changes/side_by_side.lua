-- Neovim's own diff of one changed file, in a tab of its own. Closing either side closes both.
local buffers = require("codecompanion._extensions.history.code.buffers")

local M = {}

---@class CCH.Sides
---@field name string
---@field before string[]
---@field after string[] empty if the file at `path` is that side
---@field path? string
---@field line integer of the side after

---Puts a read-only text in the current window.
---@param lines string[]
---@param side string
---@param name string
---@param filetype string?
local function show_text(lines, side, name, filetype)
  local buf = vim.api.nvim_create_buf(false, true)
  vim.bo[buf].bufhidden, vim.bo[buf].modeline, vim.bo[buf].undolevels = "wipe", false, -1
  vim.api.nvim_buf_set_lines(buf, 0, -1, true, lines)
  vim.bo[buf].modifiable = false
  -- Another diff of this file may have the name.
  pcall(vim.api.nvim_buf_set_name, buf, ("history-%s://%s"):format(side, name))
  vim.api.nvim_win_set_buf(0, buf)
  vim.bo[buf].filetype = filetype
    or vim.filetype.match({ filename = name, contents = vim.list_slice(lines, 1, 100) })
    or ""
end

---@param windows integer[]
---@param origin integer the window to return to
local function close_together(windows, origin)
  local tab = vim.api.nvim_get_current_tabpage()
  local group = vim.api.nvim_create_augroup("codecompanion-history.diff." .. windows[1], {})
  ---@return fun() close
  local function end_diff()
    pcall(vim.api.nvim_del_augroup_by_id, group)
    local is_here = vim.api.nvim_get_current_tabpage() == tab
    -- A buffer remembers the options of its last window.
    for _, win in ipairs(vim.tbl_filter(vim.api.nvim_win_is_valid, windows)) do
      vim.api.nvim_win_call(win, function()
        vim.cmd("diffoff | setlocal winbar<")
      end)
    end
    return function()
      for _, win in ipairs(windows) do
        pcall(vim.api.nvim_win_close, win, false)
      end
      if is_here and not vim.api.nvim_tabpage_is_valid(tab) then
        pcall(vim.api.nvim_set_current_win, origin)
      end
    end
  end
  vim.api.nvim_create_autocmd("WinClosed", {
    pattern = vim.tbl_map(tostring, windows),
    group = group,
    callback = function()
      vim.schedule(end_diff())
    end,
  })
  for _, buf in ipairs(vim.tbl_map(vim.api.nvim_win_get_buf, windows)) do
    if vim.bo[buf].buftype == "nofile" then
      vim.keymap.set("n", "q", function()
        end_diff()()
      end, { buffer = buf, nowait = true, desc = "Close the diff" })
    end
  end
end

---@param sides CCH.Sides
function M.open(sides)
  local origin = vim.api.nvim_get_current_win()
  vim.cmd("tab split")
  vim.wo.winfixbuf = false
  local right = vim.api.nvim_get_current_win()
  if not sides.path then
    show_text(sides.after, "after", sides.name)
  elseif not buffers.show(sides.path) then
    return vim.cmd.tabclose()
  end
  local filetype = vim.bo.filetype
  vim.cmd("leftabove vsplit")
  show_text(sides.before, "before", sides.name, filetype)
  local left = vim.api.nvim_get_current_win()
  vim.wo[left][0].winbar = "Before%=%#CodeCompanionHistoryKey#q%* close "
  vim.wo[right][0].winbar = sides.path and "Now" or "As the chat left it"
  vim.cmd.diffthis()
  vim.api.nvim_set_current_win(right)
  vim.cmd.diffthis()
  vim.fn.cursor(math.min(sides.line, vim.fn.line("$")), 1)
  vim.cmd("normal! zvzz")
  -- Only the left side is ours to give a key, so the cursor starts there.
  vim.api.nvim_set_current_win(left)
  close_together({ left, right }, origin)
end

return M
