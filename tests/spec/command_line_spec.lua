-- `cc-history` beside a real editor and a real MCP client. The rest of it is tested in `crates/cli/tests`.

local case = require("harness").case
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")
local wait = require("harness.wait")

require("harness").scope("once")

---Runs a program with the editor's folders, expects it to succeed, and returns its output.
local function run(t, command, env)
  local result
  env = vim.tbl_extend("force", t:environment(), env or {})
  vim.system(command, { cwd = t.project, env = env, clear_env = true }, function(finished)
    result = finished
  end)
  wait(command[1] .. " to end", function()
    return result
  end)
  assert(result.code == 0, result.stderr)
  return result.stdout
end

case("it finds a running editor's chats, through the same index", function(t)
  local nvim = t:start()
  local id = nvim:chat("How does a zeppelin steer?")
  expect.equal(vim.json.decode(run(t, { deps.cli, "search", "--json", "zeppelin" }))[1].save_id, id)
  expect.equal(#vim.fn.readdir(t:environment().XDG_CACHE_HOME .. "/nvim/codecompanion-history"), 1)
  expect.equal(vim.json.decode(run(t, { deps.cli, "stats", "--json" })).messages, nvim.history.get_stats().messages)
end)

case("a running editor follows its changes", function(t)
  t.store:add({ save_id = "1" })
  local nvim = t:start()
  local open = nvim:chat("A chat that stays open")
  run(t, { deps.cli, "reindex" })
  run(t, { deps.cli, "delete", "1" })
  expect.equal(nvim:listed_ids(), { open })
  expect.equal(nvim.history.undelete_chat("1"), "1")
  nvim.history.flush()
  expect.equal(#nvim.history.search("question"), 1)
end)

case("continue gives Neovim what opens the chat", { scope = "hosts" }, function(t)
  local id = [[it's "odd" | %]]
  local store = t:store_of("elsewhere")
  store:add({ save_id = id, prompt = "Where were we?", cwd = t.project })
  local recorder = '#!/bin/sh\nprintf "%s\\n" "$CODECOMPANION_HISTORY_DIR" "$CODECOMPANION_HISTORY_CONTINUE" "$@"\n'
  vim.uv.fs_chmod(files.write(t.dir .. "/bin/nvim", recorder), tonumber("755", 8))
  local given = run(t, { deps.cli, "--dir", store.dir, "continue" }, { PATH = t.dir .. "/bin" })
  given = vim.split(given, "\n", { trimempty = true })

  local env = { CODECOMPANION_HISTORY_DIR = given[1], CODECOMPANION_HISTORY_CONTINUE = given[2] }
  local nvim = t:start({ env = env, args = vim.list_slice(given, 3), history = { continue_last_chat = true } })
  nvim:wait_for_chat(id)
  expect.contains(nvim:buffer_text(), "Where were we?")
  expect.equal(nvim:open_chats(), 1)
end)

case("the official MCP client searches and reads", { needs = { "mcp-client" } }, function(t)
  t.store:copy_fixture("v19")
  local calls = vim.json.encode({
    { "history_search", { keywords = { "weather", "Oslo" }, count = 1 } },
    { "history_read", { id = "1795967752" } },
    { "history_read", { id = "42" } },
  })
  local client = deps.root .. "/tests/harness/mcp_client.py"
  local learnt = vim.json.decode(run(t, { deps.mcp_python, client, calls, deps.cli, "mcp" }))

  for number, name in ipairs({ "history_search", "history_read" }) do
    expect.equal(learnt.tools[number].name, name)
    expect.equal(learnt.tools[number].annotations.readOnlyHint, true)
  end
  local found, read, missing = unpack(learnt.results)
  expect.contains(found.content[1].text, "1796053376")
  expect.contains(read.content[1].text, "It drops the key that was used longest ago.")
  expect.equal({ found.isError, missing.isError }, { false, true })
end)
