-- Ollama's chat API, which streams one JSON object on each line.

local M = {}

local function final(reply, content, thinking)
  local calls = vim.tbl_map(function(call)
    return { id = call.id, ["function"] = { name = call.name, arguments = call.arguments } }
  end, reply.calls)
  local message = { role = "assistant", content = content, thinking = thinking, tool_calls = calls[1] and calls }
  return { message = message, done = true, done_reason = "stop", prompt_eval_count = 30, eval_count = 12 }
end

function M.whole(reply)
  return final(reply, reply.text, reply.reasoning)
end

function M.stream(reply)
  local function line(content, thinking)
    return vim.json.encode({ message = { role = "assistant", content = content, thinking = thinking }, done = false })
      .. "\n"
  end
  local thinking = reply.reasoning and line("", reply.reasoning) or ""
  return thinking .. line(reply.halves[1]), vim.json.encode(final(reply, reply.halves[2])) .. "\n"
end

return M
