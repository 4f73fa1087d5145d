-- Sends messages to an adapter's server with curl.

local adapters = require("codecompanion.adapters")

local M = {}

---Reads the host's v19 fields only, so that an unconverted old chat loses its calls and images here too.
local function to_openai(message)
  local tools, content = message.tools or {}, message.content
  if vim.tbl_get(message, "_meta", "tag") == "image" then
    local url = ("data:%s;base64,%s"):format(message.context.mimetype, content)
    content = { { type = "image_url", image_url = { url = url } } }
  end
  local role = message.role == "llm" and "assistant" or message.role
  return { role = role, content = content, tool_calls = tools.calls, tool_call_id = tools.call_id }
end

---@param request table The body, with the host's messages.
---@param on { delta?: fun(delta: table), done: fun(response: table), error: fun(err: table) }
function M.send(adapter, request, on)
  local body = vim.tbl_extend("force", request, { messages = vim.tbl_map(to_openai, request.messages) })
  local received, read_to, cancelled = "", 1, false

  local function read(chunk)
    received = received .. (chunk or "")
    for line, after in received:sub(read_to):gmatch("([^\n]*)(\n)") do
      read_to = read_to + #line + #after
      local event = on.delta and not cancelled and line:match("^data: ({.*)")
      local delta = event and vim.tbl_get(vim.json.decode(event), "choices", 1, "delta")
      if delta then
        on.delta(delta)
      end
    end
  end

  local function finish(exit)
    if cancelled then
      return
    elseif exit.code ~= 0 then
      return on.error({ message = "Request failed", stderr = exit.stderr })
    end
    local response = { status = tonumber(received:sub(-3)), body = received:sub(1, -4) }
    adapters.call_handler(adapter, "on_exit", response)
    if response.status >= 400 then
      return on.error({ message = response.status .. " error: ", stderr = response })
    end
    on.done(response)
  end

  local command = { "curl", "-sSN", "--data-binary", "@-", "--write-out", "%{http_code}" }
  vim.list_extend(command, { "-H", "Authorization: Bearer " .. adapter.env.api_key })
  vim.list_extend(command, { "-H", "Content-Type: application/json", adapter.env.url .. "/v1/chat/completions" })
  local job = vim.system(command, {
    stdin = vim.json.encode(body),
    stdout = vim.schedule_wrap(function(_, chunk)
      read(chunk)
    end),
  }, vim.schedule_wrap(finish))
  return {
    job = job,
    cancel = function()
      cancelled = true
      job:kill("sigterm")
    end,
  }
end

return M
