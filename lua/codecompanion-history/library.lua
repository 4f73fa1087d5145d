-- Where the native library and `cc-history` belong. The library's name carries a hash of its sources, so an update
-- never writes over one that a running Neovim has mapped, and one left from older sources is never loaded.
local sources = require("codecompanion-history.sources")

local M = {}

local system = jit and jit.os

---The plugin's folder.
M.root = vim.fs.normalize(vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h:h"))

M.folder = M.root .. "/lib"

M.suffix = ({ Windows = ".dll", OSX = ".dylib" })[system] or ".so"

---The path of `cc-history`. It is the same after an update, so it can go on PATH and into an MCP client's settings.
M.program = M.root .. "/bin/cc-history" .. (system == "Windows" and ".exe" or "")

---@return string? path of `cc-history`, which a packager may have put elsewhere
function M.find_program()
  local path = vim.fn.executable(M.program) == 1 and M.program or vim.fn.exepath("cc-history")
  return path ~= "" and path or nil
end

---@return string path of the library built from the sources now on disk
function M.path()
  return M.folder .. "/codecompanion_history-" .. sources.hash(M.root) .. M.suffix
end

---@return string[] paths of the libraries that are there, whatever their sources
function M.installed()
  local paths = {}
  for name in vim.fs.dir(M.folder) do
    if vim.endswith(name, M.suffix) then
      table.insert(paths, M.folder .. "/" .. name)
    end
  end
  return paths
end

---@param path string
---@return number
local function modified(path)
  local time = (vim.uv.fs_stat(path) or {}).mtime
  return time and time.sec + time.nsec / 1e9 or 0
end

---Like `path`, but skips hashing the sources if the only installed library is newer than all of them.
---@return string
function M.find()
  local installed = M.installed()
  local installed_at = #installed == 1 and modified(installed[1])
  local is_current = installed_at
    and vim.iter(sources.list(M.root)):all(function(name)
      -- `getftime` is quicker, but has only whole seconds.
      local path = M.root .. "/" .. name
      return vim.fn.getftime(path) + 1 < installed_at or modified(path) < installed_at
    end)
  return is_current and installed[1] or M.path()
end

---@return string command that installs it, for messages
function M.build_command()
  return "nvim -l " .. vim.fn.shellescape(M.root .. "/build.lua")
end

return M
