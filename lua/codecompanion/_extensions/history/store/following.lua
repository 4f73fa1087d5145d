-- Withdraws the agents that an earlier start has left for `cc-history` to follow. `ops/following.rs` owns the files,
-- but a setup with no `agents` must not load the library.
local M = {}

---@param path string
---@return table?
local function read(path)
  local is_read, part = pcall(function()
    return vim.json.decode(table.concat(vim.fn.readfile(path)))
  end)
  return is_read and type(part) == "table" and part or nil
end

---@param path string
---@param options CCH.Options
local function blank(path, options)
  if options.record_edits then
    return assert(os.remove(path))
  end
  -- The agents that `connect` follows still need this option.
  local part = '{"store":%s,"agents":[],"exclude":[],"record_edits":false}'
  local temporary = ("%s.%d"):format(path, vim.uv.os_getpid())
  vim.fn.writefile({ part:format(vim.json.encode(options.dir_to_save)) }, temporary)
  assert(vim.uv.fs_rename(temporary, path))
end

---@param folder string has a folder for each store
---@param options CCH.Options
function M.withdraw(folder, options)
  for key in vim.fs.dir(folder) do
    local path = vim.fs.joinpath(folder, key, "editor.json")
    local part = read(path)
    local wanted = { store = options.dir_to_save, agents = {}, exclude = {}, record_edits = options.record_edits }
    if part and part.store == wanted.store and not vim.deep_equal(part, wanted) then
      local is_done, cause = pcall(blank, path, options)
      if not is_done then
        require("codecompanion._extensions.history.notify").warn("`cc-history` still follows your agents: " .. cause)
      end
    end
  end
end

return M
