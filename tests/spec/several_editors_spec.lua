-- Several editors on one store, and on one chat.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")
local transcript = require("harness.transcript")

require("harness").scope("once")

case("four editors that save at once lose nothing and see each other's chats", function(t)
  local editors = { t:start(), t:start(), t:start(), t:start() }
  for number, nvim in ipairs(editors) do
    nvim:call(function(editor)
      vim.g.saved = 0
      for chat = 1, 40 do
        local messages = { { role = "user", content = ("editor%d chat%d"):format(editor, chat) } }
        Probe.history().save_chat({ opts = {}, messages = messages }, function(ok)
          vim.g.saved = vim.g.saved + (ok and 1 or 0)
        end)
      end
    end, number)
  end
  for _, nvim in ipairs(editors) do
    nvim:wait("its saves", "return vim.g.saved == 40")
  end
  expect.equal(#t.store:ids(), 160)
  for _, nvim in ipairs(editors) do
    expect.equal(nvim:listed_ids(), t.store:ids())
    expect.equal({ #nvim.history.search("editor3"), nvim:warnings() }, { 40, {} })
  end
  expect.equal(vim.tbl_count(t.store:index()), 160)
end)

---@return Editor staying
---@return Editor other
local function open_in_two(t)
  t.store:add({ save_id = "shared" })
  local staying, other = t:start(), t:start()
  staying:restore("shared")
  other:restore("shared")
  return staying, other
end

case("two editors that continue one chat lose nothing", function(t)
  local first, second = open_in_two(t)
  first:say("From the first")
  first.history.flush()
  second:say("From the second")
  second:say("More from the second")
  second.history.flush()
  expect.equal(t.store:wait_for("From the first").save_id, "shared")
  expect.equal(t.store:wait_for("More from the second").save_id, second:save_id())
  expect.equal(#t.store:ids(), 2)
end)

case("a chat continued in two editors forks once, and a rename or a pin merges", { scope = "hosts" }, function(t)
  local first, second = open_in_two(t)
  second.history.rename_chat("shared", "Renamed")
  second.history.pin_chat("shared", true)
  first:say("From the first")
  expect.equal(first:listed_ids(), { "shared" })
  expect.fields(second.history.get_chats().shared, { title = "Renamed", pinned = true, message_count = 4 })

  second:say("From the second")
  second:say("And again")
  second.history.flush()
  local fork = second:save_id()
  expect.equal(#second:warnings(), 1)
  expect.contains(second:warnings()[1], fork)
  first:quit()
  second:quit()
  expect.equal(t.store:ids(), { fork, "shared" })
  expect.equal(t.store:read(fork).history.parent, "shared")
  expect.equal(vim.list_slice(transcript(t.store:read("shared")), 3), { "user: From the first", "llm: Reply 2." })
  expect.equal(
    vim.list_slice(transcript(t.store:read(fork)), 3),
    { "user: From the second", "llm: Reply 2.", "user: And again", "llm: Reply 3." }
  )
end)

case("an editor that only looked at a chat does not undo what another has added", { scope = "hosts" }, function(t)
  local looking, talking = open_in_two(t)
  talking:say("More")
  talking:quit()
  looking.history.save_chat()
  looking:quit()
  expect.equal({ t.store:ids(), #t.store:read("shared").messages }, { { "shared" }, 4 })
end)

case("going on with a chat that another editor continued and deleted keeps both continuations", function(t)
  local staying, other = open_in_two(t)
  other:say("From the other")
  other.history.delete_chat("shared")
  other:quit()
  staying:say("From this one")
  staying.history.flush()
  expect.equal(transcript(t.store:read("shared"))[3], "user: From the other")
  expect.equal(transcript(t.store:read(staying:save_id()))[3], "user: From this one")
end)

case("another editor's half-typed prompt survives a rename and a new turn here", { scope = "hosts" }, function(t)
  local staying, other = open_in_two(t)
  other:draft("Their thought")
  other:quit()
  staying.history.rename_chat("shared", "Renamed")
  staying:say("More")
  staying:quit()
  expect.equal({ t.store:ids(), t.store:read("shared").history.draft }, { { "shared" }, "Their thought" })
end)

case("two editors' half-typed prompts are both kept", { scope = "hosts" }, function(t)
  local staying, other = open_in_two(t)
  other:draft("Their thought")
  other:quit()
  staying:draft("Our thought")
  staying:quit()
  local drafts = vim.tbl_map(function(id)
    return t.store:read(id).history.draft
  end, t.store:ids())
  expect.equal(drafts, { "Our thought", "Their thought" })
end)

case("an open chat is spared by an editor with another config, home and cache", function(t)
  for _, id in ipairs({ "open", "old" }) do
    t.store:add({ save_id = id, updated_at = 1 })
  end
  local first = t:start()
  first:restore("open")
  first.history.flush()
  vim.fn.delete(t:environment().XDG_CACHE_HOME, "rf")
  local history = { dir_to_save = t.store.dir, expiration_days = 5 }
  t:start({ profile = "other", env = { NVIM_APPNAME = "other" }, history = history }).history.flush()
  expect.equal(t.store:ids(), { "open" })
end)

case("lock files go with their chats, or at the start after a crash", { scope = "hosts" }, function(t)
  local function locks()
    return #vim.fn.glob(t.store.dir .. "/.locks/*", false, true)
  end
  local nvim = t:start()
  nvim:chat("Closed")
  nvim:call("Probe.chat():close()")
  nvim:chat("Open")
  expect.equal(locks(), 1)
  nvim:kill()
  local old = files.write(vim.fn.glob(t:environment().XDG_CACHE_HOME .. "/nvim/*/*/locks") .. "/open-1", "")
  t:start().history.flush()
  expect.equal({ locks(), files.exists(old) }, { 0, false })
end)
