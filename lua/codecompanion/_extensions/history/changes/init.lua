-- The list of what a chat has changed, in a tab of its own. It needs no host.
local buffer = require("codecompanion._extensions.history.reader.buffer")
local drawing = require("codecompanion._extensions.history.changes.drawing")
local keys = require("codecompanion._extensions.history.changes.keys")
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")
local targets = require("codecompanion._extensions.history.chats.targets")

local M = {}

---@class CCH.ChangesView
---@field target CCH.ChatTarget
---@field buf integer
---@field list? CCH.NativeChangeList what the buffer shows; nil while `:edit` has emptied it
---@field turn? table the one turn that is to be listed
---@field is_refreshing? boolean
---@field is_stale? boolean whether something has changed since the refresh began
---@field failure? string why the last refresh failed

---@type table<integer, CCH.ChangesView> by buffer
local views = {}

---@class CCH.ListedChat: CCH.ChatTarget
---@field title? string

---@return CCH.ListedChat? chat of the list in the current buffer
function M.current()
  local view = views[vim.api.nvim_get_current_buf()]
  return view and vim.tbl_extend("force", view.target, { title = view.list and vim.fn.getline(1) })
end

---@param target CCH.ChatTarget
---@return CCH.ChangesView
local function create(target)
  local view = { target = target }
  view.buf = buffer.create(("history://%s/changes"):format(target.id), {
    shown = drawing.enter,
    reloaded = function()
      keys.map(view)
      drawing.refresh(view)
    end,
    unloaded = function()
      view.list = nil
    end,
    wiped = function()
      views[view.buf] = nil
    end,
  })
  views[view.buf] = view
  keys.map(view)
  vim.api.nvim_create_autocmd("BufEnter", {
    buffer = view.buf,
    callback = function()
      drawing.refresh(view, true)
    end,
  })
  return view
end

---@param target CCH.ChatTarget
---@return CCH.ChangesView
local function view_of(target)
  for buf, view in pairs(views) do
    if view.target.id == target.id and vim.api.nvim_buf_is_loaded(buf) then
      view.target = target
      return view
    elseif view.target.id == target.id then
      vim.api.nvim_buf_delete(buf, { force = true })
    end
  end
  return create(target)
end

---Lists what a chat has changed. On a slow store that happens after this has returned.
---@param target CCH.ChatTarget
---@param message_index? integer only what this message's turn has changed, if anything
function M.open(target, message_index)
  local scope = { message_index = message_index, height = drawing.height() }
  drawing.await(service.store().list_changes(targets.native(target), scope), function(update)
    local why_empty = update.list:why_empty()
    if why_empty then
      return notify.info(why_empty)
    elseif vim.fn.getcmdwintype() ~= "" then
      return notify.warn("The changes cannot open from the command-line window")
    end
    require("codecompanion._extensions.history.browser.highlights").define()
    local view = view_of(target)
    view.list, view.turn = update.list, update.list:turn()
    drawing.apply(view, update.splice)
    buffer.show(view.buf, "codecompanion-history-changes")
    vim.fn.cursor(update.splice.cursor, 1)
  end)
end

require("codecompanion._extensions.history.reader.highlights").provide("changes", function(buf)
  return views[buf] and views[buf].list
end)

---@param is_unasked? boolean
local function refresh_all(is_unasked)
  for _, view in pairs(views) do
    drawing.refresh(view, is_unasked)
  end
end

service.on("changed", function()
  refresh_all(true)
end)
-- The store hears nothing of a chat that is not being saved.
require("codecompanion._extensions.history.code.rewind").on_files_changed(refresh_all)

return M
