-- The reader: a read-only buffer that shows a saved chat and follows it. It needs no host, and starts no agent.
local drawing = require("codecompanion._extensions.history.reader.drawing")
local keys = require("codecompanion._extensions.history.reader.keys")
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")

local M = {}

---@class CCH.Reader
---@field id string
---@field buf integer
---@field title? string
---@field reading? CCH.Reading what the buffer shows; nil while `:edit` has emptied it
---@field is_refreshing? boolean
---@field is_stale? boolean whether the store has changed since the refresh began
---@field failure? string why the last refresh failed

---@type table<integer, CCH.Reader> by buffer
local readers = {}

---@param id string
---@return CCH.Reader?
local function reader_of(id)
  for _, reader in pairs(readers) do
    if reader.id == id then
      return reader
    end
  end
end

---@return CCH.Reader? reader of the current buffer
function M.current()
  return readers[vim.api.nvim_get_current_buf()]
end

---@param reader CCH.Reader
---@param update CCH.ReaderUpdate
local function draw(reader, update)
  reader.reading, reader.title, reader.failure = update.reading, update.title, nil
  vim.b[reader.buf].codecompanion_history_title = update.title
  drawing.apply(reader.buf, update.splices)
end

---Draws what has changed in the store. A hidden reader waits until it is shown.
---@param reader CCH.Reader
local function refresh(reader)
  reader.is_stale = reader.is_refreshing
  if reader.is_refreshing or not vim.fn.win_findbuf(reader.buf)[1] then
    return
  end
  local drawn = reader.reading
  reader.is_refreshing = true
  service.later(service.store().read(reader.id, drawn), function(update, err)
    reader.is_refreshing = false
    if not vim.api.nvim_buf_is_loaded(reader.buf) then
      return
    elseif reader.reading ~= drawn then
      reader.is_stale = true
    elseif update then
      draw(reader, update)
    elseif err ~= reader.failure then
      reader.failure = err
      notify.in_one_line(notify.warn, "The reader cannot follow its chat: " .. err)
    end
    if reader.is_stale then
      refresh(reader)
    end
  end)
end

---@param reader CCH.Reader
local function prepare(reader)
  local options = vim.bo[reader.buf]
  options.buftype, options.bufhidden, options.swapfile, options.undolevels = "nofile", "hide", false, -1
  options.modeline, options.modifiable = false, false
  keys.map(reader)
end

---@param id string
---@return CCH.Reader
local function create(id)
  local buf = vim.api.nvim_create_buf(false, true)
  local reader = { id = id, buf = buf }
  readers[buf] = reader
  -- A buffer that a session file has brought back may have the name.
  pcall(vim.api.nvim_buf_set_name, buf, "history://" .. id)
  prepare(reader)
  local function on(event, run)
    vim.api.nvim_create_autocmd(event, {
      buffer = buf,
      callback = function()
        run()
      end,
    })
  end
  on("BufWinEnter", function()
    drawing.enter(reader.reading)
    refresh(reader)
  end)
  on("BufReadCmd", function()
    prepare(reader)
    refresh(reader)
  end)
  on("BufUnload", function()
    reader.reading = nil
  end)
  on("BufWipeout", function()
    readers[buf] = nil
  end)
  -- It outlives a jump to a file, so that <C-o> can come back, but not its last window.
  on(
    "WinClosed",
    vim.schedule_wrap(function()
      if readers[buf] and not vim.fn.win_findbuf(buf)[1] then
        pcall(vim.api.nvim_buf_delete, buf, { force = true })
      end
    end)
  )
  return reader
end

---@param reader CCH.Reader
---@param cursor integer[] a line and a column, or nothing
local function show(reader, cursor)
  local win = vim.fn.win_findbuf(reader.buf)[1]
  if win then
    vim.api.nvim_set_current_win(win)
  else
    vim.cmd("tab split")
    vim.wo.winfixbuf = false
    vim.api.nvim_win_set_buf(0, reader.buf)
    -- Set in the window, so that the user's options for this file type go over ours.
    vim.bo[reader.buf].filetype = "codecompanion-history"
  end
  if cursor[1] then
    vim.api.nvim_win_set_cursor(0, cursor)
    vim.cmd(vim.fn.foldclosed(".") == cursor[1] and "normal! zz" or "normal! zvzz")
  elseif not win then
    drawing.go_to_end()
  end
end

---Shows a chat in a new tab, or goes to its reader. On a slow store that happens after this has returned.
---@param id string
---@param focus? { message_index: integer?, sought: CCH.Sought? } where to put the cursor, instead of at the end
---@return integer? buf
---@return string? err
function M.open(id, focus)
  local function drawn_now()
    return (reader_of(id) or {}).reading
  end
  local drawn = drawn_now()
  service.store().check_agents()
  return service.call(service.store().read(id, drawn, focus and next(focus) and focus), function(update)
    if drawn_now() ~= drawn then
      return M.open(id, focus)
    elseif vim.fn.getcmdwintype() ~= "" then
      notify.warn("The reader cannot open from the command-line window")
      return nil, "the command-line window is open"
    end
    require("codecompanion._extensions.history.browser.highlights").define()
    local reader = reader_of(id)
    if reader and not vim.api.nvim_buf_is_loaded(reader.buf) then
      vim.api.nvim_buf_delete(reader.buf, { force = true })
    end
    reader = reader_of(id) or create(id)
    draw(reader, update)
    show(reader, update.cursor)
    return reader.buf
  end)
end

require("codecompanion._extensions.history.reader.highlights").provide("reader", function(buf)
  return readers[buf] and readers[buf].reading
end)

service.on("changed", function()
  for _, reader in pairs(readers) do
    refresh(reader)
  end
end)

return M
