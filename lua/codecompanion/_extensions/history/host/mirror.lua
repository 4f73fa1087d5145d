-- Keeps Rust's copy of a chat up to date by sending only changed messages. The host edits old messages in place with no
-- event, so changes are found by comparing each message with its "shadow": a flat list of its last sent contents.
local annotations = require("codecompanion._extensions.history.host.annotations")
local native = require("codecompanion._extensions.history.native")

---@class CCH.Lua.Mirror
---@field copy CCH.Mirror
---@field private shadows any[][] one for each message in the copy. Index 0 of each is the message's annotation
local Mirror = {}
Mirror.__index = Mirror

local scratch = {}

---Flattens a message: each table in it, then that table's keys and values, then `false`. Strings are not copied.
---@param message table
---@return any[]
local function shadow_of(message)
  local tables, seen, size = { message }, { [message] = true }, 0
  for _, current in ipairs(tables) do
    size = size + 1
    scratch[size] = current
    for key, value in pairs(current) do
      scratch[size + 1], scratch[size + 2], size = key, value, size + 2
      if type(value) == "table" and not seen[value] then
        seen[value], tables[#tables + 1] = true, value
      end
    end
    size = size + 1
    scratch[size] = false
  end
  -- Preallocated, since a table that grows takes up to twice the memory.
  local shadow = require("table.new")(size, 0)
  for at = 1, size do
    shadow[at], scratch[at] = scratch[at], nil
  end
  shadow[0] = annotations.of[message]
  return shadow
end

---@param message any
---@param shadow any[]?
---@return boolean
local function is_unchanged(message, shadow)
  if not shadow or shadow[1] ~= message or shadow[0] ~= annotations.of[message] then
    return false
  end
  local current, at = message, 2
  repeat
    for key, value in pairs(current) do
      if shadow[at] ~= key or shadow[at + 1] ~= value then
        return false
      end
      at = at + 2
    end
    if shadow[at] ~= false then
      return false
    end
    current, at = shadow[at + 1], at + 2
  until not current
  return true
end

---@param copy? CCH.Mirror a stored chat's
---@param messages? table[] the messages of `copy`, unchanged
---@return CCH.Lua.Mirror? mirror nil without the library
function Mirror.new(copy, messages)
  copy = copy or native.get().mirror()
  return copy and setmetatable({ copy = copy, shadows = vim.tbl_map(shadow_of, messages or {}) }, Mirror)
end

---@param chat table in the shape of its file
---@return true? ok
---@return string? err if the chat exceeds a limit; the copy is then unchanged
function Mirror:update(chat)
  local messages, shadows, kept = chat.messages, self.shadows, 0
  while is_unchanged(messages[kept + 1], shadows[kept + 1]) do
    kept = kept + 1
  end
  local parts = self:parts_after(kept, messages)
  local fields = vim.tbl_extend("force", chat, { messages = false })
  local ok, err = self.copy:update(fields, vim.list_extend(kept > 0 and { { first = 1, last = kept } } or {}, parts))
  if ok then
    self:update_shadows(kept, parts)
  end
  return ok, err
end

---Describes the messages after the first `kept`: new or changed ones in full, and unchanged ones as ranges of the copy.
---@private
---@param kept integer
---@param messages any[]
---@return ({ message: table }|{ first: integer, last: integer })[]
function Mirror:parts_after(kept, messages)
  local parts, run, numbers = {}, {}, {}
  for number = kept + 1, #self.shadows do
    numbers[self.shadows[number][1]] = number
  end
  for at = kept + 1, table.maxn(messages) do
    local message = messages[at]
    local number = numbers[message]
    if not is_unchanged(message, self.shadows[number]) then
      run = {}
      local is_present = message ~= nil and message ~= vim.NIL
      parts[#parts + 1] = is_present and { message = message, annotation = annotations.checked(message) } or nil
    elseif run.last == number - 1 then
      run.last = number
    else
      run = { first = number, last = number }
      parts[#parts + 1] = run
    end
  end
  return parts
end

---@private
---@param kept integer
---@param parts table[] which the copy now holds after its first `kept` messages
function Mirror:update_shadows(kept, parts)
  local shadows, rest = self.shadows, {}
  for _, part in ipairs(parts) do
    vim.list_extend(rest, part.message and { shadow_of(part.message) } or shadows, part.first, part.last)
  end
  for at = 1, math.max(#rest, #shadows - kept) do
    shadows[kept + at] = rest[at]
  end
end

return Mirror
