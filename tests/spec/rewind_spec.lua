-- Recording what a chat's tools do to files, and taking it back.

local Browser = require("harness.browser")
local case = require("harness").case
local cli = require("harness.cli")
local code = require("harness.code")
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")
local wait = require("harness.wait")

local REAL = { needs = { "real-host", "host-19" } }
local TEXT = "one\ntwo\nthree\nfour\nfive\nsix\n"

local function rewind(nvim, id, prompt, opts)
  return nvim.history.rewind_chat(id, code.index_of(nvim, id, prompt), opts or { chat = false })
end

local function type_in(nvim, path, first_line)
  return nvim:call(function(name, line)
    local bufnr = vim.fn.bufadd(name)
    vim.fn.bufload(bufnr)
    vim.bo[bufnr].buflisted = true
    if line then
      vim.api.nvim_buf_set_lines(bufnr, 0, 1, true, { line })
    end
    return bufnr
  end, path, first_line)
end

local function lines_of(nvim, bufnr)
  return table.concat(nvim:request("nvim_buf_get_lines", bufnr, 0, -1, true), " ")
end

case("the code and the chat go back after a restart, and the user's edits stay", REAL, function(t)
  local edited, deleted, created = t:write("a.txt", TEXT), t:write("old.txt", "old\n"), t.project .. "/src/new.txt"
  code.repository(t.project)
  local nvim = t:start(code.unattended())
  nvim:open_chat()
  code.turn(t, nvim, "First", code.edit("a.txt", "one", "ONE"))
  code.turn(t, nvim, "Second", code.edit(edited, "three", "THREE"), code.create(created, "new\n"), code.delete(deleted))
  files.write(edited, (files.read(edited):gsub("six", "mine")))
  local id, before = nvim:save_id(), files.snapshot(t.project)

  nvim = t:restart(nvim)
  local plan = rewind(nvim, id, "Second", { dry_run = true })
  expect.contains(plan.diff, "-THREE\n+three\n")
  expect.equal({ files.snapshot(t.project), t.store:ids() }, { before, { id } })

  local report = rewind(nvim, id, "Second", {})
  expect.fields(report, { restored = { edited, deleted }, removed = { created }, left = {}, ran_commands = false })
  expect.equal(files.read(edited), "ONE\ntwo\nthree\nfour\nfive\nmine\n")
  expect.equal({ files.read(deleted), files.exists(created) }, { "old\n", false })
  expect.equal({ nvim:save_id(), t.store:read(report.fork).history.draft }, { report.fork, "Second" })

  nvim = t:restart(nvim)
  nvim:command("CodeCompanionHistory rewind undo")
  nvim:wait_for_notification("The rewind of 3 files is undone")
  expect.equal(files.snapshot(t.project), before)
end)

case("what the user had typed survives, buffers follow, and u works in them", REAL, function(t)
  local path, created = t:write("a.txt", (TEXT:gsub("\n", "\r\n"))), t.project .. "/new.txt"
  local nvim = t:start(code.unattended())
  local bufnr = type_in(nvim, path, "typed")
  nvim:open_chat()
  code.turn(t, nvim, "Change", code.edit(path, "two", "TWO"), code.create(created, "new\n"))
  local buffers = { bufnr, type_in(nvim, created) }

  rewind(nvim, nvim:save_id(), "Change")
  expect.equal(files.read(path), "typed\r\ntwo\r\nthree\r\nfour\r\nfive\r\nsix\r\n")
  expect.equal({ lines_of(nvim, buffers[1]), lines_of(nvim, buffers[2]) }, { "typed two three four five six", "" })
  for _, number in ipairs(buffers) do
    nvim:call("vim.api.nvim_buf_call(..., vim.cmd.undo)", number)
  end
  expect.equal({ lines_of(nvim, buffers[1]), lines_of(nvim, buffers[2]) }, { "typed TWO three four five six", "new" })
end)

case("a buffer with unsaved changes keeps its file as it is, until it is saved", REAL, function(t)
  local path = t:write("a.txt", TEXT)
  assert(vim.uv.fs_symlink(path, t.project .. "/link"))
  local nvim = t:start(code.unattended())
  nvim:open_chat()
  code.turn(t, nvim, "Change", code.edit(path, "four", "FOUR"))
  local bufnr = type_in(nvim, t.project .. "/link", "typed")

  local left = { { path = path, reason = "its buffer has unsaved changes", outside = false } }
  expect.fields(rewind(nvim, nvim:save_id(), "Change"), { restored = {}, left = left })
  expect.contains(files.read(path), "FOUR")
  nvim:call("vim.api.nvim_buf_call(..., function() vim.cmd('silent write') end)", bufnr)
  rewind(nvim, nvim:save_id(), "Change")
  expect.equal(lines_of(nvim, bufnr), "typed two three four five six")
end)

