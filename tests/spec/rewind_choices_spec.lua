-- What a rewind shows and asks, and what the LLM learns of it.

local Browser = require("harness.browser")
local agent = require("harness.agent")
local case = require("harness").case
local cli = require("harness.cli")
local code = require("harness.code")
local expect = require("harness.expect")
local files = require("harness.files")

local REAL = { needs = { "real-host", "host-19" } }
local NOTE = "taken back your edits"

---A chat whose one prompt, "Change", has edited two files. The user has since changed the second in the same line.
local function with_conflict(t, options)
  local a, b = t:write("a.txt", "one\n"), t:write("b.txt", "two\n")
  local nvim = t:start(code.unattended(options))
  nvim:open_chat()
  code.turn(t, nvim, "Change", code.edit(a, "one", "ONE"), code.edit(b, "two", "TWO"))
  files.write(b, "mine\n")
  return nvim, nvim:save_id(), function()
    return files.read(a) .. files.read(b)
  end
end

local function rewind(nvim, id, prompt, opts)
  return nvim.history.rewind_chat(id, code.index_of(nvim, id, prompt), opts)
end

local function count_notes(text)
  return select(2, text:gsub(NOTE, ""))
end

case("a conflict stops a rewind and its fork, and a wrong way on is refused", REAL, function(t)
  local nvim, id, both = with_conflict(t)
  expect.fields(rewind(nvim, id, "Change"), { stopped = true, restored = {}, file_count = 2 })
  expect.equal({ both(), t.store:ids(), nvim:save_id() }, { "ONE\nmine\n", { id }, id })
  for _, call in ipairs({ "rewind_chat(..., 2, { conflicts = 'x' })", "undo_rewind(..., { conflicts = 'x' })" }) do
    local err = nvim:call("return select(2, Probe.history()." .. call .. ")", id)
    expect.contains(err, "`stop`, `restore`, `markers`, `skip`")
  end
end)

case("the menu offers each way past a conflict, and each is undone", REAL, function(t)
  local nvim, _, both = with_conflict(t, { history = { picker = "default" } })
  for way, result in pairs({
    Cancel = "ONE\nmine\n",
    Restore = "one\ntwo\n",
    markers = "one\n<<<<<<<",
    Skip = "one\nmine\n",
  }) do
    nvim:command("CodeCompanionHistory rewind")
    expect.contains(nvim:choices()[1], "1 of 2 files conflicts")
    nvim:choose("Change")
    nvim:choose("The code only")
    nvim:choose(way)
    nvim.history.flush()
    expect.contains(both(), result)
    if way ~= "Cancel" then
      nvim.history.undo_rewind()
    end
    expect.equal(both(), "ONE\nmine\n")
  end
end)

case("an undo asks about a conflict, and returns from the fork", REAL, function(t)
  local nvim, id, both = with_conflict(t)
  local fork = rewind(nvim, id, "Change", { conflicts = "restore" }).fork
  t:write("a.txt", "later\n")
  nvim = t:restart(nvim)
  nvim:restore(fork)
  nvim:command("CodeCompanionHistory rewind undo")
  nvim:choose("Only show")
  expect.contains(nvim:wait_for_screen("# 1 of 2 files conflicts"), "a.txt: it has been changed")
  nvim:keys("q")
  nvim:wait_for_chat(fork)
  nvim:command("CodeCompanionHistory rewind undo")
  nvim:choose("Skip")
  nvim:wait_for_chat(id)
  expect.equal(both(), "later\nmine\n")
end)

case("undoing a rewind of the chat alone leaves the files of an earlier one", REAL, function(t)
  for _, auto_save in ipairs({ true, false }) do
    local nvim, id, both = with_conflict(t, { history = { auto_save = auto_save, picker = "default" } })
    for _, choices in ipairs({ { "Change", "The code only", "Restore" }, { "Change", "The chat only" } }) do
      nvim:command("CodeCompanionHistory rewind")
      for _, choice in ipairs(choices) do
        nvim:choose(choice)
      end
    end
    nvim:wait_for_notification("You are now in a fork")
    nvim:command("CodeCompanionHistory rewind undo")
    nvim:wait_for_chat(id)
    expect.equal(both(), "one\ntwo\n")
    nvim:say("Next")
    nvim:say("Last")
    expect.equal(count_notes(t.llm.chat:last().raw), 1)
    nvim:quit()
  end
end)

