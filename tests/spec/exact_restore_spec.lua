-- After a quit and a restore, the next request is the one that an unbroken chat sends.

local case = require("harness").case
local expect = require("harness.expect")

local REAL_HOST = { "real-host" }
local CACHE = "local M = {}\nreturn M\n"
local RED_DOT = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
local OSLO = { name = "weather", arguments = { city = "Oslo" } }

---The host sends tools in the order of a hash table.
local function comparable(request)
  local function name(tool)
    return tool.name or tool["function"].name
  end
  table.sort(request.body.tools or {}, function(a, b)
    return name(a) < name(b)
  end)
  return { path = request.path, body = request.body }
end

local function two_plain_turns(_, nvim)
  nvim:say("First question")
  nvim:say("Second question")
end

local function one_more_turn(_, nvim)
  nvim:say("Third question")
end

---@class Scenario
---@field needs? string[]
---@field options? StartOptions
---@field changes? StartOptions What differs after the restart.
---@field open? string Arguments of `:CodeCompanionChat`.
---@field before? fun(t: Context, nvim: Editor) The turns before the quit.
---@field after? fun(t: Context, nvim: Editor) The turn after it.
---@field sends? string[] Text in the last request, which shows that the scenario exercises what it claims to.
---@field check? fun(request: Request)

---@param scenario Scenario
local function restores(what, scenario)
  case(what, { needs = scenario.needs }, function(t)
    t:write("cache.lua", CACHE)

    local function last_request(profile, interrupt)
      local nvim = t:start(vim.tbl_extend("force", scenario.options or {}, { profile = profile }))
      nvim:open_chat(scenario.open)
      local before, after = scenario.before or two_plain_turns, scenario.after or one_more_turn
      before(t, nvim)
      if interrupt then
        local id = nvim:save_id()
        nvim = t:restart(nvim, scenario.changes)
        nvim:restore(id)
      end
      after(t, nvim)
      expect.equal(nvim:warnings(), {})
      return t.llm.chat:last()
    end

    local unbroken, restored = last_request("unbroken", false), last_request("restored", true)
    expect.equal(comparable(restored), comparable(unbroken))
    for _, text in ipairs(scenario.sends or {}) do
      expect.contains(restored.text, text)
    end
    if scenario.check then
      scenario.check(restored)
    end
  end)
end

local function chat_config(chat)
  return { host = { interactions = { chat = chat } } }
end

local function opening_with(prompt)
  return function(_, nvim)
    nvim:say(prompt)
    nvim:say("Second question")
  end
end

local function append_to_cache(nvim, line)
  nvim:call("vim.fn.appendbufline(vim.fn.bufnr('cache.lua'), '$', ...)", line)
end

restores("plain turns", { sends = { "First question", "Reply 2.", "Third question" } })

restores("the system prompt as saved, though the configuration has changed", {
  changes = chat_config({ opts = { system_prompt = "You are a pirate." } }),
  sends = { "You are a terse assistant." },
})

restores("a system prompt that was switched off", {
  before = function(t, nvim)
    nvim:keys("gs")
    two_plain_turns(t, nvim)
  end,
  check = function(request)
    expect.equal(request.body.messages[1].role, "user")
  end,
})

restores("an adapter and a model that are not the default", {
  open = "adapter=other model=other-large",
  check = function(request)
    expect.equal({ request.path, request.body.model }, { "/other/v1/chat/completions", "other-large" })
  end,
})

restores("the adapter as saved, though the default has changed", {
  changes = chat_config({ adapter = "other" }),
  sends = { "mock-small" },
})

restores("a model and a setting changed between turns", {
  before = function(_, nvim)
    nvim:say("First question")
    nvim:call(function()
      Probe.chat():change_model({ model = "mock-large" })
      Probe.chat().settings.temperature = 0.2
    end)
    nvim:say("Second question")
  end,
  check = function(request)
    expect.fields(request.body, { model = "mock-large", temperature = 0.2 })
  end,
})

restores("a setting that is sent as null", {
  before = function(t, nvim)
    nvim:call("Probe.chat().settings.temperature = vim.NIL")
    two_plain_turns(t, nvim)
  end,
  check = function(request)
    expect.equal(request.body.temperature, vim.NIL)
  end,
})

