-- The trash: what goes there, what comes back, and that a purge leaves nothing.

local case = require("harness").case
local cli = require("harness.cli")
local expect = require("harness.expect")
local files = require("harness.files")

local DAY = 86400

local function files_holding(t, text)
  local home, holding = t:environment().HOME, {}
  for path, content in pairs(files.snapshot(home)) do
    if path:find("codecompanion-history", 1, true) and content:lower():find(text, 1, true) then
      table.insert(holding, path)
    end
  end
  return holding
end

case("a deleted chat is out of search and recall, and comes back whole", function(t)
  local chat = t.store:add({ save_id = "1", prompt = "About axolotls", unknown = "kept" })
  local nvim = t:start()
  nvim.history.delete_chat("1")
  nvim.history.flush()
  expect.equal({ nvim.history.search("axolotls"), nvim.history.recall("axolotls", { scope = "all" }) }, { {}, {} })
  expect.equal(nvim.history.undelete_chat("1"), "1")
  nvim.history.flush()
  expect.fields(t.store:read("1"), chat)
  expect.equal({ #nvim.history.search("axolotls"), files.list(t.store.dir .. "/trash") }, { 1, {} })
end)

case("bringing a chat back never overwrites one", function(t)
  t.store:add({ save_id = "1", title = "Deleted" })
  local nvim = t:start()
  nvim.history.delete_chat("1")
  t.store:add({ save_id = "1", title = "Arrived since" })
  local id = nvim.history.undelete_chat("1")
  expect.equal({ t.store:read("1").title, t.store:read(id).title }, { "Arrived since", "Deleted" })
end)

case("a purged chat leaves none of its words in any file", function(t)
  t.store:add({ save_id = "other", prompt = "About yaks" })
  local nvim = t:start({ history = { trash_days = 0, enable_logging = true } })
  -- The index stores a word after the letters that it shares with the one before, so the tail is what to look for.
  local id = nvim:chat("My password is qzxvkjwombleplinth", "Again qzxvkjwombleplinth")
  nvim:call("Probe.chat():close()")
  nvim.history.flush()
  expect.equal(#files_holding(t, "wombleplinth"), 4)
  nvim.history.delete_chat(id)
  nvim.history.flush()
  expect.equal(files_holding(t, "wombleplinth"), {})
  expect.equal(#nvim.history.search("yaks"), 1)
end)

case("an earlier release's index is replaced, and outlives neither the rebuild nor a purge", function(t)
  t.store:add({ save_id = "1", prompt = "About yaks" })
  local nvim = t:start({ history = { trash_days = 0 } })
  nvim.history.flush()
  nvim:quit()
  local folder = vim.fn.glob(t:environment().XDG_CACHE_HOME .. "/nvim/codecompanion-history/*")
  local function leave_earlier_index()
    for _, name in ipairs({ "catalog-1.db", "text-1.db", "text-1.db-wal" }) do
      files.write(folder .. "/" .. name, "wombleplinth")
    end
  end
  for _, database in ipairs(vim.fn.glob(folder .. "/*.db*", false, true)) do
    assert(os.remove(database))
  end
  leave_earlier_index()
  nvim = t:start({ history = { trash_days = 0 } })
  nvim.history.flush()
  expect.equal(#nvim.history.search("yaks"), 1)
  expect.equal(files_holding(t, "wombleplinth"), {})
  expect.equal(vim.fn.glob(folder .. "/*-1.db*"), "")

  -- An editor that has been open since before the update builds its own again.
  leave_earlier_index()
  nvim.history.delete_chat("1")
  nvim.history.flush()
  expect.equal(files_holding(t, "wombleplinth"), {})
end)

case("the trash keeps things for trash_days, and a week from when it sees that they are over", function(t)
  local function trashed(id, days)
    t.store:add({ save_id = id })
    local stem = ("%s/trash/%d-%s"):format(t.store.dir, (os.time() - days * DAY) * 1000, id)
    files.write(stem .. ".jsonl", "{}\n")
    assert(os.rename(t.store:path(id), stem .. ".json"))
  end
  trashed("old", 20)
  trashed("recent", 6)
  local nvim = t:start({ history = { trash_days = 7 } })
  nvim.history.flush()
  -- This is also how the trash looks to a clock that has jumped ahead.
  nvim = t:restart(nvim)
  nvim.history.flush()
  expect.equal(#vim.fn.glob(t.store.dir .. "/trash/*", false, true), 4)

  local overdue = t.store.dir .. "/trash/.overdue.json"
  files.write_json(
    overdue,
    vim.tbl_map(function(seen)
      return seen - 8 * DAY
    end, files.read_json(overdue))
  )
  nvim = t:restart(nvim)
  nvim.history.flush()
  expect.equal(#files.list(t.store.dir .. "/trash"), 2)
  expect.equal({ nvim.history.undelete_chat("recent"), (nvim.history.undelete_chat("old")) }, { "recent" })
end)

case("expiry spares a chat that another editor has open, and says how many it moved", function(t)
  for _, id in ipairs({ "open", "old", "older" }) do
    t.store:add({ save_id = id, updated_at = os.time() - 10 * DAY })
  end
  t:start():restore("open")
  local nvim = t:start({ history = { expiration_days = 5 } })
  nvim:wait_for_notification("Moved 2 old chats to the trash")
  expect.equal(t.store:ids(), { "open" })
  expect.equal(nvim.history.undelete_chat("old"), "old")
end)

case("a reply on its way does not bring a deleted chat back, but what the user types does", function(t)
  local nvim = t:start()
  nvim:open_chat()
  local request, id = nvim:submit_unanswered(t.llm, "Hello"), nvim:save_id()
  nvim.history.delete_chat(id)
  request.release()
  nvim:wait_for_event("CodeCompanionChatDone")
  expect.equal(nvim:listed_ids(), {})
  nvim:draft("One more thing")
  nvim:quit()
  expect.equal(t.store:read(id).history.draft, "One more thing")
end)

case("what was unsaved when a chat was deleted is saved once it is back", function(t)
  local nvim = t:start({ history = { auto_save = false } })
  local id = nvim:chat("One")
  nvim.history.save_chat()
  nvim:say("Two")
  nvim.history.delete_chat(id)
  nvim.history.undelete_chat(id)
  nvim.history.save_chat()
  expect.equal(t.store:read(id).messages[4].content, "Two")
end)

case("typing into an old chat restarts its expiry", function(t)
  t.store:add({ save_id = "old", updated_at = os.time() - 90 * DAY })
  local nvim = t:start()
  nvim:restore("old")
  nvim:draft("A new thought")
  expect.equal(t:restart(nvim, { history = { expiration_days = 30 } }):listed_ids(), { "old" })
end)

case("a reply that comes after the command line has deleted its chat joins it in the trash", function(t)
  local nvim = t:start()
  nvim:open_chat()
  local request, id = nvim:submit_unanswered(t.llm, "Hello"), nvim:save_id()
  nvim.history.flush()
  cli(t, "delete", id)
  request.release()
  nvim:wait_for_event("CodeCompanionChatDone")
  nvim:quit()
  expect.equal({ t.store:ids(), #files.list(t.store.dir .. "/trash") }, { {}, 1 })
  t:start().history.undelete_chat(id)
  expect.contains(files.read(t.store:path(id)), "A late reply.")
end)

case("a chat deleted in mid-regeneration has both replies in the trash", { needs = { "real-host" } }, function(t)
  local nvim = t:start()
  t.llm.chat:reply("Try a wombat", { text = "Try a numbat", hold = true })
  local id = nvim:chat("Hello")
  nvim:keys("gr")
  local request = t.llm.chat:wait_for(2)
  nvim.history.flush()
  cli(t, "delete", id)
  request.release()
  nvim:wait_for_event("CodeCompanionChatDone", 2)
  expect.equal(nvim:listed_ids(), {})
  nvim.history.undelete_chat(id)
  nvim:quit()
  expect.contains(files.read(t.store:path(id)), "Try a numbat")
  expect.occurs(files.read(("%s/archive/%s.jsonl"):format(t.store.dir, id)), "Try a wombat", 1)
  expect.equal(t.store:ids(), { id })
end)
