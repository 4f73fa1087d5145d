-- Keeps the buffer of a list of changes as the library has laid it out.
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")
local targets = require("codecompanion._extensions.history.chats.targets")

local M = {}

local HINTS = "<CR> go  = hunks  dd diff  Q quickfix  X take back  u undo  p prompt  g? keys"
local WINDOW_OPTIONS = {
  wrap = false,
  number = false,
  relativenumber = false,
  signcolumn = "no",
  colorcolumn = "",
  cursorline = true,
  list = false,
  spell = false,
  foldenable = false,
  winbar = "%<" .. (HINTS .. "  "):gsub("(%S+) (.-  )", "%%#CodeCompanionHistoryKey#%1%%* %2"):gsub(" +$", ""),
}

---Readies the current window, which has come to show a list.
function M.enter()
  for option, value in pairs(WINDOW_OPTIONS) do
    vim.wo[0][0][option] = value
  end
end

---@return integer lines that a list has room for, below the tabs and the hints and above the status line
function M.height()
  return math.max(0, vim.o.lines - vim.o.cmdheight - 3)
end

---Runs `done` when the answer has come, or shows why there is none.
---@param request CCH.Request
---@param done fun(answer: any)
function M.await(request, done)
  service.soon(request, function(answer, err)
    if err then
      return notify.in_one_line(notify.warn, (err:gsub("^%l", string.upper)))
    end
    done(answer)
  end)
end

---@param view CCH.ChangesView
---@param splice CCH.ChangesSplice
function M.apply(view, splice)
  local tops = {}
  for _, win in ipairs(vim.fn.win_findbuf(view.buf)) do
    tops[win] = vim.fn.line("w0", win)
  end
  vim.bo[view.buf].modifiable = true
  local last = splice.removed and splice.above + splice.removed or -1
  vim.api.nvim_buf_set_lines(view.buf, splice.above, last, false, splice.lines)
  vim.bo[view.buf].modifiable = false
  for win, top in pairs(tops) do
    vim.api.nvim_win_call(win, function()
      local lowest = math.max(1, vim.fn.line("$") - vim.fn.winheight(0) + 1)
      vim.fn.winrestview({ lnum = splice.cursor, col = 0, topline = math.min(top, lowest) })
    end)
  end
end

---Draws what has changed in the chat, or the turn that has been asked for. A hidden list waits until it is shown.
---@param view CCH.ChangesView
---@param is_unasked? boolean whether no key is waiting for it
function M.refresh(view, is_unasked)
  local win = vim.fn.win_findbuf(view.buf)[1]
  view.is_stale = view.is_refreshing
  if view.is_refreshing or not win then
    return
  end
  local drawn, line = view.list, vim.fn.line(".", win)
  local tick = vim.b[view.buf].changedtick
  local scope = { turn = view.turn, height = M.height() }
  view.is_refreshing = true
  local await = is_unasked and service.later or service.soon
  await(service.store().list_changes(targets.native(view.target), scope, drawn, line), function(update, err)
    view.is_refreshing = false
    if not vim.api.nvim_buf_is_loaded(view.buf) then
      return
    elseif err and err ~= view.failure then
      notify.in_one_line(notify.warn, "The list cannot follow its chat: " .. err)
    elseif update and update.list and (view.list ~= drawn or vim.b[view.buf].changedtick ~= tick) then
      view.is_stale = true
    elseif update and update.list then
      -- The user may have moved on meanwhile.
      local now = vim.fn.line(".", win)
      update.splice.cursor = now ~= line and now > 0 and math.min(now, #update.splice.lines) or update.splice.cursor
      view.list = update.list
      M.apply(view, update.splice)
    end
    view.failure = err
    if view.is_stale then
      M.refresh(view, true)
    end
  end)
end

return M
