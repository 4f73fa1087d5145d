-- The agents themselves, in a case's own home and against the scripted LLM. These say whether a new release still
-- writes what we read. They run only if `CCH_AGENTS` names a folder with the programs.

local case = require("harness").case
local cli = require("harness.cli")
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")
local real_agents = require("harness.real_agents")
local wait = require("harness.wait")

local PROMPT, REPLY = "What is in the notes?", "They are about herons."

---Each sets its program up, with no update check and no telemetry, and gives its command, its variables, and a call of
---the tool with which it reads a file.
local AGENTS = {}

function AGENTS.claude(t, notes)
  local env = real_agents.claude_env(t)
  return { "claude", "-p", PROMPT }, env, { name = "Read", arguments = { file_path = notes } }
end

function AGENTS.codex(t, notes)
  files.write(
    t:environment().HOME .. "/.codex/config.toml",
    ([[
    model = "gpt-5.5"
    model_provider = "scripted"
    check_for_update_on_startup = false
    analytics = { enabled = false }
    features = { plugins = false, apps = false }
    model_providers.scripted = { name = "scripted", base_url = "%s/v1", wire_api = "responses" }
  ]]):format(t.llm.url)
  )
  local command = { "codex", "exec", "--skip-git-repo-check", PROMPT }
  return command, {}, { name = "exec_command", arguments = { cmd = "cat " .. notes } }
end

function AGENTS.copilot(t, notes)
  local env = {
    COPILOT_PROVIDER_BASE_URL = t.llm.url .. "/v1",
    COPILOT_MODEL = "small",
    COPILOT_OFFLINE = "true",
    COPILOT_AUTO_UPDATE = "false",
  }
  return { "copilot", "--allow-all-tools", "-p", PROMPT }, env, { name = "view", arguments = { path = notes } }
end

function AGENTS.gemini(t, notes)
  files.write_json(t:environment().HOME .. "/.gemini/settings.json", {
    general = { enableAutoUpdate = false, enableAutoUpdateNotification = false },
    privacy = { usageStatisticsEnabled = false },
    security = { auth = { selectedType = "gemini-api-key" } },
  })
  local env = { GOOGLE_GEMINI_BASE_URL = t.llm.url, GEMINI_API_KEY = "scripted", GEMINI_CLI_TRUST_WORKSPACE = "true" }
  local command = { "gemini", "-m", "gemini-2.5-flash", "-p", PROMPT }
  return command, env, { name = "read_file", arguments = { file_path = notes } }
end

function AGENTS.opencode(t, notes)
  local provider = {
    npm = "@ai-sdk/openai-compatible",
    options = { baseURL = t.llm.url .. "/v1" },
    models = { small = { name = "small" } },
  }
  local config =
    { autoupdate = false, share = "disabled", model = "scripted/small", provider = { scripted = provider } }
  local env = {
    OPENCODE_CONFIG_CONTENT = vim.json.encode(config),
    OPENCODE_DISABLE_MODELS_FETCH = "1",
    OPENCODE_DISABLE_DEFAULT_PLUGINS = "1",
    OPENCODE_DISABLE_LSP_DOWNLOAD = "1",
    npm_config_offline = "true",
    -- It installs a package at its first start.
    npm_config_registry = t.llm.url,
  }
  -- It would put quotes round an argument that has spaces.
  return { "opencode", "run", unpack(vim.split(PROMPT, " ")) }, env, { name = "read", arguments = { filePath = notes } }
end

function AGENTS.pi(t, notes)
  local provider =
    { baseUrl = t.llm.url .. "/v1", api = "openai-completions", apiKey = "scripted", models = { { id = "small" } } }
  files.write_json(t:environment().HOME .. "/.pi/agent/models.json", { providers = { scripted = provider } })
  local command = { "pi", "--provider", "scripted", "--model", "small", "-p", PROMPT }
  return command, { PI_OFFLINE = "1", PI_TELEMETRY = "0" }, { name = "read", arguments = { path = notes } }
end

