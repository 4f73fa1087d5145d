-- The Lua functions that users' own scripts call.

local case = require("harness").case
local expect = require("harness.expect")
local transcript = require("harness.transcript")

local MANUAL = { history = { auto_save = false } }

case("get_chats describes each chat", function(t)
  local nvim = t:start()
  local id = nvim:chat("Hello!!!")
  local bytes = #"You are a terse assistant." + #"Hello!!!" + #"Reply 1."
  expect.fields(nvim.history.get_chats()[id], {
    save_id = id,
    adapter = "mock",
    model = "mock-small",
    message_count = 3,
    token_estimate = math.floor(bytes / 4),
    updated_at = t.store:read(id).updated_at,
    cwd = t.project,
    project_root = t.project,
  })
end)

case("get_chats is complete on its first call, and takes a filter", { scope = "once" }, function(t)
  t.store:add({ save_id = "here", cwd = "/here" })
  t.store:add({ save_id = "there", cwd = "/there" })
  local found = t:start().history.get_chats(function(entry)
    return entry.cwd == "/here"
  end)
  expect.equal(vim.tbl_keys(found), { "here" })
end)

case("changing what get_chats and load_chat return changes nothing stored", { scope = "once" }, function(t)
  t.store:add({ save_id = "a", title = "Original" })
  local nvim = t:start()
  nvim:call(function()
    Probe.history().get_chats().a.title = "Changed"
    Probe.history().get_chats().a = nil
    Probe.history().load_chat("a").title = "Changed"
  end)
  expect.equal({ nvim.history.get_chats().a.title, nvim.history.load_chat("a").title }, { "Original", "Original" })
end)

case("get_chats shows what another Neovim has saved", { scope = "once" }, function(t)
  local reader, writer = t:start(), t:start()
  expect.equal(reader:listed_ids(), {})
  local id = writer:chat("Hello")
  local entry = reader:wait("the other chat", "return Probe.history().get_chats()[...]", id)
  expect.equal(entry.message_count, 3)
end)

case("load_chat returns the chat, with nil for what it lacks", { scope = "once" }, function(t)
  t.store:copy_fixture("v19")
  local nvim = t:start()
  local saved = t.store:read("1796399754")
  local loaded = nvim.history.load_chat("1796399754")
  expect.fields(loaded, { save_id = saved.save_id, settings = saved.settings, messages = saved.messages, cycle = 3 })
  expect.equal(loaded.title, nil)
end)

case("load_chat sees a save that is still queued", function(t)
  local nvim = t:start(MANUAL)
  nvim:chat("Hello")
  local loaded = nvim:call(function()
    Probe.history().save_chat(Probe.chat(), function() end)
    return Probe.history().load_chat(Probe.chat().opts.save_id)
  end)
  expect.equal(transcript(loaded), { "user: Hello", "llm: Reply 1." })
end)

case("save_chat saves the last chat, and returns once it is on disk", function(t)
  local nvim = t:start(MANUAL)
  local id = nvim:chat("Hello")
  nvim:command("wincmd p")
  local ok, on_disk = nvim:call(function(path)
    return Probe.history().save_chat(), vim.uv.fs_stat(path) ~= nil
  end, t.store:path(id))
  expect.equal({ ok, on_disk }, { true, true })
end)

case("save_chat saves the chat that it is given", function(t)
  local nvim = t:start(MANUAL)
  local first, bufnr = nvim:chat("One"), nvim:bufnr()
  nvim:chat("Two")
  nvim:call("Probe.history().save_chat(require('codecompanion').buf_get_chat(...))", bufnr)
  expect.equal(t.store:ids(), { first })
end)

case("save_chat with a callback returns first and calls back later", function(t)
  local nvim = t:start(MANUAL)
  local id = nvim:chat("Hello")
  local called_at_once = nvim:call(function()
    Probe.history().save_chat(nil, function(ok)
      vim.g.outcome = { ok = ok }
    end)
    return vim.g.outcome ~= nil
  end)
  expect.equal(called_at_once, false)
  expect.equal(nvim:wait("the callback", "return vim.g.outcome"), { ok = true })
  expect.equal(t.store:ids(), { id })
end)

case("save_chat with no chat to save returns why", function(t)
  local ok, err = t:start().history.save_chat()
  expect.equal({ ok or false, type(err) }, { false, "string" })
end)

case("flush returns when queued saves are on disk", function(t)
  local nvim = t:start(MANUAL)
  local on_disk = nvim:call(function(path)
    Probe.history().save_chat(nil, function() end)
    Probe.history().flush()
    return vim.uv.fs_stat(path) ~= nil
  end, t.store:path(nvim:chat("Hello")))
  expect.equal(on_disk, true)
end)

case("delete_chat removes one chat, and undelete_chat brings it back", { scope = "once" }, function(t)
  local doomed = t.store:add({ save_id = "doomed" })
  t.store:add({ save_id = "kept" })
  local nvim = t:start()
  expect.equal(nvim.history.delete_chat("doomed"), true)
  expect.equal({ nvim:listed_ids(), t.store:ids() }, { { "kept" }, { "kept" } })
  expect.equal(nvim.history.load_chat("doomed"), nil)

  nvim.history.undelete_chat("doomed")
  expect.equal(nvim:listed_ids(), { "doomed", "kept" })
  expect.equal(t.store:read("doomed").messages, doomed.messages)
end)

