-- Exporting from the editor.

local case = require("harness").case
local code = require("harness.code")
local expect = require("harness.expect")
local files = require("harness.files")
local secrets = require("harness.secrets")

require("harness").scope("once")

case("export_chat writes a note to the working directory and returns its path", function(t)
  t.store:add({ save_id = "1", title = "Cache: eviction?", reply = "Drop the oldest." })
  local path = t:start().history.export_chat("1")
  expect.equal(path, t.project .. "/cache-eviction.md")
  expect.contains(files.read(path), 'title: "Cache: eviction?"')
  expect.contains(files.read(path), "## Assistant\n\nDrop the oldest.")
end)

case("export_chat takes several chats, a format and a path", function(t)
  t.store:add({ save_id = "1" })
  t.store:add({ save_id = "2" })
  local nvim = t:start()
  expect.equal(nvim.history.export_chat({ "1", "2" }, { path = "~/notes" }), t:environment().HOME .. "/notes")
  expect.equal(files.list(t:environment().HOME .. "/notes"), { "chat-1.md", "chat-2.md" })
  local backup = files.read_json(nvim.history.export_chat(2, { format = "json" }))
  expect.equal(backup.chats[1].chat, t.store:read("2"))
end)

case("a failed export says why and writes nothing", function(t)
  t.store:add({ save_id = "1" })
  t:write("mine.md", "My own note")
  local nvim = t:start()
  for cause, arguments in pairs({
    ["mine.md already exists"] = { "1", { path = "mine.md" } },
    ['no chat with the id "2"'] = { "2" },
    ["pdf"] = { "1", { format = "pdf" } },
  }) do
    expect.equal(nvim.history.export_chat(unpack(arguments)) or false, false)
    nvim:wait_for_notification(cause)
  end
  expect.equal(files.snapshot(t.project), { ["mine.md"] = "My own note" })
end)

case("the command exports the current chat, saved or not, to the path as typed", { scope = "hosts" }, function(t)
  local nvim = t:start({ history = { auto_save = false } })
  nvim:chat("How does a zeppelin steer?")
  nvim:command([[CodeCompanionHistory export my\ notes/100% `x` $HOME.md]])
  nvim:wait_for_notification("Exported to my notes/100% `x` $HOME.md")
  expect.contains(files.read(t.project .. "/my notes/100% `x` $HOME.md"), "How does a zeppelin steer?")
end)

case("with no path the command asks, and offers a folder outside the repository", function(t)
  t:write(".git/HEAD", "")
  local nvim, home = t:start(), t:environment().HOME
  vim.fn.mkdir(home .. "/Downloads", "p")
  nvim:chat("Zeppelins")
  nvim:command("CodeCompanionHistory export")
  nvim:answer(nil)
  nvim:command("CodeCompanionHistory export --format html")
  nvim:wait("the question", "return Probe.question ~= nil")
  nvim:answer(nvim:call("return Probe.question.default"))
  nvim:wait_for_notification("Exported to ~/Downloads/zeppelins.html")
  expect.equal(files.list(home .. "/Downloads"), { "zeppelins.html" })
  expect.equal(files.list(t.project), { ".git/HEAD" })
end)

case("a home folder that is the repository is not offered", function(t)
  local nvim, home = t:start(), t:environment().HOME
  vim.fn.mkdir(home .. "/.git", "p")
  nvim:command("cd ~")
  nvim:command("CodeCompanionHistory export --all")
  nvim:wait("the question", "return Probe.question ~= nil")
  expect.equal(
    nvim:call("return Probe.question.default"),
    nvim:call("return vim.fs.normalize(vim.uv.os_tmpdir())") .. "/"
  )
end)

