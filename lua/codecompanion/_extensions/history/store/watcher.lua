-- Notices files that appear, change or vanish outside this Neovim, without polling.
local M = {}

local FOLDERS = { "chats", "agents", "summaries", "archive" }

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

---Watches the nearest folder above `path` that exists, since only that can see `path` appear.
---@param name string
---@param path string
---@param on_event fun() runs when a folder on the way to `path` comes or goes
local function watch_above(name, path, on_event)
  local below = path
  for folder in vim.fs.parents(path) do
    if vim.uv.fs_stat(folder) then
      local names = { vim.fs.basename(below), vim.fs.basename(folder) }
      watch(name, folder, function(file)
        if vim.list_contains(names, file) then
          on_event()
        end
      end)
      -- `mkdir -p` may have made the next one before the watch began.
      if below ~= path and vim.uv.fs_stat(below) then
        watch_above(name, path, on_event)
      end
      return
    end
    below = folder
  end
end

---@param root string
---@param changed fun(folder: string, file: string?) called in a fast context; no file means any
function M.start(root, changed)
  local target = root
  local function watch_folder(folder)
    watch(folder, vim.fs.joinpath(root, folder), function(file)
      changed(folder, file)
    end)
  end
  -- A watch ends with its folder, and folders come and go: git removes empty ones, and a backup replaces them all.
  local function watch_all()
    local function replaced()
      watch_all()
      changed("chats", nil)
    end
    target = vim.uv.fs_realpath(root) or target
    watch_above("above", root, replaced)
    if target ~= root then
      watch_above("above the link's target", target, replaced)
    end
    watch("root", root, function(file)
      if vim.list_contains(FOLDERS, file) then
        watch_folder(file)
        changed(file --[[@as string]], nil)
      end
    end)
    vim.iter(FOLDERS):each(watch_folder)
  end
  watch_all()
end

return M
