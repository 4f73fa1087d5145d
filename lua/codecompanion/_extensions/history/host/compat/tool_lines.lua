-- v21 shows a tool call as one line, on which `K` opens the arguments and the output. Earlier hosts show the output.
local M = {}

---@return table?
local function host_lines()
  local exists, module = pcall(require, "codecompanion.interactions.chat.ui.tool_calls")
  return exists and module or nil
end

---@return "lines"|"output" see `ToolStyle` in `crates/core/src/chat/restore.rs`
function M.style()
  return host_lines() and "lines" or "output"
end

---@param shown CCH.Shown a call
---@return string
function M.text(shown)
  local summary = assert(host_lines()).format_summary({ kind = shown.name, detail = shown.detail })
  return type(summary) == "table" and summary.text or summary
end

---Ties each call to its line in a buffer that has just been drawn.
---@param chat CCH.Chat
---@param page CCH.Shown[] what stands first in it
function M.link(chat, page)
  local calls = vim.tbl_filter(function(piece)
    return piece.call
  end, page)
  local lines, number = calls[1] and vim.api.nvim_buf_get_lines(chat.bufnr, 0, -1, false) or {}, 0
  local count = calls[1] and vim.tbl_count(chat.tool_calls.http)
  for nth, shown in ipairs(calls) do
    -- Some providers give calls no ids, and others count from 0 in every turn.
    local id = chat.tool_calls.http[shown.id] and ("%s-%d"):format(shown.id, count + nth) or shown.id
    chat.tool_calls.http[id] = { call = shown.call, output = type(shown.output) == "string" and shown.output or nil }
    local text = M.text(shown)
    repeat
      number = number + 1
    until number > #lines or lines[number] == text
    if lines[number] then
      assert(host_lines()).mark(chat, { line_number = number, call_id = id })
    end
  end
end

return M
