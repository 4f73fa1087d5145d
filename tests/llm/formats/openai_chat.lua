-- OpenAI's chat completions. As in every format, `whole` gives a body and `stream` gives two halves of a stream.

local sse = require("llm.sse")

local M = {}

local USAGE = { prompt_tokens = 30, completion_tokens = 12, total_tokens = 42 }

local function tool_calls(reply)
  local calls = {}
  for index, call in ipairs(reply.calls) do
    local invocation = { name = call.name, arguments = vim.json.encode(call.arguments) }
    calls[index] = { index = index - 1, id = call.id, type = "function", ["function"] = invocation }
  end
  return calls[1] and calls
end

local function finish_reason(reply)
  return reply.calls[1] and "tool_calls" or "stop"
end

function M.whole(reply)
  local message =
    { role = "assistant", content = reply.text, reasoning_content = reply.reasoning, tool_calls = tool_calls(reply) }
  return { choices = { { index = 0, message = message, finish_reason = finish_reason(reply) } }, usage = USAGE }
end

function M.stream(reply)
  local function chunk(delta, reason)
    delta.role = "assistant"
    delta.content = delta.content ~= "" and delta.content or nil
    return { choices = { { index = 0, delta = delta, finish_reason = reason } } }
  end
  local first = { chunk({ content = reply.halves[1] }) }
  if reply.reasoning then
    table.insert(first, 1, chunk({ reasoning_content = reply.reasoning }))
  end
  local last = chunk({ content = reply.halves[2], tool_calls = tool_calls(reply) }, finish_reason(reply))
  return sse(first), sse({ last, { choices = {}, usage = USAGE } }) .. "data: [DONE]\n\n"
end

return M
