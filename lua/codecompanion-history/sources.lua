-- The files that the native library and `cc-history` are made from, and the hash that names a build of them.
local M = {}

---Excludes hidden files, editors' backups and each crate's tests.
---@param name string relative to `crates/`
---@return boolean
local function is_source(name)
  return not (name:find("^[^/]+/tests$") or ("/" .. name):find("/%.") or vim.endswith(name, "~"))
end

---@param root string the plugin's folder
---@return string[] names relative to `root`, sorted
function M.list(root)
  local names = { ".cargo/config.toml", "Cargo.lock", "Cargo.toml" }
  -- Despite its name, `skip` says which folders to enter.
  for name, kind in vim.fs.dir(root .. "/crates", { depth = math.huge, skip = is_source }) do
    if kind ~= "directory" and is_source(name) then
      table.insert(names, "crates/" .. name)
    end
  end
  table.sort(names)
  return names
end

---A hash of the sources that is the same on every system, whichever line endings git has checked out.
---@param root string the plugin's folder
---@return string
function M.hash(root)
  local lines = {}
  for _, name in ipairs(M.list(root)) do
    local file = io.open(root .. "/" .. name, "rb")
    if file then
      local text = file:read("*a"):gsub("\r\n", "\n")
      file:close()
      -- In Neovim 0.11, `sha256` refuses a NUL.
      table.insert(lines, name .. " " .. vim.fn.sha256(vim.base64.encode(text)))
    end
  end
  return vim.fn.sha256(table.concat(lines, "\n")):sub(1, 16)
end

return M
