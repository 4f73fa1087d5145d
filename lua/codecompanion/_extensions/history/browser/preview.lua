-- Draws the preview of an entry in a window that the picker provides.
local highlights = require("codecompanion._extensions.history.browser.highlights")
local native = require("codecompanion._extensions.history.native")
local service = require("codecompanion._extensions.history.service")

local M = {}

---@class CCH.Browser.Preview
---@field lines string[]
---@field line integer to scroll to
---@field matches integer[][] each a line, and its first and end byte
---@field highlight boolean whether the text is cheap enough to syntax-highlight

local namespace = vim.api.nvim_create_namespace("codecompanion-history.preview")

---Identifies the latest request, so that a late answer to an earlier one is not drawn.
local latest

---How long the last preview stays while the next is being read. Emptying it at once would flicker.
local OUTDATED_MS = 100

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

---@param buf integer
local function stop_highlighting(buf)
  vim.treesitter.stop(buf)
  vim.bo[buf].syntax = ""
end

---Highlights without setting 'filetype', which would start the user's language servers and linters.
---@param buf integer
---@param name string a file type, or a file's extension
local function highlight(buf, name)
  name = name:match("^[%w_+-]+$") or "text"
  local filetype = name ~= "markdown" and vim.filetype.match({ filename = "code." .. name }) or name
  local language, active = vim.treesitter.language.get_lang(filetype), vim.treesitter.highlighter.active[buf]
  if not (active and active.tree:lang() == language) then
    stop_highlighting(buf)
    if not pcall(vim.treesitter.start, buf, language) then
      pcall(vim.api.nvim_set_option_value, "syntax", filetype, { buf = buf })
    end
  end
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
---@param query string
---@param preview table?
---@param err string?
local function show(win, query, preview, err)
  local buf, language = vim.api.nvim_win_get_buf(win), preview and preview.language or "markdown"
  if preview and preview.text then
    preview, err = native.get().preview(preview.text, query)
  end
  for option, value in pairs(WINDOW_OPTIONS) do
    vim.api.nvim_set_option_value(option, value, { win = win, scope = "local" })
  end
  if not preview then
    return fill(buf, vim.split("No preview: " .. tostring(err), "\n"))
  end
  if preview.highlight then
    fill(buf, preview.lines)
    highlight(buf, language)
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
---@param tab CCH.Browser.Tab
---@param entry CCH.Browser.Entry? nil empties the preview
function M.draw(win, tab, entry)
  local buf, asked = vim.api.nvim_win_get_buf(win), {}
  latest = asked
  local function is_wanted()
    return latest == asked and vim.api.nvim_win_is_valid(win) and vim.api.nvim_win_get_buf(win) == buf
  end
  local function draw(...)
    if not is_wanted() then
      return
    end
    latest = nil
    -- The list goes to the screen first, since loading the highlighter takes longer than all the rest.
    if not package.loaded["vim.treesitter.highlighter"] then
      vim.cmd.redraw()
    end
    local ok, err = pcall(show, win, entry and entry.query or "", ...)
    -- <C-c> makes whichever call is running fail, and the user only wants to stop.
    if not ok and not tostring(err):find("Keyboard interrupt", 1, true) then
      error(err, 0)
    end
  end
  if not (entry and tab.preview) then
    return fill(buf, {})
  end
  service.later(tab.preview(entry), draw)
  vim.defer_fn(function()
    if is_wanted() then
      fill(buf, {})
    end
  end, OUTDATED_MS)
end

return M
