-- Anthropic's messages API.

local sse = require("llm.sse")

local M = {}

local SIGNATURE = "signed-reasoning"
local USAGE = { input_tokens = 30, output_tokens = 12 }

local function stop_reason(reply)
  return reply.calls[1] and "tool_use" or "end_turn"
end

function M.whole(reply)
  local content = {}
  if reply.reasoning then
    table.insert(content, { type = "thinking", thinking = reply.reasoning, signature = SIGNATURE })
  end
  table.insert(content, { type = "text", text = reply.text })
  for _, call in ipairs(reply.calls) do
    table.insert(content, { type = "tool_use", id = call.id, name = call.name, input = call.arguments })
  end
  return { type = "message", role = "assistant", content = content, stop_reason = stop_reason(reply), usage = USAGE }
end

function M.stream(reply)
  local events, index = { { type = "message_start", message = { role = "assistant", usage = USAGE } } }, 0
  local function block(start, deltas)
    table.insert(events, { type = "content_block_start", index = index, content_block = start })
    for _, delta in ipairs(deltas) do
      table.insert(events, { type = "content_block_delta", index = index, delta = delta })
    end
    table.insert(events, { type = "content_block_stop", index = index })
    index = index + 1
  end

  if reply.reasoning then
    block({ type = "thinking", thinking = "" }, {
      { type = "thinking_delta", thinking = reply.reasoning },
      { type = "signature_delta", signature = SIGNATURE },
    })
  end
  local middle = #events
  if reply.text ~= "" then
    middle = #events + 2
    block({ type = "text", text = "" }, {
      { type = "text_delta", text = reply.halves[1] },
      { type = "text_delta", text = reply.halves[2] },
    })
  end
  for _, call in ipairs(reply.calls) do
    block(
      { type = "tool_use", id = call.id, name = call.name, input = vim.empty_dict() },
      { { type = "input_json_delta", partial_json = vim.json.encode(call.arguments) } }
    )
  end
  table.insert(events, { type = "message_delta", delta = { stop_reason = stop_reason(reply) }, usage = USAGE })
  table.insert(events, { type = "message_stop" })
  return sse(vim.list_slice(events, 1, middle)), sse(vim.list_slice(events, middle + 1))
end

return M
