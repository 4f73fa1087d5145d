-- Importing other programs' chats, and going on with them.

local case = require("harness").case
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")

local FIXTURES = deps.root .. "/tests/fixtures/"

---Imports one chat, and returns its id as a search for `word` gives it.
local function import(nvim, path, word)
  nvim:command("CodeCompanionHistory import " .. vim.fn.fnameescape(path))
  nvim:wait_for_notification("Imported 1 chat")
  nvim.history.flush()
  return nvim.history.search(word)[1].save_id
end

local function offered_tools(request)
  local names = vim.tbl_map(function(tool)
    return tool["function"].name
  end, request.body.tools)
  table.sort(names)
  return names
end

case("a session of the host's goes on with its model and its tools", function(t)
  local nvim = t:start()
  local id = import(nvim, FIXTURES .. "host_sessions", "aurora")
  nvim:restore(id)
  t.llm.chat:reply({ tool_calls = { { name = "weather", arguments = { city = "Alta" } } } }, "Take a coat.")
  nvim:say("How is the weather?")

  local request = t.llm.chat:last()
  expect.fields(request.body, { model = "mock-large", temperature = 0.5 })
  expect.equal(offered_tools(request), { "clock", "weather" })
  expect.contains(request.text, "From September to March.")
  expect.contains(request.text, "Rain in Alta")
  expect.occurs(request.text, "Plan trips.", 1)
  expect.equal(nvim:warnings(), {})

  nvim:command("CodeCompanionHistory import " .. vim.fn.fnameescape(FIXTURES .. "host_sessions"))
  nvim:wait_for_notification("Imported 0 chats; 1 already there")
  expect.equal(nvim:listed_ids(), { id })
  expect.equal(t.store:wait_for("Take a coat.").title, "Trip to Tromsø")
end)

case("a session's tool that is not configured is named and left out", function(t)
  local session = files.read_json(FIXTURES .. "host_sessions/trip_chat.json")
  session.tools = { items = { "clock", "telescope" }, groups = {} }
  local nvim = t:start()
  nvim:restore(import(nvim, files.write_json(t.dir .. "/trip_chat.json", session), "aurora"))
  nvim:wait_for_notification("not configured: telescope")
  nvim:say("Go on")
  expect.equal(offered_tools(t.llm.chat:last()), { "clock" })
end)

case("a Grok conversation goes on with the adapter that the user chooses", function(t)
  local nvim = t:start()
  nvim:restore(import(nvim, FIXTURES .. "grok", "invoice"))
  expect.contains(nvim:buffer_text(), "ROUNDING is set to floor.")
  nvim:submit("How do I change it?")
  nvim:choose("other")

  local request = t.llm.chat:wait_for(1)
  expect.contains(request.path, "/other/")
  expect.lacks(request.raw, "not-a-real-key")
  expect.contains(request.text, "The tool returned:\nROUNDING=floor")
  t.store:wait_for("How do I change it?")
end)

case("without a path the command asks for one", { scope = "once" }, function(t)
  local nvim = t:start()
  nvim:command("CodeCompanionHistory import")
  nvim:answer(FIXTURES .. "v17")
  nvim:wait_for_notification("Imported 5 chats and 2 summaries")
  expect.equal(#nvim:listed_ids(), 5)
end)

case("a source that cannot be read is named", { scope = "once" }, function(t)
  t:write("cut.json", '{"messages": [')
  local nvim = t:start()
  nvim:command("CodeCompanionHistory import cut.json")
  nvim:wait_for_notification("cut.json: it is not valid JSON")
  nvim:command("CodeCompanionHistory import nowhere")
  nvim:wait_for_notification("The import failed: cannot read " .. t.project .. "/nowhere")
  expect.equal(nvim:listed_ids(), {})
end)