case("a note of the host's work reads as the conversation", { scope = "hosts", needs = { "real-host" } }, function(t)
  t:write("lua/a.lua", "return 1\n")
  local nvim = t:start(code.unattended({
    host = { interactions = { chat = { tools = { read_file = { opts = { require_approval_before = false } } } } } },
  }))
  nvim:command("edit lua/a.lua")
  local path = t.project .. "/lua/a.lua"
  local lines = { filepath = path, start_line_number_base_zero = 0, end_line_number_base_zero = -1 }
  t.llm.chat:reply({ tool_calls = { { name = "read_file", arguments = lines } } })
  t.llm.chat:reply({ tool_calls = { code.edit(path, "return 1", "return 2") } }, "Done.")
  local id = nvim:chat("@{files} Make #{buffer}{diff} return two")
  local note = files.read(nvim.history.export_chat(id, { path = t.dir .. "/note.md" }))
  for _, part in ipairs({
    "\nChanged files: `lua/a.lua`\n\n## Me\n\n@{files} Make",
    "> Read `lua/a.lua`\n",
    "> Edited `lua/a.lua`\n\n```diff\n-return 1\n+return 2\n```",
    "> A watched file changed",
  }) do
    expect.contains(note, part)
  end
  expect.occurs(note, "## Me", 1)
  expect.occurs(note, "<sub>", 1)
  expect.lacks(note, t.project)
end)

case("the command backs everything up, and another machine goes on from it", function(t)
  t.store:copy_fixture("v19")
  local nvim = t:start()
  nvim:command("CodeCompanionHistory export --all all.json")
  nvim:wait_for_notification("Exported to all.json")

  local other = t:start({ profile = "other" })
  other:command("CodeCompanionHistory import all.json")
  other:wait_for_notification("Imported 5 chats and 2 summaries")
  expect.equal(other.history.get_chats(), nvim.history.get_chats())
  expect.equal(other.history.get_summaries(), nvim.history.get_summaries())
  other:restore("1795967752")
  other:say("Go on")
  expect.contains(t.llm.chat:last().text, "How does an LRU cache evict entries?")
end)

case("an export says how many secrets it masked, unless told to keep them", function(t)
  local nvim = t:start()
  local id = nvim:chat("Deploy with " .. secrets.token)
  nvim:command("CodeCompanionHistory export --format html page")
  nvim:wait_for_notification("html, with 1 secret masked")
  expect.contains(vim.tbl_values(files.snapshot(t.project .. "/page"))[1], "<p>Deploy with " .. secrets.label)
  nvim:command("CodeCompanionHistory export --no-redact whole.md")
  nvim:wait_for_notification("Exported to whole.md")
  expect.contains(files.read(t.project .. "/whole.md"), secrets.token)
  expect.equal(nvim:call("return select(3, Probe.history().export_chat(...))", id), 1)

  local path = t:start({ history = { redact = false } }).history.export_chat(id, { path = "off.md" })
  expect.contains(files.read(path), secrets.token)
end)

case("a selection's messages go to the clipboard", { scope = "hosts" }, function(t)
  local nvim = t:start()
  nvim:call(function()
    local function copy(lines)
      vim.g.copied = table.concat(lines, "\n")
    end
    vim.g.clipboard =
      { copy = { ["+"] = copy, ["*"] = copy }, paste = { ["+"] = function() end, ["*"] = function() end } }
  end)
  t.llm.chat:reply("Paris.", "Madrid.", "Rome.")
  nvim:chat("France?", "Spain?", "Italy?")
  nvim:keys("gg/^Spain<CR>V/^Madrid<CR>:CodeCompanionHistory export --clipboard<CR>")
  nvim:wait_for_notification("Exported to the clipboard")
  local without_time = nvim:call("return vim.g.copied"):match("(## .*)\n<sub>[^\n]*</sub>\n$")
  expect.equal(without_time, "## Me\n\nSpain?\n\n## Assistant\n\nMadrid.\n")
  expect.equal(files.snapshot(t.project), {})
end)

case("a wrong flag exports nothing", function(t)
  local nvim = t:start()
  nvim:chat("Hello")
  for typed, cause in pairs({ ["--no-tool"] = "Unknown flag `--no-tool`", ["a.md --no-tools"] = "before the path" }) do
    nvim:command("CodeCompanionHistory export " .. typed)
    nvim:wait_for_notification(cause)
  end
  expect.equal(files.snapshot(t.project), {})
end)
