-- Where the three windows of the built-in picker go.
local M = {}

local BORDER = 2
local PROMPT_HEIGHT = 1 + BORDER
local SIDE_BY_SIDE_COLUMNS = 140
local STACKED_LINES = 18
local WIDTH_WITHOUT_PREVIEW = 80

---A window's config, from its size including the border.
---@return vim.api.keyset.win_config
local function box(row, col, width, height)
  return {
    relative = "editor",
    row = row,
    col = col,
    width = math.max(1, width - BORDER),
    height = math.max(1, height - BORDER),
    hide = false,
  }
end

---The preview goes beside the list on a wide screen, below it on a narrow one, and is hidden on a tiny one.
---@param has_preview boolean
---@return table<"prompt"|"list"|"preview", vim.api.keyset.win_config>
function M.compute(has_preview)
  local columns, lines = vim.o.columns, vim.o.lines - vim.o.cmdheight - 1
  local width = columns < 100 and columns or math.floor(columns * 0.9)
  width = has_preview and width or math.min(width, WIDTH_WITHOUT_PREVIEW)
  local height = lines < 30 and lines or math.floor(lines * 0.85)
  local top, left = math.floor((lines - height) / 2), math.floor((columns - width) / 2)

  local list_width, list_height = width, height - PROMPT_HEIGHT
  local preview
  if has_preview and columns >= SIDE_BY_SIDE_COLUMNS then
    list_width = math.floor(width * 0.55)
    preview = box(top, left + list_width, width - list_width, height)
  elseif has_preview and lines >= STACKED_LINES then
    list_height = math.floor(list_height / 2)
    preview = box(top + PROMPT_HEIGHT + list_height, left, width, height - PROMPT_HEIGHT - list_height)
  else
    preview = box(top, left, width, height)
    preview.hide = true
  end
  return {
    prompt = box(top, left, list_width, PROMPT_HEIGHT),
    list = box(top + PROMPT_HEIGHT, left, list_width, list_height),
    preview = preview,
  }
end

return M