restores("a tool with its prompts, and a schema that holds both {} and []", {
  before = opening_with("@{clock} First question"),
  sends = { "You may call tools.", "Use clock only when asked." },
  check = function(request)
    expect.fields(request.body.tools[1]["function"].parameters, { properties = vim.empty_dict(), required = {} })
  end,
})

restores("a tool group, named again after the restore", {
  before = opening_with("@{travel} First question"),
  after = function(_, nvim)
    nvim:say("@{travel} Third question")
  end,
  sends = { "Plan trips.", "Use weather only when asked." },
})

restores("a group that replaces the system prompts", {
  needs = { "real-host", "host-19" },
  options = chat_config({
    tools = { groups = { travel = { opts = { ignore_system_prompt = true, ignore_tool_system_prompt = true } } } },
  }),
  before = opening_with("@{travel} First question"),
  after = function(_, nvim)
    nvim:say("@{latin1} Third question")
  end,
  check = function(request)
    expect.lacks(request.text, "You are a terse assistant.")
    expect.lacks(request.text, "You may call tools.")
  end,
})

restores("default tools", {
  options = chat_config({ tools = { opts = { default_tools = { "clock" } } } }),
  check = function(request)
    expect.occurs(request.text, "Use clock only when asked.", 1)
  end,
})

restores("no default tools, though the configuration has some now", {
  changes = chat_config({ tools = { opts = { default_tools = { "clock" } } } }),
  check = function(request)
    expect.equal(request.body.tools, nil)
  end,
})

local function turns_with_calls(t, nvim)
  t.llm.chat:reply({ reasoning = "Ask both tools.", text = "Let me check.", tool_calls = { OSLO, { name = "clock" } } })
  nvim:say("@{travel} How is Oslo?")
  t.llm.chat:reply({ reasoning = "Rain means wet.", text = "Take an umbrella." })
  nvim:say("What should I pack?")
end

restores("parallel tool calls and their results", { before = turns_with_calls, sends = { "Rain in Oslo", "12:34" } })

restores("a tool called after the restore", {
  before = opening_with("@{weather} First question"),
  after = function(t, nvim)
    t.llm.chat:reply({ tool_calls = { OSLO } })
    nvim:say("How is Oslo?")
  end,
  sends = { "Rain in Oslo" },
})

for _, provider in ipairs({
  { adapter = "anthropic", reasoning = "signed-reasoning" },
  { adapter = "openai_responses", reasoning = "sealed-reasoning" },
  { adapter = "ollama" },
}) do
  restores("reasoning and tool calls in the format of " .. provider.adapter, {
    needs = REAL_HOST,
    open = "adapter=" .. provider.adapter,
    before = turns_with_calls,
    sends = { "Rain in Oslo", provider.reasoning },
  })
end

restores("a file added by a slash command", {
  needs = REAL_HOST,
  before = function(t, nvim)
    nvim:call(function(path)
      require("codecompanion.interactions.chat.slash_commands").context(Probe.chat(), "file", { path = path })
    end, t.project .. "/cache.lua")
    two_plain_turns(t, nvim)
  end,
  sends = { "local M = {}" },
})

restores("context added by another plugin", {
  before = function(t, nvim)
    nvim:attach("<notes>team</notes>", "Deploys are on Fridays.")
    two_plain_turns(t, nvim)
  end,
  sends = { "Deploys are on Fridays." },
})

restores("a buffer variable", {
  options = { args = { "cache.lua" } },
  before = opening_with("#{buffer} Review this"),
  sends = { "local M = {}" },
})

for kind, parameter in pairs({ pinned = "all", watched = "diff" }) do
  restores(("a %s buffer, edited after the restore"):format(kind), {
    options = { args = { "cache.lua" } },
    before = opening_with(("#{buffer}{%s} Review this"):format(parameter)),
    after = function(t, nvim)
      append_to_cache(nvim, "-- a later edit")
      one_more_turn(t, nvim)
    end,
    sends = { "-- a later edit" },
  })
end

