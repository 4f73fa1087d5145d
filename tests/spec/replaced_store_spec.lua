-- The store is removed, or an older copy is put in its place, under a running editor.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")
local run = require("harness.run_program")
local transcript = require("harness.transcript")
local wait = require("harness.wait")

require("harness").scope("neovims")

local WHOLE = { "user: One", "llm: Reply 1.", "user: Two", "llm: Reply 2." }

---Tries again if the editor adds a file while the folder is being emptied.
local function remove(folder)
  wait(folder .. " to be removed", function()
    vim.fn.delete(folder, "rf")
    return not files.exists(folder)
  end)
end

case("closing a chat writes it to a store that was removed", { scope = "hosts" }, function(t)
  local nvim = t:start()
  local id = nvim:chat("One", "Two")
  remove(t.store.dir)
  nvim:call("Probe.chat():close()")
  expect.equal(transcript(t.store:wait_for("Reply 2.")), WHOLE)
  expect.equal({ nvim:listed_ids(), nvim:warnings() }, { { id }, {} })
end)

case("quitting brings an older copy of an open chat up to date", { scope = "hosts" }, function(t)
  local nvim = t:start()
  local id = nvim:chat("One")
  run({ "cp", "-R", t.store.dir, t.dir .. "/backup" })
  nvim:say("Two")
  nvim.history.flush()
  assert(os.rename(t.store.dir, t.dir .. "/replaced") and os.rename(t.dir .. "/backup", t.store.dir))
  nvim:quit()
  expect.equal({ t.store:ids(), transcript(t.store:read(id)) }, { { id }, WHOLE })
end)

case("a chat that was purged elsewhere is not written again by closing it", { scope = "hosts" }, function(t)
  local nvim = t:start()
  local id = nvim:chat("One")
  local other = t:start({ history = { trash_days = 0 } })
  other.history.flush()
  other.history.delete_chat(id)
  nvim:quit()
  expect.equal({ t.store:ids(), files.list(t.store.dir .. "/trash") }, { {}, {} })
end)

-- The editor is asked nothing, since a listing would find the files without the watcher.
local function expect_noticed(t, ids)
  for _, id in ipairs(ids) do
    t.store:add({ save_id = id })
    wait(id .. " to be in index.json", function()
      return files.exists(t.store.dir .. "/index.json") and t.store:index()[id]
    end)
  end
end

for what, folder_of in pairs({ store = vim.fs.normalize, ["store's parent"] = vim.fs.dirname }) do
  case("new files are noticed after the " .. what .. " has been replaced", function(t)
    local nvim = t:start()
    nvim.history.flush()
    remove(folder_of(t.store.dir))
    expect_noticed(t, { "first", "second" })
  end)
end

case(
  "new files are noticed in a store that is a link, after its target has been replaced",
  { needs = { "unix" } },
  function(t)
    vim.fn.mkdir(t.dir .. "/disk/chats", "p")
    vim.fn.mkdir(vim.fs.dirname(t.store.dir), "p")
    assert(vim.uv.fs_symlink(t.dir .. "/disk/chats", t.store.dir))
    local nvim = t:start()
    nvim.history.flush()
    expect_noticed(t, { "first" })
    remove(t.dir .. "/disk")
    vim.fn.mkdir(t.dir .. "/disk/chats", "p")
    expect_noticed(t, { "second", "third" })
  end
)
