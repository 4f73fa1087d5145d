-- Puts a reading in its buffer, and keeps each window's cursor and folds while it changes.
-- The folds are manual: any other method would have Neovim look at every line.
local presence = require("codecompanion._extensions.history.host.presence")

local M = {}

local WINDOW_OPTIONS = {
  wrap = true,
  linebreak = true,
  breakindent = true,
  smoothscroll = true,
  number = false,
  relativenumber = false,
  signcolumn = "no",
  colorcolumn = "",
  list = false,
  spell = false,
  foldmethod = "manual",
  foldenable = true,
  foldlevel = 0,
  foldminlines = 1,
  foldtext = "",
  winhighlight = "Folded:CodeCompanionHistoryFolded",
}

---@return string
local function winbar()
  -- Asking whether the host is available would load one that is lazy.
  local first = presence.is_set_up and "C%* continue" or "D%* changes"
  -- The title is in a variable, so that nothing in it is taken for an item of the bar.
  return "%{printf('%.*S', max([1, winwidth(0) - 33]), get(b:, 'codecompanion_history_title', ''))}%="
    .. ("%#CodeCompanionHistoryKey#" .. first)
    .. "  %#CodeCompanionHistoryKey#R%* resume  %#CodeCompanionHistoryKey#g?%* keys"
end

---@param line integer?
---@return boolean
local function is_in_open_fold(line)
  return line ~= nil and vim.fn.foldlevel(line) > 0 and vim.fn.foldclosed(line) == -1
end

---@param folds [integer, integer][]
---@param is_open table<integer, boolean> by a fold's first line
local function add_folds(folds, is_open)
  -- The user may have chosen another method, under which no fold can be made.
  if vim.wo.foldmethod == "manual" then
    local is_enabled = vim.wo.foldenable
    for _, fold in ipairs(folds) do
      vim.cmd(("%d,%dfold"):format(fold[1], fold[2]) .. (is_open[fold[1]] and ("|%dfoldopen"):format(fold[1]) or ""))
    end
    vim.wo[0][0].foldenable = is_enabled
  end
end

---Readies the current window, which has come to show a reader. Any folds that it remembers may be out of date.
---@param reading CCH.Reading?
function M.enter(reading)
  -- Setting 'foldlevel' closes them all, so this comes first.
  local folds, is_open, view = reading and reading:folds() or {}, {}, vim.fn.winsaveview()
  for _, fold in ipairs(vim.wo.foldmethod == "manual" and folds or {}) do
    is_open[fold[1]] = is_in_open_fold(fold[1])
  end
  for option, value in pairs(WINDOW_OPTIONS) do
    vim.wo[0][0][option] = value
  end
  vim.wo[0][0].winbar = winbar()
  vim.opt_local.fillchars = vim.tbl_extend("force", vim.opt_global.fillchars:get(), { fold = " " })
  vim.cmd("normal! zE")
  add_folds(folds, is_open)
  vim.fn.winrestview(view)
end

function M.go_to_end()
  vim.cmd("keepjumps normal! G$zb0")
end

---@return boolean
local function is_at_end()
  local is_selecting = vim.fn.mode():find("[vV\22]")
  return not is_selecting and math.max(vim.fn.line("."), vim.fn.foldclosedend(".")) == vim.fn.line("$")
end

---@param line integer
---@param splice CCH.Splice
---@return integer line where it is after the splice
local function moved(line, splice)
  if line > splice.above + splice.removed then
    return line + #splice.lines - splice.removed
  end
  return math.min(line, splice.above + #splice.lines)
end

---@param buf integer
---@param splices CCH.Splice[]
function M.apply(buf, splices)
  local windows = {}
  local function in_each_window(run)
    for win, kept in pairs(windows) do
      vim.api.nvim_win_call(win, function()
        run(kept)
      end)
    end
  end
  for _, win in ipairs(splices[1] and vim.fn.win_findbuf(buf) or {}) do
    windows[win] = {}
  end
  in_each_window(function(kept)
    kept.view, kept.is_at_end = vim.fn.winsaveview(), is_at_end()
  end)
  vim.bo[buf].modifiable = true
  for _, splice in ipairs(splices) do
    in_each_window(function(kept)
      kept.is_open = is_in_open_fold(splice.former_fold)
    end)
    -- Lines that are replaced in one step would keep their folds. An empty buffer has a line all the same.
    local below, is_first = splice.above + #splice.lines, splice.above + splice.removed == 0
    vim.api.nvim_buf_set_lines(buf, splice.above, is_first and -1 or splice.above, false, splice.lines)
    vim.api.nvim_buf_set_lines(buf, below, below + splice.removed, false, {})
    in_each_window(function(kept)
      add_folds(splice.folds, kept.is_open and splice.folds[1] and { [splice.folds[1][1]] = true } or {})
      kept.view.lnum, kept.view.topline = moved(kept.view.lnum, splice), moved(kept.view.topline, splice)
    end)
  end
  vim.bo[buf].modifiable = false
  in_each_window(function(kept)
    vim.fn.winrestview(kept.view)
    if kept.is_at_end then
      M.go_to_end()
    end
  end)
end

return M
