-- What earlier releases of this plugin stored opens, whole.

local case = require("harness").case
local cli = require("harness.cli")
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")

local FIXTURE = deps.root .. "/tests/fixtures/format1"
local TRIP, FORK, BUFFER = "1798320509-745606e444a", "1798320510-769eb807837", "1798320510-8360a63d2f7"

local ARRIVALS = {
  store = function(t)
    t.store:copy_fixture("format1")
  end,
  backup = function(t)
    cli(t, "import", FIXTURE .. "_backup.json")
  end,
}

for what, arrive in pairs(ARRIVALS) do
  case("a format 1 " .. what .. " lists, loads and is found, with its archive and summary", function(t)
    arrive(t)
    local nvim = t:start()
    expect.equal(nvim:listed_ids(), { TRIP, FORK, BUFFER })
    for id, entry in pairs(files.read_json(FIXTURE .. "/index.json")) do
      expect.fields(nvim.history.get_chats()[id], entry)
      expect.equal(nvim.history.load_chat(id), files.read_json(("%s/chats/%s.json"):format(FIXTURE, id)))
    end
    expect.fields(nvim.history.search("rain is:pinned")[1], { save_id = TRIP, snippet = "Rain in Bergen" })
    expect.contains(nvim.history.load_summary(TRIP), "Two days in Bergen, by ferry.")
    expect.equal(nvim:warnings(), {})
  end)

  case("the chats of a format 1 " .. what .. " go on with their tools and draft", function(t)
    arrive(t)
    local nvim = t:start()
    for id, tools in pairs({ [TRIP] = 2, [BUFFER] = 0 }) do
      local saved = t.store:read(id)
      nvim:restore(id)
      nvim:say("Go on")
      local request = t.llm.chat:last()
      for _, message in ipairs(saved.messages) do
        expect.contains(request.text, message.content or "")
      end
      expect.contains(request.text, saved.history.draft or "Go on")
      expect.equal(#(request.body.tools or {}), tools)
    end
    expect.equal(nvim:listed_ids(), { TRIP, FORK, BUFFER })
    expect.equal({ t.store:read(TRIP).history.pinned, t.store:read(BUFFER).history.meta }, { true, { ticket = 42 } })
  end)
end

case("a chat in a format 1 trash comes back", function(t)
  t.store:copy_fixture("format1")
  local nvim = t:start()
  nvim:restore(nvim.history.undelete_chat("1798320511-18298cd77d5"))
  expect.contains(nvim:buffer_text(), "They have tusks.")
end)

local EDITED, SUMMARISED, MERGED = "1798702256-42055ace0a5", "1798702256-9824879cdfe", "1798702257-177b3c06b83"
local COPY = "claude@ade7243a-5e71-4ca1-9edb-98669c7c09f5"

for what, arrive in pairs({
  store = function(t)
    t.store:copy_fixture("format1_code")
  end,
  backup = function(t)
    cli(t, "import", FIXTURE .. "_code_backup.json")
  end,
}) do
  case("a format 1 " .. what .. " has its edits, its rewind, its merge and its agent's session", function(t)
    arrive(t)
    local path = t:write("birds.txt", "HERON\npuffin\nstork\nswift\nowl\nwren\n")
    cli(t, "move", "/home/user/project", t.project)
    local nvim = t:start()
    expect.equal(nvim:listed_ids(), { EDITED, SUMMARISED, MERGED })
    expect.equal(nvim.history.blame(path, 1)[1].save_id, EDITED)
    nvim.history.undo_rewind()
    expect.equal(files.read(path), "HERON\npuffin\nstork\nswift\nowl\nWREN\n")
    expect.equal(nvim.history.search("agent:claude herons")[1].save_id, COPY)
    nvim:restore(MERGED)
    nvim:say("Go on")
    expect.contains(t.llm.chat:last().text, "Shout the last bird")
    expect.contains(t.llm.chat:last().text, "Where do puffins nest?")
    expect.equal(nvim:warnings(), {})
  end)
end
