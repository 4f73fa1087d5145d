-- Keeps Rust's copy of a chat up to date, at a cost that follows what has changed. The host edits old messages in
-- place and says nothing, so each message has a shadow: a flat list of all that it held when it was last sent.
local native = require("codecompanion._extensions.history.native")
local notes = require("codecompanion._extensions.history.host.notes")

---@class CCH.Lua.Mirror
---@field copy CCH.Mirror
---@field private messages table[] those that the copy holds
---@field private shadows table<table, any[]> by message. Item 1 is its number in the copy, and 0 its note
local Mirror = {}
Mirror.__index = Mirror

local scratch = {}

---After the number come the message's keys and values, then `false`; then each table within it, followed likewise.
---Strings are shared and not copied.
---@param message table
---@param number integer
---@return any[]
local function shadow_of(message, number)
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
  -- A table that grows by itself takes up to twice the memory.
  local shadow = require("table.new")(size, 0)
  for at = 1, size do
    shadow[at], scratch[at] = scratch[at], nil
  end
  shadow[0], shadow[1] = notes.of[message], number
  return shadow
end

---@param current table a message
---@param shadow any[]
---@return boolean
local function is_unchanged(current, shadow)
  local at = 2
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

---@param copy? CCH.Mirror that of a stored chat
---@param messages? table[] just as they have come from it
---@return CCH.Lua.Mirror? mirror none without the library
function Mirror.new(copy, messages)
  local self = setmetatable({ copy = copy or native.get().mirror(), messages = {}, shadows = {} }, Mirror)
  for number, message in ipairs(messages or {}) do
    self.messages[number], self.shadows[message] = message, shadow_of(message, number)
  end
  return self.copy and self or nil
end

---@param chat table in the shape of its file
---@return true? ok
---@return string? err if it is past a limit, and then the copy stays as it was
function Mirror:update(chat)
  local parts, run, messages, shadows = {}, {}, chat.messages, self.shadows
  for number = 1, table.maxn(messages) do
    local message = messages[number]
    local shadow = shadows[message]
    if not shadow or shadow[0] ~= notes.of[message] or not is_unchanged(message, shadow) then
      run = {}
      parts[#parts + 1] = message ~= nil and message ~= vim.NIL and { message = message, note = notes.checked(message) } or nil
    elseif run.last == shadow[1] - 1 then
      run.last = shadow[1]
    else
      run = { first = shadow[1], last = shadow[1] }
      parts[#parts + 1] = run
    end
  end
  local fields = vim.tbl_extend("force", chat, { messages = false })
  local ok, err = self.copy:update(fields, parts)
  if ok then
    self:renumber(parts)
  end
  return ok, err
end

---@private
---@param parts table[] which the copy now holds
function Mirror:renumber(parts)
  local messages, shadows, count = {}, require("table.new")(0, #self.messages), 0
  for _, part in ipairs(parts) do
    for earlier = part.first or 0, part.last or 0 do
      local message = part.message or self.messages[earlier]
      local shadow = part.message and shadow_of(message, 0) or self.shadows[message]
      count = count + 1
      messages[count], shadows[message], shadow[1] = message, shadow, count
    end
  end
  self.messages, self.shadows = messages, shadows
end

return Mirror
