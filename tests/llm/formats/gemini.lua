-- Google's `generateContent`, for Gemini CLI.

local sse = require("llm.sse")

local M = {}

function M.whole(reply)
  local parts = { reply.text ~= "" and { text = reply.text } or nil }
  for _, call in ipairs(reply.calls) do
    table.insert(parts, { functionCall = { name = call.name, args = call.arguments } })
  end
  return {
    candidates = { { content = { role = "model", parts = parts }, finishReason = "STOP" } },
    usageMetadata = { promptTokenCount = 30, candidatesTokenCount = 12, totalTokenCount = 42 },
  }
end

function M.stream(reply)
  return "", sse({ M.whole(reply) })
end

return M
