-- A chat that autosave leaves out gets into the store only when the user saves it, whatever else is done with it.

local case = require("harness").case
local code = require("harness.code")
local expect = require("harness.expect")
local files = require("harness.files")
local transcript = require("harness.transcript")
local wait = require("harness.wait")

local REAL = { needs = { "real-host", "host-19" } }
local TEXT = "one\ntwo\nthree\nfour\nfive\nsix\n"

local WAYS = {
  ["auto_save is off"] = { auto_save = false, picker = "builtin" },
  -- It refuses only the first chat, so a fork stays out for its parent's sake.
  ["save_filter refuses it"] = {
    picker = "builtin",
    save_filter = function(chat)
      _G.private = _G.private or chat
      return chat ~= _G.private
    end,
  },
}

local function expect_nothing_stored(t, nvim)
  nvim.history.flush()
  local stored = vim.tbl_filter(function(path)
    return not vim.startswith(path, ".locks/")
  end, files.list(t.store.dir))
  expect.equal(stored, {})
end

---Goes back to before the last prompt, which has made the edit that `shown` takes back.
local function rewind(nvim, shown, what)
  nvim:keys(":CodeCompanionHistory rewind<CR>")
  nvim:wait_for_screen(shown)
  nvim:keys("<CR>")
  nvim:choose(what)
end

local function wait_for_content(path, content)
  wait("the file to change", function()
    return files.read(path) == content
  end)
end

local function wait_for_fork(nvim, parent)
  return wait("a fork", function()
    local id = nvim:save_id()
    return id ~= parent and id
  end)
end

for way, history in pairs(WAYS) do
  case("export stores nothing if " .. way, function(t)
    local nvim = t:start({ history = history })
    nvim:chat("About zeppelins")
    for _, name in ipairs({ "note.md", "page.html", "backup.json" }) do
      nvim:command("CodeCompanionHistory export " .. name)
      nvim:wait_for_notification("Exported to " .. name)
      expect.contains(files.read(t.project .. "/" .. name), "Reply 1.")
    end
    expect_nothing_stored(t, nvim)
  end)

  case("changes, rewind and its undoing store nothing if " .. way, REAL, function(t)
    local path, nvim = t:write("a.txt", TEXT), t:start(code.unattended({ history = history }))
    nvim:open_chat()
    code.turn(t, nvim, "First", code.edit(path, "one", "ONE"))
    code.turn(t, nvim, "Second", code.edit(path, "six", "SIX"))
    local id, edited = nvim:save_id(), files.read(path)
    nvim:command("CodeCompanionHistory changes")
    expect.contains(nvim:wait_for_screen("+SIX"), "+ONE")
    nvim:keys("q")

    rewind(nvim, "-SIX", "The code and the chat")
    wait_for_content(path, (TEXT:gsub("one", "ONE")))
    wait_for_fork(nvim, id)
    nvim:command("CodeCompanionHistory changes")
    expect.lacks(nvim:wait_for_screen("+ONE"), "+SIX")
    nvim:keys("q")
    nvim:command("CodeCompanionHistory rewind undo")
    wait_for_content(path, edited)
    expect_nothing_stored(t, nvim)
  end)

  for _, command in ipairs({ "fork", "edit", "handoff other" }) do
    case(("%s stores nothing if %s, until the fork is saved"):format(command, way), function(t)
      local nvim = t:start({ history = history })
      local id = nvim:chat("One", "Two")
      nvim:command("CodeCompanionHistory " .. command)
      local fork = wait_for_fork(nvim, id)
      nvim:say("Three")
      expect.contains(t.llm.chat:last().text, "Reply 1.")
      expect_nothing_stored(t, nvim)
      nvim.history.save_chat()
      expect.equal({ t.store:ids(), t.store:read(fork).history.parent }, { { fork }, id })
    end)
  end
end

case("a rewind can be undone after a restart once the chat has been saved by hand", REAL, function(t)
  local path, nvim = t:write("a.txt", TEXT), t:start(code.unattended({ history = WAYS["auto_save is off"] }))
  nvim:open_chat()
  code.turn(t, nvim, "First", code.edit(path, "six", "SIX"))
  local edited = files.read(path)
  rewind(nvim, "-SIX", "The code only")
  wait_for_content(path, TEXT)
  nvim.history.save_chat()
  t:restart(nvim).history.undo_rewind()
  expect.equal(files.read(path), edited)
end)

case("turns after a save by hand are exported, and neither that nor redact stores them", function(t)
  local nvim = t:start({ history = { auto_save = false } })
  local id = nvim:chat("One")
  nvim.history.save_chat()
  nvim:say("Two")
  nvim:command("CodeCompanionHistory export note.md")
  nvim:wait_for_notification("Exported to note.md")
  expect.contains(files.read(t.project .. "/note.md"), "Reply 2.")
  nvim:command("CodeCompanionHistory redact")
  nvim:wait_for_notification("No secret was found")
  expect.equal(transcript(t.store:read(id)), { "user: One", "llm: Reply 1." })
end)

case("exporting an open chat that has been deleted leaves it in the trash", function(t)
  local nvim = t:start()
  nvim.history.delete_chat(nvim:chat("One"))
  nvim:command("CodeCompanionHistory export note.md")
  nvim:wait_for_notification("Exported to note.md")
  expect.contains(files.read(t.project .. "/note.md"), "Reply 1.")
  expect.equal(nvim:listed_ids(), {})
end)
