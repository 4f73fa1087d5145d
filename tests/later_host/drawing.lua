-- What v20 draws differently: the title as a heading, and a line for each tool call in place of its output.

local M = {}

local MARKS = vim.api.nvim_create_namespace("later_host.tool_calls")

local tool_calls = {}

function tool_calls.format_summary(opts)
  return ("**%s** %s"):format(opts.kind, opts.detail or "")
end

function tool_calls.mark(chat, opts)
  local mark = vim.api.nvim_buf_set_extmark(chat.bufnr, MARKS, opts.line_number - 1, 0, { right_gravity = false })
  chat.tool_call_marks[mark] = opts.call_id
end

local function show_details(chat)
  local row = vim.fn.line(".") - 1
  local mark = vim.api.nvim_buf_get_extmarks(chat.bufnr, MARKS, { row, 0 }, { row, -1 }, {})[1]
  local id = mark and chat.tool_call_marks[mark[1]]
  local details, agents = chat.tool_calls.http[id], chat.tool_calls.acp[id]
  if agents then
    vim.notify(("%s is %s"):format(agents.title, agents.status))
  elseif details then
    vim.notify(("%s gave: %s"):format(details.call["function"].name, details.output))
  end
end

function M.set_lines(bufnr, ...)
  local was_modifiable = vim.bo[bufnr].modifiable
  vim.bo[bufnr].modifiable = true
  vim.api.nvim_buf_set_lines(bufnr, ...)
  vim.bo[bufnr].modifiable = was_modifiable
end

local function draw_titles(Chat)
  local UI = require("codecompanion.interactions.chat.ui")
  local render, update = UI.render, Chat.update_metadata
  function UI.render(ui, ...)
    render(ui, ...)
    M.set_lines(ui.chat_bufnr, 0, 0, false, { "# " .. (ui.title or "Chat"), "" })
    Chat.buf_get_chat(ui.chat_bufnr).header_line = 3
    ui.has_heading = true
    ui:follow()
    return ui
  end
  function Chat:update_metadata()
    update(self)
    if self.ui.has_heading and vim.api.nvim_buf_is_loaded(self.bufnr) then
      M.set_lines(self.bufnr, 0, 1, false, { "# " .. (self.ui.title or "Chat") })
    end
  end
end

local function draw_tool_lines(Chat)
  package.loaded["codecompanion.interactions.chat.ui.tool_calls"] = tool_calls
  require("codecompanion.config").interactions.chat.keymaps.tool_call_details =
    { modes = { n = "K" }, description = "Details", callback = show_details }
  local add_output, set_system_prompt = Chat.add_tool_output, Chat.set_system_prompt
  function Chat:add_tool_output(tool, content)
    local call = tool.function_call
    local line = tool_calls.format_summary({ kind = tool.name })
    add_output(self, tool, content, "")
    local number = self:add_buf_message({ role = "llm", content = line }, { type = self.MESSAGE_TYPES.TOOL_MESSAGE })
    self.tool_calls.http[call.id or ""] = { call = call, output = content }
    if number then
      tool_calls.mark(self, { line_number = number, call_id = call.id or "" })
    end
  end
  -- The first method that a new chat calls.
  function Chat:set_system_prompt(...)
    self.tool_calls = self.tool_calls or { acp = {}, http = {} }
    self.tool_call_marks = self.tool_call_marks or {}
    return set_system_prompt(self, ...)
  end
end

local function mark_agents_calls()
  local Handler = require("codecompanion.interactions.chat.acp.handler")
  local process = Handler.process_tool_call
  function Handler:process_tool_call(call)
    local chat, id, lines = self.chat, call.toolCallId, vim.api.nvim_buf_line_count(self.chat.bufnr)
    chat.tool_calls.acp[id] = vim.tbl_extend("force", chat.tool_calls.acp[id] or {}, call)
    process(self, call)
    if vim.api.nvim_buf_line_count(chat.bufnr) > lines and self.ui_state[id] then
      tool_calls.mark(chat, { line_number = self.ui_state[id].line_number, call_id = id })
    end
  end
end

function M.install(Chat)
  draw_titles(Chat)
  draw_tool_lines(Chat)
  mark_agents_calls()
end

return M
