-- Opens, moves and closes the floating windows of the built-in picker.
local layout = require("codecompanion._extensions.history.pickers.builtin.layout")

local M = {}

local PROMPT_FILETYPE = "codecompanion_history_prompt"

---@alias CCH.Browser.BuiltinWindows table<"prompt"|"list"|"preview", integer>

---@param place vim.api.keyset.win_config
---@param is_prompt boolean
---@return integer win
local function open_window(place, is_prompt)
  local buf = vim.api.nvim_create_buf(false, true)
  vim.bo[buf].bufhidden = "wipe"
  vim.bo[buf].undolevels = -1
  local border = (vim.o.winborder == "" or vim.o.winborder == "none") and "rounded" or nil
  local style = { style = "minimal", border = border, focusable = is_prompt, mouse = true }
  local win = vim.api.nvim_open_win(buf, is_prompt, vim.tbl_extend("error", place, style))
  vim.wo[win][0].wrap = false
  vim.wo[win][0].scrolloff = 0
  vim.wo[win][0].winhighlight = "CursorLine:CodeCompanionHistoryCursorLine"
  return win
end

---@param win integer
---@param query string
local function set_up_prompt(win, query)
  local buf = vim.api.nvim_win_get_buf(win)
  -- Completion plugins keep out of prompt buffers.
  vim.bo[buf].buftype = "prompt"
  vim.fn.prompt_setprompt(buf, "")
  vim.api.nvim_buf_set_lines(buf, 0, -1, false, { query })
  vim.wo[win][0].statuscolumn = "%#CodeCompanionHistoryPrompt#> "
  -- Loading filetype plugins takes longer than drawing the list, so `FileType` is fired afterwards.
  vim.cmd("noautocmd setlocal filetype=" .. PROMPT_FILETYPE)
  vim.schedule(function()
    if vim.api.nvim_buf_is_valid(buf) then
      vim.cmd.redraw()
      vim.bo[buf].filetype = PROMPT_FILETYPE
    end
  end)
end

---@param win integer
---@param title string
function M.set_title(win, title)
  vim.api.nvim_win_set_config(win, { title = " " .. title .. " ", title_pos = "center" })
end

---Opens the windows and enters the prompt.
---@param query string
---@param has_preview boolean
---@return CCH.Browser.BuiltinWindows
function M.open(query, has_preview)
  local places = layout.compute(has_preview)
  local windows = {
    list = open_window(places.list, false),
    preview = open_window(places.preview, false),
    prompt = open_window(places.prompt, true),
  }
  M.set_title(windows.preview, "Preview")
  -- The user can enter the preview, and a jump from there must not load a file into its window.
  vim.wo[windows.preview].winfixbuf = true
  set_up_prompt(windows.prompt, query)
  return windows
end

---@param windows CCH.Browser.BuiltinWindows
---@param has_preview boolean
function M.fit_screen(windows, has_preview)
  for name, place in pairs(layout.compute(has_preview)) do
    vim.api.nvim_win_set_config(windows[name], place)
  end
end

---@param windows CCH.Browser.BuiltinWindows
function M.close(windows)
  for _, win in pairs(windows) do
    if vim.api.nvim_win_is_valid(win) then
      vim.api.nvim_win_close(win, true)
    end
  end
end

return M
