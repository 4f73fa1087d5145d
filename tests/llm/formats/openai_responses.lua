-- OpenAI's responses API.

local sse = require("llm.sse")

local M = {}

local USAGE = { input_tokens = 30, output_tokens = 12, total_tokens = 42 }

function M.whole(reply)
  local output = {}
  if reply.reasoning then
    local summary = { { type = "summary_text", text = reply.reasoning } }
    table.insert(output, { type = "reasoning", id = "rs_1", summary = summary, encrypted_content = "sealed-reasoning" })
  end
  if reply.text ~= "" then
    local content = { { type = "output_text", text = reply.text } }
    table.insert(output, { type = "message", role = "assistant", content = content })
  end
  for _, call in ipairs(reply.calls) do
    table.insert(output, {
      type = "function_call",
      status = "completed",
      id = "fc_" .. call.id,
      call_id = call.id,
      name = call.name,
      namespace = call.namespace,
      arguments = vim.json.encode(call.arguments),
    })
  end
  return { id = "resp_1", object = "response", status = "completed", output = output, usage = USAGE }
end

function M.stream(reply)
  local first = { { type = "response.created", response = { id = "resp_1" } } }
  local second = { { type = "response.completed", response = M.whole(reply) } }
  if reply.reasoning then
    table.insert(first, { type = "response.reasoning_summary_text.delta", delta = reply.reasoning })
  end
  if reply.text ~= "" then
    table.insert(first, { type = "response.output_text.delta", delta = reply.halves[1] })
    table.insert(second, 1, { type = "response.output_text.delta", delta = reply.halves[2] })
  end
  for _, item in ipairs(M.whole(reply).output) do
    table.insert(second, #second, { type = "response.output_item.done", item = item })
  end
  return sse(first), sse(second)
end

return M
