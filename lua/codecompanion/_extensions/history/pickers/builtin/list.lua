-- The list of the built-in picker: its cursor and marks. Only the lines in view are drawn, however many there are.
local entry_format = require("codecompanion._extensions.history.browser.entry")

local namespace = vim.api.nvim_create_namespace("codecompanion-history.list")

local GUTTER_WIDTH = 2

---@class CCH.Browser.BuiltinList
---@field entries CCH.Browser.Entry[]
---@field cursor integer
---@field top integer the index of the first entry in view
---@field marked CCH.Browser.Entry[]
---@field private win integer
local List = {}
List.__index = List

---@param win integer
---@return CCH.Browser.BuiltinList
function List.new(win)
  return setmetatable({ win = win, entries = {}, cursor = 1, top = 1, marked = {} }, List)
end

---@return CCH.Browser.Entry?
function List:current()
  return self.entries[self.cursor]
end

---@return integer cells that an entry may take
function List:width()
  return List.width_in(vim.api.nvim_win_get_width(self.win))
end

---@param window_width integer
---@return integer cells
function List.width_in(window_width)
  return window_width - GUTTER_WIDTH - 1
end

---@return integer
function List:height()
  return vim.api.nvim_win_get_height(self.win)
end

---@private
---@param entry CCH.Browser.Entry
---@return integer? position among the marked
function List:find_mark(entry)
  for position, marked in ipairs(self.marked) do
    if marked.name == entry.name then
      return position
    end
  end
end

function List:toggle_mark()
  local entry = self:current()
  local position = entry and self:find_mark(entry)
  if position then
    table.remove(self.marked, position)
  elseif entry then
    table.insert(self.marked, entry)
  end
end

---Moves the cursor to an index, clamped to the entries, and redraws.
---@param index integer
function List:go_to(index)
  local height = self:height()
  self.cursor = math.max(1, math.min(index, #self.entries))
  self.top = math.max(1, self.cursor - height + 1, math.min(self.top, self.cursor, #self.entries - height + 1))
  self:draw()
end

---@private
function List:draw()
  local buf = vim.api.nvim_win_get_buf(self.win)
  local function highlight(row, from, options)
    vim.api.nvim_buf_set_extmark(buf, namespace, row, from, options)
  end

  vim.api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  vim.api.nvim_buf_set_lines(buf, 0, -1, false, {})
  for index = self.top, math.min(#self.entries, self.top + self:height() - 1) do
    local entry, row = self.entries[index], index - self.top
    local gutter = (index == self.cursor and ">" or " ") .. (self:find_mark(entry) and "+" or " ")
    local line, spans = entry_format.line(entry)
    vim.api.nvim_buf_set_lines(buf, row, -1, false, { gutter .. line })
    highlight(row, 0, { end_col = GUTTER_WIDTH, hl_group = "CodeCompanionHistorySelected" })
    for _, span in ipairs(spans) do
      highlight(row, GUTTER_WIDTH + span.from, { end_col = GUTTER_WIDTH + span.to, hl_group = span.group })
    end
  end
  vim.wo[self.win][0].cursorline = #self.entries > 0
  vim.api.nvim_win_set_cursor(self.win, { self.cursor - self.top + 1, 0 })
end

return List
