-- Writes a chat to a recovery folder when Rust cannot save it: the library is missing, or the chat exceeds a limit.
local M = {}

---A deep copy without cycles and without values that JSON cannot hold.
---@param value any
---@param ancestors table<table, true>
---@return any
local function encodable(value, ancestors)
  local kind = type(value)
  if kind ~= "table" then
    local is_finite = kind == "number" and math.abs(value) < math.huge
    if kind == "string" or kind == "boolean" or is_finite or value == vim.NIL then
      return value
    end
  elseif not ancestors[value] then
    ancestors[value] = true
    local copy = vim.islist(value) and {} or vim.empty_dict()
    for key, field in pairs(value) do
      copy[key] = encodable(field, ancestors)
    end
    ancestors[value] = nil
    return copy
  end
end

---@return string
function M.new_id()
  return ("%d-%x%x"):format(os.time(), vim.uv.os_getpid(), vim.uv.hrtime() % 2 ^ 32)
end

---Writes the chat atomically, or raises an error.
---@param folder string
---@param id string
---@param chat table
function M.write(folder, id, chat)
  assert(id:match("^[^./\\%c][^/\\%c]*$"), ("%q is not a valid id"):format(id))
  local copy = encodable(chat, {})
  -- Only Rust can tell a credential from a setting, so drop every setting that could be one.
  for name, setting in pairs(copy.settings or {}) do
    if name ~= "model" and (type(setting) == "string" or type(setting) == "table") then
      copy.settings[name] = nil
    end
  end
  local path, text = vim.fs.joinpath(folder, id .. ".json"), vim.json.encode(copy)
  vim.fn.mkdir(folder, "p", "0700")
  local file = assert(vim.uv.fs_open(path .. ".tmp", "w", tonumber("600", 8)))
  local is_whole = vim.uv.fs_write(file, text) == #text and vim.uv.fs_fsync(file)
  vim.uv.fs_close(file)
  assert(is_whole, "cannot write " .. path)
  assert(vim.uv.fs_rename(path .. ".tmp", path))
end

return M
