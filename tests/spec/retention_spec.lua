-- Old chats go only when the user has asked for that.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")
local wait = require("harness.wait")

require("harness").scope("once")

local function add_aged(t, days_by_id)
  for id, days in pairs(days_by_id) do
    t.store:add({ save_id = id, updated_at = os.time() - days * 86400, reply = "Answer of " .. id })
  end
end

local function wait_until_gone(t, id)
  wait(id .. " to be removed", function()
    return not files.exists(t.store:path(id))
  end)
end

case("nothing expires by default", function(t)
  add_aged(t, { ancient = 4000 })
  local nvim = t:start()
  expect.equal(nvim:listed_ids(), { "ancient" })
  nvim:quit()
  expect.equal(t.store:ids(), { "ancient" })
end)

case("expiration_days removes chats untouched for longer", function(t)
  add_aged(t, { stale = 31, fresh = 29 })
  local nvim = t:start({ history = { expiration_days = 30 } })
  wait_until_gone(t, "stale")
  expect.equal(nvim:listed_ids(), { "fresh" })
end)

case("an expired chat that is brought back does not expire again at once", function(t)
  add_aged(t, { stale = 31 })
  local nvim = t:start({ history = { expiration_days = 30 } })
  wait_until_gone(t, "stale")
  nvim.history.undelete_chat("stale")
  add_aged(t, { marker = 31 })
  nvim = t:restart(nvim)
  wait_until_gone(t, "marker")
  expect.equal(nvim:listed_ids(), { "stale" })
end)

case("max_chats keeps the newest", function(t)
  add_aged(t, { a = 1, b = 3, c = 2 })
  local nvim = t:start({ history = { max_chats = 2 } })
  wait_until_gone(t, "b")
  expect.equal(nvim:listed_ids(), { "a", "c" })
end)

case("a pinned chat does not expire", function(t)
  local nvim = t:start()
  add_aged(t, { pinned = 31, stale = 31 })
  nvim.history.pin_chat("pinned", true)
  nvim = t:restart(nvim, { history = { expiration_days = 30 } })
  wait_until_gone(t, "stale")
  expect.equal(nvim:listed_ids(), { "pinned" })
end)

case("trash_days = 0 deletes at once", function(t)
  add_aged(t, { doomed = 1 })
  local nvim = t:start({ history = { trash_days = 0 } })
  nvim.history.delete_chat("doomed")
  nvim:quit()
  expect.lacks(vim.inspect(files.snapshot(t.store.dir)), "Answer of doomed")
end)

-- To an editor whose clock is a year ahead, every chat looks a year old; a year behind, they are all in the future.

case("a clock that is a year ahead destroys nothing, even with trash_days = 0", function(t)
  add_aged(t, { yesterday = 366 })
  local nvim = t:start({ history = { expiration_days = 30, trash_days = 0 } })
  nvim:wait_for_notification("Moved 1 old chat to the trash")
  nvim = t:restart(nvim)
  nvim.history.flush()
  expect.equal(nvim.history.undelete_chat("yesterday"), "yesterday")
end)

case("with the clock a year behind, max_chats still keeps the newest", function(t)
  add_aged(t, { a = -363, b = -364 })
  local nvim = t:start({ history = { max_chats = 2 } })
  nvim.history.flush()
  local id = nvim:chat("The newest")
  expect.equal(t:restart(nvim):listed_ids(), { id, "b" })
end)
