-- The methods of a chat that make up a turn: prompt, request, reply, tool results.

local adapters = require("codecompanion.adapters")
local fire = require("codecompanion.fire")
local http = require("codecompanion.http")

local Turn = {}

function Turn:submit()
  if self.current_request then
    return
  end
  local prompt = self.ui:prompt()
  self.context:drop_unlisted()
  self.context:send_synced_buffers()
  self.tools:refresh()
  self:add_message({ role = "user", content = self.context:expand(self.tools:expand(prompt)) })
  self.header_line = vim.api.nvim_buf_line_count(self.bufnr) + 2
  self:request()
end

function Turn:checkpoint()
  self:dispatch("on_checkpoint")
end

function Turn:request()
  self:checkpoint()
  local payload = { messages = vim.list_slice(self.messages), tools = { self.tool_registry.schemas } }
  self:dispatch("on_submitted", { payload = payload })
  local schemas, text, calls = vim.tbl_values(payload.tools[1] or {}), "", {}
  local request = { stream = true, messages = payload.messages, tools = schemas[1] and schemas }
  self.current_request = http.send(self.adapter, vim.tbl_extend("force", self.settings, request), {
    delta = function(delta)
      vim.list_extend(calls, delta.tool_calls or {})
      if delta.content then
        text = text .. delta.content
        self:add_buf_message({ role = "llm", content = delta.content }, { type = self.MESSAGE_TYPES.LLM_MESSAGE })
      end
    end,
    done = function()
      self:done(vim.trim(text), calls)
    end,
    error = function(err)
      vim.notify("Error: " .. err.message, vim.log.levels.ERROR)
      self:done(vim.trim(text), {})
    end,
  })
  self.ui:write("llm", "")
  fire("ChatSubmitted", self)
end

function Turn:done(text, calls)
  self.current_request = nil
  if not vim.api.nvim_buf_is_valid(self.bufnr) then
    return
  end
  fire("RequestFinished", self)
  for _, message in ipairs(self.messages) do
    message._meta.sent = message.role == "user" or nil
  end
  if text ~= "" then
    self:add_message({ role = "llm", content = text })
  end
  if calls[1] then
    self:add_message({ role = "llm", tools = { calls = calls } }, { visible = false })
    fire("ToolsStarted", self)
    return self.tools:execute(calls, 1)
  end
  self:checkpoint()
  self.cycle = self.cycle + 1
  self.ui:write("user", "")
  self.context:render()
  self:dispatch("on_ready")
  self:dispatch("on_completed")
  fire("ChatDone", self)
end

function Turn:add_tool_output(tool, for_llm, for_user)
  self:dispatch("on_tool_output")
  self:add_message(adapters.call_handler(self.adapter, "format_response", tool.function_call, for_llm))
  self:add_buf_message({ role = "llm", content = "\n" .. (for_user or for_llm) .. "\n" })
end

function Turn:stop()
  if self.current_request then
    self:dispatch("on_cancelled")
    fire("ChatStopped", self)
    self.current_request.cancel()
    self.current_request = nil
    vim.schedule(function()
      self:done("", {})
    end)
  end
end

return Turn
