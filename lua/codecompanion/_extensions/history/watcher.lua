-- Notices files that appear, change or vanish outside this Neovim, without polling.
local M = {}

local SHELVES = { "chats", "summaries", "archive" }

---@type table<string, uv.uv_fs_event_t>
local handles = {}

---A folder that cannot be watched is still checked before each listing.
---@param name string
---@param path string
---@param on_event fun(file: string?)
local function watch(name, path, on_event)
  if handles[name] then
    handles[name]:close()
  end
  handles[name] = assert(vim.uv.new_fs_event())
  handles[name]:start(path, {}, function(_, file)
    on_event(file)
  end)
end

---@param root string
---@param changed fun(shelf: CCH.Shelf, file: string?) called in a fast context; no file means any
function M.start(root, changed)
  local function watch_shelf(shelf)
    watch(shelf, vim.fs.joinpath(root, shelf), function(file)
      changed(shelf, file)
    end)
  end
  vim.iter(SHELVES):each(watch_shelf)
  -- git removes a folder that it has emptied, and a watch ends with its folder.
  watch("root", root, function(file)
    if vim.list_contains(SHELVES, file) then
      watch_shelf(file)
      changed(file --[[@as CCH.Shelf]], nil)
    end
  end)
end

return M
