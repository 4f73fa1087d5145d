-- A chat that was left in the middle of a turn can be continued, with a request that a provider accepts.

local case = require("harness").case
local expect = require("harness.expect")
local transcript = require("harness.transcript")

local function restart_into_chat(t, nvim)
  local id = nvim:save_id()
  nvim = t:restart(nvim)
  nvim:restore(id)
  return nvim
end

case("a tool call that was cut off by a quit gets a result", function(t)
  local nvim = t:start()
  t.llm.chat:reply({ tool_calls = { { name = "clock", id = "answered" }, { name = "stall", id = "cut-off" } } })
  nvim:open_chat()
  nvim:submit("@{clock} @{stall} Run both")
  nvim:wait_for_event("CodeCompanionToolStarted", 2)

  nvim = restart_into_chat(t, nvim)
  expect.equal(t.store:read(nvim:save_id()).history.draft, nil)
  nvim:say("Go on")
  local messages = t.llm.chat:last().body.messages
  local call, answered, cut_off, prompt = unpack(messages, #messages - 3)
  expect.equal(#call.tool_calls, 2)
  expect.fields(answered, { role = "tool", tool_call_id = "answered", content = "12:34" })
  expect.fields(cut_off, { role = "tool", tool_call_id = "cut-off" })
  expect.fields(prompt, { role = "user", content = "Go on" })
end)

case("a prompt that had no reply yet is sent once, not twice", function(t)
  local nvim = t:start()
  nvim:open_chat()
  nvim:submit_unanswered(t.llm, "Still waiting")

  nvim = restart_into_chat(t, nvim)
  expect.occurs(nvim:buffer_text(), "\nStill waiting", 1)
  nvim:say("Hello?")
  expect.occurs(t.llm.chat:last().text, "Still waiting", 1)
  expect.equal(t.llm.chat:last().body.messages[3].content:match("Hello%?$"), "Hello?")
end)

case("a reply that ends inside a code fence does not swallow the next prompt", function(t)
  t.store:add({ save_id = "cut", prompt = "Write it", reply = "```lua\nlocal unfinished =" })
  local nvim = t:start()
  nvim:restore("cut")
  nvim:say("Go on")
  expect.equal(
    transcript(t.llm.chat:last().body),
    { "user: Write it", "assistant: ```lua\nlocal unfinished =", "user: Go on" }
  )
end)

case("a chat goes on after Neovim was killed", function(t)
  local nvim = t:start()
  nvim:open_chat()
  nvim:say("Before the crash")
  local id = t.store:wait_for("Reply 1.").save_id
  nvim:kill()

  nvim = t:start()
  expect.equal(nvim:listed_ids(), { id })
  nvim:restore(id)
  nvim:say("After the crash")
  expect.equal(
    transcript(t.llm.chat:last().body),
    { "user: Before the crash", "assistant: Reply 1.", "user: After the crash" }
  )
end)
