-- A save that fails is reported once, harms nothing, and is tried again.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")
local transcript = require("harness.transcript")

require("harness").scope("once")

---Permissions do not stop root, so a plain file takes the folder's place.
---@return fun() unblock
local function block_the_store(t)
  local chats = t.store.dir .. "/chats"
  assert(os.rename(chats, chats .. ".aside"))
  files.write(chats, "")
  return function()
    -- In one step, which only a link allows: a retry that found nothing here would make a new folder.
    assert(vim.uv.fs_symlink(chats .. ".aside", chats .. ".link"))
    assert(os.rename(chats .. ".link", chats))
  end
end

case("the user is told once, however many saves fail", function(t)
  local nvim = t:start()
  nvim:chat("One")
  block_the_store(t)
  for _, prompt in ipairs({ "Two", "Three" }) do
    nvim:say(prompt)
    nvim.history.flush()
  end
  expect.occurs(table.concat(nvim:warnings(), "\n"), "not saved", 1)
  expect.contains(nvim:wait_for_notification("not saved").message, t.store.dir)
end)

case("a failed save is tried again, even after the chat is closed", { scope = "hosts" }, function(t)
  local nvim = t:start()
  local id = nvim:chat("One")
  local unblock = block_the_store(t)
  nvim:say("Two")
  nvim:keys("<C-c>")
  nvim.history.flush()
  unblock()
  nvim:quit()
  expect.equal(transcript(t.store:read(id)), { "user: One", "llm: Reply 1.", "user: Two", "llm: Reply 2." })
end)

case("save_chat returns the failure", function(t)
  local nvim = t:start()
  nvim:chat("One")
  block_the_store(t)
  nvim:say("Two")
  local ok, err = nvim.history.save_chat()
  expect.equal(ok, false)
  expect.contains(err, t.store.dir)
end)

case("a write that runs out of room leaves the earlier file whole", { needs = { "unix" } }, function(t)
  local nvim = t:start({ wrapper = { "sh", "-c", 'trap "" XFSZ; ulimit -f 2048; exec "$@"', "sh" } })
  local id = nvim:chat("One")
  local before = files.snapshot(t.store.dir .. "/chats")
  nvim:call("Probe.chat():add_message({ role = 'user', content = ('x'):rep(4e6) })")
  expect.equal(nvim.history.save_chat(), false)
  expect.equal(files.snapshot(t.store.dir .. "/chats"), before)

  nvim:call("table.remove(Probe.chat().messages)")
  nvim:say("Two")
  expect.equal(t.store:wait_for("Reply 2.").save_id, id)
end)

case("chatting works when dir_to_save cannot be made", function(t)
  local blocked = t:write("a-file", "") .. "/history"
  local nvim = t:start({ history = { dir_to_save = blocked } })
  nvim:chat("Hello")
  nvim:wait_for_notification(blocked)
  expect.contains(nvim:buffer_text(), "Reply 1.")
  nvim:quit()
end)

case("a recovery file that the stored chat has outgrown makes no second chat", function(t)
  local nvim = t:start()
  local id = nvim:chat("One")
  local early = files.read(t.store:path(id))
  nvim:say("Two")
  nvim:quit()
  local path = files.write(("%s/recovery/%s.json"):format(t.store.dir, id), early)
  expect.equal({ t:start():listed_ids(), files.exists(path) }, { { id }, false })
end)

local REFUSALS = {
  ["a folder in its file's place"] = function(t, _, id)
    assert(os.remove(t.store:path(id)) and vim.uv.fs_mkdir(t.store:path(id), 448))
  end,
  ["a message that is nested too deeply"] = function(_, nvim)
    nvim:call("local it = Probe.chat().messages[2] for _ = 1, 200 do it.inner = {} it = it.inner end")
  end,
}

for cause, refuse in pairs(REFUSALS) do
  case("with " .. cause .. ", the last turn is kept all the same, and the user is told", function(t)
    local nvim = t:start()
    refuse(t, nvim, nvim:chat("One"))
    nvim:say("Two")
    nvim:quit()
    local told = table.concat(nvim:warnings(), "\n")
    local fork = told:match("saved as a fork, (%S+),")
    local kept = fork and { files.read(t.store:path(fork)) } or files.snapshot(told:match("kept in (%S+)"))
    expect.contains(table.concat(vim.tbl_values(kept)), "Reply 2.")
  end)
end

case("a title that comes after its chat has closed, and cannot be written, is reported", function(t)
  local nvim = t:start({ history = { auto_generate_title = true } })
  t.llm.background:reply({ text = "Late Title", hold = true })
  nvim:chat("One")
  local request = t.llm.background:wait_for(1)
  nvim:call("Probe.chat():close()")
  nvim.history.flush()
  block_the_store(t)
  request.release()
  expect.contains(nvim:wait_for_notification("title").message, t.store.dir)
end)
