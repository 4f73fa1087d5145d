-- Secrets are masked in what leaves a chat, and nowhere else.

local agent = require("harness.agent")
local case = require("harness").case
local expect = require("harness.expect")
local secrets = require("harness.secrets")

require("harness").scope("once")

local TOKEN, LABEL = secrets.token, secrets.label

---Has the LLM call a memory tool, and returns what it was told.
local function recall(t, nvim, name, arguments)
  t.llm.chat:reply({ tool_calls = { { name = name, arguments = arguments } } }, "Done.")
  nvim:open_chat()
  nvim:say("@{history} Look it up")
  return t.llm.chat:last().text
end

case("the memory tools mask ours and the user's patterns, unless that is off", function(t)
  local prompt = ("Deploy with %s as ACME-123456"):format(TOKEN)
  t.store:add({ save_id = "1", title = "Deploy " .. TOKEN, prompt = prompt, project_root = t.project })
  local nvim = t:start({ history = { redact = { patterns = { [[ACME-\d{6}]] } } } })
  for name, arguments in pairs({ history_search = { keywords = { "deploy" } }, history_read = { id = "1" } }) do
    local told = recall(t, nvim, name, arguments)
    expect.contains(told, ("Deploy with %s as [REDACTED:custom]"):format(LABEL))
    expect.lacks(told, TOKEN)
  end
  expect.contains(recall(t, t:start({ history = { redact = false } }), "history_read", { id = "1" }), prompt)
end)

case(
  "title and summary requests are masked; the store, search and the chat's own requests are not",
  { scope = "hosts" },
  function(t)
    local nvim = t:start({ history = { auto_generate_title = true } })
    local id = nvim:chat("Deploy with " .. TOKEN)
    t.llm.background:wait_for(1)
    nvim.history.generate_summary()
    t.llm.background:wait_for(2)
    for _, request in ipairs(t.llm.background.requests) do
      expect.contains(request.text, "Deploy with " .. LABEL)
      expect.lacks(request.raw, TOKEN)
    end

    nvim = t:restart(nvim)
    nvim.history.flush()
    expect.contains(nvim.history.search(TOKEN)[1].snippet, TOKEN)
    nvim:restore(id)
    nvim:say("Go on")
    expect.contains(t.llm.chat:last().text, "Deploy with " .. TOKEN)
  end
)

case("a title that was cut in the middle of a password does not send its start", function(t)
  local password = TOKEN:sub(-14)
  local nvim = t:start()
  local id = nvim:chat(("psql postgresql://application_user1:%s@db/app fails"):format(password))
  nvim.history.flush()
  expect.contains(t.store:read(id).title, password:sub(1, 8))
  local told = recall(t, nvim, "history_search", { keywords = { "psql" } })
    .. recall(t, nvim, "history_read", { id = id })
  nvim:open_chat()
  nvim.history.attach_chat(id)
  nvim:say("Go")
  told = told .. t.llm.chat:last().text .. nvim:buffer_text()
  expect.occurs(told, "Title: psql", 3)
  expect.lacks(told, password:sub(1, 8))
end)

local PASSWORD = "k9@" .. ("x2Tq"):rep(2)
local HOSTS, REAL = { scope = "hosts" }, { scope = "hosts", needs = { "real-host" } }

---A chat in which only the prompt shows that the reply has a password.
local function chat_with_password(t, nvim)
  t.llm.chat:reply(("Log in with %s, or ?p=%s"):format(PASSWORD, (PASSWORD:gsub("@", "%%40"))))
  return nvim:chat("DB_PASSWORD=" .. PASSWORD)
end

local function change_adapter(nvim, name)
  nvim:call("require('codecompanion._extensions.history.host.compat.calls').change_adapter(Probe.chat(), ...)", name)
end

local function expect_masked(text)
  expect.contains(text, "Log in with [REDACTED:password], or ?p=[REDACTED:password]")
  expect.lacks(text, PASSWORD:sub(4))
end

case("what is found once is masked wherever that chat's text leaves", function(t)
  local nvim = t:start()
  local id = chat_with_password(t, nvim)
  nvim.history.generate_summary()
  expect_masked(t.llm.background:wait_for(1).text)
  nvim.history.rename_chat(id, "About " .. PASSWORD)
  nvim.history.flush()
  expect_masked(recall(t, nvim, "history_search", { keywords = { "log in" } }))
  expect_masked(recall(t, nvim, "history_read", { id = id }))
  nvim:open_chat()
  nvim.history.attach_chat(id)
  nvim:say("Go")
  expect_masked(t.llm.chat:last().text)
  local path = nvim.history.export_chat(id, { path = t.dir .. "/notes/", messages = { 3, 3 } })
  expect_masked(path .. table.concat(vim.fn.readfile(path)))
  expect.equal(vim.fs.basename(path), "about-redacted-password-3-3.md")
end)

case("a handoff masks the earlier turns and says how many, unless that is off", HOSTS, function(t)
  local nvim = t:start()
  local id = chat_with_password(t, nvim)
  nvim:command("CodeCompanionHistory handoff other")
  nvim:wait_for_notification("on `other`. 1 secret in the earlier turns is masked")
  nvim:say("Use " .. TOKEN)
  expect_masked(t.llm.chat:last().text)
  expect.contains(t.llm.chat:last().text, TOKEN)

  nvim = t:restart(nvim, { history = { redact = false } })
  nvim:restore(id)
  nvim:command("CodeCompanionHistory handoff other")
  nvim:wait_for_notification("You are now in a fork")
  nvim:say("Go on")
  expect.contains(t.llm.chat:last().text, "Log in with " .. PASSWORD)
end)

