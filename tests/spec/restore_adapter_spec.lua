-- Which adapter and model a restored chat uses, above all when the saved ones are gone.

local case = require("harness").case
local expect = require("harness.expect")

local COMMANDS = "codecompanion.interactions.chat.slash_commands.builtin."

case("a restored model does not leak into the next new chat", function(t)
  t.store:add({ save_id = "large", settings = { model = "mock-large", temperature = 0.2 } })
  local nvim = t:start()
  nvim:restore("large")
  nvim:say("Go on")
  expect.fields(t.llm.chat:last().body, { model = "mock-large", temperature = 0.2 })

  nvim:chat("Something new")
  expect.fields(t.llm.chat:last().body, { model = "mock-small", temperature = 1 })
end)

case("the host knows the restored model, so its limits and abilities apply", function(t)
  t.store:add({ save_id = "large", settings = { model = "mock-large" } })
  local nvim = t:start()
  nvim:restore("large")
  expect.equal(nvim:call("return Probe.chat().adapter.schema.model.default"), "mock-large")
end)

case("a model that is gone gives a notice and the adapter's default", function(t)
  t.store:add({ save_id = "old", settings = { model = "mock-retired" } })
  local nvim = t:start()
  nvim:restore("old")
  nvim:wait_for_notification("mock-retired")
  nvim:say("Go on")
  expect.equal(t.llm.chat:last().body.model, "mock-small")
end)

local function open_with_missing_adapter(t)
  t.store:add({ save_id = "old", adapter = "retired", settings = { model = "retired-1" }, reply = "An old answer" })
  local nvim = t:start()
  nvim:restore("old")
  nvim:wait_for_notification("retired")
  return nvim
end

