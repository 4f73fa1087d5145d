-- Keeps the cursor and folds of closed chats in Neovim's state folder, so that reading a chat never rewrites its file.
local log = require("codecompanion._extensions.history.log")
local view = require("codecompanion._extensions.history.host.view")

local M = {}

local MAX_VIEWS = 200

---@return string
local function path()
  return vim.fs.joinpath(vim.fn.stdpath("state") --[[@as string]], "codecompanion-history", "views.json")
end

---@return { id: string, view: CCH.View }[] newest first
local function read()
  local ok, all = pcall(function()
    return vim.json.decode(table.concat(vim.fn.readfile(path())))
  end)
  return ok and vim.islist(all) and all or {}
end

---@param tracked CCH.Tracked
local function save(tracked)
  local now, before = tracked.is_stored and view.read(tracked.chat, tracked.host), read()
  local all = vim.tbl_filter(function(kept)
    return type(kept) == "table" and kept.id ~= tracked.id
  end, before)
  if now then
    table.insert(all, 1, { id = tracked.id, view = now })
  end
  if not vim.deep_equal(all, before) then
    vim.fn.mkdir(vim.fs.dirname(path()), "p")
    vim.fn.writefile({ vim.json.encode(vim.list_slice(all, 1, MAX_VIEWS)) }, path(), "S")
  end
end

---@param tracked CCH.Tracked
local function restore(tracked)
  for _, kept in ipairs(read()) do
    if kept.id == tracked.id then
      return view.restore(tracked.chat, tracked.host, kept.view)
    end
  end
end

---Errors are only logged: a lost cursor position is not worth a message.
---@param step fun(tracked: CCH.Tracked)
---@return fun(tracked: CCH.Tracked)
local function logging_errors(step)
  return function(tracked)
    local ok, err = pcall(step, tracked)
    if not ok then
      log.write("the view of %s is lost: %s", tracked.id, err)
    end
  end
end

M.save, M.restore = logging_errors(save), logging_errors(restore)

return M
