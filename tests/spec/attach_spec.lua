-- Past chats as context of the current one.

local Browser = require("harness.browser")
local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")
local secrets = require("harness.secrets")

local function long_chat()
  local messages = {}
  for turn = 1, 100 do
    table.insert(messages, { role = "user", content = ("Question%d."):format(turn) })
    table.insert(messages, { role = "llm", content = ("Reply on long, part%d. %s"):format(turn, ("Filler. "):rep(20)) })
  end
  return { save_id = "long", title = "Long", messages = messages }
end

local function attached(t)
  return vim
    .iter(t.llm.chat:last().body.messages)
    :map(function(message)
      return message.content:match("<memory>.*</memory>")
    end)
    :join("")
end

case("a short chat goes whole and masked, once, also after a restart", function(t)
  t.store:add({ save_id = "1", title = "Key " .. secrets.token, prompt = "Use " .. secrets.token, reply = "Done" })
  local nvim = t:start()
  expect.equal({ nvim.history.attach_chat(1), (nvim.history.attach_chat({ "1" })) }, { true, true })
  expect.equal(#t.llm.chat.requests + #t.llm.background.requests, 0)
  nvim:say("Again")
  local id = nvim:save_id()
  nvim = t:restart(nvim)
  nvim:restore(id)
  nvim:say("And again")
  expect.occurs(attached(t), ("User: Use %s\n\nAssistant: Done"):format(secrets.label), 1)
  expect.lacks(t.llm.chat:last().raw .. files.read(t.store:path(id)), secrets.token)
end)

case("a long chat gives its summary, start and end, within what a short one leaves", function(t)
  t.store:add(long_chat())
  t.store:add({ save_id = "short" })
  files.write(t.store.dir .. "/summaries/long.md", "It was long.")
  local nvim = t:start({ history = { attach_tokens = 1000 } })
  nvim.history.attach_chat({ "long", "short" })
  nvim:say("Go on")
  local text = attached(t)
  expect.equal({ #text > 3000, #text <= 4000 }, { true, true })
  expect.equal(text:find("It was long%..*Question1%..*%[…%].*part100%..*An answer") ~= nil, true)
  expect.lacks(text, "part50.")
end)

case("a missing chat, the chat itself, too small a budget and a turn under way each add nothing", function(t)
  t.store:add({ save_id = "1" })
  t.store:add({ save_id = "2" })
  local nvim = t:start({ history = { attach_tokens = 300 } })
  nvim:open_chat()
  expect.contains(select(2, nvim.history.attach_chat("missing")), "missing")
  expect.contains(select(2, nvim.history.attach_chat({ "1", "2" })), "attach_tokens")
  nvim:say("Hi")
  expect.contains(select(2, nvim.history.attach_chat(nvim:save_id())), "itself")
  nvim:submit_unanswered(t.llm, "Wait")
  expect.contains(select(2, nvim.history.attach_chat("1")), "middle of a turn")
  expect.lacks(nvim:buffer_text(), "past_chat")
end)

Browser.case("a key attaches what is round the match", function(t, browser)
  browser:add_chats("Apple", long_chat())
  local nvim = browser:open({ history = { attach_tokens = 500 } })
  nvim:keys("part50<M-a>")
  nvim:wait_for_screen("Long (long)")
  nvim:say("Go on")
  expect.equal(attached(t):find("Question50%..*part50%..*Question51%.") ~= nil, true)
  expect.lacks(attached(t), "part100")
end)

Browser.case("/history attaches the chosen chat", { needs = { "real-host" } }, function(t, browser)
  browser:add_chats("Apple", "Banana")
  local nvim = browser:start()
  nvim:chat("Listed first, were it listed")
  nvim:call(function()
    local completion = require("codecompanion.providers.completion")
    local item = vim.iter(completion.slash_commands()):find(function(offered)
      return offered.label == "/history"
    end)
    require("codecompanion.interactions.chat.slash_commands").new():execute(item, Probe.chat())
  end)
  browser:wait_for_preview("apple")
  nvim:keys("banana<CR>")
  nvim:wait_for_screen("Banana (banana)")
  nvim:say("Go on")
  expect.contains(attached(t), "Reply on banana")
  expect.equal(nvim:open_chats(), 1)
end)

local function strike_out(nvim)
  nvim:command([[$ | ?^> - .*past_chat?delete]])
end

case("an attachment whose line was deleted stays out after a restart", { needs = { "real-host" } }, function(t)
  t.store:add({ save_id = "1", prompt = "Pelicans" })
  local function goes_on(restarts)
    local nvim = t:start()
    local id = nvim:chat("One")
    nvim.history.attach_chat("1")
    nvim:say("@{clock} Two")
    strike_out(nvim)
    if restarts then
      nvim = t:restart(nvim)
      nvim:restore(id)
    end
    nvim:say("Three")
    nvim:quit()
    return { attached(t), #t.llm.chat:last().body.tools }
  end
  expect.equal({ goes_on(false), goes_on(true) }, { { "", 1 }, { "", 1 } })
end)

case("a chat can be attached again after its line was deleted", { needs = { "real-host" } }, function(t)
  t.store:add({ save_id = "1", prompt = "Pelicans" })
  local nvim = t:start()
  nvim:open_chat()
  nvim.history.attach_chat("1")
  strike_out(nvim)
  nvim.history.attach_chat("1")
  nvim:say("Go")
  expect.occurs(attached(t), "User: Pelicans", 1)
end)

case(
  "a deleted line that was brought back is kept when the terminal closes",
  { needs = { "real-host", "unix" } },
  function(t)
    t.store:add({ save_id = "1", prompt = "Pelicans" })
    local nvim = t:start()
    local id = nvim:chat("One")
    nvim.history.attach_chat("1")
    nvim:say("Two")
    nvim:draft("Three")
    strike_out(nvim)
    t.store:wait_for("struck_out")
    nvim:keys("u")
    nvim:settle()
    nvim:kill("sighup")
    nvim = t:start()
    nvim:restore(id)
    nvim:say("Four")
    expect.contains(attached(t), "Pelicans")
  end
)

case("`u` in a restored chat takes away neither its context nor its draft", function(t)
  t.store:add({ save_id = "1", prompt = "Pelicans" })
  local nvim = t:start()
  local id = nvim:chat("One")
  nvim.history.attach_chat("1")
  nvim:draft("Half a thought")
  nvim = t:restart(nvim)
  nvim:restore(id)
  nvim:keys("u")
  expect.contains(nvim:buffer_text(), "(1)</past_chat>")
  expect.contains(nvim:buffer_text(), "Half a thought")
end)

case("chats are attached under a draft that has a heading", { needs = { "real-host" } }, function(t)
  t.store:add({ save_id = "1", prompt = "Pelicans" })
  t.store:add({ save_id = "2", prompt = "Puffins" })
  local nvim = t:start()
  nvim:chat("One")
  nvim:draft("Please<CR><CR>## Task<CR>Do it")
  nvim.history.attach_chat({ "1", "2" })
  nvim:say("Go")
  expect.occurs(attached(t), "User: P", 2)
end)

case("a merge keeps what was struck out of only one of its chats", { needs = { "real-host" } }, function(t)
  t.store:add({ save_id = "1", prompt = "Pelicans" })
  local nvim, ids = t:start(), {}
  for number, prompt in ipairs({ "One", "Two" }) do
    nvim:open_chat()
    nvim.history.attach_chat("1")
    nvim:say(prompt)
    ids[number] = nvim:save_id()
    if number == 1 then
      strike_out(nvim)
      t.store:wait_for("struck_out")
    end
  end
  nvim:restore(nvim.history.merge_chats(ids))
  nvim:say("Go")
  expect.contains(attached(t), "Pelicans")
end)