case(
  "a changed adapter gets the earlier turns masked, also after a restart, and the first gets them whole",
  REAL,
  function(t)
    local nvim = t:start()
    local id = chat_with_password(t, nvim)
    change_adapter(nvim, "other")
    nvim.history.save_chat()
    nvim = t:restart(nvim)
    nvim:restore(id)
    nvim:say("Use " .. TOKEN)
    nvim:wait_for_notification("1 secret in the earlier turns is masked for `other`")
    expect_masked(t.llm.chat:last().text)
    expect.contains(t.llm.chat:last().text, TOKEN)

    change_adapter(nvim, "mock")
    nvim:say("Back")
    expect.contains(t.llm.chat:last().text, "Log in with " .. PASSWORD)
    expect.contains(t.llm.chat:last().text, "Use " .. LABEL)
  end
)

case("the adapter chosen for a chat whose own is gone gets it masked, or nothing if it cannot be", HOSTS, function(t)
  local nvim = t:start()
  local id = chat_with_password(t, nvim)
  local function continue(redact)
    local host = { interactions = { chat = { adapter = "other" } } }
    nvim = t:restart(nvim, { without_adapters = { "mock" }, host = host, history = { redact = redact } })
    nvim:restore(id)
  end
  continue({ patterns = { "(" } })
  nvim:submit("Go on")
  nvim:choose("other")
  nvim:wait_for_notification("Nothing was sent, since the earlier turns cannot be masked")
  nvim.history.save_chat()
  continue(true)
  nvim:say("Now")
  expect_masked(t.llm.chat:wait_for(2).text)
  expect.equal(#t.llm.chat.requests, 2)
end)

case("a merge sends the turns of another adapter masked", function(t)
  local nvim = t:start()
  local theirs = chat_with_password(t, nvim)
  nvim:open_chat("adapter=other")
  nvim:say("Use " .. TOKEN)
  nvim:restore(nvim.history.merge_chats({ nvim:save_id(), theirs }))
  nvim:say("Go on")
  expect_masked(t.llm.chat:last().text)
  expect.contains(t.llm.chat:last().text, TOKEN)
end)

case("an agent gets the earlier turns masked, by a handoff or in place of an adapter that is gone", REAL, function(t)
  local options = agent.options(t, "loads")
  local nvim = t:start(options)
  local id = chat_with_password(t, nvim)
  nvim:command("CodeCompanionHistory handoff agent")
  nvim:wait_for_notification("1 secret in the earlier turns is masked")
  nvim:say("Go on")
  expect_masked(vim.json.encode((agent.take_record(t))))

  options.without_adapters, options.host.interactions = { "mock" }, { chat = { adapter = "other" } }
  nvim = t:restart(nvim, options)
  nvim:restore(id)
  nvim:submit("Go on")
  nvim:choose("agent")
  nvim:wait("the reply", "return table.concat(vim.fn.getline(1, '$')):find('I remember')")
  expect_masked(vim.json.encode((agent.take_record(t))))
end)

case("the host's compaction is masked for a changed adapter too", { needs = { "real-host", "host-19" } }, function(t)
  local nvim = t:start()
  chat_with_password(t, nvim)
  change_adapter(nvim, "other")
  nvim:say(("And belugas. "):rep(5000))
  nvim:call(function()
    require("codecompanion.interactions.chat.slash_commands.builtin.compact").new({ Chat = Probe.chat() }):execute()
  end)
  nvim:choose("Yes")
  expect_masked(t.llm.background:wait_for(1).text)
end)

for _, sync in ipairs({ "all", "diff" }) do
  case(("after a handoff, a buffer that is synced with {%s} stays masked"):format(sync), REAL, function(t)
    local nvim = t:start({ args = { t:write("a.env", ("DB_PASSWORD=%s\nLEVEL=1\n"):format(PASSWORD)) } })
    nvim:chat(("#{buffer}{%s} Look"):format(sync))
    nvim:command("CodeCompanionHistory handoff other")
    nvim:wait_for_notification("You are now in a fork")
    nvim:call("vim.api.nvim_buf_set_lines(vim.fn.bufnr('a.env'), 1, 2, false, { 'LEVEL=2' })")
    nvim:say("Go on")
    expect.contains(t.llm.chat:last().text, "LEVEL=2")
    expect.lacks(t.llm.chat:last().text, PASSWORD)
  end)
end

case("a handoff back to the first adapter leaves its own turns whole", REAL, function(t)
  local nvim = t:start()
  chat_with_password(t, nvim)
  change_adapter(nvim, "other")
  nvim:say("Use " .. TOKEN)
  nvim:command("CodeCompanionHistory handoff mock")
  nvim:wait_for_notification("You are now in a fork")
  nvim:say("Back")
  expect.contains(t.llm.chat:last().text, "Log in with " .. PASSWORD)
  expect.contains(t.llm.chat:last().text, "Use " .. LABEL)
end)

case("a fork's title does not carry a secret from a prompt that the fork lacks", function(t)
  local nvim = t:start()
  local id = nvim:chat("<password>Zx81kQpw77LmAA</password>\nwhy does this setting fail")
  nvim.history.flush()
  local fork = nvim.history.fork_chat(id, 2, { edit = true })
  expect.lacks(t.store:read(fork).title, "Zx81k")
  expect.contains(t.store:read(fork).title, "why does")
end)
