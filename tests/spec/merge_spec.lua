-- Several chats made into one, which goes on as any other.

local Browser = require("harness.browser")
local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")

---What the last request held besides system prompts.
local function sent(t)
  return vim
    .iter(t.llm.chat:last().body.messages)
    :map(function(message)
      return message.role ~= "system" and message.content or nil
    end)
    :totable()
end

case("a chat and its fork share their opening once, and are untouched", function(t)
  local nvim = t:start()
  t.llm.chat:reply("Hello.", "Red.", "Round.")
  local id = nvim:chat("Hi", "Colour?")
  local fork = nvim.history.fork_chat(id, #t.store:read(id).messages - 2)
  nvim:restore(fork)
  nvim:say("Shape?")
  nvim.history.flush()
  local before = { files.read(t.store:path(id)), files.read(t.store:path(fork)) }
  local merged = nvim.history.merge_chats({ id, fork }, "Both")
  expect.equal({ t.store:read(merged).title, t.store:read(merged).history.parent }, { "Both" })
  nvim:restore(merged)
  expect.contains((nvim:buffer_text():gsub("\n+", "\n")), "Red.\n## Me\nShape?")
  nvim:say("So?")
  expect.equal(sent(t), { "Hi", "Hello.", "Colour?", "Red.", "Shape?", "Round.", "So?" })
  expect.equal({ files.read(t.store:path(id)), files.read(t.store:path(fork)) }, before)
end)

case(
  "another adapter's reasoning and tool calls go as text, and its tool stays",
  { needs = { "real-host" } },
  function(t)
    local nvim = t:start()
    local plain = nvim:chat("Hi")
    nvim:open_chat("adapter=anthropic")
    t.llm.chat:reply({ reasoning = "Ask the clock.", tool_calls = { { name = "clock" } } }, "Late.")
    nvim:say("@{clock} Time?")
    nvim:restore(nvim.history.merge_chats({ plain, nvim:save_id() }))
    nvim:say("So?")
    local request = t.llm.chat:last()
    expect.contains(request.raw, "I called the tool clock")
    expect.contains(request.raw, "12:34")
    expect.lacks(request.raw, "Ask the clock")
    expect.lacks(request.raw, "tool_call")
    expect.equal(request.body.tools[1]["function"].name, "clock")
  end
)

case("too few chats, or one that is not there, make nothing", { scope = "once" }, function(t)
  t.store:add({ save_id = "1" })
  local nvim = t:start()
  for cause, ids in pairs({ ["two different"] = { "1", 1 }, missing = { "1", "missing" }, ["at least"] = {} }) do
    local id, err = nvim.history.merge_chats(ids)
    expect.equal(id, nil)
    expect.contains(err, cause)
  end
  expect.equal(t.store:ids(), { "1" })
end)

Browser.case(
  "a key merges the marked chats, and the cursor goes to the new one",
  { scope = "neovims" },
  function(_, browser)
    browser:add_chats("Apple", "Banana", "Cherry")
    local nvim = browser:open()
    nvim:keys("<Tab>")
    browser:wait_for_preview("banana")
    nvim:keys("<Tab>")
    browser:wait_for_preview("cherry")
    nvim:keys("<M-m>")
    nvim:wait_for_screen("Apple + Banana")
    browser:wait_until_gone("Reply on cherry")
    nvim:keys("<M-d>")
    browser:answer('Delete "Apple + Banana"?', "n")
    browser:step_to("apple")
    nvim:keys("<M-d>")
    browser:answer('Delete "Apple"?', "n")
  end
)

case(
  "a call that another adapter left unfinished is sent as text, with its result",
  { needs = { "real-host" } },
  function(t)
    local nvim = t:start()
    local first, last = nvim:chat("One"), nvim:chat("Three")
    nvim:open_chat("adapter=other")
    t.llm.chat:reply({ tool_calls = { { name = "stall" } } })
    nvim:submit("@{stall} Two")
    nvim:wait_for_event("CodeCompanionToolStarted")
    local unfinished = nvim:save_id()
    nvim = t:restart(nvim)
    nvim:restore(nvim.history.merge_chats({ first, unfinished, last }))
    nvim:say("So")
    expect.contains(t.llm.chat:last().text, "closed before this tool call finished")
    expect.lacks(t.llm.chat:last().raw, "tool_call_id")
  end
)

case("a fork that edits an early prompt of a merge makes real tool calls", function(t)
  local nvim = t:start()
  local first = nvim:chat("One", "Two")
  nvim:open_chat("adapter=other")
  nvim:say("Three")
  nvim:say("Four")
  local merged = nvim.history.merge_chats({ first, nvim:save_id() })
  nvim.history.fork_chat(merged, require("harness.code").index_of(nvim, merged, "Two"), { edit = true })
  t.llm.chat:reply({ tool_calls = { { name = "clock" } } }, "Late")
  nvim:say("@{clock} When?")
  expect.contains(t.llm.chat:last().raw, "tool_call_id")
end)