case("a chat whose adapter is gone opens, and goes on with the one that the user chooses", function(t)
  local nvim = open_with_missing_adapter(t)
  expect.contains(nvim:buffer_text(), "An old answer")
  nvim:submit("Go on")
  nvim:choose("other")
  nvim:wait_for_event("CodeCompanionChatDone")
  expect.equal(#t.llm.chat.requests, 1)
  expect.equal(t.llm.chat:last().path, "/other/v1/chat/completions")
  expect.equal(t.llm.chat:last().body.model, "other-small")
  expect.contains(t.llm.chat:last().text, "An old answer")
end)

case("nothing is sent from a chat whose adapter is gone until the user has chosen another", function(t)
  local nvim = open_with_missing_adapter(t)
  nvim:submit("Go on")
  nvim:choose(nil)
  nvim:keys("<CR>")
  nvim:choices()
  expect.equal(nvim:events("CodeCompanionChatSubmitted"), {})
end)

case("saving a chat whose adapter is gone does not change its saved adapter", function(t)
  local nvim = open_with_missing_adapter(t)
  nvim:keys("sc")
  nvim:quit()
  expect.equal(t.store:read("old").adapter, "retired")
end)

case("regenerating in a chat whose adapter is gone waits for the choice", { needs = { "real-host" } }, function(t)
  local nvim = open_with_missing_adapter(t)
  nvim:keys("gr")
  nvim:choose(nil)
  nvim.history.save_chat()
  expect.contains(vim.inspect(t.store:read("old").messages), "An old answer")
  nvim:keys("gr")
  nvim:choose("other")
  expect.equal(t.llm.chat:wait_for(1).path, "/other/v1/chat/completions")
end)

for command, run in pairs({
  compact = function(nvim)
    nvim:call("require(...).new({ Chat = Probe.chat() }):execute()", COMMANDS .. "compact")
    nvim:choose("Yes")
  end,
  fork = function(nvim)
    nvim:call("require(...).new({ Chat = Probe.chat() }):output('A fork')", COMMANDS .. "fork")
    nvim:submit("Go on")
  end,
}) do
  local needs = { needs = { "real-host", "host-19" } }
  case("the host's /" .. command .. " sends nothing from a chat whose adapter is gone", needs, function(t)
    local nvim = open_with_missing_adapter(t)
    run(nvim)
    nvim:wait_for_notification("Nothing was sent")
    expect.equal({ t.llm.chat.requests, t.llm.background.requests }, { {}, {} })
  end)
end

local REAL = { needs = { "real-host" } }

for _, switch in ipairs({
  { from = "openai_responses", to = "anthropic" },
  { from = "ollama", to = "anthropic" },
  { from = "anthropic", to = "other" },
}) do
  case(("turns had with %s go to %s as plain text, and stay stored"):format(switch.from, switch.to), REAL, function(t)
    local nvim = t:start()
    nvim:open_chat("adapter=" .. switch.from)
    local call = { name = "weather", arguments = { city = "Oslo" } }
    t.llm.chat:reply({ reasoning = "Private thought.", tool_calls = { call } }, { reasoning = "Wet.", text = "Rainy." })
    nvim:say("@{weather} How is Oslo?")
    local id = nvim:save_id()
    nvim = t:restart(nvim, { without_adapters = { switch.from } })
    local original = t.store:read(id).messages
    nvim:restore(id)
    t.llm.chat:reply({ tool_calls = { { name = "weather", arguments = { city = "Rome" }, id = "call_rome" } } })
    nvim:submit("And Rome?")
    nvim:choose(switch.to)
    nvim:wait_for_event("CodeCompanionChatDone")

    nvim = t:restart(nvim)
    nvim:restore(id)
    nvim:say("Thanks")
    local request = t.llm.chat:last()
    expect.contains(request.path, "/" .. switch.to .. "/")
    expect.contains(request.text, "The tool returned:\nRain in Oslo")
    expect.lacks(request.text, "Private thought.")
    -- The new provider's own call is a real one, with its result.
    expect.occurs(request.text, "call_rome", 2)
    expect.occurs(request.text, "call_", 2)
    nvim:quit()
    local function particulars(message)
      return { message.content, message.reasoning, message.tools }
    end
    local kept = vim.list_slice(t.store:read(id).messages, 1, #original)
    expect.equal(vim.tbl_map(particulars, kept), vim.tbl_map(particulars, original))
  end)
end

case("the chosen adapter is used on a host whose switch takes a name and nothing else", function(t)
  local nvim = open_with_missing_adapter(t)
  nvim:call(function()
    -- As up to 19.9. From v20 it has as few parameters, but takes a table.
    local Chat = require("codecompanion.interactions.chat")
    local switch = Chat.change_adapter
    Chat.change_adapter = function(chat, name)
      return switch(chat, name)
    end
  end)
  nvim:submit("Go on")
  nvim:choose("other")
  nvim:wait_for_event("CodeCompanionChatDone")
  expect.equal(t.llm.chat:last().path, "/other/v1/chat/completions")
end)

case("nothing is sent if the host switches to another adapter than the chosen one", function(t)
  local nvim = open_with_missing_adapter(t)
  nvim:call(function()
    Probe.chat().change_adapter = function(chat)
      chat.adapter = require("codecompanion.adapters").resolve("mock")
    end
  end)
  nvim:submit("Go on")
  nvim:choose("other")
  nvim:wait_for_notification("switched to `mock` instead")
  nvim:keys("<CR>")
  nvim:choices()
  expect.equal(t.llm.chat.requests, {})
end)

case("a header that reads the adapter's parameters can be drawn", REAL, function(t)
  t.store:add({ save_id = "large", settings = { model = "mock-large" } })
  t.store:add({ save_id = "old", adapter = "retired", settings = { model = "retired-1" } })
  local function llm(adapter)
    return "Model " .. adapter.parameters.model
  end
  local nvim = t:start({ host = { interactions = { chat = { roles = { llm = llm } } } } })
  nvim:restore("large")
  expect.equal(nvim:warnings(), {})
  expect.contains(nvim:buffer_text(), "## Model mock-large")
  nvim:restore("old")
  expect.contains(nvim:buffer_text(), "## Model retired-1")
end)

case("a setting stays though the host does not yet know that the model takes it", REAL, function(t)
  t.store:add({ save_id = "warm", adapter = "cold", settings = { model = "m", ["reasoning.effort"] = "high" } })
  local function cold()
    local effort = { mapping = "parameters", default = "medium" }
    function effort.enabled()
      return false
    end
    local mock = require("codecompanion.adapters").resolve("mock")
    mock.schema = { model = { mapping = "parameters", default = "m" }, ["reasoning.effort"] = effort }
    return mock
  end
  local nvim = t:start({ host = { adapters = { http = { cold = cold } } } })
  nvim:restore("warm")
  nvim:say("Go on")
  expect.equal(t.llm.chat:last().body.reasoning, { effort = "high" })
end)

case("a summary fails at once if its adapter refuses to be set up", { needs = { "real-host" } }, function(t)
  local nvim = t:start()
  nvim:chat("One")
  nvim:call("Probe.chat().adapter.handlers.setup = function() return false end")
  nvim.history.generate_summary()
  nvim:wait_for_notification("the adapter could not be set up")
  expect.equal(t.llm.background.requests, {})
end)