case("the LLM is told once what was taken back, and not after an undo", REAL, function(t)
  local nvim, id = with_conflict(t)
  rewind(nvim, id, "Change", { chat = false, conflicts = "skip" })
  nvim.history.undo_rewind()
  nvim:say("Second")
  expect.equal(count_notes(t.llm.chat:last().raw), 0)
  nvim:quit()

  cli(t, "rewind", id, "--conflicts", "skip", "--outside")
  for _, prompt in ipairs({ "Third", "Fourth" }) do
    nvim = t:start({ history = { picker = "default" } })
    nvim:restore(id)
    nvim:say(prompt)
    expect.equal(count_notes(t.llm.chat:last().raw), 1)
    expect.contains(t.llm.chat:last().text, '\n- a.txt: every edit from the prompt "Change" on\n</system-reminder>')
    expect.equal(count_notes(nvim:buffer_text()), 0)
    nvim:command("CodeCompanionHistory rewind")
    expect.equal(#nvim:choices(), prompt == "Third" and 3 or 4)
    nvim:choose(nil)
    nvim:quit()
  end
end)

case("an agent is told once what was taken back, but not with one of its commands", REAL, function(t)
  local prompt = "Edit " .. vim.json.encode({ path = t:write("a.txt", "one\n"), old = "one", new = "ONE" })
  local nvim = t:start(agent.options(t, "loads"))
  agent.open(nvim)
  nvim:say(prompt)
  local id = nvim:save_id()
  rewind(nvim, id, prompt, { chat = false })
  nvim = t:restart(nvim)
  nvim:restore(id)
  local counts = vim.tbl_map(function(text)
    nvim:say(text)
    return count_notes(vim.json.encode((agent.take_record(t))))
  end, { "/cost", "Second", "Third" })
  expect.equal(counts, { 0, 1, 0 })
end)

Browser.case("the list names its chat, starts at the cursor, and opens from the browser", REAL, function(t, browser)
  local nvim = browser:start(code.unattended())
  nvim:open_chat()
  for _, name in ipairs({ "First", "Second", "Third" }) do
    code.turn(t, nvim, name, code.create(name .. ".txt", "new\n"))
  end
  nvim.history.rename_chat(nvim:save_id(), "100% {live}")
  nvim:keys("<Esc>gg/Done with Second<CR>:CodeCompanionHistory rewind<CR>")
  local screen = nvim:wait_for_screen("--- a/Second.txt")
  expect.contains(screen, 'Rewind "100% {live}" to before')
  expect.equal(screen:find("--- a/First.txt", 1, true), nil)
  nvim.history.flush()
  nvim:kill()

  nvim = browser:start()
  nvim:keys(":CodeCompanionHistory<CR>")
  nvim:wait_for_screen("Done with")
  nvim:keys("<M-b>")
  nvim:wait_for_screen("--- a/Third.txt")
  nvim:keys("<CR>")
  nvim:wait_for_screen("The code only")
  nvim:keys("2<CR>")
  nvim:wait_for_notification("Rewound 1 file")
  expect.equal({ files.exists(t.project .. "/Third.txt"), nvim:open_chats() }, { false, 0 })
end)

case("with many conflicts and long paths, a small screen needs no key at the end", REAL, function(t)
  local nvim = t:start(code.unattended({ stock_ui = true, columns = 80, lines = 24, history = { picker = "builtin" } }))
  local paths = {}
  for number = 1, 30 do
    paths[number] = ("%s/%s%d.txt"):format(("folder"):rep(12), ("name"):rep(20), number)
  end
  nvim:open_chat()
  code.turn(
    t,
    nvim,
    "Make",
    unpack(vim.tbl_map(function(path)
      return code.create(path, "new\n")
    end, paths))
  )
  local function answer(text, keys)
    nvim:wait_for_screen(text)
    nvim:keys(keys)
  end
  for number = 2, 30 do
    t:write(paths[number], "mine\n")
  end
  -- The harness's own `vim.notify` draws nothing.
  nvim:call("vim.notify = function(text) vim.api.nvim_echo({ { text } }, true, {}) end")
  nvim:keys("<Esc>:CodeCompanionHistory rewind<CR>")
  answer("# 29 of 30 files conflict", "<CR>")
  answer("Take back (29 of 30 files conflict)", "1<CR>")
  answer("4: Skip those files", "4<CR>")
  nvim:wait_for_screen("Rewound 1 file. Left")
  expect.equal(nvim:request("nvim_get_mode").blocking, false)

  t:write(paths[1], "mine\n")
  nvim:keys("<Esc>:CodeCompanionHistory rewind undo<CR>")
  answer("2: Restore anyway", "2<CR>")
  nvim:wait_for_screen("The rewind of 1 file is undone")
  expect.equal(nvim:request("nvim_get_mode").blocking, false)
end)
