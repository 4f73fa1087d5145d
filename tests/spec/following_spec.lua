-- What the editor leaves for the command line, which then follows agents while no editor is open.

local case = require("harness").case
local cli = require("harness.cli")
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")
local wait = require("harness.wait")

require("harness").scope("once")

local NOBODY = "No agent is followed"

local function add_session(t, folder, name)
  local record = { type = "user", parentUuid = "", cwd = t.project, message = { content = "About " .. name } }
  files.write(("%s/projects/project/%s.jsonl"):format(folder, name), vim.json.encode(record) .. "\n")
end

---Starts an editor with these options, and quits it.
local function visit(t, history, more)
  local nvim = t:start(vim.tbl_extend("error", { history = history }, more or {}))
  local warnings = nvim:warnings()
  nvim:quit()
  return warnings
end

local function editor_file(t)
  return vim.fn.glob(t:environment().XDG_STATE_HOME .. "/nvim/codecompanion-history/following/*/editor.json")
end

case("commands catch up with the editor's agents, in its folders, until they are taken out", function(t)
  local moved = { env = { CLAUDE_CONFIG_DIR = t.dir .. "/moved" } }
  visit(t, { agents = { "claude", "codex" } }, moved)
  vim.fn.delete(t:environment().XDG_CACHE_HOME, "rf")
  add_session(t, t.dir .. "/moved", "herons")
  expect.contains(cli(t, "search", "herons"), "claude@herons")

  visit(t, { agents = { "codex" } }, moved)
  add_session(t, t.dir .. "/moved", "swifts")
  expect.equal(cli(t, "search", "swifts"), "")
  expect.contains(cli(t, "doctor"), "Follows codex")

  local nvim = t:start()
  expect.equal(nvim:call("return package.loaded['codecompanion._extensions.history.native'] == nil"), true)
  expect.contains(cli(t, "doctor"), NOBODY)
end)

case("an editor leaves what connect follows, and follows it too", function(t)
  cli(t, "connect", "gemini", "--yes")
  visit(t, { agents = { "codex" } })
  local nvim = t:start()
  local report = cli(t, "doctor")
  expect.contains(report, "Follows gemini")
  expect.lacks(report, "codex in")
  expect.equal(nvim.history.get_stats().chats, 0)
  for path, content in pairs(files.snapshot(deps.root .. "/tests/fixtures/agents/gemini")) do
    files.write(t:environment().HOME .. "/.gemini/" .. path, content)
  end
  wait("its session", function()
    return nvim.history.get_stats().chats == 1
  end)
end)

case("each store has its own agents, by whatever path it is named", { needs = { "unix" } }, function(t)
  vim.fn.mkdir(t.dir .. "/real")
  assert(vim.uv.fs_symlink(t.dir .. "/real", t.dir .. "/link"))
  visit(t, { agents = { "claude" }, dir_to_save = t.dir .. "/link" })
  visit(t, {})
  expect.contains(cli(t, "--dir", t.dir .. "/real", "doctor"), "Follows claude")
  visit(t, { dir_to_save = t.dir .. "/link" })
  expect.contains(cli(t, "--dir", t.dir .. "/real", "doctor"), NOBODY)
end)

case("excluded folders are remembered with no agent, and outlast a slip in the option", function(t)
  local excluded = ("Excludes the sessions in %s/clients"):format(t:environment().HOME)
  expect.equal(visit(t, { agents = { exclude = { "~/clients" } } }), {})
  expect.contains(cli(t, "doctor"), excluded)
  for _, wrong in ipairs({
    { "claude", exclude = "~/clients" },
    { "claude", exclude = { "" } },
    { "claude", excludes = { "~/clients" } },
    { "clod", exclude = { "~/clients" } },
  }) do
    expect.contains(visit(t, { agents = wrong, max_chats = 9 })[1], "Option `agents` must be")
    expect.contains(cli(t, "doctor"), excluded)
  end
  visit(t, {})
  expect.lacks(cli(t, "doctor"), "Excludes")
end)

case("record_edits is remembered after the last agent has gone", function(t)
  visit(t, { agents = { "claude" }, record_edits = false })
  visit(t, { record_edits = false })
  expect.contains(cli(t, "doctor"), NOBODY)
  expect.equal(files.read_json(editor_file(t)).record_edits, false)
end)

case("an editor writes a damaged file again", function(t)
  visit(t, { agents = { "claude" } })
  files.write(editor_file(t), "{")
  expect.equal(visit(t, { agents = { "claude" } }), {})
  expect.contains(cli(t, "doctor"), "Follows claude")
end)

case("an editor that cannot write the file says so, and still follows", function(t)
  files.write(t:environment().XDG_STATE_HOME .. "/nvim/codecompanion-history/following", "")
  add_session(t, t:environment().HOME .. "/.claude", "herons")
  local nvim = t:start({ history = { agents = { "claude" } } })
  wait("the session and the warning", function()
    return nvim.history.search("herons")[1] and nvim:warnings()[1]
  end)
  expect.contains(nvim:warnings()[1], "`cc-history` cannot be told")
end)
