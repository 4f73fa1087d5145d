-- Reports the user's saves, with each file as it was just before and just after, so that none is taken for a chat's.
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")

local M = {}

local GROUP = "CodeCompanionHistorySaves"
local safely = notify.protected("A save could not be told from a chat's edits: ")

---By buffer: how often it is known to have been written, and its `changedtick` then.
---@type table<integer, { tick: integer, writes: integer }>
local counts = {}

---@param bufnr integer
---@return boolean has_risen whether the buffer has been written since it was last counted
local function count_writes(bufnr)
  local known, tick = counts[bufnr], vim.api.nvim_buf_get_changedtick(bufnr)
  if known and known.tick == tick then
    return false
  end
  counts[bufnr] = { tick = tick, writes = vim.fn.undotree(bufnr).save_last }
  return counts[bufnr].writes > (known and known.writes or 0)
end

---@type table<string, table<string, true>> for each command that is running, the files that have been saved unseen
local listeners = setmetatable({}, { __mode = "v" })

---Finds the saves that fired no event, as those of `:noautocmd` and of most autosaving autocommands do not.
function M.find_unseen()
  for _, bufnr in ipairs(vim.api.nvim_list_bufs()) do
    if vim.api.nvim_buf_is_loaded(bufnr) and vim.bo[bufnr].buftype == "" and count_writes(bufnr) then
      for _, paths in pairs(listeners) do
        paths[vim.api.nvim_buf_get_name(bufnr)] = true
      end
    end
  end
end

---@return table<string, true> paths gains what `find_unseen` finds from now on
function M.collect_unseen()
  M.find_unseen()
  local paths = {}
  listeners[tostring(paths)] = paths
  return paths
end

---Replaces any earlier watch.
---@param is_wanted fun(): boolean
---@param saved fun(save: CCH.Observed)
function M.watch(is_wanted, saved)
  local group = vim.api.nvim_create_augroup(GROUP, {})
  ---@type table<string, CCH.Save> by path
  local saving = {}
  local function on(events, handle)
    vim.api.nvim_create_autocmd(events, {
      group = group,
      desc = "Keep saves out of a chat's edits",
      callback = function(event)
        safely(handle, event.match, event.buf)
      end,
    })
  end
  on({ "BufWritePre", "FileWritePre", "FileAppendPre" }, function(path)
    saving[path] = is_wanted() and native.get().begin_save(path) or nil
    if saving[path] then
      M.find_unseen()
    end
  end)
  on({ "BufWritePost", "FileWritePost", "FileAppendPost" }, function(path, bufnr)
    local save = saving[path] and assert(native.get().end_save(saving[path]))
    saving[path] = nil
    if save then
      count_writes(bufnr)
      service.store().catch_up_with(save)
      saved(save)
    end
  end)
  -- An undo file brings the count of earlier writes.
  on("BufReadPost", function(_, bufnr)
    if not counts[bufnr] and is_wanted() then
      count_writes(bufnr)
    end
  end)
  on("BufUnload", function(_, bufnr)
    if next(listeners) then
      M.find_unseen()
    end
    counts[bufnr] = nil
  end)
  -- A write that fails has no event.
  on("SafeState", function()
    for path, save in pairs(saving) do
      saving[path] = nil
      native.get().drop_save(save)
    end
  end)
end

return M
