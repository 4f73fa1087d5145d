-- `cc-history connect` on the agents themselves, in a case's own home and against the scripted LLM, with no editor.
-- They run only if `CCH_AGENTS` names a folder with the programs.

local Store = require("harness.store")
local case = require("harness").case
local cli = require("harness.cli")
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")
local run_program = require("harness.run_program")
local real_agents = require("harness.real_agents")
local wait = require("harness.wait")

require("harness").scope("once")

local NEEDS = { needs = { "agents", "unix" } }
local PROMPT, EARLIER, REPLY = "Recall", "Herons nest in trees.", "We settled on treetops."

---Each sets its program up, with no update check and no telemetry, and gives its arguments and its variables.
local AGENTS = {}

function AGENTS.claude(t)
  -- Otherwise the model must ask for an MCP tool's description before it can call it.
  local env = real_agents.claude_env(t, { ENABLE_TOOL_SEARCH = "false" })
  return { "-p", PROMPT, "--allowedTools", "mcp__cc-history" }, env
end

function AGENTS.codex(t, more_settings)
  local config = [[
model = "small"
model_provider = "scripted"
check_for_update_on_startup = false
analytics = { enabled = false }
features = { plugins = false, apps = false }
model_providers.scripted = { name = "scripted", base_url = "%s/v1", wire_api = "responses" }
]]
  files.write(t:environment().HOME .. "/.codex/config.toml", config:format(t.llm.url) .. (more_settings or ""))
  return { "exec", "--skip-git-repo-check", PROMPT }, {}
end

function AGENTS.copilot(t)
  local env = {
    COPILOT_PROVIDER_BASE_URL = t.llm.url .. "/v1",
    COPILOT_MODEL = "small",
    COPILOT_OFFLINE = "true",
    COPILOT_AUTO_UPDATE = "false",
  }
  return { "--allow-tool", "cc-history", "-p", PROMPT }, env
end

function AGENTS.gemini(t)
  files.write_json(t:environment().HOME .. "/.gemini/settings.json", {
    general = { enableAutoUpdate = false, enableAutoUpdateNotification = false },
    privacy = { usageStatisticsEnabled = false },
    security = { auth = { selectedType = "gemini-api-key" } },
  })
  local env = { GOOGLE_GEMINI_BASE_URL = t.llm.url, GEMINI_API_KEY = "scripted", GEMINI_CLI_TRUST_WORKSPACE = "true" }
  return { "-m", "gemini-2.5-flash", "--allowed-tools", "mcp_cc-history_history_search", "-p", PROMPT }, env
end

function AGENTS.opencode(t)
  local provider = {
    npm = "@ai-sdk/openai-compatible",
    options = { baseURL = t.llm.url .. "/v1" },
    models = { small = { name = "small" } },
  }
  files.write_json(
    t:environment().XDG_CONFIG_HOME .. "/opencode/opencode.json",
    { autoupdate = false, share = "disabled", model = "scripted/small", provider = { scripted = provider } }
  )
  local env = {
    OPENCODE_DISABLE_MODELS_FETCH = "1",
    OPENCODE_DISABLE_DEFAULT_PLUGINS = "1",
    OPENCODE_DISABLE_LSP_DOWNLOAD = "1",
    npm_config_offline = "true",
    npm_config_registry = t.llm.url,
  }
  return { "run", PROMPT }, env
end

function AGENTS.pi(t)
  local provider =
    { baseUrl = t.llm.url .. "/v1", api = "openai-completions", apiKey = "scripted", models = { { id = "small" } } }
  files.write_json(t:environment().HOME .. "/.pi/agent/models.json", { providers = { scripted = provider } })
  return { "--provider", "scripted", "--model", "small", "-p", PROMPT }, { PI_OFFLINE = "1", PI_TELEMETRY = "0" }
end

---A call of `history_search`, by the name under which the agent offers it.
local function search_call(tools, namespace)
  for _, tool in ipairs(tools or {}) do
    local name = (tool["function"] or tool).name or ""
    if vim.endswith(name, "history_search") then
      return { name = name, namespace = namespace, arguments = { keywords = { "herons" } } }
    end
    local inner = search_call(tool.tools or tool.functionDeclarations, tool.name)
    if inner then
      return inner
    end
  end
