-- The files, which the original plugin and users' scripts read too.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")

case("a chat file has the original's fields, and ours under one key", function(t)
  local id = t:start():chat("@{clock} Hello")
  local chat = t.store:read(id)
  expect.fields(chat, {
    save_id = id,
    adapter = "mock",
    settings = { model = "mock-small", temperature = 1 },
    in_use = { clock = true },
    cycle = 2,
    title_refresh_count = 0,
    cwd = t.project,
    project_root = t.project,
  })
  chat.history, chat.title = nil, nil
  local fields = vim.tbl_keys(chat)
  table.sort(fields)
  expect.equal(
    table.concat(fields, " "),
    "adapter context_items cwd cycle in_use messages project_root save_id schemas settings title_refresh_count updated_at"
  )
end)

case("index.json lists the chats that exist", function(t)
  local nvim = t:start()
  local kept = nvim:chat("Kept")
  nvim.history.delete_chat(nvim:chat("Deleted"))
  nvim:quit()
  expect.equal(vim.tbl_keys(t.store:index()), { kept })
  expect.fields(t.store:index()[kept], { save_id = kept, model = "mock-small", adapter = "mock", message_count = 3 })
end)

case("only the user can read the chats, and no key is in them", function(t)
  local path = t.store:path(t:start():chat("Hello"))
  expect.equal(vim.fn.getfperm(path), "rw-------")
  expect.equal(vim.fn.getfperm(vim.fs.dirname(path)), "rwx------")
  expect.lacks(files.read(path), "key-for-mock")
end)

case("fields that the plugin does not know survive a rename and a new turn", function(t)
  local chat = t.store:add({ save_id = "a", from_a_script = { stars = 5 } })
  chat.messages[2].rating = "good"
  files.write_json(t.store:path("a"), chat)
  local nvim = t:start()
  nvim.history.rename_chat("a", "Renamed")
  nvim:restore("a")
  nvim:say("Go on")
  local saved = t.store:wait_for("Reply 2.")
  expect.equal({ saved.from_a_script, saved.messages[2].rating }, { { stars = 5 }, "good" })
end)

case("a chat's id is the name of its file", function(t)
  local chat = t.store:add({ save_id = "original" })
  files.write_json(t.store:path("copy"), chat)
  local nvim = t:start()
  expect.equal(nvim:listed_ids(), { "copy", "original" })
  nvim:restore("copy")
  nvim:say("Go on")
  expect.equal(t.store:wait_for("Reply 2.").save_id, "copy")
  expect.equal(t.store:read("original"), chat)
end)
