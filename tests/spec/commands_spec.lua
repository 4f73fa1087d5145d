-- Recording what a chat's shell commands change, and keeping the user's saves out of it.

local agent = require("harness.agent")
local case = require("harness").case
local code = require("harness.code")
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")
local real_agents = require("harness.real_agents")
local wait = require("harness.wait")

local REAL = { needs = { "real-host", "host-19", "unix" } }
local TEXT = "one\ntwo\nthree\nfour\nfive\nsix\n"

local function command(cmd)
  return { name = "run_command", arguments = { cmd = cmd } }
end

local function replace(old, new, name)
  return ("sed s/%s/%s/ %s > tmp && mv tmp %s"):format(old, new, name, name)
end

---A command that stops until `resume` is called.
local function pause(t)
  return ("touch %s/paused; while [ -e %s/paused ]; do sleep 0.01; done"):format(t.dir, t.dir)
end

local function wait_for_pause(t)
  wait("the command to pause", function()
    return files.exists(t.dir .. "/paused")
  end)
end

local function resume(t)
  assert(os.remove(t.dir .. "/paused"))
end

---Has the user change a file's last line, and save it.
local function save(nvim, path, line)
  nvim:call(function(name, text)
    local bufnr = vim.fn.bufadd(name)
    vim.fn.bufload(bufnr)
    vim.api.nvim_buf_set_lines(bufnr, -2, -1, true, { text })
    vim.api.nvim_buf_call(bufnr, function()
      vim.cmd("silent write")
    end)
    vim.api.nvim_buf_delete(bufnr, {})
  end, path, line)
end

local function rewind(nvim, prompt)
  nvim.history.flush()
  local id = nvim:save_id()
  return nvim.history.rewind_chat(id, code.index_of(nvim, id, prompt), { chat = false })
end

case("what commands change goes back, also if they fail or commit", REAL, function(t)
  for _, name in ipairs({ "a", "b", "c" }) do
    t:write(name, TEXT)
  end
  t:write(".gitignore", "log\n")
  code.repository(t.project)
  local nvim = t:start(code.unattended())
  nvim:open_chat()
  local commit = "git -c user.name=Ada -c user.email=ada@example.com commit -am More"
  code.turn(
    t,
    nvim,
    "Work",
    command(replace("one", "ONE", "a") .. " && rm b && echo x > log && " .. commit),
    code.edit("a", "ONE", "uno"),
    command(replace("uno", "eins", "a") .. " && mv c d && false")
  )
  code.turn(t, nvim, "Look", command("ls"))
  expect.contains(files.read(t.project .. "/a"), "eins")
  expect.fields(rewind(nvim, "Work"), { removed = { t.project .. "/d" }, left = {}, ran_commands = false })
  for name, text in pairs({ a = TEXT, b = TEXT, c = TEXT, log = "x\n" }) do
    expect.equal(files.read(t.project .. "/" .. name), text)
  end
  expect.equal(nvim:warnings(), {})
end)

case("a save during a command stays, and what a stopped command did goes back", REAL, function(t)
  local both, mine = t:write("both", TEXT), t:write("mine", TEXT)
  local nvim = t:start(code.unattended())
  nvim:open_chat()
  local steps = { replace("one", "ONE", "both"), pause(t), replace("two", "TWO", "both"), pause(t) }
  t.llm.chat:reply({ tool_calls = { command(table.concat(steps, "; ")) } })
  nvim:submit("Work")
  wait_for_pause(t)
  save(nvim, both, "saved")
  save(nvim, mine, "saved")
  resume(t)
  wait_for_pause(t)
  nvim:call("Probe.chat():stop()")
  resume(t)
  expect.equal(rewind(nvim, "Work").restored, { both })
  expect.equal({ files.read(both), files.read(mine) }, { (TEXT:gsub("six", "saved")), (TEXT:gsub("six", "saved")) })
end)

case("a save that fires no event during a command is a conflict", REAL, function(t)
  local mine, read = t:write("mine", TEXT), t:write("read", TEXT)
  local nvim = t:start(code.unattended())
  nvim:command("edit read | edit mine")
  nvim:open_chat()
  t.llm.chat:reply({ tool_calls = { command(replace("one", "ONE", "read") .. "; " .. pause(t)) } }, "Done")
  nvim:submit("Work")
  wait_for_pause(t)
  nvim:call(function(name)
    vim.api.nvim_buf_call(vim.fn.bufnr(name), function()
      vim.cmd("$delete | noautocmd silent write")
    end)
  end, mine)
  nvim:command("silent checktime " .. nvim:call("return vim.fn.bufnr(...)", read))
  save(nvim, read, "saved")
  resume(t)
  wait("the turn to end", function()
    return nvim:buffer_text():find("Done")
  end)
  local left = { path = mine, reason = "it is not known whose change that was", outside = false, conflict = true }
  expect.fields(rewind(nvim, "Work"), { stopped = true, left = { left }, file_count = 2 })
end)

case("what changes while an agent's command is left open between turns is a conflict", REAL, function(t)
  local path = t:write("a", TEXT)
  local nvim = t:start(agent.options(t, "loads"))
  agent.open(nvim)
  nvim:say("Announce late")
  files.write(t.dir .. "/go", "")
  wait("the command to be announced", function()
    return files.exists(t.dir .. "/announced")
  end)
  files.write(path, "mine\n")
  nvim:say("Go on")
  expect.fields(rewind(nvim, "Announce late"), { stopped = true, restored = {} })
end)

