-- A float at the cursor that says why a line is there: the chat, the prompt, what the LLM said, and the hunk.
local blame = require("codecompanion._extensions.history.code.blame")
local highlights = require("codecompanion._extensions.history.browser.highlights")
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")

local M = {}

local MAX_WIDTH, MIN_HEIGHT, BORDERS = 88, 8, 2

local namespace = vim.api.nvim_create_namespace("codecompanion-history.blame-float")

---@class CCH.BlameFloat
---@field source integer the buffer of the file
---@field lines [integer, integer]
---@field over integer the window that it is asked for in
---@field skipped integer how many better turns come before the one that it shows
---@field count? integer of the turns that wrote the lines
---@field win? integer
---@field turn? CCH.BlamedTurn

---The latest that was asked for. The answer for any other is dropped.
---@type CCH.BlameFloat?
local wanted

---@param win integer
---@return { row: integer, col: integer, below: integer, size: [integer, integer] } room beside the cursor's row
local function room(win)
  local cursor = vim.api.nvim_win_get_cursor(win)
  local row, info = vim.fn.screenpos(win, cursor[1], cursor[2] + 1).row, vim.fn.getwininfo(win)[1]
  local above, below = row - 1, vim.o.lines - vim.o.cmdheight - row
  local width = math.max(1, math.min(MAX_WIDTH, vim.o.columns - BORDERS - math.min(info.textoff, 8)))
  local height = math.min(math.max(above, below, MIN_HEIGHT + BORDERS), vim.o.lines - 1) - BORDERS
  local col = math.max(0, math.min(info.wincol + info.textoff - 2, vim.o.columns - width - BORDERS))
  return { row = row, col = col, below = below, size = { width, math.max(1, height) } }
end

---@param float CCH.BlameFloat
local function close(float)
  if wanted == float then
    wanted = nil
  end
  if float.win and vim.api.nvim_win_is_valid(float.win) then
    vim.api.nvim_win_close(float.win, true)
  end
end

---@param buf integer
---@param rows [string, string][][] each chunk's text and style
local function draw(buf, rows)
  vim.bo[buf].modifiable = true
  vim.api.nvim_buf_set_lines(buf, 0, -1, true, vim.fn["repeat"]({ "" }, #rows))
  vim.api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  for number, row in ipairs(rows) do
    local col = 0
    for _, chunk in ipairs(row) do
      vim.api.nvim_buf_set_text(buf, number - 1, col, number - 1, col, { chunk[1] })
      local mark = { end_col = col + #chunk[1], hl_group = highlights.of_style[chunk[2]] }
      vim.api.nvim_buf_set_extmark(buf, namespace, number - 1, col, mark)
      col = col + #chunk[1]
    end
  end
  vim.bo[buf].modifiable = false
end

local ask

---@param float CCH.BlameFloat
---@return integer buf
local function create_buffer(float)
  local buf = vim.api.nvim_create_buf(false, true)
  vim.bo[buf].bufhidden, vim.bo[buf].modeline = "wipe", false
  local function map(keys, description, run)
    for _, key in ipairs(keys) do
      vim.keymap.set("n", key, run, { buffer = buf, nowait = true, desc = description })
    end
  end
  local function step(by)
    return function()
      float.skipped = float.skipped + by
      ask(float)
    end
  end
  map({ "<CR>" }, "Read that turn", function()
    close(float)
    blame.read(float.turn)
  end)
  map({ "n", "<Tab>" }, "Next prompt that wrote it", step(1))
  map({ "N", "<S-Tab>" }, "Previous prompt that wrote it", step(-1))
  map({ "q", "<Esc>" }, "Close", function()
    close(float)
  end)
  vim.api.nvim_create_autocmd("BufLeave", {
    buffer = buf,
    callback = vim.schedule_wrap(function()
      close(float)
    end),
  })
  return buf
end

---@param float CCH.BlameFloat
---@param answer { count: integer, turn: CCH.BlamedTurn, explanation: { rows: table, line: integer } }
local function show(float, answer)
  local rows, place = answer.explanation.rows, room(float.over)
  local others = answer.count > 1 and ("n next (%d/%d) · "):format(float.skipped + 1, answer.count) or ""
  local is_below = place.below >= #rows + BORDERS
  local config = {
    relative = "editor",
    row = is_below and place.row or math.max(0, place.row - 1 - #rows - BORDERS),
    col = place.col,
    width = place.size[1],
    height = #rows,
    border = vim.o.winborder:find("^[rsdb]") and vim.o.winborder:gsub("^shadow$", "rounded") or "rounded",
    footer = (" <CR> read · %sq close "):format(others),
    footer_pos = "right",
  }
  highlights.define()
  if float.win then
    vim.api.nvim_win_set_config(float.win, config)
  else
    float.win =
      vim.api.nvim_open_win(create_buffer(float), true, vim.tbl_extend("error", config, { style = "minimal" }))
    local options = vim.wo[float.win][0]
    options.wrap, options.scrollbind, options.cursorbind, options.cursorline = false, false, false, true
    options.foldenable, options.winfixbuf = false, true
    vim.bo.filetype = "codecompanion-history-blame"
  end
  float.turn = answer.turn
  draw(vim.api.nvim_win_get_buf(float.win), rows)
  vim.api.nvim_win_set_cursor(float.win, { answer.explanation.line, 0 })
end

---@param float CCH.BlameFloat
function ask(float)
  float.skipped = float.skipped % (float.count or 1)
  local skipped, cursor = float.skipped, vim.api.nvim_win_get_cursor(float.over)
  local question = { lines = float.lines, size = room(float.over).size, skipped = skipped }
  local function is_still_wanted()
    local is_there = vim.api.nvim_get_current_win() == (float.win or float.over)
      and vim.api.nvim_win_is_valid(float.over)
    return wanted == float
      and float.skipped == skipped
      and is_there
      and vim.deep_equal(cursor, vim.api.nvim_win_get_cursor(float.over))
      and vim.fn.getcmdwintype() == ""
      and not vim.fn.mode():find("^[iR]")
  end
  -- Usually answered before the next key, which then goes to the float. Git may take seconds, though.
  service.soon(blame.ask("explain", float.source, question), function(answer, err)
    if err then
      notify.in_one_line(service.report, err)
    elseif answer.count == 0 then
      local first, last = unpack(float.lines)
      local what = first == last and "line " .. first or ("lines %d to %d"):format(first, last)
      blame.say_none("No chat is known to have written " .. what)
    elseif is_still_wanted() then
      float.count = answer.count
      show(float, answer)
    end
  end)
end

---@return boolean
local function has_cursor()
  return wanted ~= nil and wanted.win == vim.api.nvim_get_current_win()
end

---Closes the float if the cursor is in it.
function M.leave()
  if has_cursor() then
    close(wanted --[[@as CCH.BlameFloat]])
  end
end

---Explains some lines of the current file, at the cursor.
---@param first integer
---@param last integer
function M.open(first, last)
  -- Other plugins' floats are entered by asking twice, and hands remember that.
  local source = not has_cursor() and blame.current_file()
  if source then
    wanted = { source = source, lines = { first, last }, over = vim.api.nvim_get_current_win(), skipped = 0 }
    ask(wanted)
  end
end

return M
