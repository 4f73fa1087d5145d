-- Notices files that appear, change or vanish outside this Neovim, without polling.
local M = {}

local FOLDERS = { "chats", "agents", "summaries", "archive" }

---@type table<string, uv.uv_fs_event_t>
local handles = {}

---A folder that cannot be watched is still checked before each listing.
---@param name string
---@param path string
---@param on_event fun(file: string?, is_move: boolean?) no file means any; a move is also an arrival or a removal
---@return boolean exists
local function watch(name, path, on_event)
  if handles[name] then
    handles[name]:close()
  end
  local handle = assert(vim.uv.new_fs_event())
  handles[name] = handle
  local _, _, failure = handle:start(path, {}, function(err, file, events)
    -- Windows reports a removed folder by an error or by its whole path, again and again until the watch ends.
    if err or (jit.os == "Windows" and file and file:find("\\")) then
      return handle:stop()
    end
    on_event(file, events.rename)
  end)
  return failure ~= "ENOENT" and failure ~= "ENOTDIR"
end

---Like `watch`, for certain folders coming or going. Windows also reports each write inside them, as a change.
---@param name string
---@param path string
---@param folders string[]
---@param on_move fun(folder: string?) none means any
---@return boolean exists
local function watch_moves(name, path, folders, on_move)
  return watch(name, path, function(file, is_move)
    if not file or (is_move and vim.list_contains(folders, file)) then
      on_move(file)
    end
  end)
end

---Watches the nearest folder above `path` that exists, since only that can see `path` appear.
---@param name string
---@param path string
---@param on_event fun() runs when a folder on the way to `path` comes or goes
local function watch_above(name, path, on_event)
  local below = path
  for folder in vim.fs.parents(path) do
    -- Only the watch can say whether it exists: it may go between a look and the watch's start.
    if watch_moves(name, folder, { vim.fs.basename(below), vim.fs.basename(folder) }, on_event) then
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
    target = vim.fs.normalize(vim.uv.fs_realpath(root) or target, { expand_env = false })
    watch_above("above", root, replaced)
    if target ~= root then
      watch_above("above the link's target", target, replaced)
    end
    watch_moves("root", root, FOLDERS, function(folder)
      vim.iter(folder and { folder } or FOLDERS):each(watch_folder)
      changed(folder or "chats", nil)
    end)
    vim.iter(FOLDERS):each(watch_folder)
  end
  watch_all()
end

return M