end

---Connects an agent to a store that only `connect` knows of, and whose path a shell would mangle.
---@return { store: Store, said: string, env: table, run: function, again: function } connected
local function connect(t, name, more_settings)
  local arguments, own_env = AGENTS[name](t, more_settings)
  local path = table.concat({ deps.agents, deps.search_path }, deps.separator)
  local env, odd = vim.tbl_extend("force", t:environment(), own_env, { PATH = path }), t.dir .. [[/Ada's "own" `id`; x]]
  local store = Store.new(odd .. "/store")
  store:add({
    save_id = "1",
    prompt = "Where do herons nest?",
    reply = EARLIER,
    project_root = t.project,
    cwd = t.project,
  })
  local function again(...)
    local folders = { XDG_STATE_HOME = odd .. "/state", XDG_CACHE_HOME = odd .. "/cache" }
    local options = { env = vim.tbl_extend("force", env, folders), clear_env = true }
    return run_program({ deps.cli, "--dir", store.dir, "connect", name, "--yes", ... }, options)
  end
  local function run()
    local has_called
    t.llm.chat.default = function(request)
      local call = not has_called and search_call(request.body.tools)
      has_called = has_called or call
      return call and { tool_calls = { call } } or request.text:find(EARLIER, 1, true) and REPLY or "I do not know."
    end
    local command = vim.iter({ deps.agents .. "/" .. name, arguments }):flatten():totable()
    return real_agents.run(t, command, env)
  end
  local said = again()
  expect.contains(again(), "Nothing to change")
  return { store = store, said = said, run = run, again = again, env = env }
end

---This command has another state folder, so it follows nobody and takes nothing in by itself.
local function wait_for_reply(t, store, name)
  wait("the session's last reply to be in the store", function()
    return vim.startswith(cli(t, "--dir", store.dir, "search", "--oneline", "treetops"), name .. "@")
  end)
end

for name in vim.spairs(AGENTS) do
  case(name .. " searches the history, has its session taken in, and is disconnected again", NEEDS, function(t)
    local connected = connect(t, name)
    expect.contains(connected.run(), REPLY)
    wait_for_reply(t, connected.store, name)
    connected.again("--remove")
    expect.contains(connected.run(), "I do not know.")
    expect.contains(connected.again("--remove"), "Nothing to change")
  end)
end

---Trusts Codex's one hook, with the requests that its `/hooks` makes.
local function trust_hook(t, env)
  local output = ""
  local function receive(_, data)
    output = output .. (data or "")
  end
  local options = { cwd = t.project, env = env, clear_env = true, stdin = true, stdout = receive }
  local server = vim.system({ deps.agents .. "/codex", "app-server" }, options)
  t:on_close(function()
    server:write(nil)
    server:wait()
  end)
  local function ask(method, params)
    server:write(vim.json.encode({ id = method, method = method, params = params }) .. "\n")
    local answer = vim.json.decode(wait("an answer to " .. method, function()
      return output:match('({"id":"' .. method .. '".-)\n')
    end))
    return assert(answer.result, vim.inspect(answer))
  end
  ask("initialize", { clientInfo = { name = "test", version = "1" } })
  local hook = ask("hooks/list", { cwds = { t.project } }).data[1].hooks[1]
  local trusted = { [hook.key] = { trusted_hash = hook.currentHash } }
  ask("config/batchWrite", { edits = { { keyPath = "hooks.state", value = trusted, mergeStrategy = "upsert" } } })
end

case("a Codex that notifies another program gets a hook, which runs once it is trusted", NEEDS, function(t)
  local connected = connect(t, "codex", 'notify = ["true"]\n')
  expect.contains(connected.said, "/hooks")
  trust_hook(t, connected.env)
  connected.run()
  wait_for_reply(t, connected.store, "codex")
  expect.contains(files.read(connected.env.HOME .. "/.codex/config.toml"), 'notify = ["true"]')
end)
