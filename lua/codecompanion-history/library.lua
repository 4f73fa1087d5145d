-- Where the native library belongs. Its name carries a hash of its source, so an update never writes over a
-- library that a running Neovim has mapped, and one left from older sources is never loaded.
local M = {}

---The plugin's folder.
M.root = vim.fs.normalize(vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h:h"))

M.suffix = ({ Windows = ".dll", OSX = ".dylib" })[jit and jit.os] or ".so"

---@return string[] files that go into the library, relative to the root
local function sources()
  local files = { "Cargo.lock", "Cargo.toml" }
  for _, crate in ipairs({ "crates/core/", "crates/nvim/" }) do
    table.insert(files, crate .. "Cargo.toml")
    for name in vim.fs.dir(vim.fs.joinpath(M.root, crate, "src"), { depth = 8 }) do
      if vim.endswith(name, ".rs") then
        table.insert(files, crate .. "src/" .. name)
      end
    end
  end
  table.sort(files)
  return files
end

---@return string path of the library built from the sources now on disk
function M.path()
  local texts = {}
  for _, name in ipairs(sources()) do
    local file = io.open(vim.fs.joinpath(M.root, name), "rb")
    if file then
      table.insert(texts, file:read("*a"))
      file:close()
    end
  end
  local hash = vim.fn.sha256(table.concat(texts)):sub(1, 16)
  return vim.fs.joinpath(M.root, "lib", "codecompanion_history-" .. hash .. M.suffix)
end

---@param path string
---@return number
local function modified(path)
  local time = (vim.uv.fs_stat(path) or {}).mtime
  return time and time.sec + time.nsec / 1e9 or 0
end

---Like `path`, and without reading the sources if the only library there is was built after they last changed.
---@return string
function M.find()
  local built = vim.iter(vim.fs.dir(M.root .. "/lib")):totable()
  local only = #built == 1 and M.root .. "/lib/" .. built[1][1]
  local built_at = only and modified(only)
  local is_current = only
    and vim.iter(sources()):all(function(name)
      return modified(M.root .. "/" .. name) < built_at
    end)
  return is_current and only or M.path()
end

---@return string command that builds it, for messages
function M.build_command()
  return "nvim -l " .. vim.fn.shellescape(vim.fs.joinpath(M.root, "build.lua"))
end

return M
