-- An MCP server with one tool. Usage: nvim -l mcp_server.lua GATE. It does not come up until the file GATE exists.

local RESULTS = {
  initialize = {
    protocolVersion = "2025-11-25",
    capabilities = { tools = vim.empty_dict() },
    serverInfo = { name = "notes" },
  },
  ["tools/list"] = {
    tools = {
      { name = "read", description = "Read", inputSchema = { type = "object", properties = vim.empty_dict() } },
    },
  },
  ["tools/call"] = { content = { { type = "text", text = "A note from the server" } } },
}

vim.wait(60000, function()
  return vim.uv.fs_stat(arg[1]) ~= nil
end, 10)

for line in io.stdin:lines() do
  local request = vim.json.decode(line)
  if request.id then
    io.stdout:write(vim.json.encode({ jsonrpc = "2.0", id = request.id, result = RESULTS[request.method] }), "\n")
    io.stdout:flush()
  end
end
