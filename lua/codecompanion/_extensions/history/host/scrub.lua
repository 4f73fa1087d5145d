-- Removes redacted secrets from an open chat too, so that they are neither shown nor sent again.
local annotations = require("codecompanion._extensions.history.host.annotations")
local input = require("codecompanion._extensions.history.host.compat.input")
local native = require("codecompanion._extensions.history.native")

local M = {}

---@param bufnr integer
---@param removed table
local function scrub_buffer(bufnr, removed)
  local lines = vim.api.nvim_buf_get_lines(bufnr, 0, -1, false)
  local found = assert(native.get().find_removed(removed, table.concat(lines, "\n")))
  local row, start = 0, 0
  ---Converts a byte offset to a row and a column. Offsets must be passed in ascending order.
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
    -- Keep the line count, since the host remembers the line number at which the prompt starts.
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
---@param state CCH.HostState
function M.new_lines(chat, state)
  for _, removed in ipairs(state.removed or {}) do
    scrub_buffer(chat.bufnr, removed)
  end
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@param removed table the secrets, as Rust knows them
function M.chat(chat, state, removed)
  state.removed = vim.list_extend(state.removed or {}, { removed })
  for number, masked in ipairs(assert(native.get().without_removed(removed, chat.messages))) do
    local message = chat.messages[number]
    if masked then
      message.content, message.reasoning, message.tools = masked.content, masked.reasoning, masked.tools
      -- Keep the annotation valid for the new content. Each save masks the secrets in it.
      if annotations.of[message] then
        annotations.set(message, {})
      end
    end
  end
  -- Also scrub a queued prompt, and the tool calls that v20's `K` shows.
  chat._btw, chat.tool_calls = scrubbed(chat._btw, removed), scrubbed(chat.tool_calls, removed)
  for _, bufnr in ipairs({ chat.bufnr, input.buffer(chat) }) do
    if vim.api.nvim_buf_is_loaded(bufnr) then
      scrub_buffer(bufnr, removed)
    end
  end
end

return M
