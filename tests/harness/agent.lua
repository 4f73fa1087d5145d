-- The scripted ACP agent, as the adapter "agent".

local deps = require("harness.deps")

local M = {}

---@return StartOptions
function M.options(t, ability, history)
  local function agent()
    local helpers = require("codecompanion.adapters.acp.helpers")
    return {
      name = "scripted",
      formatted_name = "Scripted",
      type = "acp",
      roles = { llm = "assistant", user = "user" },
      commands = {
        default = vim.json.decode(vim.env.AGENT),
        careful = vim.list_extend(vim.json.decode(vim.env.AGENT), { "--careful" }),
      },
      defaults = { mcpServers = {}, timeout = 20000, model = "small", session_config_options = { model = "small" } },
      parameters = { protocolVersion = 1, clientCapabilities = vim.empty_dict() },
      handlers = helpers.build_messages and { request = { build_messages = helpers.build_messages } }
        or { form_messages = helpers.form_messages },
    }
  end
  local command = { vim.v.progpath, "--clean", "-l", deps.root .. "/tests/profile/acp_agent.lua", t.dir, ability }
  return {
    host = { adapters = { acp = { agent = agent } } },
    env = { AGENT = vim.json.encode(command) },
    history = history,
  }
end

---What the agent has been sent since the last call.
---@return table[] requests
---@return string[] methods
function M.take_record(t)
  local record = vim.tbl_map(vim.json.decode, vim.fn.readfile(t.dir .. "/record"))
  os.remove(t.dir .. "/record")
  return record, vim.tbl_map(function(request)
    return request.method
  end, record)
end

---Opens a new chat with the agent, and waits for its session.
---@param more? string Arguments for `:CodeCompanionChat`.
function M.open(nvim, more)
  nvim:open_chat("adapter=agent " .. (more or ""))
  nvim:wait("the agent's session", "return vim.tbl_get(Probe.chat(), 'acp_connection', 'session_id')")
end

---@return string save_id Of a new chat in which the agent has been told a name.
function M.chat(nvim, more)
  M.open(nvim, more)
  nvim:say("My name is Ada")
  return nvim:save_id()
end

---Makes the host one that starts its agents in a way that the plugin does not know.
function M.start_unseen(nvim)
  nvim:call(function()
    local Connection = require("codecompanion.acp")
    local start = Connection.start_agent_process
    function Connection:start_agent_process()
      self.methods.job = vim.system
      return start(self)
    end
  end)
end

return M
