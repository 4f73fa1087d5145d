-- A user can return to the original plugin, and come back again, with the same folder.

local case = require("harness").case
local deps = require("harness.deps")
local expect = require("harness.expect")

local NEEDS = { needs = { "real-host", "incumbent" } }

local function start_ours(t)
  return t:start({ plugins = {} })
end

local function start_original(t)
  return t:start({ plugin = deps.plugin("incumbent"), plugins = {}, history = { picker = "default" } })
end

local function save_a_chat_with_tools(t)
  local nvim = start_ours(t)
  t.llm.chat:reply({ tool_calls = { { name = "clock" } } }, "It is lunchtime.")
  local id = nvim:chat("@{clock} What time is it?")
  nvim.history.rename_chat(id, "Lunch")
  nvim:quit()
  return id
end

local function continue_in_original(t, id)
  local nvim = start_original(t)
  nvim:command("CodeCompanionHistory")
  nvim:choose("Lunch")
  nvim:wait_for_chat(id)
  t.llm.chat:reply("Answered in the original.")
  nvim:say("Asked in the original")
  t.store:wait_for("Answered in the original.")
  nvim:quit()
end

case("the original lists and continues our chats", NEEDS, function(t)
  local id = save_a_chat_with_tools(t)
  expect.fields(start_original(t).history.get_chats()[id], { title = "Lunch", model = "mock-small", cwd = t.project })
  continue_in_original(t, id)
  for _, text in ipairs({ "What time is it?", "12:34", "It is lunchtime.", "Asked in the original" }) do
    expect.contains(t.llm.chat:last().text, text)
  end
end)

case("a chat that the original has continued comes back whole", NEEDS, function(t)
  local id = save_a_chat_with_tools(t)
  continue_in_original(t, id)
  local nvim = start_ours(t)
  nvim:restore(id)
  nvim:say("Back again")
  for _, text in ipairs({ "12:34", "It is lunchtime.", "Answered in the original.", "Back again" }) do
    expect.occurs(t.llm.chat:last().text, text, 1)
  end
  expect.equal(nvim:listed_ids(), { id })
end)
