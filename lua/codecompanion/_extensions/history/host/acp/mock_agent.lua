-- An ACP agent for the health check: a second Neovim that runs this file, and so can require nothing of ours. It has
-- one session, which it loads only if it is given one MCP server. It reads and writes no file.
local M = {}

M.SESSION, M.SERVER = "stored-session", "offered-server"

local path = debug.getinfo(1, "S").source:sub(2)

---@param name string
---@return table adapter in the host's shape
function M.adapter(name)
  local serve = ("lua dofile(%q).serve()"):format(path)
  return {
    name = name,
    formatted_name = name,
    type = "acp",
    roles = { llm = "assistant", user = "user" },
    commands = { default = { vim.v.progpath, "--clean", "--headless", "-n", "--cmd", serve } },
    defaults = { mcpServers = {}, timeout = 10000 },
    parameters = { protocolVersion = 1, clientCapabilities = vim.empty_dict() },
    handlers = {},
  }
end

---@param model string
---@return table result that reports the model in both the current and the legacy form
local function with_model(model)
  local choices = { { value = "small", name = "small" }, { value = "large", name = "large" } }
  return {
    configOptions = {
      { id = "model", name = "Model", category = "model", type = "select", currentValue = model, options = choices },
    },
    models = { currentModelId = model, availableModels = { { modelId = "small" }, { modelId = "large" } } },
  }
end

---@type table<string, fun(params: table): table>
local METHODS = {
  initialize = function()
    return { protocolVersion = 1, agentCapabilities = { loadSession = true }, authMethods = {} }
  end,
  ["session/new"] = function()
    return { sessionId = "new-session" }
  end,
  ["session/load"] = function(params)
    assert(params.sessionId == M.SESSION, "no such session")
    assert(vim.tbl_get(params, "mcpServers", 1, "name") == M.SERVER, "no MCP server")
    return with_model("small")
  end,
  ["session/set_config_option"] = function(params)
    return with_model(params.value)
  end,
}

---@param line string
---@return string answer empty for a notification
local function answer(line)
  local request = vim.json.decode(line)
  local ok, result = pcall(METHODS[request.method], request.params)
  local err = not ok and { code = -32602, message = result } or nil
  local message = { jsonrpc = "2.0", id = request.id, result = ok and result or nil, error = err }
  return request.id and vim.json.encode(message) .. "\n" or ""
end

---Serves requests until stdin closes. It uses a callback, since a blocking read would ignore the host's signal.
function M.serve()
  local unfinished = ""
  vim.fn.stdioopen({
    on_stdin = function(channel, lines)
      if vim.deep_equal(lines, { "" }) then
        os.exit(0)
      end
      lines[1] = unfinished .. lines[1]
      unfinished = table.remove(lines)
      vim.api.nvim_chan_send(channel, table.concat(vim.tbl_map(answer, lines)))
    end,
  })
end

return M