---Has the agent answer after a tool call, while an editor follows its folder.
---@return Editor nvim
---@return string id of the copy
local function have_session(t, name, options)
  local command, env, call = AGENTS[name](t, t:write("notes.txt", "Herons nest in trees.\n"))
  env.PATH = table.concat({ deps.agents, vim.fs.dirname(deps.cli), deps.search_path }, deps.separator)
  local nvim = t:start(vim.tbl_deep_extend("error", { history = { agents = { name } }, env = env }, options or {}))
  local has_called = false
  t.llm.chat.default = function(request)
    -- Some ask for a title too, with no tools.
    if not (request.body.tools or {})[1] then
      return "A title"
    elseif has_called then
      return REPLY
    end
    has_called = true
    return { tool_calls = { call } }
  end
  command[1], env = deps.agents .. "/" .. name, vim.tbl_extend("force", t:environment(), env)
  real_agents.run(t, command, env)
  local hit = wait("its session to be found", function()
    return nvim.history.search('"about herons" tool:' .. call.name)[1]
  end)
  return nvim, hit.save_id
end

local function outline(chat)
  return vim.tbl_map(function(message)
    return message.tools and (message.tools.calls and "call" or "result") or message.content
  end, chat.messages)
end

for name in vim.spairs(AGENTS) do
  case(name .. " writes a session that is taken in as it goes", { needs = { "agents" } }, function(t)
    local nvim, id = have_session(t, name)
    local chat = nvim.history.load_chat(id)
    expect.equal({ outline(chat), chat.cwd }, { { PROMPT, "call", "result", REPLY }, t.project })
    expect.contains(cli(t, "resume", id:match("@(.*)"), "--dry-run"), ("&& %s "):format(name))
  end)
end

local ACP = { needs = { "agents", "real-host", "host-19" } }

local function with_acp()
  local function claude_code()
    return require("codecompanion.adapters").extend("claude_code", { defaults = { timeout = 120000 } })
  end
  return { host = { adapters = { acp = { claude_code = claude_code } } }, history = { memory = { agents = true } } }
end

local function restore_and_connect(nvim, id)
  nvim:restore(id)
  nvim:wait_for_event("CodeCompanionACPSessionPost")
end

case("a session from the terminal goes on through Claude Code's ACP agent, which gets our tools", ACP, function(t)
  local nvim, id = have_session(t, "claude", with_acp())
  local function read_so_far()
    return nvim.history.load_chat(id).history.source.cursor.offset
  end
  restore_and_connect(nvim, id)
  local before = read_so_far()
  t.llm.chat.default = "In trees."
  nvim:say("Where do they nest?")
  local request = t.llm.chat:last()
  expect.contains(request.text, "Herons nest in trees.")
  expect.lacks(request.text, "<transcript>")
  expect.contains(request.text, "history_search")
  nvim:call("Probe.chat():close()")
  wait("the agent's own record of the turn", function()
    return read_so_far() > before
  end)
  expect.equal(
    outline(nvim.history.load_chat(id)),
    { PROMPT, "call", "result", REPLY, "Where do they nest?", "In trees." }
  )
  expect.equal({ nvim.history.get_stats().chats, nvim:warnings() }, { 1, {} })
end)

case("a session that Claude Code has deleted goes on as a fork", ACP, function(t)
  local nvim, id = have_session(t, "claude", with_acp())
  vim.fn.delete(t:environment().HOME .. "/.claude/projects", "rf")
  restore_and_connect(nvim, id)
  nvim:wait_for_notification("The agent no longer has this session. ")
  nvim:submit("Where do they nest?")
  nvim:choose("mock")
  nvim:wait_for_event("CodeCompanionChatDone")
  expect.contains(t.llm.chat:last().text, "Herons nest in trees.")
end)

case("a turn from Claude Code's terminal reaches the buffer and its agent before the next prompt", ACP, function(t)
  local nvim, id = have_session(t, "claude", with_acp())
  restore_and_connect(nvim, id)
  t.llm.chat.default = "In trees."
  nvim:say("Where do they nest?")
  t.llm.chat.default = "In burrows."
  local env = vim.tbl_extend("force", t:environment(), real_agents.claude_env(t))
  real_agents.run(t, { deps.agents .. "/claude", "--resume", id:match("@(.*)"), "-p", "And puffins?" }, env)
  nvim:submit("And owls?")
  nvim:choose("Reload")
  nvim:wait_for_notification("The session is reloaded")
  t.llm.chat.default = "In barns."
  nvim:keys("<CR>")
  nvim:wait_for_event("CodeCompanionChatDone", 2)
  expect.contains(t.llm.chat:last().text, "In burrows.")
  nvim:say("Thanks")
  expect.equal(nvim:warnings(), {})
end)