case("a failed or rejected edit does not count, whatever the user does meanwhile", REAL, function(t)
  local path = t:write("a.txt", TEXT)
  local nvim = t:start()
  nvim:open_chat()
  t.llm.chat:reply({ tool_calls = { code.edit(path, "no such text", "x"), code.edit(path, "two", "TWO") } })
  nvim:submit("Change")
  nvim:wait_for_screen("Reject")
  files.write(path, TEXT .. "mine\n")
  nvim:keys("g3")
  nvim:answer("No")
  t.llm.chat:wait_for(2)
  nvim:wait_for_event("CodeCompanionChatDone")

  nvim:command("CodeCompanionHistory changes")
  nvim:wait_for_notification("This chat has changed no file")
end)

case("changes lists a chat's edits", REAL, function(t)
  t:write("a.txt", TEXT)
  local nvim = t:start(code.unattended())
  nvim:open_chat()
  code.turn(t, nvim, "First", code.edit("a.txt", "one", "uno"), code.create("b.txt", "new\n"))
  code.turn(t, nvim, "Second", code.edit("a.txt", "uno", "ONE"), { name = "run_command", arguments = { cmd = "true" } })
  nvim:command("CodeCompanionHistory changes")
  nvim:wait_for_screen("The whole chat")
  -- "Second" reads as the choice of an option.
  local lines = "The whole chat|2 files  +2 -1||M a.txt  +1 -1|@@ -1,4 +1,4 @@  prompts 1, 2: Second → Done with First"
    .. "|-one|+ONE| two| three| four|A b.txt  +1 -0|@@ -0,0 +1 @@  prompt 1: First|+new"
  expect.equal(vim.list_slice(vim.split(nvim:buffer_text(), "\n"), 2), vim.split(lines, "|"))
end)

