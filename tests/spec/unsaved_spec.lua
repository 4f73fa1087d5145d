-- A chat that autosave leaves out gets into the store only when the user saves it, whatever else is done with it.

local agent = require("harness.agent")
local case = require("harness").case
local cli = require("harness.cli")
local code = require("harness.code")
local expect = require("harness.expect")
local files = require("harness.files")
local secrets = require("harness.secrets")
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
      vim.g.private = vim.g.private or chat.bufnr
      return chat.bufnr ~= vim.g.private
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

case("a secret that is removed from the shell stays out of what is made from the buffer", function(t)
  local nvim = t:start({ history = { auto_save = false } })
  local id = nvim:chat("Use " .. secrets.token)
  nvim.history.save_chat()
  cli(t, "redact", id)
  nvim:command("CodeCompanionHistory export backup.json")
  nvim:wait_for_notification("Exported to backup.json")
  nvim:command("CodeCompanionHistory fork")
  local fork = wait_for_fork(nvim, id)
  nvim.history.save_chat()
  for _, path in ipairs({ t.project .. "/backup.json", t.store:path(fork) }) do
    expect.contains(files.read(path), secrets.label)
    expect.lacks(files.read(path), secrets.token)
  end
end)

case("a damaged record of edits stops neither a note nor a fork", function(t)
  local nvim = t:start({ history = { auto_save = false } })
  local id = nvim:chat("One")
  files.write(("%s/edits/%s.zstd"):format(t.store.dir, id), "damaged")
  nvim:command("CodeCompanionHistory export note.md")
  nvim:wait_for_notification("Exported to note.md")
  nvim:command("CodeCompanionHistory fork")
  wait_for_fork(nvim, id)
  expect.contains(nvim:buffer_text(), "Reply 1.")
end)

case("a fork is saved once a filter that refused it comes to accept it", function(t)
  local function is_long(chat)
    return #chat.messages > 4
  end
  local nvim = t:start({ history = { save_filter = is_long } })
  local id = nvim:chat("One")
  nvim:command("CodeCompanionHistory handoff other")
  local fork = wait_for_fork(nvim, id)
  nvim:say("Two")
  expect.equal({ nvim:listed_ids(), nvim:warnings() }, { { fork }, {} })
end)

case("the host's own fork of a refused chat is left out, says so, and is kept once it is saved", REAL, function(t)
  local nvim = t:start({ history = WAYS["save_filter refuses it"] })
  local id = nvim:chat("One")
  nvim:call(function()
    require("codecompanion.interactions.chat.slash_commands.builtin.fork").new({ Chat = Probe.chat() }):output("Fork")
  end)
  local fork = wait_for_fork(nvim, id)
  nvim:say("Two")
  nvim:wait_for_notification("is not saved until")
  expect_nothing_stored(t, nvim)
  nvim.history.save_chat()
  nvim:say("Three")
  expect.equal(t.store:wait_for("Reply 3.").save_id, fork)
end)

case("the session of a chat with an agent is not taken in either", REAL, function(t)
  local nvim = t:start(agent.options(t, "loads", { auto_save = false }))
  nvim:open_chat("adapter=agent")
  nvim:say("About herons")
  nvim.history.flush()
  for _, session in ipairs({ nvim:call("return Probe.chat().acp_connection.session_id"), "another" }) do
    local prompt = { type = "user", parentUuid = "none", message = { content = "About herons" } }
    files.write_json(("%s/.claude/projects/project/%s.jsonl"):format(t:environment().HOME, session), prompt)
  end
  cli(t, "import", "--agents")
  local found = vim.json.decode(cli(t, "search", "herons", "--json"))
  expect.equal({ #found, found[1].save_id }, { 1, "claude@another" })
end)
