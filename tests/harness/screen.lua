-- What a user would see, rebuilt from Neovim's UI events. It stays readable when Neovim is stuck or gone.

local buffer = require("string.buffer")

---@class Screen
---@field lines table<integer, string> The text of each row that has not changed since the last flush.
local Screen = {}
Screen.__index = Screen

function Screen.new()
  return setmetatable({ rows = {}, lines = {}, flushed = "", backgrounds = {}, drawn = {} }, Screen)
end

local handlers = {}

function handlers:grid_resize(_, width, height)
  self.width, self.height = width, height
  handlers.grid_clear(self)
end

function handlers:grid_clear()
  self.rows, self.lines = {}, {}
  for row = 1, self.height do
    self.rows[row] = {}
    for column = 1, self.width do
      self.rows[row][column] = " "
    end
  end
end

function handlers:hl_attr_define(id, attributes)
  self.backgrounds[id] = attributes.background
end

function handlers:grid_line(_, row, column, cells)
  local highlight
  self.lines[row + 1] = nil
  for _, cell in ipairs(cells) do
    highlight = cell[2] or highlight
    local background = self.backgrounds[highlight]
    if background and cell[1] ~= " " then
      self.drawn[background] = (self.drawn[background] or buffer.new()):put(cell[1]:rep(cell[3] or 1))
    end
    for _ = 1, cell[3] or 1 do
      column = column + 1
      self.rows[row + 1][column] = cell[1]
    end
  end
end

function handlers:grid_scroll(_, top, bottom, left, right, by)
  local first, last, step = top + 1, bottom - by, 1
  if by < 0 then
    first, last, step = bottom, top + 1 - by, -1
  end
  for row = first, last, step do
    self.lines[row] = nil
    for column = left + 1, right do
      self.rows[row][column] = self.rows[row + by][column]
    end
  end
end

function handlers:flush()
  for row, cells in ipairs(self.rows) do
    self.lines[row] = self.lines[row] or table.concat(cells):match("^.*%S") or ""
  end
  self.flushed = table.concat(self.lines, "\n")
end

---@param batches any[] The arguments of one `redraw` notification.
function Screen:redraw(batches)
  for _, batch in ipairs(batches) do
    local handler = handlers[batch[1]]
    for index = 2, handler and #batch or 0 do
      handler(self, unpack(batch[index]))
    end
  end
end

function Screen:text()
  return self.flushed
end

---All the text that has been drawn on a background colour.
function Screen:drawn_on(colour)
  return tostring(self.drawn[colour] or "")
end

return Screen
