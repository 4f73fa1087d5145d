-- JSON that other programs have cut badly, and JSON that would take too much memory.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")

require("harness").scope("once")

case("half of a surrogate pair reads as U+FFFD in a chat, its archive and the summaries' index", function(t)
  files.write(t.store:path("a"), [[{"adapter":"mock","messages":[{"role":"user","content":"cut \ud83c"}]}]])
  files.write(t.store.dir .. "/archive/a.jsonl", [[{"role":"user","content":"zeppelin \udfa8"}]])
  files.write(t.store.dir .. "/summaries/gone.md", "A summary")
  files.write(t.store.dir .. "/summaries_index.json", [[{"gone":{"summary_id":"gone","chat_title":"Old \ud83c"}}]])
  local nvim = t:start()
  -- Before the index has read the file, and after.
  for _ = 1, 2 do
    expect.equal(nvim.history.load_chat("a").messages[1].content, "cut \u{FFFD}")
    expect.equal(nvim:listed_ids(), { "a" })
  end
  expect.equal(nvim.history.search("zeppelin")[1].snippet, "zeppelin \u{FFFD}")
  expect.equal(nvim.history.get_summaries().gone.chat_title, "Old \u{FFFD}")
  nvim:restore("a")
  expect.contains(nvim:buffer_text(), "cut \u{FFFD}")
end)

case("a chat of too many values is refused by name, and left alone", function(t)
  local text = '{"messages":[' .. ('{"role":"user","content":"a"},'):rep(5e5) .. "{}]}"
  local path = files.write(t.store:path("crowded"), text)
  local nvim = t:start()
  expect.equal(nvim.history.restore_chat("crowded"), nil)
  expect.contains(nvim:wait_for_notification("crowded.json").message, "limit of 500,000 JSON objects and lists")
  expect.equal(nvim.history.load_chat("crowded"), nil)
  expect.equal(nvim:listed_ids(), {})
  nvim:quit()
  expect.equal(files.read(path) == text, true)
end)

for limit, filling in pairs({
  ["500,000 JSON objects"] = "for n = 1, 5e5 do meta[n] = {} end",
  ["2,000,000 JSON values"] = "for n = 1, 2e6 do meta[n] = n end",
}) do
  case(("a chat that grows past %s is not saved over its readable file"):format(limit), function(t)
    local nvim = t:start()
    local id = nvim:chat("Hello")
    local before = files.read(t.store:path(id))
    nvim:call(("local meta = {} %s Probe.chat().messages[2]._meta.extra = meta"):format(filling))
    nvim.history.save_chat()
    nvim:wait_for_notification("limit of " .. limit)
    expect.equal(files.read(t.store:path(id)), before)
  end)
end

case("a chat of too many lines shows its end, and is sent whole", { scope = "hosts" }, function(t)
  local long = ("line\n"):rep(3e5)
  local messages = {}
  for number, content in ipairs({ "First", long, "Second", "The end" }) do
    messages[number] = { role = number % 2 == 1 and "user" or "llm", content = content }
  end
  t.store:add({ save_id = "a", messages = messages })
  local nvim = t:start()
  nvim:restore("a")
  expect.contains(nvim:buffer_text(), "for earlier messages")
  expect.contains(nvim:buffer_text(), "The end")
  nvim:say("Go on")
  local sent = t.llm.chat:last().body.messages
  expect.equal({ #sent, sent[2].content == long, sent[5].content }, { 5, true, "Go on" })
end)
