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
