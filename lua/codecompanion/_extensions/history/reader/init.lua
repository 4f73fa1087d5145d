-- The reader: a read-only buffer that shows a saved chat and follows it. It needs no host, and starts no agent.
local buffer = require("codecompanion._extensions.history.reader.buffer")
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

---@param id string
---@return CCH.Reader
local function create(id)
  local reader = { id = id }
  reader.buf = buffer.create("history://" .. id, {
    shown = function()
      drawing.enter(reader.reading)
      refresh(reader)
    end,
    reloaded = function()
      keys.map(reader)
      refresh(reader)
    end,
    unloaded = function()
      reader.reading = nil
    end,
    wiped = function()
      readers[reader.buf] = nil
    end,
  })
  readers[reader.buf] = reader
  keys.map(reader)
  return reader
end

---@param reader CCH.Reader
---@param cursor integer[] a line and a column, or nothing
local function show(reader, cursor)
  local was_shown = buffer.show(reader.buf, "codecompanion-history")
  if cursor[1] then
    vim.api.nvim_win_set_cursor(0, cursor)
    vim.cmd(vim.fn.foldclosed(".") == cursor[1] and "normal! zz" or "normal! zvzz")
  elseif not was_shown then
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
