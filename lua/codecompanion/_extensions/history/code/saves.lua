-- Reports the user's saves, with each file as it was just before and just after, so that none is taken for a chat's.
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")

local M = {}

local GROUP = "CodeCompanionHistorySaves"
local safely = notify.protected("A save could not be told from a chat's edits: ")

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
        safely(handle, event.match)
      end,
    })
  end
  on({ "BufWritePre", "FileWritePre", "FileAppendPre" }, function(path)
    saving[path] = is_wanted() and native.get().begin_save(path) or nil
  end)
  on({ "BufWritePost", "FileWritePost", "FileAppendPost" }, function(path)
    local save = saving[path] and assert(native.get().end_save(saving[path]))
    saving[path] = nil
    if save then
      service.store().catch_up_with(save)
      saved(save)
    end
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
