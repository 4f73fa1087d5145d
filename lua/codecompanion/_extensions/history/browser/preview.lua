-- Draws the preview of an entry in a window that the picker provides.
local highlights = require("codecompanion._extensions.history.browser.highlights")
local service = require("codecompanion._extensions.history.service")

local M = {}

local namespace = vim.api.nvim_create_namespace("codecompanion-history.preview")

---Stands for the preview last asked for, so that an earlier one that comes late is not drawn.
local latest

local WINDOW_OPTIONS = {
  wrap = true,
  linebreak = true,
  smoothscroll = true,
  number = false,
  relativenumber = false,
  signcolumn = "no",
  cursorline = false,
  foldenable = false,
  spell = false,
}

---Highlights without setting 'filetype', which would start the user's language servers and linters.
---@param buf integer
local function highlight_markdown(buf)
  if not vim.treesitter.highlighter.active[buf] and not pcall(vim.treesitter.start, buf, "markdown") then
    vim.bo[buf].syntax = "markdown"
  end
end

---@param buf integer
local function stop_highlighting(buf)
  vim.treesitter.stop(buf)
  vim.bo[buf].syntax = ""
end

---@param buf integer
---@param lines string[]
local function fill(buf, lines)
  vim.api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  vim.bo[buf].modifiable = true
  vim.api.nvim_buf_set_lines(buf, 0, -1, false, lines)
  vim.bo[buf].modifiable = false
end

---@param win integer
---@param line integer
---@param matches integer[][]
local function scroll_to(win, line, matches)
  -- A wrapped line can be taller than the window, so the column matters too.
  local first_on_line = vim.iter(matches):find(function(match)
    return match[1] == line
  end)
  vim.api.nvim_win_call(win, function()
    vim.fn.winrestview({ topline = 1, skipcol = 0, lnum = line, col = first_on_line and first_on_line[2] or 0 })
    if line > 1 then
      vim.cmd("normal! zz")
      -- Centring a match near the end would leave half of the window empty.
      if vim.fn.line("w$") == vim.fn.line("$") then
        vim.cmd("keepjumps normal! G$zb")
      end
    end
  end)
end

---@param win integer
---@param preview table?
---@param err string?
local function show(win, preview, err)
  local buf = vim.api.nvim_win_get_buf(win)
  for option, value in pairs(WINDOW_OPTIONS) do
    vim.api.nvim_set_option_value(option, value, { win = win, scope = "local" })
  end
  if not preview then
    return fill(buf, vim.split("No preview: " .. tostring(err), "\n"))
  end
  if preview.highlight then
    fill(buf, preview.lines)
    highlight_markdown(buf)
  else
    stop_highlighting(buf)
    fill(buf, preview.lines)
  end
  for _, match in ipairs(preview.matches) do
    vim.api.nvim_buf_set_extmark(buf, namespace, match[1] - 1, match[2], {
      end_col = match[3],
      hl_group = highlights.of_column.match,
      strict = false,
    })
  end
  scroll_to(win, preview.line, preview.matches)
end

---@param win integer shows a scratch buffer, whose text is replaced
---@param collection CCH.Collection
---@param entry CCH.Browser.Entry? nil empties the preview
function M.draw(win, collection, entry)
  local buf, asked = vim.api.nvim_win_get_buf(win), {}
  latest = asked
  local function draw(...)
    if latest ~= asked or not vim.api.nvim_win_is_valid(win) or vim.api.nvim_win_get_buf(win) ~= buf then
      return
    end
    local ok, err = pcall(show, win, ...)
    -- <C-c> makes whichever call is running fail, and the user only wants to stop.
    if not ok and not tostring(err):find("Keyboard interrupt", 1, true) then
      error(err, 0)
    end
    return true
  end
  if not (entry and service.wait(service.store().preview(collection, entry.name, entry.query or ""), draw)) then
    fill(buf, {})
  end
end

return M
