-- The scripted ACP agent, as the adapter "agent".

local deps = require("harness.deps")

local M = {}

---@return StartOptions
function M.options(t, ability, history)
  local function agent()
    return {
      name = "scripted",
      formatted_name = "Scripted",
      type = "acp",
      roles = { llm = "assistant", user = "user" },
      commands = {
        default = vim.json.decode(vim.env.AGENT),
        careful = vim.list_extend(vim.json.decode(vim.env.AGENT), { "--careful" }),
      },
      defaults = { mcpServers = {}, timeout = 20000, model = "small" },
      parameters = { protocolVersion = 1, clientCapabilities = vim.empty_dict() },
      handlers = {
        form_messages = function(self, messages, capabilities)
          return require("codecompanion.adapters.acp.helpers").form_messages(self, messages, capabilities)
        end,
      },
    }
  end
  local command = { vim.v.progpath, "--clean", "-l", deps.root .. "/tests/profile/acp_agent.lua", t.dir, ability }
  return {
    host = { adapters = { acp = { agent = agent } } },
    env = { AGENT = vim.json.encode(command) },
    history = history,
  }
end

return M
