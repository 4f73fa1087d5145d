-- What the reader's keys do. Each runs in the reader's window.
local buffers = require("codecompanion._extensions.history.code.buffers")
local notify = require("codecompanion._extensions.history.notify")
local presence = require("codecompanion._extensions.history.host.presence")
local service = require("codecompanion._extensions.history.service")
local utils = require("codecompanion._extensions.history.utils")

local M = {}

M.close = require("codecompanion._extensions.history.reader.buffer").close

---@param direction 1|-1
---@return fun(reader: CCH.Reader)
function M.go_to_prompt(direction)
  return function(reader)
    local line = reader.reading:prompt_from(vim.fn.line("."), direction * vim.v.count1)
    vim.cmd(("normal! %dG%s"):format(line, line == vim.fn.line("$") and "zb" or "zt"))
  end
end

---@param reader CCH.Reader
---@param otherwise fun(err: string)
local function open_file(reader, otherwise)
  local win, cursor = vim.api.nvim_get_current_win(), vim.api.nvim_win_get_cursor(0)
  local closed = vim.fn.foldclosed(cursor[1])
  local line = closed > 0 and closed or cursor[1]
  service.wait(service.store().file_at(reader.reading, line, cursor[2], utils.find_project_root()), function(place, err)
    if vim.api.nvim_get_current_win() ~= win or vim.api.nvim_get_current_buf() ~= reader.buf then
      return
    elseif not place then
      return otherwise(err --[[@as string]])
    end
    buffers.show(place.path, place.line)
  end)
end

---@param err string
local function warn(err)
  notify.in_one_line(notify.warn, (err:gsub("^%l", string.upper)))
end

---@param reader CCH.Reader
function M.go_to_file(reader)
  open_file(reader, warn)
end

---@param reader CCH.Reader
function M.go_to_file_or_unfold(reader)
  open_file(reader, function(err)
    if vim.fn.foldlevel(".") == 0 then
      return warn(err)
    end
    vim.cmd("normal! za")
  end)
end

---@param reader CCH.Reader
function M.continue(reader)
  if not presence.refuse("Continuing a chat here") then
    M.close(reader)
    require("codecompanion._extensions.history.chats.restoring").restore(reader.id)
  end
end

---@param reader CCH.Reader
function M.resume(reader)
  require("codecompanion._extensions.history.chats.terminal").resume(reader.id)
end

---@param reader CCH.Reader
function M.changes(reader)
  require("codecompanion._extensions.history.changes").open(
    { id = reader.id },
    reader.reading:turn_end(vim.fn.line("."))
  )
end

---@param run fun(reader: CCH.Reader, message_index: integer) given the last message of the turn under the cursor
---@return fun(reader: CCH.Reader)
local function on_turn(run)
  return function(reader)
    local message_index = reader.reading:turn_end(vim.fn.line("."))
    if not message_index then
      return notify.warn("This turn is only in the chat's archive, so nothing can start from it")
    end
    run(reader, message_index)
  end
end

M.fork = on_turn(function(reader, message_index)
  if presence.is_available() then
    M.close(reader)
    local point = { kind = "after", message = message_index }
    require("codecompanion._extensions.history.chats.forking").open({ id = reader.id }, point, function()
      notify.info("You are now in a fork of the chat")
    end)
  elseif require("codecompanion._extensions.history.chats.operations").fork(reader.id, message_index) then
    notify.info("The fork is saved; continuing it needs CodeCompanion")
  end
end)

M.rewind = on_turn(function(reader, message_index)
  require("codecompanion._extensions.history.code.rewind_list").browse({ id = reader.id }, reader.title, message_index)
end)

return M