case(
  "a checkout, and a change while two chats are at work, are recorded as not known",
  { needs = { "zstd", unpack(REAL.needs) } },
  function(t)
    t:write("a", TEXT)
    code.git(code.repository(t.project), "checkout", "-b", "side")
    t:write("a", "side\n")
    code.git(t.project, "commit", "-am", "Side")
    local nvim, other = t:start(code.unattended()), t:start(code.unattended())
    nvim:open_chat()
    code.turn(t, nvim, "Alone", command("echo new > alone"), command("git checkout main"))
    other:open_chat()
    t.llm.chat:reply({ tool_calls = { command(pause(t)) } })
    other:submit("Wait")
    wait_for_pause(t)
    code.turn(t, nvim, "Together", command("echo new > together"))
    other:call("Probe.chat():stop()")
    local record = ("%s/edits/%s.zstd"):format(t.store.dir, nvim:save_id())
    local doubts = {}
    for _, edit in ipairs(vim.json.decode(vim.system({ "zstd", "-dc", record }):wait().stdout:match("%b{}")).edits) do
      doubts[edit.path] = edit.doubt
    end
    expect.equal(doubts, { a = "whose", together = "whose" })
  end
)

case("a command that hits a limit still runs, and the chat says so", REAL, function(t)
  local home = t:environment().HOME
  files.write(home .. "/README.md", TEXT)
  local nvim = t:start(code.unattended({ cwd = home }))
  nvim:open_chat()
  code.turn(t, nvim, "Work", command("echo new > new"))
  nvim:wait_for_screen("not recorded in your home folder")
  expect.fields(rewind(nvim, "Work"), { removed = {}, ran_commands = true })
  expect.equal(files.read(home .. "/new"), "new\n")
  expect.lacks(nvim:buffer_text(), "not recorded")
end)

case("an agent's commands go back, whenever it tells of them", REAL, function(t)
  local path, other = t:write("a", TEXT), t:write("other", "old\n")
  local nvim = t:start(agent.options(t, "loads"))
  agent.open(nvim)
  local first = "Run " .. vim.json.encode({ cmd = replace("one", "ONE", "a") })
  nvim:say(first)
  files.write(other, "between turns\n")
  nvim:say("Run " .. vim.json.encode({ cmd = "echo new > new; false", late = true }))
  for turn, key in ipairs({ "g2", "g3" }) do
    nvim:submit("Run " .. vim.json.encode({ cmd = replace("t[wh]", turn, "a"), asks = true }))
    nvim:wait_for_event("CodeCompanionToolApprovalRequested", turn)
    files.write(path, files.read(path) .. "mine\n")
    nvim:keys(key)
    nvim:wait_for_event("CodeCompanionChatDone", 2 + turn)
  end
  expect.contains(files.read(path), "ONE\n1o\n")
  local report = { restored = { path }, removed = { t.project .. "/new" }, left = {}, ran_commands = false }
  expect.fields(rewind(nvim, first), report)
  expect.equal({ files.read(path), files.read(other) }, { TEXT .. "mine\nmine\n", "between turns\n" })
end)

case("a save during an agent's edit stays, and a file that it replaced by a rename comes back", REAL, function(t)
  local path, replaced = t:write("a", TEXT), t:write("replaced", TEXT)
  local nvim = t:start(agent.options(t, "loads"))
  agent.open(nvim)
  local first = "Edit " .. vim.json.encode({ path = path, new = "written", next_turn = true })
  nvim:say(first)
  save(nvim, path, "saved")
  nvim:say("Finish the edit")
  nvim:say("Edit " .. vim.json.encode({ path = replaced, new = "renamed", renames_first = true }))
  expect.fields(rewind(nvim, first), { restored = { path, replaced }, removed = {}, left = {} })
  expect.equal({ files.read(path), files.read(replaced) }, { (TEXT:gsub("six", "saved")), TEXT })
end)

case("what Claude Code's commands change goes back", { needs = { "agents", unpack(REAL.needs) } }, function(t)
  local path, created = t:write("a", TEXT), t.project .. "/new"
  code.repository(t.project)
  local function claude_code()
    return require("codecompanion.adapters").extend("claude_code", { defaults = { timeout = 120000 } })
  end
  local env = real_agents.claude_env(t, { PATH = deps.agents .. deps.separator .. deps.search_path })
  local calls = {
    { name = "Bash", arguments = { command = "ls" } },
    { name = "Bash", arguments = { command = replace("one", "ONE", "a") .. " && cat > new <<EOF\nnew\nEOF" } },
  }
  t.llm.chat.default = function(request)
    local call = (request.body.tools or {})[1] and table.remove(calls, 1)
    return call and { tool_calls = { call } } or "Done."
  end
  local nvim = t:start({ host = { adapters = { acp = { claude_code = claude_code } } }, env = env })
  nvim:open_chat("adapter=claude_code")
  nvim:wait_for_event("CodeCompanionACPSessionPost")
  nvim:submit("Work")
  nvim:wait_for_event("CodeCompanionToolApprovalRequested")
  save(nvim, path, "saved")
  nvim:keys("g2")
  nvim:wait_for_event("CodeCompanionChatDone")
  expect.fields(rewind(nvim, "Work"), { restored = { path }, removed = { created }, left = {}, ran_commands = false })
  expect.equal({ files.read(path), nvim:warnings() }, { (TEXT:gsub("six", "saved")), {} })
end)
