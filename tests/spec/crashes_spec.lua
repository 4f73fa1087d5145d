-- Real processes that die while they save, and several that save at once.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")
local transcript = require("harness.transcript")

local KILLS, AT_ONCE = 200, 2

---Saves for ever: a new chat, and then one chat again and again, each version a megabyte that names itself.
local function save_for_ever(name)
  local history = Probe.history()
  local function chat(id, version)
    local content = ("%s %s"):format(version, ("x"):rep(1e6))
    return { opts = { save_id = id, title = version }, messages = { { role = "user", content = content } } }
  end
  assert(history.save_chat({ opts = { save_id = "new-" .. name }, messages = { { role = "user", content = name } } }))
  local rewritten, version = chat("rewritten-" .. name, "0"), 0
  assert(history.save_chat(rewritten))
  local function save()
    version = version + 1
    rewritten.opts.title, rewritten.messages = tostring(version), chat("", tostring(version)).messages
    history.save_chat(rewritten, save)
  end
  save()
end

case("after kill -9 at random moments, every chat is whole and listed", function(t)
  math.randomseed(9)
  local expected = {}
  for round = 1, KILLS / AT_ONCE do
    local names, editors = {}, {}
    for number = 1, AT_ONCE do
      names[number], editors[number] = round .. "-" .. number, t:start()
      editors[number]:call(save_for_ever, names[number])
    end
    for number, name in ipairs(names) do
      vim.uv.sleep(math.random(0, 20))
      editors[number].rpc:kill("sigkill")
      editors[number]:wait_for_exit()
      local chat = t.store:read("rewritten-" .. name)
      expect.equal(chat.messages[1].content == chat.title .. " " .. ("x"):rep(1e6), true)
      table.insert(expected, "new-" .. name)
      -- The last rounds' stay; all of them would only make each start index more.
      if round > KILLS / AT_ONCE - 2 then
        table.insert(expected, "rewritten-" .. name)
      else
        os.remove(t.store:path("rewritten-" .. name))
      end
    end
  end
  table.sort(expected)

  local strays = vim.fn.glob(t.store.dir .. "/chats/.*.tmp", false, true)
  expect.differs(strays, {})
  for _, path in ipairs(strays) do
    vim.uv.fs_utime(path, 1, 1)
  end
  local recent = files.write(t.store.dir .. "/chats/.cch-being-written.tmp", "")
  local nvim = t:start()
  expect.equal(nvim:listed_ids(), expected)
  expect.equal(vim.tbl_count(t.store:index()), #expected)
  expect.equal(vim.fn.glob(t.store.dir .. "/chats/.*.tmp", false, true), { recent })
  expect.equal(nvim:warnings(), {})
end)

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

case("a chat continued in two editors forks once, and a rename or a pin merges", function(t)
  t.store:add({ save_id = "shared" })
  local first, second = t:start(), t:start()
  first:restore("shared")
  second:restore("shared")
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

case("an editor that only looked at a chat does not undo what another has added", function(t)
  t.store:add({ save_id = "shared" })
  local looking, talking = t:start(), t:start()
  looking:restore("shared")
  talking:restore("shared")
  talking:say("More")
  talking:quit()
  looking.history.save_chat()
  looking:quit()
  expect.equal({ t.store:ids(), #t.store:read("shared").messages }, { { "shared" }, 4 })
end)
