-- A chat at a glance: its digest, its row, and where its forks stand.

local Browser = require("harness.browser")
local case = require("harness").case
local code = require("harness.code")
local expect = require("harness.expect")

local function add_long_chat(t)
  local messages = {}
  for turn = 1, 30 do
    table.insert(messages, { role = "user", content = ("Question q%02d"):format(turn) })
    table.insert(messages, { role = "llm", content = ("Answer a%02d"):format(turn) })
  end
  t.store:add({ save_id = "long", title = "Long", messages = messages })
end

Browser.case("at 80x24 the preview shows the last reply", function(t, browser)
  add_long_chat(t)
  local nvim = browser:start({ columns = 80, lines = 24 })
  nvim:keys(":CodeCompanionHistory<CR>")
  nvim:wait_for_screen("Answer a30")
end)

case("with a query the preview is the exchange round the match", { scope = "once" }, function(t)
  add_long_chat(t)
  local nvim = t:start({ history = { picker = "builtin" } })
  nvim.history.flush()
  nvim:command("CodeCompanionHistory search q07")
  expect.lacks(nvim:wait_for_screen("Answer a07"), "a08")
end)

case(
  "rows mark the open chats and those that changed files, and date the old",
  { scope = "once", needs = { "real-host" } },
  function(t)
    t.store:add({ save_id = "old", title = "Old", updated_at = os.time({ year = 2020, month = 3, day = 14 }) })
    local nvim = t:start(code.unattended({ history = { picker = "builtin" }, columns = 200 }))
    nvim:open_chat()
    code.turn(t, nvim, "Write it", code.create("a.txt", "one\n"))
    nvim.history.flush()
    nvim:command("CodeCompanionHistory")
    local screen = nvim:wait_for_screen("●±")
    expect.equal(screen:match("Old +~%d+ (%S+)"), "2020-03-14")
    nvim:wait_for_screen("+1 -0")
  end
)

case("a worktree's chats carry the repository's name", { needs = { "git" }, scope = "once" }, function(t)
  code.git(code.repository(t.dir .. "/shop"), "worktree", "add", "../fix")
  local nvim = t:start({ cwd = t.dir .. "/fix" })
  local id = nvim:chat("Pelicans")
  nvim.history.flush()
  expect.fields(nvim.history.search("project:shop")[1], { save_id = id, repository_name = "shop" })
end)

case("a fork is the last chat, and has its own title, once a prompt is sent in it", function(t)
  local nvim = t:start()
  local id = nvim:chat("Why is the cache slow?")
  nvim:command("CodeCompanionHistory fork")
  local fork = nvim:save_id()
  expect.equal(t.store:read(fork).title, "Why is the cache slow? (fork)")
  nvim = t:restart(nvim)
  nvim:command("CodeCompanionHistory continue")
  nvim:wait_for_chat(id)

  nvim:restore(fork)
  nvim:say("Try it with a queue")
  nvim:wait("the fork's title", "return vim.endswith(vim.fn.bufname(), 'Try it with a queue')")
  nvim:say("And with a heap")
  nvim = t:restart(nvim)
  expect.equal(t.store:read(fork).title, "Try it with a queue")
  nvim:command("CodeCompanionHistory continue")
  nvim:wait_for_chat(fork)
end)

case("the LLM titles a fork from its own prompt", { scope = "once" }, function(t)
  t.store:add({ save_id = "1", title = "Slow cache", prompt = "Inherited words" })
  local nvim = t:start({ history = { auto_generate_title = true } })
  t.llm.background:reply("Queue Trial")
  nvim:restore("1")
  nvim:command("CodeCompanionHistory fork")
  nvim:say("Try it with a queue")
  expect.equal(t.store:wait_for("Queue Trial").history.parent, "1")
  expect.contains(t.llm.background:last().raw, "Try it with a queue")
  expect.lacks(t.llm.background:last().raw, "Inherited words")
  expect.equal(t.store:read("1").title, "Slow cache")
end)
