-- v20 shows a tool call as one line, on which `K` opens the arguments and the output. Earlier hosts show the output.
local compat = require("codecompanion._extensions.history.host.compat")

local M = {}

local HOST_MODULE = "interactions.chat.ui.tool_calls"

---@return "lines"|"output" see `ToolStyle` in `crates/core/src/render/buffer.rs`
function M.style()
  return compat.module(HOST_MODULE) and "lines" or "output"
end

---@class CCH.CallLine
---@field line integer from 1, within the lines that it belongs to
---@field id string
---@field name? string
---@field detail? string
---@field call? table
---@field output? string
---@field agent? table an agent's call

---@param shown CCH.CallLine
---@return string
function M.text(shown)
  local summary = assert(compat.module(HOST_MODULE)).format_summary({ kind = shown.name, detail = shown.detail })
  return type(summary) == "table" and summary.text or summary
end

---@param chat CCH.Chat
---@param offset integer lines to skip
---@param count integer lines to look at
---@return CCH.CallLine[]
function M.read(chat, offset, count)
  local calls = {}
  for name, namespace in pairs(chat.tool_call_marks and count > 0 and vim.api.nvim_get_namespaces() or {}) do
    local from, to = { offset, 0 }, { offset + count - 1, -1 }
    local is_hosts = vim.endswith(name, "tool_calls")
    for _, mark in ipairs(is_hosts and vim.api.nvim_buf_get_extmarks(chat.bufnr, namespace, from, to, {}) or {}) do
      local id = chat.tool_call_marks[mark[1]]
      calls[#calls + 1] = id and { line = mark[2] - offset + 1, id = id, agent = vim.deepcopy(chat.tool_calls.acp[id]) }
    end
  end
  return calls
end

---Registers tool calls with the host for lines that have just been drawn, so that `K` works on them.
---@param chat CCH.Chat
---@param offset integer lines above them
---@param count integer lines that were drawn
---@param calls CCH.CallLine[]
function M.link(chat, offset, count, calls)
  for _, shown in ipairs(chat.tool_calls and calls or {}) do
    local known, id = chat.tool_calls, shown.id
    -- Some providers give calls no ids, and others count from 0 in every turn.
    if known.http[id] or known.acp[id] then
      id = ("%s-%d"):format(id, #chat.tool_call_marks + 1)
    end
    if type(shown.agent) == "table" then
      known.acp[id] = shown.agent
    elseif type(shown.call) == "table" then
      known.http[id] = { call = shown.call, output = type(shown.output) == "string" and shown.output or nil }
    end
    if shown.line >= 1 and shown.line <= count then
      assert(compat.module(HOST_MODULE)).mark(chat, { line_number = offset + shown.line, call_id = id })
    end
  end
end

return M