case("nothing is recorded with record_edits off, nor before a chat is saved", REAL, function(t)
  for _, history in ipairs({ { record_edits = false }, { auto_save = false } }) do
    local nvim = t:start(code.unattended({ history = history }))
    nvim:open_chat()
    code.turn(t, nvim, "Make", code.create(next(history), "new\n"))
    expect.equal(files.exists(t.store.dir .. "/edits"), false)
    nvim.history.save_chat()
    nvim:quit()
  end
  expect.equal(#files.list(t.store.dir .. "/edits"), 1)
end)

Browser.case(
  "the list shows each prompt's files and diff, and asks before it leaves the project",
  REAL,
  function(t, browser)
    local inside, outside = t:write("a.txt", TEXT), files.write(t.dir .. "/outside.txt", TEXT)
    local nvim = browser:start(code.unattended())
    nvim:open_chat()
    code.turn(t, nvim, "First", code.edit(inside, "one", "ONE"), code.edit(outside, "two", "TWO"))
    code.turn(t, nvim, "Second", code.edit(inside, "six", "SIX"))
    local id = nvim:save_id()
    nvim:keys(":CodeCompanionHistory rewind<CR>")
    expect.contains(nvim:wait_for_screen("-SIX"), "1 of 2 files conflicts")
    nvim:keys(browser.picker.next_key)
    nvim:wait_for_screen("outside.txt: it is outside")
    nvim:keys("<CR>")
    nvim:wait_for_screen("The code only")
    nvim:keys("2<CR>")
    nvim:wait_for_screen("Change them too?")
    nvim:keys("n")
    nvim:wait_for_screen("2: Skip those files")
    nvim:keys("2<CR>")
    wait("the rewind", function()
      return files.read(inside) == TEXT
    end)
    nvim:keys("<Esc>")
    expect.contains(files.read(outside), "TWO")
    rewind(nvim, id, "First", { chat = false, outside = true })
    expect.equal(files.read(outside), TEXT)
  end
)

case("a chat or a message that is not there is refused", function(t)
  t.store:add({ save_id = "1" })
  local nvim = t:start()
  for id, cause in pairs({ ["1"] = "the chat has no message 9", ["2"] = "there is no chat with the id" }) do
    expect.contains(nvim:call("return select(2, Probe.history().rewind_chat(..., 9))", id), cause)
  end
  expect.equal(nvim:call("return select(2, Probe.history().undo_rewind())"), "there is no rewind to undo")
  expect.equal(t.store:ids(), { "1" })
end)

case("another agent's session is rewound by its calls, and that can be undone", function(t)
  for path, content in pairs(files.snapshot(deps.root .. "/tests/fixtures/agents/claude")) do
    files.write(t.dir .. "/claude/" .. path, (content:gsub("/home/ada/aviary", t.project)))
  end
  cli(t, "import", t.dir .. "/claude")
  local path, nvim = t:write("egret.txt", "Herons stand still.\n"), t:start()
  nvim.history.flush()
  local hit = nvim.history.blame(path, 1)[1]
  expect.equal(nvim.history.rewind_chat(hit.save_id, hit.message_index, { chat = false }).removed, { path })
  nvim = t:restart(nvim)
  expect.equal(nvim.history.undo_rewind().restored, { path })
  expect.equal(files.read(path), "Herons stand still.\n")

  -- Also once a chat of our own, had in that session, has taken the copy's place.
  expect.equal(nvim.history.rewind_chat(hit.save_id, hit.message_index, { chat = false }).removed, { path })
  local ours = { save_id = "ours", cwd = t.project, project_root = t.project }
  t.store:add(vim.tbl_extend("error", ours, { history = { acp_session = hit.save_id:match("@(.*)") } }))
  for _, session in ipairs(vim.fn.glob(t.dir .. "/claude/**/*.jsonl", true, true)) do
    vim.fn.writefile({ "{}" }, session, "a")
  end
  cli(t, "import", t.dir .. "/claude")
  expect.equal(nvim:call("return Probe.history().load_chat(...) == nil", hit.save_id), true)
  expect.equal(nvim.history.undo_rewind().restored, { path })
  expect.equal(files.read(path), "Herons stand still.\n")
end)

case("an agent's edits are taken back, whoever writes the file", REAL, function(t)
  local path, created = t:write("a.txt", TEXT), t.project .. "/new.txt"
  local nvim = t:start(require("harness.agent").options(t, "loads"))
  nvim:open_chat("adapter=agent")
  local function order(fields)
    return "Edit " .. vim.json.encode(vim.tbl_extend("keep", fields, { path = path }))
  end
  local first = order({ old = "one", new = "ONE", client = true })
  nvim:say(first)
  nvim:say(order({ old = "two", new = "TWO" }))
  nvim:say(order({ old = "three", new = "six", fails = true }))
  nvim:say(order({ path = created, new = "new" }))
  for turn, key in ipairs({ "g2", "g3" }) do
    nvim:submit(order({ old = ({ "four", "five" })[turn], new = "asked " .. turn, asks = true }))
    nvim:wait_for_event("CodeCompanionToolApprovalRequested", turn)
    files.write(path, files.read(path) .. "mine\n")
    nvim:keys(key)
    nvim:wait_for_event("CodeCompanionChatDone", 4 + turn)
  end
  expect.equal(files.read(path), "ONE\nTWO\nthree\nasked 1\nfive\nsix\nmine\nmine\n")

  local id = nvim:save_id()
  nvim = t:restart(nvim)
  expect.fields(rewind(nvim, id, first), { restored = { path }, removed = { created }, left = {} })
  expect.equal(files.read(path), TEXT .. "mine\nmine\n")
end)

case(
  "a file that was deleted and made again gets its mode back",
  { needs = { "real-host", "host-19", "unix" } },
  function(t)
    local script, private = t:write("run.sh", "old\n"), t:write("private", "old\n")
    vim.fn.setfperm(script, "rwxr-xr-x")
    vim.fn.setfperm(private, "rw-------")
    local nvim = t:start(code.unattended())
    nvim:open_chat()
    code.turn(
      t,
      nvim,
      "Redo",
      code.delete(script),
      code.create(script, "new"),
      code.delete(private),
      code.create(private, "new")
    )
    rewind(nvim, nvim:save_id(), "Redo")
    expect.equal(
      { files.read(script), vim.fn.getfperm(script), vim.fn.getfperm(private) },
      { "old\n", "rwxr-xr-x", "rw-------" }
    )
  end
)

case("an edit with no record is not taken out of the middle of the user's words", REAL, function(t)
  local path, mine = t:write("conf.py", "timeout = 30\n"), "timeout = 90\nupload_timeout = 600\n"
  local nvim = t:start(code.unattended({ history = { record_edits = false } }))
  nvim:open_chat()
  code.turn(t, nvim, "Raise", code.edit(path, "timeout = 30", "timeout = 60"))
  files.write(path, mine)
  expect.equal({ #rewind(nvim, nvim:save_id(), "Raise").left, files.read(path) }, { 1, mine })
end)

case("if the last rewind's chat is in the trash, no other is undone in its place", REAL, function(t)
  local nvim = t:start(code.unattended())
  for _, name in ipairs({ "earlier", "later" }) do
    nvim:open_chat()
    code.turn(t, nvim, "Change", code.edit(t:write(name, TEXT), "one", "ONE"))
    rewind(nvim, nvim:save_id(), "Change")
  end
  local id = nvim:save_id()
  nvim.history.delete_chat(id)
  nvim:command("CodeCompanionHistory rewind undo")
  nvim:wait_for_notification(id .. ", which is in the trash")
  expect.equal(files.read(t.project .. "/earlier"), TEXT)
end)

local LINE = "local total = compute_total(basket)"

---Starts a chat in the project, and has it edit `a.lua` in another folder.
local function edit_in(t, folder)
  local nvim = t:start()
  local id = nvim:chat("Plan it")
  nvim:quit()
  nvim = t:start(code.unattended({ cwd = folder }))
  nvim:restore(id)
  code.turn(t, nvim, "Do it", code.edit("a.lua", "two", LINE))
  return nvim, id
end

case("edits in a worktree that is merged and removed are blamed and rewound in the main one", REAL, function(t)
  local path, fix = t:write("a.lua", TEXT), t.dir .. "/fix"
  code.git(code.repository(t.project), "worktree", "add", "-b", "fix", fix)
  local nvim, id = edit_in(t, fix)
  nvim:quit()
  code.git(fix, "commit", "-am", "Fix")
  code.git(t.project, "merge", "fix")
  code.git(t.project, "worktree", "remove", fix)
  nvim = t:start()
  expect.equal(nvim.history.blame(path, 2)[1].save_id, id)
  expect.equal({ rewind(nvim, id, "Do it").restored, files.read(path) }, { { path }, TEXT })
end)

case("edits in a clone are rewound there", REAL, function(t)
  t:write("a.lua", TEXT)
  code.git(t.dir, "clone", code.repository(t.project), "clone")
  local nvim, id = edit_in(t, t.dir .. "/clone")
  expect.equal(rewind(nvim, id, "Do it").restored, { t.dir .. "/clone/a.lua" })
end)

case(
  "edits from before and after a rename of the open project go back together",
  { needs = { "real-host", "host-19", "unix" } },
  function(t)
    local shop = code.repository(vim.fs.dirname(files.write(t.dir .. "/shop/a.lua", TEXT)))
    local nvim = t:start(code.unattended({ cwd = shop }))
    nvim:open_chat()
    code.turn(t, nvim, "First", code.edit("a.lua", "two", LINE))
    assert(os.rename(shop, t.dir .. "/market"))
    code.turn(t, nvim, "Second", code.edit("a.lua", LINE, LINE .. " + 1"))
    expect.equal({ rewind(nvim, nvim:save_id(), "First").left, files.read(t.dir .. "/market/a.lua") }, { {}, TEXT })
  end
)

case("a repository that has taken the old name of the chat's is left alone", REAL, function(t)
  local shop, old = code.repository(t.dir .. "/shop"), t.dir .. "/shop-old"
  local nvim = t:start(code.unattended({ cwd = shop }))
  nvim:open_chat()
  code.turn(t, nvim, "Make", code.create("b.txt", "new\n"))
  local id = nvim:save_id()
  nvim:quit()
  assert(os.rename(shop, old))
  code.repository(vim.fs.dirname(files.write(shop .. "/b.txt", "new\n")))
  nvim = t:start({ cwd = old })
  nvim:restore(id)
  nvim:say("More")
  expect.equal({ rewind(nvim, id, "Make").removed, t.store:read(id).project_root }, { { old .. "/b.txt" }, old })
end)

case("edits follow a subfolder that leaves its project", REAL, function(t)
  local web, site = vim.fs.dirname(t:write("web/a.lua", TEXT)), t.dir .. "/site"
  code.repository(t.project)
  local nvim = t:start(code.unattended({ cwd = web }))
  nvim:open_chat()
  code.turn(t, nvim, "Do it", code.edit("a.lua", "two", LINE))
  local id = nvim:save_id()
  nvim:quit()
  assert(os.rename(web, site))
  cli(t, "move", web, site)
  expect.contains(cli(t, "blame", site .. "/a.lua:2"), id)
  expect.equal(rewind(t:start({ cwd = site }), id, "Do it").restored, { site .. "/a.lua" })
end)

case("a committed file that an agent replaced before it said so is not taken for a new one", REAL, function(t)
  local old, new = t:write("old.txt", TEXT), t.project .. "/new.txt"
  code.repository(t.project)
  local nvim = t:start(require("harness.agent").options(t, "loads"))
  local prompts = vim.tbl_map(function(path)
    return "Edit " .. vim.json.encode({ path = path, new = "written", renames_first = true })
  end, { old, new })
  nvim:open_chat("adapter=agent")
  nvim:say(prompts[1])
  nvim:say(prompts[2])
  local report = rewind(nvim, nvim:save_id(), prompts[1], { chat = false })
  expect.fields(report, { restored = { old }, removed = { new }, left = {} })
  expect.equal(files.read(old), TEXT)
end)
