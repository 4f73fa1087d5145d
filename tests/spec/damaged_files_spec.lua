-- A bad file costs that file only, and is never touched.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")

require("harness").scope("once")

for kind, content in pairs({
  ["cut short"] = '{"save_id":"damaged","messages":[{"role":"us',
  empty = "",
  ["not a chat"] = "[1, 2, 3]",
  binary = "\0\255\254\1",
}) do
  case(("a chat file that is %s is named and left alone, and the others list"):format(kind), function(t)
    t.store:add({ save_id = "sound", title = "Sound" })
    local path = files.write(t.store:path("damaged"), content)
    local nvim = t:start({ history = { picker = "default", expiration_days = 30 } })
    nvim:command("CodeCompanionHistory")
    expect.contains(table.concat(nvim:choices()), "Sound")
    nvim:wait_for_notification("damaged.json")
    expect.equal(nvim:listed_ids(), { "sound" })
    expect.equal(nvim.history.load_chat("damaged"), nil)
    expect.equal(nvim.history.restore_chat("damaged"), nil)
    nvim:quit()
    expect.equal(files.read(path), content)
  end)
end

case("a file damaged while its chat is open is not overwritten, and the chat is still saved", function(t)
  local nvim = t:start()
  local path = files.write(t.store:path(nvim:chat("Hello")), "<<<<<<< a merge conflict")
  nvim:say("More")
  expect.equal(#t.store:wait_for("Reply 2.").messages, 5)
  expect.equal(files.read(path), "<<<<<<< a merge conflict")
end)

case("a chat of a newer format is never overwritten", function(t)
  t.store:add({ save_id = "future", history = { format = 9999 } })
  local before = files.read(t.store:path("future"))
  local nvim = t:start()
  nvim.history.rename_chat("future", "Renamed")
  nvim.history.delete_chat("future")
  nvim:quit()
  expect.equal(files.read(t.store:path("future")), before)
end)

case("a damaged index.json hides no chat and is rebuilt", function(t)
  t.store:add({ save_id = "a" })
  files.write(t.store.dir .. "/index.json", "{ not json")
  local nvim = t:start()
  expect.equal(nvim:listed_ids(), { "a" })
  nvim:quit()
  expect.equal(vim.tbl_keys(t.store:index()), { "a" })
end)

case("a damaged cache costs nothing", function(t)
  local nvim = t:start()
  local id = nvim:chat("Hello")
  nvim:quit()
  local cache = t:environment().XDG_CACHE_HOME
  expect.differs(files.list(cache), {})
  for _, path in ipairs(files.list(cache)) do
    files.write(cache .. "/" .. path, ("garbage "):rep(1000))
  end
  expect.equal(t:start():listed_ids(), { id })
end)

case("stray files among the chats are ignored", function(t)
  t.store:add({ save_id = "a" })
  files.write(t.store.dir .. "/chats/.DS_Store", "\0")
  files.write(t.store.dir .. "/chats/notes.txt", "notes")
  local nvim = t:start()
  expect.equal(nvim:listed_ids(), { "a" })
  expect.equal(nvim:warnings(), {})
end)
