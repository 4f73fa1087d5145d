-- Takes secrets that have left the store out of a live chat too, so that they are neither shown nor sent again.
local input = require("codecompanion._extensions.history.host.compat.input")
local native = require("codecompanion._extensions.history.native")
local annotations = require("codecompanion._extensions.history.host.annotations")

local M = {}

---@param bufnr integer
---@param removed table
local function scrub_buffer(bufnr, removed)
  local lines = vim.api.nvim_buf_get_lines(bufnr, 0, -1, false)
  local found = assert(native.get().find_removed(removed, table.concat(lines, "\n")))
  local row, start = 0, 0
  ---Offsets come in order.
  local function place(offset)
    while offset > start + #lines[row + 1] do
      row, start = row + 1, start + #lines[row + 1] + 1
    end
    return { row, offset - start }
  end
  local edits = vim.tbl_map(function(secret)
    return { from = place(secret[1]), to = place(secret[2]), label = secret[3] }
  end, found)

  local options = vim.bo[bufnr]
  local modifiable, undolevels = options.modifiable, options.undolevels
  -- `u` must not bring a secret back.
  options.modifiable, options.undolevels = true, -1
  for edit in vim.iter(edits):rev() do
    -- As many lines as before, since the host remembers where the prompt starts by its number.
    local label = vim.split(edit.label .. ("\n"):rep(edit.to[1] - edit.from[1]), "\n")
    vim.api.nvim_buf_set_text(bufnr, edit.from[1], edit.from[2], edit.to[1], edit.to[2], label)
  end
  options.modifiable, options.undolevels = modifiable, undolevels
end

---@param value any
---@param removed table
---@return any value a table is changed in place
local function scrubbed(value, removed)
  if type(value) == "string" then
    for secret in vim.iter(assert(native.get().find_removed(removed, value))):rev() do
      value = value:sub(1, secret[1]) .. secret[3] .. value:sub(secret[2] + 1)
    end
  end
  for key, item in pairs(type(value) == "table" and value or {}) do
    value[key] = scrubbed(item, removed)
  end
  return value
end

---@param chat CCH.Chat
---@param removed table the secrets, as Rust knows them
function M.chat(chat, removed)
  for number, masked in ipairs(assert(native.get().without_removed(removed, chat.messages))) do
    local message = chat.messages[number]
    if masked then
      message.content, message.reasoning, message.tools = masked.content, masked.reasoning, masked.tools
      -- It still looks as it did. Each save masks the note.
      if annotations.of[message] then
        annotations.set(message, {})
      end
    end
  end
  -- A prompt that is queued, and what v20's `K` shows of each tool call.
  chat._btw, chat.tool_calls = scrubbed(chat._btw, removed), scrubbed(chat.tool_calls, removed)
  for _, bufnr in ipairs({ chat.bufnr, input.buffer(chat) }) do
    if vim.api.nvim_buf_is_loaded(bufnr) then
      scrub_buffer(bufnr, removed)
    end
  end
end

return M
