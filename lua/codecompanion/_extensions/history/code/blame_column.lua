-- A column beside a file, which scrolls with it and names the prompt behind each line.
local blame = require("codecompanion._extensions.history.code.blame")
local blame_float = require("codecompanion._extensions.history.code.blame_float")
local highlights = require("codecompanion._extensions.history.browser.highlights")
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")

local M = {}

local MIN_WIDTH, MAX_WIDTH = 26, 50
---How long typing must pause before the lines are blamed again.
local PAUSE_MS = 200
---The options that keep the two windows' rows side by side. The file's window gets its own back afterwards.
local ALIGNED = { scrollbind = true, wrap = false, foldenable = false }
local BARE = {
  number = false,
  relativenumber = false,
  signcolumn = "no",
  foldcolumn = "0",
  statuscolumn = "",
  colorcolumn = "",
  list = false,
  spell = false,
  winfixwidth = true,
  winfixbuf = true,
  cursorline = true,
  statusline = " K why  <CR> read  q close",
}

local namespace = vim.api.nvim_create_namespace("codecompanion-history.blame-column")

---@class CCH.BlameColumn
---@field source integer the buffer of the file
---@field source_win integer
---@field buf integer
---@field win integer
---@field own table<string, boolean> the options that the file's window had
---@field turns CCH.BlamedTurn[]
---@field turn_numbers integer[] for each line, an index into `turns`, or 0
---@field undo function[] what closing it must do
---@field is_asking? boolean
---@field is_stale? boolean whether the text or the store has changed since it last asked

---@type table<integer, CCH.BlameColumn> by the file's window
local columns = {}

---@param win integer
---@param options table<string, any>
local function set_options(win, options)
  for name, value in pairs(options) do
    vim.wo[win][0][name] = value
  end
end

---@param column CCH.BlameColumn
local function close(column)
  if columns[column.source_win] == column then
    columns[column.source_win] = nil
    for _, undo in ipairs(column.undo) do
      pcall(undo)
    end
  end
end

---Puts the other window's view and cursor where those of `from` are. 'scrollbind' alone drifts when lines are added.
---@param column CCH.BlameColumn
---@param from integer a window
local function align(column, from)
  local view = vim.api.nvim_win_call(from, vim.fn.winsaveview)
  vim.api.nvim_win_call(from == column.win and column.source_win or column.win, function()
    vim.fn.winrestview({ topline = view.topline, lnum = view.lnum })
  end)
end

---@param column CCH.BlameColumn
---@param answer { column: { rows: string[], turn_numbers: integer[] }, turns: CCH.BlamedTurn[] }
local function draw(column, answer)
  column.turns, column.turn_numbers = answer.turns, answer.column.turn_numbers
  highlights.define_blame()
  vim.bo[column.buf].modifiable = true
  vim.api.nvim_buf_set_lines(column.buf, 0, -1, true, answer.column.rows)
  vim.bo[column.buf].modifiable = false
  vim.api.nvim_buf_clear_namespace(column.buf, namespace, 0, -1)
  local first = 1
  for line, number in ipairs(column.turn_numbers) do
    if number ~= column.turn_numbers[line + 1] then
      local mark = { end_row = line, hl_group = highlights.of_blame(number), strict = false }
      if number > 0 then
        vim.api.nvim_buf_set_extmark(column.buf, namespace, first - 1, 0, mark)
      end
      first = line + 1
    end
  end
  align(column, column.source_win)
end

---@param column CCH.BlameColumn
---@return boolean
local function is_beside_its_file(column)
  return columns[column.source_win] == column
    and vim.api.nvim_win_is_valid(column.win)
    and vim.api.nvim_win_is_valid(column.source_win)
    and vim.api.nvim_win_get_buf(column.source_win) == column.source
    and vim.fn.win_screenpos(column.win)[1] == vim.fn.win_screenpos(column.source_win)[1]
end

---@param column CCH.BlameColumn
local function refresh(column)
  column.is_stale = column.is_asking
  if column.is_asking or not is_beside_its_file(column) then
    return
  end
  column.is_asking = true
  local question = { size = { vim.api.nvim_win_get_width(column.win), 0 } }
  service.later(blame.ask("blame_column", column.source, question), function(answer, err)
    column.is_asking = false
    if column.is_stale then
      refresh(column)
    end
    if err then
      close(column)
      notify.in_one_line(service.report, err)
    elseif is_beside_its_file(column) then
      draw(column, answer)
    end
  end)
end

---@param column CCH.BlameColumn
local function map_keys(column)
  local function map(key, description, run)
    vim.keymap.set("n", key, run, { buffer = column.buf, nowait = true, desc = description })
  end
  map("K", "Why is this line here?", function()
    local line = vim.fn.line(".")
    blame_float.open(line, line)
  end)
  map("<CR>", "Read that turn", function()
    local turn = column.turns[column.turn_numbers[vim.fn.line(".")]]
    if not turn then
      return blame.say_none("No chat is known to have written this line")
    end
    blame.read(turn)
  end)
  map("q", "Close", function()
    vim.api.nvim_set_current_win(column.source_win)
    close(column)
  end)