restores("an image", {
  before = function(t, nvim)
    nvim:say(("[Image](%s) What colour is this?"):format(t:write("dot.png", vim.base64.decode(RED_DOT))))
    nvim:say("Second question")
  end,
  sends = { "data:image/png;base64," .. RED_DOT },
})

restores("CJK, emoji and characters that JSON escapes", {
  before = function(t, nvim)
    t.llm.chat:reply('赤い点です 👨‍👩‍👧 "quoted" back\\slash\ttab')
    nvim:say("この画像は何色ですか? 🎨")
    nvim:say("한국어로도\n\n第二段落")
  end,
  sends = {
    "この画像は何色ですか? 🎨",
    '👨‍👩‍👧 "quoted" back\\slash\ttab',
    "한국어로도\n\n第二段落",
  },
})

restores("a reply with code and headings like those of the chat buffer", {
  before = function(t, nvim)
    t.llm.chat:reply("## Me\n\n> Context:\n> - nothing\n\n```lua\nreturn 1\n```")
    two_plain_turns(t, nvim)
  end,
  sends = { "## Me\n\n> Context:" },
})

restores("a chat that has been restored before", {
  before = opening_with("@{travel} First question"),
  after = function(t, nvim)
    nvim:say("Third question")
    if nvim.start_options.profile == "restored" then
      local id = nvim:save_id()
      nvim = t:restart(nvim)
      nvim:restore(id)
    end
    nvim:say("Fourth question")
  end,
  sends = { "Plan trips.", "Third question", "Fourth question" },
})

restores("a chat that was opened without a system prompt", {
  needs = REAL_HOST,
  before = function(t, nvim)
    nvim:call(function()
      Probe.chat():close()
      local context = require("codecompanion.utils.context").get(0)
      require("codecompanion.interactions.chat").new({ buffer_context = context, ignore_system_prompt = true })
    end)
    two_plain_turns(t, nvim)
  end,
  after = function(t, nvim)
    nvim:call("Probe.chat():change_model({ model = 'mock-large' })")
    one_more_turn(t, nvim)
  end,
  check = function(request)
    expect.lacks(request.text, "You are a terse assistant.")
  end,
})

restores("a watched file, changed while the chat was closed", {
  needs = { "every-host" },
  options = { on = "watchers" },
  before = function(t, nvim)
    t:write("cache.lua", CACHE)
    nvim:call(function(path)
      Probe.chat().context:add({ id = "<file>cache.lua</file>", path = path, opts = { sync_diff = true } })
    end, t.project .. "/cache.lua")
    two_plain_turns(t, nvim)
    t:write("cache.lua", CACHE .. "-- a later edit\n")
  end,
  sends = { "+-- a later edit" },
})

restores("a skill that is loaded into every new chat", {
  needs = { "every-host" },
  options = { on = "v20", host = { skills = { autoload = { "review" } } } },
  before = function(t, nvim)
    t:write("SKILL.md", "Review well.")
    two_plain_turns(t, nvim)
  end,
  check = function(request)
    expect.occurs(request.text, "Skill: review", 1)
  end,
})

for _, move in ipairs({ { "pinned", "watchers" }, { "pinned", "v20" }, { "v20", "pinned" } }) do
  case(
    ("a chat saved on one host (%s) goes on on another (%s)"):format(unpack(move)),
    { needs = { "every-host" } },
    function(t)
      t:write("cache.lua", CACHE)
      local nvim = t:start({ on = move[1], args = { "cache.lua" } })
      t.llm.chat:reply({ tool_calls = { OSLO } })
      local id = nvim:chat("#{buffer}{diff} @{weather} How is Oslo?")
      expect.equal(t.store:read(id).history.host_version, move[1] == "v20" and "20.7.0" or "19.22.0")
      local earlier = t.llm.chat:last().body
      t:write("cache.lua", CACHE .. "-- a later edit\n")
      nvim = t:restart(nvim, { on = move[2], args = {} })
      nvim:restore(id)
      nvim:say("And now?")
      local request = t.llm.chat:last()
      expect.equal(vim.list_slice(request.body.messages, 1, #earlier.messages), earlier.messages)
      expect.equal({ request.body.tools, nvim:warnings() }, { earlier.tools, {} })
      expect.contains(request.text, " return M\n+-- a later edit\n```")
    end
  )
end
