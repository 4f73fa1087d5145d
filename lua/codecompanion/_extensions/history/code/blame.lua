-- Finds the chats that read or edited the current file, or that wrote some of its lines.
local buffers = require("codecompanion._extensions.history.code.buffers")
local notify = require("codecompanion._extensions.history.notify")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")

local M = {}

---@param path string
---@param first integer
---@param last integer
---@return CCH.Request
function M.request(path, first, last)
  saving.flush_deferred()
  -- The line numbers refer to the buffer, so any unsaved text is passed instead of the file's.
  local bufnr = buffers.unsaved_for(path)
  return service.store().blame(path, first, last, bufnr and buffers.bytes(bufnr))
end

---@return string? path
local function current_file()
  local path = vim.api.nvim_buf_get_name(0)
  return vim.bo.buftype == "" and path ~= "" and path or notify.warn("This buffer shows no file")
end

---Browses the chats that a request finds. Often there are none, so the browser opens only once there is a result.
---@param list table the `title`, `when_empty`, `items` and `item` of a `CCH.Browser.ItemList`, and perhaps more
local function browse(list)
  local chats, ask = require("codecompanion._extensions.history.browser.tabs").chats, list.items
  local actions = vim.tbl_extend("force", chats.actions, {})
  actions.scope = nil
  service.later(ask(), function(found, err)
    if err then
      return service.report(err)
    elseif not found[1] then
      return notify.info(list.when_empty)
    end
    function list.items()
      list.items = ask
      return service.answered(found)
    end
    list.preview, list.actions = list.preview or chats.preview, actions
    require("codecompanion._extensions.history.browser.items").browse(list)
  end)
end

function M.file()
  local path = current_file()
  if not path then
    return
  end
  browse({
    title = "Chats on " .. vim.fs.basename(path),
    when_empty = "No chat has read or edited this file",
    items = function()
      saving.flush_deferred()
      return service.store().chats_of_file(path)
    end,
    item = function(chat)
      chat.name, chat.time = chat.save_id, chat.updated_at
      chat.details = { chat.edited and { "edited", "mark" } or { "read", "snippet" } }
      return chat
    end,
  })
end

---@param first integer
---@param last integer
function M.lines(first, last)
  local path = current_file()
  if not path then
    return
  end
  local what = first == last and "line " .. first or ("lines %d to %d"):format(first, last)
  browse({
    title = "Who wrote " .. what,
    when_empty = "No chat is known to have written " .. what,
    items = function()
      return M.request(path, first, last)
    end,
    item = function(hit)
      local count = ("%d line%s"):format(#hit.lines, #hit.lines == 1 and "" or "s")
      hit.name, hit.time = hit.save_id .. "/" .. (hit.message_index or hit.prompt), hit.edited_at
      hit.details = { { hit.prompt, "snippet" }, first ~= last and { count, "tokens" } or nil }
      return hit
    end,
    preview = function(hit)
      return service.store().preview_turn(hit.save_id, hit.message_index)
    end,
  })
end

return M
