-- The kind of buffer that the reader and the list of changes have: read-only, and gone with its last window.
local config = require("codecompanion._extensions.history.config")

local M = {}

---@class CCH.BufferHandlers
---@field shown fun() it has come into the current window
---@field reloaded fun() `:edit` has emptied it, and dropped its keys
---@field unloaded fun()
---@field wiped fun()

---@param buf integer
local function prepare(buf)
  local options = vim.bo[buf]
  options.buftype, options.bufhidden, options.swapfile, options.undolevels = "nofile", "hide", false, -1
  options.modeline, options.modifiable = false, false
end

---@param name string
---@param handlers CCH.BufferHandlers
---@return integer buf
function M.create(name, handlers)
  local buf = vim.api.nvim_create_buf(false, true)
  -- A buffer that a session file has brought back may have the name.
  pcall(vim.api.nvim_buf_set_name, buf, name)
  prepare(buf)
  local function on(event, run)
    vim.api.nvim_create_autocmd(event, {
      buffer = buf,
      callback = function()
        run()
      end,
    })
  end
  on("BufWinEnter", handlers.shown)
  on("BufReadCmd", function()
    prepare(buf)
    handlers.reloaded()
  end)
  on("BufUnload", handlers.unloaded)
  on("BufWipeout", handlers.wiped)
  -- It outlives a jump to a file, so that <C-o> can come back, but not its last window.
  on(
    "WinClosed",
    vim.schedule_wrap(function()
      if not vim.fn.win_findbuf(buf)[1] then
        pcall(vim.api.nvim_buf_delete, buf, { force = true })
      end
    end)
  )
  return buf
end

---Gives the buffer the menu's key, as a chat has. Keys that are mapped afterwards win.
---@param buf integer
function M.map_menu(buf)
  local opts = { buffer = buf, desc = config.options.menu_keymap_description }
  for _, key in ipairs(config.options.menu_keymap.n or {}) do
    vim.keymap.set("n", key, "<Cmd>CodeCompanionHistory help<CR>", opts)
  end
end

---Goes to the buffer's window, or else shows it in a new tab.
---@param buf integer
---@param filetype string
---@return boolean was_shown
function M.show(buf, filetype)
  local win = vim.fn.win_findbuf(buf)[1]
  if win then
    vim.api.nvim_set_current_win(win)
  else
    vim.cmd("tab split")
    vim.wo.winfixbuf = false
    vim.api.nvim_win_set_buf(0, buf)
    -- Set in the window, so that the user's options for this file type go over ours.
    vim.bo[buf].filetype = filetype
  end
  return win ~= nil
end

---@param view { buf: integer }
function M.close(view)
  if vim.api.nvim_get_current_buf() == view.buf and not pcall(vim.api.nvim_win_close, 0, false) then
    vim.api.nvim_buf_delete(view.buf, { force = true })
  end
end

return M
