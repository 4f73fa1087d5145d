-- Writes a chat that Rust cannot take, because the library is missing or the chat is past a limit, to a recovery folder.
local M = {}

---A copy that JSON can hold.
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

---Raises an error if it cannot.
---@param folder string
---@param id string
---@param chat table
function M.write(folder, id, chat)
  assert(id:match("^[^./\\%c][^/\\%c]*$"), ("%q is not a valid id"):format(id))
  local copy = encodable(chat, {})
  -- Telling a credential from a setting is Rust's job, so only what cannot be one is kept.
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