case("a chat deleted while open stays deleted", function(t)
  local nvim = t:start()
  nvim.history.delete_chat(nvim:chat("Hello"))
  nvim:quit()
  expect.equal(t.store:ids(), {})
end)

case("a chat deleted while open is saved again by a new message", function(t)
  local nvim = t:start()
  nvim.history.delete_chat(nvim:chat("Hello"))
  nvim:say("On second thought")
  expect.equal(transcript(t.store:wait_for("Reply 2."))[1], "user: Hello")
end)

case("duplicate_chat copies a chat under a numbered or a given title", { scope = "once" }, function(t)
  local original = t.store:add({ save_id = "a", title = "Plan" })
  local nvim = t:start()
  local numbered, named = nvim.history.duplicate_chat("a"), nvim.history.duplicate_chat("a", "Plan B")
  expect.fields(
    nvim.history.load_chat(numbered),
    { save_id = numbered, title = "Plan (1)", messages = original.messages }
  )
  expect.equal(nvim.history.load_chat(named).title, "Plan B")
  expect.equal(#nvim:listed_ids(), 3)
end)

case("continuing a duplicate leaves the original alone", function(t)
  local original = t.store:add({ save_id = "a" })
  local nvim = t:start()
  nvim:restore(nvim.history.duplicate_chat("a"))
  nvim:say("Only in the copy")
  nvim:quit()
  expect.equal(t.store:read("a"), original)
end)

case("rename_chat changes the title of a closed chat and not its messages", { scope = "once" }, function(t)
  local original = t.store:add({ save_id = "a" })
  local nvim = t:start()
  nvim.history.rename_chat("a", "新しい名前")
  expect.equal(nvim.history.get_chats().a.title, "新しい名前")
  nvim:quit()
  expect.fields(t.store:read("a"), { title = "新しい名前", messages = original.messages })
end)

case("rename_chat of an open chat outlasts its next save", function(t)
  local nvim = t:start()
  local id = nvim:chat("Hello")
  nvim.history.rename_chat(id, "Greetings")
  expect.equal(nvim:call("return { Probe.chat().opts.title, Probe.chat().title }"), { "Greetings", "Greetings" })
  nvim:say("More")
  expect.equal(nvim:listed_ids(), { id })
  expect.equal(t.store:read(id).title, "Greetings")
end)

case("restore_chat returns the chat, and the same one when it is open already", function(t)
  t.store:add({ save_id = "a" })
  local nvim = t:start()
  local bufnr = nvim.history.restore_chat("a").bufnr
  nvim:open_chat()
  expect.equal(nvim.history.restore_chat("a").bufnr, bufnr)
  expect.equal({ nvim:bufnr(), nvim:open_chats() }, { bufnr, 2 })
end)

case("an id that does not exist gives nil or false", { scope = "once" }, function(t)
  local nvim = t:start()
  expect.equal(nvim.history.load_chat("missing"), nil)
  expect.equal(nvim.history.restore_chat("missing"), nil)
  expect.equal(nvim.history.duplicate_chat("missing"), nil)
  expect.equal(nvim.history.delete_chat("missing"), false)
  nvim.history.rename_chat("missing", "A Title")
  expect.equal(nvim:listed_ids(), {})
end)

case("the save_id, title and cwd that a user sets on chat.opts are saved", function(t)
  local nvim = t:start()
  nvim:open_chat()
  nvim:call(function()
    local opts = Probe.chat().opts
    opts.save_id, opts.title, opts.cwd = "my-notes", "My Notes", "/my/folder"
  end)
  nvim:say("Hello")
  expect.equal(nvim:listed_ids(), { "my-notes" })
  expect.fields(t.store:read("my-notes"), { title = "My Notes", cwd = "/my/folder" })
  expect.equal(nvim:call("return Probe.chat().title"), "My Notes")
end)

case("a title set through the host is saved", function(t)
  local nvim = t:start()
  nvim:chat("Hello")
  nvim:call("Probe.chat():set_title('From the Host')")
  nvim:say("More")
  expect.equal(t.store:wait_for("Reply 2.").title, "From the Host")
  expect.equal(nvim:call("return Probe.chat().opts.title"), "From the Host")
end)

case("history_meta is saved, given to filters and restored", function(t)
  local meta = { branch = "main", tags = { "bug" } }
  local nvim = t:start()
  nvim:chat("Without")
  nvim:open_chat()
  nvim:call("Probe.chat().opts.history_meta = ...", meta)
  nvim:say("With")
  local id = nvim:save_id()

  nvim = t:restart(nvim)
  local found = nvim.history.get_chats(function(entry)
    return entry.meta ~= nil and entry.meta.branch == "main"
  end)
  expect.equal(vim.tbl_keys(found), { id })
  nvim:restore(id)
  expect.equal(nvim:call("return Probe.chat().opts.history_meta"), meta)
end)
