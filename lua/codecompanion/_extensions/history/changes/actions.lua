-- What the keys of the list of changes do. Each runs in the list's window.
local buffers = require("codecompanion._extensions.history.code.buffers")
local drawing = require("codecompanion._extensions.history.changes.drawing")
local menus = require("codecompanion._extensions.history.code.rewind_menus")
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")
local utils = require("codecompanion._extensions.history.utils")

local M = {}

---Neovim makes a buffer for each file in the quickfix list, so a long one is filled in turns.
local QUICKFIX_BATCH = 200

M.close = require("codecompanion._extensions.history.reader.buffer").close

local function workspace()
  return { here = utils.find_project_root(), unsaved = buffers.unsaved_texts() }
end

---Runs `done` with the answer, unless the user has left the list by then.
---@param view CCH.ChangesView
---@param request CCH.Request
---@param done fun(answer: any)
local function while_here(view, request, done)
  local win = vim.api.nvim_get_current_win()
  drawing.await(request, function(answer)
    if vim.api.nvim_get_current_win() == win and vim.api.nvim_get_current_buf() == view.buf then
      done(answer)
    end
  end)
end

---@param view CCH.ChangesView
---@param list CCH.NativeChangeList
function M.go_to_line(view, list)
  while_here(view, service.store().place_of_change(list, vim.fn.line("."), workspace()), function(place)
    buffers.show(place.path, place.line)
  end)
end

---@param view CCH.ChangesView
---@param list CCH.NativeChangeList
function M.toggle(view, list)
  drawing.apply(view, list:toggle(vim.fn.line(".")))
end

---@param direction 1|-1
---@return fun(view: CCH.ChangesView, list: CCH.NativeChangeList)
function M.step(direction)
  return function(_, list)
    vim.fn.cursor(list:step(vim.fn.line("."), direction * vim.v.count1), 1)
  end
end

---@param view CCH.ChangesView
---@param list CCH.NativeChangeList
function M.diff(view, list)
  local request = service.store().sides_of_change(list, vim.fn.line("."), workspace())
  while_here(view, request, require("codecompanion._extensions.history.changes.side_by_side").open)
end

---@param id integer of a quickfix list
---@param places { path: string, line: integer, text: string }[]
---@param first integer
local function add_to_quickfix(id, places, first)
  local items = vim.tbl_map(function(place)
    return { filename = place.path, lnum = place.line, text = place.text }
  end, vim.list_slice(places, first, first + QUICKFIX_BATCH - 1))
  if vim.fn.setqflist({}, "a", { id = id, items = items }) == 0 and places[first + QUICKFIX_BATCH] then
    vim.defer_fn(function()
      add_to_quickfix(id, places, first + QUICKFIX_BATCH)
    end, 1)
  end
end

---@param view CCH.ChangesView
---@param list CCH.NativeChangeList
function M.fill_quickfix(view, list)
  while_here(view, service.store().places_of_changes(list, workspace()), function(places)
    if not places[1] then
      return notify.info("None of these files is there now")
    end
    vim.fn.setqflist({}, " ", { title = "Changes: " .. vim.fn.getline(1) })
    add_to_quickfix(vim.fn.getqflist({ id = 0 }).id, places, 1)
    -- Neovim would open no entry in the list's window, but split it.
    buffers.show(places[1].path, places[1].line)
    vim.cmd("botright copen")
  end)
end

---@param view CCH.ChangesView
---@param list CCH.NativeChangeList
function M.take_back(view, list)
  local selection, is_hunk = list:selection(vim.fn.line("."))
  if not selection then
    return notify.warn("There is no file under the cursor")
  end
  menus.take_back(view.target, selection, is_hunk and "hunk" or "file")
end

---@param view CCH.ChangesView
function M.undo(view)
  menus.undo(view.target.id)
end

---@param view CCH.ChangesView
---@param list CCH.NativeChangeList
function M.switch_scope(view, list)
  view.turn = not view.turn and list:turn_at(vim.fn.line(".")) or nil
  drawing.refresh(view)
end

---@param direction 1|-1
---@return fun(view: CCH.ChangesView, list: CCH.NativeChangeList)
function M.go_to_prompt(direction)
  return function(view, list)
    local turn = list:turn_from(view.turn, direction * vim.v.count1)
    if not turn then
      return notify.info(("No %s prompt has changed a file"):format(direction > 0 and "later" or "earlier"))
    end
    view.turn = turn
    drawing.refresh(view)
  end
end

return M
