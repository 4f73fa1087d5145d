-- Indexes that break, disks that refuse, and folders that other programs write to.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")
local run = require("harness.run_program")
local wait = require("harness.wait")

require("harness").scope("once")

local DAMAGES = {
  truncated = function(path)
    -- The editor may have noticed the damage to one index, and have just removed the other.
    local _, content = pcall(files.read, path)
    files.write(path, content:sub(1, math.floor(#content / 2)))
  end,
  emptied = function(path)
    files.write(path, "")
  end,
  ["filled with junk"] = function(path)
    files.write(path, ("\255junk"):rep(9000))
  end,
  deleted = os.remove,
}

local function mode(path)
  return ("%o"):format(vim.uv.fs_stat(path).mode % 512)
end

for how, damage in pairs(DAMAGES) do
  case("indexes that are " .. how .. " while running are mended from the files", function(t)
    t.store:copy_fixture("v19")
    local nvim = t:start()
    nvim.history.flush()
    local chats, summaries = nvim.history.get_chats(), nvim.history.get_summaries()
    local databases = vim.fn.glob(t:environment().XDG_CACHE_HOME .. "/**/*.db", false, true)
    expect.equal(#databases, 2)
    vim.iter({ databases, t.store.dir .. "/index.json", t.store.dir .. "/summaries_index.json" }):flatten():each(damage)

    expect.equal(nvim.history.get_chats(), chats)
    wait("the text index", function()
      return #nvim.history.search("oslo") == 1
    end)
    nvim.history.flush()
    expect.equal(t.store:index(), chats)
    for id, summary in pairs(summaries) do
      summary.generated_at = nil
      expect.fields(files.read_json(t.store.dir .. "/summaries_index.json")[id], summary)
    end
    expect.equal(nvim:warnings(), {})
  end)
end

case("without a usable cache folder, chats still save, list and are found", function(t)
  local nvim = t:start()
  files.write(t:environment().XDG_CACHE_HOME .. "/nvim/codecompanion-history", "")
  local id = nvim:chat("About otters")
  expect.equal({ nvim:listed_ids(), nvim.history.search("otters")[1].save_id, #nvim:warnings() }, { { id }, id, 1 })
  expect.contains(nvim:warnings()[1], "kept in memory")
end)

local function text_index(t)
  return vim.fn.glob(t:environment().XDG_CACHE_HOME .. "/**/text-*.db")
end

case("what is saved while the text index is locked is indexed once it is free", { needs = { "sqlite3" } }, function(t)
  local nvim, is_locked = t:start(), false
  nvim.history.flush()
  local holder = vim.system({ "sqlite3", text_index(t) }, {
    stdin = true,
    stdout = function()
      is_locked = true
    end,
  })
  holder:write(".timeout 20000\nBEGIN IMMEDIATE; SELECT 1;\n")
  wait("the lock", function()
    return is_locked
  end)
  nvim:open_chat()
  nvim:say("About otters")
  nvim:wait_for_notification("Indexing will be tried again")
  holder:write(nil)
  -- The editor is asked nothing, since that might set it indexing.
  wait("the chat to be indexed", function()
    return run({ "sqlite3", "-cmd", ".timeout 20000", text_index(t), "SELECT count(*) FROM documents" }) == "1"
  end)
  expect.equal(#nvim.history.search("otters"), 1)
end)

case(
  "an SQLite error that is no sign of damage is reported, and deletes nothing",
  { needs = { "sqlite3" } },
  function(t)
    local nvim = t:start()
    nvim.history.flush()
    local function sql(statement)
      run({ "sqlite3", "-cmd", ".timeout 20000", text_index(t), statement })
    end
    sql("CREATE TRIGGER odd BEFORE INSERT ON documents BEGIN SELECT RAISE(ABORT, 'an odd failure'); END")
    nvim:chat("About otters")
    expect.contains(nvim:wait_for_notification("an odd failure").message, "reindex")
    sql("DROP TRIGGER odd")
    nvim:chat("About yaks")
    expect.equal(#nvim.history.search("otters"), 1)
  end
)

---Expects one message, the old file intact, and the save to go through by itself after `mend`.
local function expect_recovery(t, nvim, spoil, mend, cause)
  local id = nvim:chat("One")
  local before = files.read(t.store:path(id))
  spoil()
  nvim:call("Probe.chat():add_message({ role = 'user', content = ('x'):rep(3e6) }, { visible = false })")
  expect.equal({ (nvim.history.save_chat()), (nvim.history.save_chat()) }, { false, false })
  nvim.history.flush()
  expect.equal(#nvim:warnings(), 1)
  expect.contains(nvim:warnings()[1], cause)
  expect.equal(files.snapshot(t.store.dir .. "/chats"), { [id .. ".json"] = before })
  mend()
  t.store:wait_for("xxxxxxxx")
  nvim:wait_for_notification("saved now")
end

case(
  "a file-size limit does not end Neovim, and the save goes through once it is lifted",
  { needs = { "prlimit" }, scope = "neovims" },
  function(t)
    local nvim = t:start()
    local pid = nvim:call("return vim.uv.os_getpid()")
    local function limit(bytes)
      return function()
        run({ "prlimit", "--pid", tostring(pid), "--fsize=" .. bytes .. ":" })
      end
    end
    expect_recovery(t, nvim, limit(1000000), limit("unlimited"), "File too large")
  end
)

---Fails three saves of the current chat, which is made too large for a limit on files, and then lifts the limit.
local function fail_then_save(nvim)
  local function limit(bytes)
    run({ "prlimit", "--pid", tostring(nvim:call("return vim.uv.os_getpid()")), "--fsize=" .. bytes .. ":" })
  end
  limit(1000000)
  nvim:call("Probe.chat():add_message({ role = 'user', content = ('x'):rep(3e6) }, { visible = false })")
  local errors = {}
  for try = 1, 3 do
    errors[try] = select(2, nvim.history.save_chat())
  end
  expect.equal(errors, { errors[1], errors[1], errors[1] })
  expect.contains(errors[1], "File too large")
  limit("unlimited")
  expect.equal(nvim.history.save_chat(), true)
end

local function add_with_archive(t, id)
  t.store:add({ save_id = id })
  files.write(("%s/archive/%s.jsonl"):format(t.store.dir, id), '{"role":"user","content":"Archived"}\n')
end

case("a fork that fails is the same fork at each try", { needs = { "prlimit" } }, function(t)
  add_with_archive(t, "shared")
  local nvim = t:start()
  nvim:restore("shared")
  t.store:add({ save_id = "shared", reply = "Another answer" })
  fail_then_save(nvim)
  local fork = nvim:save_id()
  expect.equal(t.store:ids(), { fork, "shared" })
  local archives = files.snapshot(t.store.dir .. "/archive")
  expect.equal(archives, { [fork .. ".jsonl"] = archives["shared.jsonl"], ["shared.jsonl"] = archives["shared.jsonl"] })
end)

case("a failing save to a taken id moves the other chat aside once", { needs = { "prlimit" } }, function(t)
  add_with_archive(t, "taken")
  local nvim = t:start({ history = { auto_save = false } })
  nvim:chat("Mine")
  nvim:call("Probe.chat().opts.save_id = 'taken'")
  fail_then_save(nvim)
  local aside = t.store:ids()[1]
  expect.equal({ t.store:ids(), t.store:read(aside).title }, { { aside, "taken" }, "Chat taken" })
  expect.equal(files.list(t.store.dir .. "/archive"), { aside .. ".jsonl" })
end)

case(
  "a read-only folder is reported once, and the save goes through once it is writable",
  { needs = { "setpriv" } },
  function(t)
    -- Root is stopped by modes only once it has given up the right to ignore them.
    local as_a_user = vim.uv.getuid() == 0 and { "setpriv", "--bounding-set=-dac_override" } or nil
    local function set_mode(octal)
      return function()
        vim.uv.fs_chmod(t.store.dir .. "/chats", tonumber(octal, 8))
      end
    end
    expect_recovery(t, t:start({ wrapper = as_a_user }), set_mode("500"), set_mode("700"), "Permission denied")
  end
)

case("what cannot be saved by exit is taken in at the next start", function(t)
  local nvim = t:start()
  local id = nvim:chat("One")
  local chats = t.store.dir .. "/chats"
  assert(os.rename(chats, chats .. ".aside"))
  files.write(chats, "")
  nvim:say("Two")
  nvim:quit()
  assert(os.remove(chats) and os.rename(chats .. ".aside", chats))
  nvim = t:start()
  expect.equal({ nvim:listed_ids(), nvim.history.get_chats()[id].message_count }, { { id }, 5 })
end)

case(
  "chats synced by git are listed and found, a conflict copy as a chat of its own",
  { needs = { "git" } },
  function(t)
    local here, there = t:start(), t:start({ profile = "there" })
    local id, other = here:chat("About puffins"), t:store_of("there")
    there.history.flush()
    local function git(folder, ...)
      run({ "git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com", ... })
    end
    git(t.store.dir, "init", "-q")
    git(t.store.dir, "add", "chats")
    git(t.store.dir, "commit", "-q", "-m", "Chats")
    git(other.dir, "init", "-q")
    git(other.dir, "pull", "-q", t.store.dir)
    wait("the chat to be found", function()
      return #there.history.search("puffins") == 1
    end)

    local copy, whole = id .. ".sync-conflict-20260101-1 (laptop)", files.read(other:path(id))
    files.write(other:path(copy), whole:sub(1, 100))
    expect.equal(there:listed_ids(), { id })
    files.write(other:path(copy), whole)
    expect.equal(there:listed_ids(), { id, copy })
    expect.equal(there.history.load_chat(copy).save_id, copy)
    there:restore(copy)
    there:say("Only in the copy")
    there:quit()
    expect.equal({ files.read(other:path(id)), other:read(copy).save_id }, { whole, copy })
  end
)

case("the store may be a link, and have spaces and a tilde in its name", function(t)
  local real, link = t.dir .. "/my ~real~ store", t.project .. "/~my link"
  vim.fn.mkdir(real, "p")
  assert(vim.uv.fs_symlink(real, link))
  local id = t:start({ history = { dir_to_save = "~my link" } }):chat("Hello")
  expect.equal(t:start({ history = { dir_to_save = real } }):listed_ids(), { id })
  expect.equal(vim.uv.fs_lstat(link).type, "link")
end)

case("a store that was open to others is closed", { needs = { "unix" } }, function(t)
  t.store:copy_fixture("v19")
  run({ "chmod", "-R", "a+rX", t.store.dir })
  local nvim = t:start()
  nvim.history.delete_chat(nvim:chat("Hello"))
  nvim.history.flush()
  expect.equal(mode(t.store.dir), "700")
  for _, root in ipairs({ t.store.dir, t:environment().XDG_CACHE_HOME .. "/nvim/codecompanion-history" }) do
    for name, kind in vim.fs.dir(root, { depth = 5 }) do
      expect.equal({ name, mode(root .. "/" .. name) }, { name, kind == "directory" and "700" or "600" })
    end
  end
end)

case("a credential among the settings is not stored", { scope = "hosts" }, function(t)
  local nvim = t:start()
  local id = nvim:chat("Hello")
  nvim:call("Probe.chat().settings.api_key, Probe.chat().settings.max_tokens = 'sk-123', 9")
  nvim:call("Probe.chat().settings.backend_token, Probe.chat().settings.stop_token = 'sk-123', '</s>'")
  nvim.history.save_chat()
  expect.lacks(files.read(t.store:path(id)), "sk-123")
  expect.fields(t.store:read(id).settings, { max_tokens = 9, stop_token = "</s>" })
end)

case("a file saved again by an editor or jq reads the same", { scope = "hosts" }, function(t)
  local chat = t.store:add({ save_id = "clean", title = "Same" })
  local text = files.read(t.store:path("clean"))
  files.write(t.store:path("edited"), "\239\187\191" .. text:gsub("([{,])", "%1\r\n  ") .. "\r\n")
  chat.messages[1].reasoning, chat.messages[2].tools, chat.refs, chat.history = vim.NIL, vim.NIL, vim.NIL, vim.NIL
  files.write_json(t.store:path("nulls"), chat)
  files.write_json(t.store:path("bare"), {
    messages = { { role = "user", content = "A question" }, { role = "llm", content = "An answer" } },
    adapter = "mock",
  })
  local nvim = t:start()
  local requests = vim.tbl_map(function(id)
    nvim:restore(id)
    nvim:say("Next")
    return t.llm.chat:last().body
  end, { "clean", "edited", "nulls", "bare" })
  expect.equal(requests, { requests[1], requests[1], requests[1], requests[1] })
  expect.equal(nvim:warnings(), {})
end)

case("files past the limits are refused by name", { needs = { "unix" } }, function(t)
  t.store:add({ save_id = "fine" })
  files.write(t.store:path("deep"), '{"messages":[{"content":' .. ("["):rep(1e5) .. ("]"):rep(1e5) .. "}]}")
  local huge = assert(vim.uv.fs_open(t.store:path("huge"), "w", 384))
  vim.uv.fs_ftruncate(huge, 257 * 2 ^ 20)
  vim.uv.fs_close(huge)
  run({ "mkfifo", t.store:path("pipe") })
  local nvim = t:start()
  expect.equal(nvim:listed_ids(), { "fine" })
  expect.contains(nvim:wait_for_notification("deep.json").message, "128 levels")
  expect.contains(nvim:wait_for_notification("huge.json").message, "256 MB")
  expect.contains(nvim:wait_for_notification("pipe.json").message, "not a regular file")
end)
