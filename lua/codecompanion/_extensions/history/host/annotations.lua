-- A message's annotation is what we know of it beyond the host's fields: its time, typed text and screen lines. It is
-- kept outside the message, so that no adapter can send it.
local M = {}

---Annotations are replaced and never mutated, so that a save can detect a change by identity.
---@type table<table, table> by message
M.of = setmetatable({}, { __mode = "k" })

---Each message's content when its annotation was last set.
local contents = setmetatable({}, { __mode = "k" })

---@param message table
---@param fields table to add to its annotation; `false` removes one
function M.set(message, fields)
  local annotation = vim.tbl_extend("force", M.of[message] or {}, fields)
  for name, value in pairs(fields) do
    annotation[name] = value or nil
  end
  contents[message] = message.content
  if not vim.deep_equal(annotation, M.of[message]) then
    M.of[message] = annotation
  end
end

---A message's annotation, less the typed text and screen lines if the message has been rewritten since.
---@param message table
---@return table?
function M.checked(message)
  if M.of[message] and contents[message] ~= message.content then
    M.set(message, { typed = false, screen = false, folds = false, marks = false, calls = false })
  end
  return M.of[message] and next(M.of[message]) and M.of[message] or nil
end

---Moves the annotations out of the `history` field of messages that have come from Rust.
---@param messages table[]
---@return table[] messages
function M.detach(messages)
  for _, message in ipairs(messages) do
    if type(message.history) == "table" then
      M.of[message], contents[message], message.history = message.history, message.content, nil
    end
  end
  return messages
end

---@param originals table[]
---@param copies table[] of some of them, in order
function M.copy_to_fork(originals, copies)
  local left = vim.iter(originals):filter(M.checked)
  local original = left:next()
  for _, copy in ipairs(copies) do
    if original and copy.role == original.role and copy.content == original.content then
      M.set(copy, M.of[original])
      original = left:next()
    end
  end
end

return M
