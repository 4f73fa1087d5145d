-- `gx` empties the buffer, which then holds a new chat.

local case = require("harness").case
local expect = require("harness.expect")
local transcript = require("harness.transcript")

local function clear_and_say(nvim, prompt)
  nvim:keys("gx")
  nvim:wait_for_event("CodeCompanionChatCleared")
  nvim:say(prompt)
  nvim.history.flush()
  return nvim:save_id()
end

case("the cleared chat stays saved and the next one gets its own file", function(t)
  local nvim = t:start()
  local first = nvim:chat("Before")
  local second = clear_and_say(nvim, "After")
  expect.equal(transcript(t.store:read(first)), { "user: Before", "llm: Reply 1." })
  expect.equal(transcript(t.store:read(second)), { "user: After", "llm: Reply 1." })
end)

case("delete_on_clearing_chat deletes the cleared chat", function(t)
  local nvim = t:start({ history = { delete_on_clearing_chat = true } })
  local first = nvim:chat("Before")
  local second = clear_and_say(nvim, "After")
  expect.differs(second, first)
  expect.equal(nvim:listed_ids(), { second })
  expect.equal(t.store:ids(), { second })
end)

case("a cleared restored chat starts afresh: no title, today's directory and system prompt", function(t)
  t.store:add({ save_id = "old", title = "Old Title" })
  local nvim = t:start()
  nvim:restore("old")
  local fresh = t.store:read(clear_and_say(nvim, "After"))
  expect.differs(fresh.title, "Old Title")
  expect.equal(fresh.cwd, t.project)
  expect.lacks(nvim:buffer_name(), "Old Title")
  expect.contains(t.llm.chat:last().text, "You are a terse assistant.")
  expect.equal(transcript(t.store:read("old")), { "user: A question", "llm: An answer" })
end)

case("a chat can be reopened after its buffer was cleared", function(t)
  local nvim = t:start()
  local first = nvim:chat("Before")
  clear_and_say(nvim, "After")
  nvim:restore(first)
  expect.contains(nvim:buffer_text(), "Before")
  expect.equal(nvim:open_chats(), 2)
end)

case("saving goes on after `:edit` has emptied the buffer", function(t)
  local nvim = t:start()
  local first = nvim:chat("Before")
  nvim:command("edit")
  local second = clear_and_say(nvim, "After")
  expect.equal(
    { transcript(t.store:read(first))[1], transcript(t.store:read(second))[1] },
    { "user: Before", "user: After" }
  )
end)
