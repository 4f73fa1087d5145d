-- Carries Lua values between two processes of the same Neovim, with functions as bytecode.

local M = {}

local function map(value, convert)
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = convert(item)
  end
  return next(copy) and copy or value
end

local function pack(value)
  if type(value) == "function" then
    local upvalue = debug.getupvalue(value, 1)
    if upvalue then
      error(("a function sent to Neovim cannot use the outer local `%s`: pass it as an argument"):format(upvalue), 0)
    end
    return { bytecode = string.dump(value) }
  end
  return type(value) == "table" and map(value, pack) or value
end

local function revive(value)
  if type(value) ~= "table" then
    return value
  end
  return value.bytecode and assert(loadstring(value.bytecode)) or map(value, revive)
end

---@return string
function M.encode(...)
  local values = {}
  for index = 1, select("#", ...) do
    values[index] = { value = pack((select(index, ...))) }
  end
  return vim.mpack.encode(values)
end

---@return any ... What was given to `encode`, nils included.
function M.decode(bytes)
  local boxes, values = vim.mpack.decode(bytes), {}
  for index, box in ipairs(boxes) do
    values[index] = revive(box.value)
  end
  return unpack(values, 1, #boxes)
end

return M
