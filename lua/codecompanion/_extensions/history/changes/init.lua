-- The list of what a chat has changed, in a tab of its own. It needs no host.
local drawing = require("codecompanion._extensions.history.changes.drawing")
local keys = require("codecompanion._extensions.history.changes.keys")
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")
local targets = require("codecompanion._extensions.history.chats.targets")

local M = {}

---@class CCH.ChangesView
---@field target CCH.ChatTarget
---@field buf integer
---@field list? CCH.NativeChangeList what the buffer shows; nil while `:edit` has emptied it
---@field turn? table the one turn that is to be listed
---@field is_refreshing? boolean
---@field is_stale? boolean whether something has changed since the refresh began
---@field failure? string why the last refresh failed

---@type table<integer, CCH.ChangesView> by buffer
local views = {}

---@return CCH.ChatTarget? target of the list in the current buffer
function M.current()
  return (views[vim.api.nvim_get_current_buf()] or {}).target
end

---@param view CCH.ChangesView
local function prepare(view)
  local options = vim.bo[view.buf]
  options.buftype, options.bufhidden, options.swapfile, options.undolevels = "nofile", "hide", false, -1
  options.modeline, options.modifiable = false, false
  keys.map(view)
end

---@param target CCH.ChatTarget
---@return CCH.ChangesView
local function create(target)
  local buf = vim.api.nvim_create_buf(false, true)
  local view = { target = target, buf = buf }
  views[buf] = view
  -- A buffer that a session file has brought back may have the name.
  pcall(vim.api.nvim_buf_set_name, buf, ("history://%s/changes"):format(target.id))
  prepare(view)
  local function on(event, run)
    vim.api.nvim_create_autocmd(event, {
      buffer = buf,
      callback = function()
        run()
      end,
    })
  end
  on("BufWinEnter", drawing.enter)
  on("BufEnter", function()
    drawing.refresh(view)
  end)
  on("BufReadCmd", function()
    prepare(view)
    drawing.refresh(view)
  end)
  on("BufUnload", function()
    view.list = nil
  end)
  on("BufWipeout", function()
    views[buf] = nil
  end)
  -- It outlives a jump to a file, so that <C-o> can come back, but not its last window.
  on(
    "WinClosed",
    vim.schedule_wrap(function()
      if views[buf] and not vim.fn.win_findbuf(buf)[1] then
        pcall(vim.api.nvim_buf_delete, buf, { force = true })
      end
    end)
  )
  return view
end

---@param target CCH.ChatTarget
---@return CCH.ChangesView
local function view_of(target)
  for buf, view in pairs(views) do
    if view.target.id == target.id and vim.api.nvim_buf_is_loaded(buf) then
      view.target = target
      return view
    elseif view.target.id == target.id then
      vim.api.nvim_buf_delete(buf, { force = true })
    end
  end
  return create(target)
end

---Lists what a chat has changed. On a slow store that happens after this has returned.
---@param target CCH.ChatTarget
---@param message_index? integer only what this message's turn has changed, if anything
function M.open(target, message_index)
  local scope = { message_index = message_index, height = drawing.height() }
  drawing.await(service.store().list_changes(targets.native(target), scope), function(update)
    local why_empty = update.list:why_empty()
    if why_empty then
      return notify.info(why_empty)
    elseif vim.fn.getcmdwintype() ~= "" then
      return notify.warn("The changes cannot open from the command-line window")
    end
    require("codecompanion._extensions.history.browser.highlights").define()
    local view = view_of(target)
    local win = vim.fn.win_findbuf(view.buf)[1]
    view.list, view.turn = update.list, update.list:turn()
    drawing.apply(view, update.splice)
    if win then
      vim.api.nvim_set_current_win(win)
    else
      vim.cmd("tab split")
      vim.wo.winfixbuf = false
      vim.api.nvim_win_set_buf(0, view.buf)
      -- Set in the window, so that the user's options for this file type go over ours.
      vim.bo[view.buf].filetype = "codecompanion-history-changes"
    end
    vim.fn.cursor(update.splice.cursor, 1)
  end)
end

require("codecompanion._extensions.history.reader.highlights").provide("changes", function(buf)
  return views[buf] and views[buf].list
end)

---@param is_unasked? boolean
local function refresh_all(is_unasked)
  for _, view in pairs(views) do
    drawing.refresh(view, is_unasked)
  end
end

service.on("changed", function()
  refresh_all(true)
end)
-- The store hears nothing of a chat that is not being saved.
require("codecompanion._extensions.history.code.rewind").on_files_changed(refresh_all)

return M
