-- A secret that has been removed for good stays out of the store, whoever still holds it.

local case = require("harness").case
local cli = require("harness.cli")
local code = require("harness.code")
local expect = require("harness.expect")
local files = require("harness.files")
local secrets = require("harness.secrets")
local wait = require("harness.wait")

local TOKEN, LABEL = secrets.token, secrets.label

---The files of the store, the index and the state folder that hold `text`.
local function holding(t, text)
  local function is_ours(_, folder)
    return (folder .. "/"):find("codecompanion-history/", 1, true) ~= nil
  end
  return vim.tbl_filter(function(path)
    -- The index's side files come and go.
    local is_there, content = pcall(files.read, path)
    return is_there and content:lower():find(text:lower(), 1, true) ~= nil
  end, vim.fs.find(is_ours, { path = t.dir, type = "file", limit = math.huge }))
end

---Has `confirm()` give this choice, and keep its question.
local function will_answer(nvim, choice)
  nvim:call(function(given)
    vim.g.asked = nil
    vim.fn.confirm = function(question)
      vim.g.asked = question
      return given
    end
  end, choice)
end

case("the command asks, and then clears the store, the buffer and the next request", function(t)
  local nvim = t:start()
  t.llm.chat:reply("I will use " .. TOKEN)
  local id = nvim:chat("Use " .. TOKEN)
  nvim:draft("And " .. TOKEN)
  will_answer(nvim, 2)
  nvim:command("CodeCompanionHistory redact")
  local question = nvim:wait("the question", "return vim.g.asked")
  expect.contains(question, "(1 github-token)\nRemove 1 secret in 1 chat for good?")
  expect.lacks(question, TOKEN)
  nvim.history.flush()
  expect.equal(#holding(t, TOKEN) > 1, true)

  will_answer(nvim, 1)
  nvim:command("CodeCompanionHistory redact")
  nvim:wait_for_notification("Removed 1 secret in 1 chat")
  nvim:keys("u")
  expect.lacks(nvim:buffer_text() .. nvim:buffer_name(), TOKEN)
  nvim:say("Go on")
  expect.contains(t.llm.chat:last().text, "I will use " .. LABEL)
  expect.lacks(t.llm.chat:last().raw, TOKEN)
  expect.equal(nvim:listed_ids(), { id })
  expect.equal(holding(t, TOKEN:sub(5)), {})
end)

case("a selection goes alone", function(t)
  local nvim = t:start()
  t.llm.chat:reply("So swordfish it is")
  local id = nvim:chat("The word is swordfish, not " .. TOKEN)
  will_answer(nvim, 1)
  nvim:keys("gg/swordfish<CR>ve:CodeCompanionHistory redact<CR>")
  nvim:wait_for_notification("Removed 1 secret")
  expect.contains(nvim:buffer_text(), "The word is [REDACTED:custom], not " .. TOKEN)
  expect.equal(nvim:listed_ids(), { id })
  expect.equal(holding(t, "swordfish"), {})
end)

for name, is_restored in pairs({ ["an open chat"] = false, ["a restored chat"] = true }) do
  case(name .. " goes on without what the command line removed, and does not fork", function(t)
    local nvim = t:start()
    local id = nvim:chat("Use " .. TOKEN, "Thanks")
    if is_restored then
      nvim = t:restart(nvim)
      nvim:restore(id)
      nvim.history.flush()
    end
    cli(t, "redact", id)
    nvim:say("Go on")
    nvim:say("And on")
    expect.equal(nvim:listed_ids(), { id })
    nvim:quit()
    expect.contains(vim.json.encode(t.store:read(id)), "And on")
    expect.equal(holding(t, TOKEN:sub(5)), {})
  end)
end

case("a chat that comes back from the trash by being typed in is still without it", function(t)
  local nvim = t:start()
  local id = nvim:chat("Use " .. TOKEN)
  cli(t, "delete", id)
  cli(t, "redact", id)
  nvim:say("Go on")
  expect.equal(nvim:listed_ids(), { id })
  expect.equal(holding(t, TOKEN:sub(5)), {})
end)

case("a long chat's unsent draft loses it, and still comes back after a crash", function(t)
  t.store:add({ save_id = "1", prompt = "Use " .. TOKEN, reply = ("A long line of a reply.\n"):rep(50000) })
  local nvim = t:start()
  nvim:restore("1")
  nvim:say("Go on")
  nvim.history.flush()
  nvim:draft("Again " .. TOKEN)
  wait("the draft to be kept", function()
    return vim.iter(holding(t, "Again ")):find(function(name)
      return vim.endswith(name, ".unsent")
    end)
  end)
  nvim:kill()
  cli(t, "redact", "--all")
  expect.equal(holding(t, TOKEN:sub(5)), {})
  expect.equal(t:start():listed_ids(), { "1" })
  expect.equal(t.store:read("1").history.draft, "Again " .. LABEL)
end)

case(
  "the record of edits drops a file that holds it, and keeps the others",
  { needs = { "real-host", "host-19" } },
  function(t)
    local keys, plain = t:write("keys.txt", "one\n" .. TOKEN .. "\n"), t:write("plain.txt", "one\n")
    local nvim = t:start(code.unattended())
    nvim:open_chat()
    code.turn(t, nvim, "First", code.delete(keys), code.delete(plain))
    local id = nvim:save_id()
    expect.contains(cli(t, "redact", id), "Removed 1 secret")
    code.turn(t, nvim, "Second", code.create(keys, TOKEN))
    expect.contains(cli(t, "redact", id, "--dry-run"), "Would remove 0 secrets")
    local diff = nvim.history.rewind_chat(id, code.index_of(nvim, id, "First"), { dry_run = true }).diff
    expect.contains(diff, "plain.txt")
    expect.lacks(diff, "REDACTED")
  end
)

case("a summary of an open chat that was redacted and deleted from the shell lacks the secret", function(t)
  local nvim = t:start()
  local id = nvim:chat("Use " .. secrets.token)
  cli(t, "redact", id)
  cli(t, "delete", id)
  t.llm.background:reply("It used " .. secrets.token)
  nvim.history.generate_summary()
  local saved = nvim:wait_for_event("CodeCompanionHistorySummarySaved").summary
  expect.equal(
    { nvim.history.load_summary(id), saved.chat_title },
    { "It used " .. secrets.label, "Use " .. secrets.label }
  )
end)

case("a chat's relatives lose its secret, in the trash too, and keep their own", function(t)
  local nvim, own = t:start(), "ghp_" .. ("Zy9Xw8Vu7"):rep(4)
  local parent = nvim:chat("Use " .. TOKEN)
  local named, sibling = nvim.history.fork_chat(parent), nvim.history.fork_chat(parent)
  nvim:restore(sibling)
  nvim:say("And " .. own)
  nvim:quit()
  cli(t, "delete", parent)
  expect.contains(cli(t, "redact", named), "in 3 chats")
  expect.equal(holding(t, TOKEN:sub(5)), {})
  expect.contains(files.read(t.store:path(sibling)), own)
end)

case("an editor that has the chat open drops a secret that was removed elsewhere", function(t)
  local nvim = t:start()
  local id = nvim:chat("Use " .. TOKEN)
  nvim.history.flush()
  cli(t, "redact", id)
  nvim:wait_for_screen("Use " .. LABEL)
  nvim:say("Go on")
  expect.lacks(t.llm.chat:last().raw, TOKEN)
end)

case("the earlier pages of a long chat do not draw it again", function(t)
  local messages = { { role = "user", content = "Use " .. TOKEN, opts = { visible = true } } }
  for turn = 1, 200 do
    table.insert(messages, { role = "llm", content = ("Some more words.\n"):rep(150), opts = { visible = true } })
    table.insert(messages, { role = "user", content = "Question " .. turn, opts = { visible = true } })
  end
  t.store:add({ save_id = "long", messages = messages })
  local nvim = t:start()
  nvim:restore("long")
  will_answer(nvim, 1)
  nvim:command("CodeCompanionHistory redact")
  nvim:wait_for_notification("Removed 1 secret in 1 chat")
  expect.lacks(nvim:buffer_text(), "Use ")
  nvim:call("Probe.history().restore_chat('long', { message_index = 1 })")
  expect.contains(nvim:buffer_text(), "Use " .. LABEL)
end)