end

---@param column CCH.BlameColumn
local function follow(column)
  local group = vim.api.nvim_create_augroup("CodeCompanionHistoryBlame" .. column.win, {})
  local timer = assert(vim.uv.new_timer())
  local function on(events, buffer, run)
    vim.api.nvim_create_autocmd(events, {
      group = group,
      buffer = buffer,
      callback = function()
        run()
      end,
    })
  end
  local function refresh_after_pause()
    timer:start(PAUSE_MS, 0, function()
      vim.schedule(function()
        refresh(column)
      end)
    end)
  end
  on({ "TextChanged", "TextChangedI", "BufReadPost" }, column.source, refresh_after_pause)
  on({ "WinResized", "ColorScheme" }, nil, refresh_after_pause)
  on({ "CursorMoved", "CursorMovedI", "WinScrolled" }, nil, function()
    local win = vim.api.nvim_get_current_win()
    if (win == column.win or win == column.source_win) and is_beside_its_file(column) then
      align(column, win)
    end
  end)
  on(
    { "WinClosed", "BufWinEnter", "WinResized" },
    nil,
    vim.schedule_wrap(function()
      return is_beside_its_file(column) or close(column)
    end)
  )
  -- Any other window on the file inherits the options that are set for the column's sake.
  on({ "WinNew", "BufWinEnter" }, column.source, function()
    if not (vim.wo.wrap or vim.wo.foldenable) and not columns[vim.api.nvim_get_current_win()] then
      set_options(0, column.own)
    end
  end)
  -- So that `:quit` in the file's window does not leave the column behind as the last one.
  on("QuitPre", column.source, function()
    return vim.api.nvim_get_current_win() == column.source_win and close(column)
  end)
  table.insert(column.undo, 1, service.on("changed", refresh_after_pause))
  table.insert(column.undo, 1, function()
    timer:close()
    vim.api.nvim_del_augroup_by_id(group)
  end)
end

---@param source_win integer
---@param width integer
---@return CCH.BlameColumn
local function create(source_win, width)
  local source, buf = vim.api.nvim_win_get_buf(source_win), vim.api.nvim_create_buf(false, true)
  vim.bo[buf].bufhidden, vim.bo[buf].modeline, vim.bo[buf].undolevels = "wipe", false, -1
  local win = vim.api.nvim_open_win(buf, true, { split = "left", win = source_win, width = width })
  local own = {}
  for name, value in pairs(ALIGNED) do
    own[name] = vim.wo[source_win][name]
    vim.wo[source_win][0][name], vim.wo[win][0][name] = value, value
  end
  set_options(win, BARE)
  vim.wo[win][0].winbar = vim.wo[source_win].winbar ~= "" and " " or ""
  vim.b[buf].codecompanion_history_blamed = source
  vim.bo[buf].filetype = "codecompanion-history-blame"
  local function give_options_back()
    if vim.fn.winbufnr(source_win) == source then
      return set_options(source_win, own)
    end
    -- A buffer brings the options that it last had into the next window that shows it.
    vim.api.nvim_create_autocmd("BufWinEnter", {
      buffer = source,
      once = true,
      callback = function()
        set_options(0, own)
      end,
    })
  end
  local function delete_buffer()
    vim.api.nvim_buf_delete(buf, { force = true })
  end
  local undo = { give_options_back, delete_buffer }
  local column = {
    source = source,
    source_win = source_win,
    buf = buf,
    win = win,
    own = own,
    undo = undo,
    turns = {},
    turn_numbers = {},
  }
  columns[source_win] = column
  map_keys(column)
  follow(column)
  return column
end

---Opens the column of the current window's file, or closes it.
function M.toggle()
  blame_float.leave()
  local win = vim.api.nvim_get_current_win()
  for _, column in pairs(columns) do
    if win == column.win or win == column.source_win then
      return close(column)
    end
  end
  local source = blame.current_file()
  if not source then
    return
  elseif vim.api.nvim_win_get_config(win).relative ~= "" then
    return notify.warn("A floating window has no room for a column beside it")
  end
  local width = math.max(MIN_WIDTH, math.min(MAX_WIDTH, math.floor(vim.api.nvim_win_get_width(win) * 0.4)))
  local tick = vim.b[source].changedtick
  service.soon(blame.ask("blame_column", source, { size = { width, 0 } }), function(answer, err)
    if err then
      notify.in_one_line(service.report, err)
    elseif not answer.turns[1] then
      blame.say_none("No chat is known to have written a line of this file")
    elseif vim.api.nvim_get_current_win() == win and vim.api.nvim_get_current_buf() == source and not columns[win] then
      local column = create(win, width)
      draw(column, answer)
      if vim.b[source].changedtick ~= tick then
        refresh(column)
      end
    end
  end)
end

return M
