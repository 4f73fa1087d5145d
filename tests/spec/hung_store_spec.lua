-- The store is on a disk that stops answering. Each case would time out if the editor waited for it.

local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")
local run = require("harness.run_program")
local transcript = require("harness.transcript")
local wait = require("harness.wait")

require("harness").scope("neovims")

---Gives a case a `disk`, whose `start` starts a Neovim for which `hang` and `recover` count.
local function case(name, body)
  require("harness").case(name, { needs = { "cc", "prlimit" } }, function(t)
    local library, flag, disk = t.dir .. "/dead_mount.so", t.dir .. "/hung", {}
    run({ "cc", "-shared", "-fPIC", "-o", library, deps.root .. "/tests/harness/dead_mount.c", "-ldl" })
    function disk.start(history, folder)
      local env = { LD_PRELOAD = library, CCH_DEAD_FOLDER = folder or t.store.dir, CCH_DEAD_FLAG = flag }
      env.CCH_DEAD_ON_WATCHING = folder and "puffins"
      return t:start({ env = env, history = history })
    end
    function disk.hang()
      files.write(flag, "")
    end
    function disk.recover()
      os.remove(flag)
    end
    body(t, disk)
  end)
end

local function rescued(t)
  return vim.fn.glob(t:environment().XDG_STATE_HOME .. "/**/recovery/*/*.json", false, true)
end

local TWO_TURNS = { "user: One", "llm: Reply 1.", "user: Two", "llm: Reply 2." }

case("quitting says where the last turn waits, and the next start takes it in", function(t, disk)
  local nvim = disk.start()
  local id = nvim:chat("One")
  disk.hang()
  nvim:say("Two")
  nvim:quit()
  nvim:wait_for_notification("Unsaved chats wait in")
  expect.equal(#transcript(t.store:read(id)), 2)
  expect.equal({ t:start():listed_ids(), transcript(t.store:read(id)), rescued(t) }, { { id }, TWO_TURNS, {} })
end)

case("the last turn outlives kill -9 too", function(t, disk)
  local nvim = disk.start()
  local id = nvim:chat("One")
  disk.hang()
  nvim:say("Two")
  wait("the copy", function()
    local is_read, text = pcall(files.read, rescued(t)[1])
    return is_read and text:find("Reply 2.")
  end)
  nvim:kill()
  expect.equal({ t:start():listed_ids(), transcript(t.store:read(id)) }, { { id }, TWO_TURNS })
end)

case("once the disk is back the turn is saved, and its copy goes", function(t, disk)
  local nvim = disk.start()
  local id = nvim:chat("One")
  disk.hang()
  nvim:say("Two")
  wait("the copy", function()
    return rescued(t)[1]
  end)
  disk.recover()
  nvim.history.flush()
  expect.equal({ transcript(t.store:read(id)), rescued(t) }, { TWO_TURNS, {} })
end)

case("get_chats gives the last list, and says that the store is slow", function(t, disk)
  t.store:add({ save_id = "1" })
  local nvim = disk.start()
  nvim.history.flush()
  local before = nvim.history.get_chats()
  disk.hang()
  expect.equal({ nvim.history.get_chats(), nvim.history.get_chats() }, { before, before })
  expect.contains(nvim:wait_for_notification("is slow").message, t.store.dir)
  expect.equal(#nvim:warnings(), 1)
end)

case("a store that is hung from the start lets a first chat go on", function(t, disk)
  disk.hang()
  local nvim = disk.start({ auto_generate_title = true, continue_last_chat = true })
  nvim:open_chat()
  nvim:say("One")
  nvim:say("Two")
  disk.recover()
  expect.equal(transcript(t.store:wait_for("Reply 2.")), TWO_TURNS)
end)

case("a restore, a pin and a delete return, and are done when the disk is back", function(t, disk)
  vim.iter({ "restored", "pinned", "deleted" }):each(function(id)
    t.store:add({ save_id = id })
  end)
  local nvim = disk.start()
  local own = nvim:chat("One")
  disk.hang()
  nvim:say("Two")
  expect.equal(nvim.history.restore_chat("restored"), nil)
  expect.contains(select(2, nvim.history.pin_chat("pinned")), "slow")
  nvim.history.delete_chat("deleted")
  disk.recover()
  nvim:wait_for_chat("restored")
  expect.equal(nvim:listed_ids(), { own, "pinned", "restored" })
  expect.equal(t.store:read("pinned").history.pinned, true)
end)

case("the browser opens and closes", function(t, disk)
  t.store:add({ save_id = "1", title = "Apples" })
  local nvim = disk.start({ picker = "builtin" })
  nvim.history.flush()
  disk.hang()
  nvim:keys(":CodeCompanionHistory<CR>")
  nvim:wait("the browser", "return #vim.api.nvim_list_wins() > 1")
  nvim:keys("<Esc><Esc>")
  nvim:wait("it to close", "return #vim.api.nvim_list_wins() == 1")
end)

case("a chat goes on while the store's watches start again", function(t, disk)
  local nvim = disk.start()
  nvim:chat("One")
  disk.hang()
  files.write(t.store.dir .. "/archive/other.jsonl", "")
  assert(os.rename(t.store.dir, t.dir .. "/moved") and os.rename(t.dir .. "/moved", t.store.dir))
  nvim:say("Two")
  disk.recover()
  expect.equal(transcript(t.store:wait_for("Reply 2.")), TWO_TURNS)
end)

case("a chat goes on, and is saved, while an agent's folder hangs", function(t, disk)
  local home = t:environment().HOME .. "/.claude"
  local function add_session(name)
    local prompt = { type = "user", parentUuid = name, message = { content = "About " .. name } }
    files.write(("%s/projects/%s/%s.jsonl"):format(home, name, name), vim.json.encode(prompt) .. "\n")
  end
  add_session("herons")
  local nvim = disk.start({ agents = { "claude" } }, home)
  nvim:wait_until_found("herons")
  -- The new folder is found, and the disk hangs just as that is to be watched.
  add_session("puffins")
  wait("the watch to hang", function()
    return files.exists(t.dir .. "/hung")
  end)
  local id = nvim:chat("One", "Two")
  expect.equal(transcript(t.store:read(id)), TWO_TURNS)
  disk.recover()
  nvim:wait_until_found("puffins")
end)
