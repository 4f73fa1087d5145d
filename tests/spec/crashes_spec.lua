-- Real processes that die while they save.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")

require("harness").scope("once")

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
