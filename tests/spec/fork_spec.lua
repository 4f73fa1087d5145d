-- Forks: a new chat that ends at one message of another.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")
local transcript = require("harness.transcript")

local function sent(t)
  return vim.tbl_map(function(message)
    return message.content
  end, t.llm.chat:last().body.messages)
end

local function fork_at(nvim, text)
  local source = nvim:save_id()
  nvim:call("vim.cmd('normal! gg') assert(vim.fn.search(...) > 0)", text)
  nvim:command("CodeCompanionHistory fork")
  local id = nvim:save_id()
  expect.differs(id, source)
  return id
end

local function expect_each_prompt_is_edited(t, nvim, id)
  for _, prompt in ipairs({ "One", "Two", "Three" }) do
    nvim:restore(id)
    nvim:call("vim.cmd('normal! gg') assert(vim.fn.search(...) > 0)", "^" .. prompt)
    nvim:command("CodeCompanionHistory edit")
    expect.equal(t.store:read(nvim:save_id()).history.draft, prompt)
  end
end

for state, prepare in pairs({
  live = function(_, nvim)
    return nvim
  end,
  restored = function(t, nvim, id)
    nvim = t:restart(nvim)
    nvim:restore(id)
    return nvim
  end,
}) do
  case("the command forks a " .. state .. " chat at the message under the cursor", function(t)
    local nvim = t:start()
    t.llm.chat:reply("Yes", "A longer reply\n\nin two parts", "Yes")
    local id = nvim:chat("Same", "@{clock} Other", "Same")
    nvim = prepare(t, nvim, id)
    local before, whole = files.read(t.store:path(id)), transcript(t.store:read(id))
    for text, length in pairs({ ["^Yes"] = 2, ["Other$"] = 3, ["two parts"] = 4, ["\\%$"] = 6 }) do
      nvim:restore(id)
      local fork = t.store:read(fork_at(nvim, text))
      expect.equal({ text, transcript(fork), fork.history.parent }, { text, vim.list_slice(whole, 1, length), id })
    end
    expect.equal(files.read(t.store:path(id)), before)
  end)
end

case("forking an open chat that the original wrote leaves its file as it was", function(t)
  t.store:copy_fixture("v17")
  local nvim, id = t:start(), "1757864570"
  local before = files.read(t.store:path(id))
  nvim:restore(id)
  fork_at(nvim, "It is 12:34")
  expect.equal(files.read(t.store:path(id)), before)
end)

case("a fork goes on without what came after its end", function(t)
  local nvim = t:start()
  nvim:chat("One")
  nvim:attach("<file>later</file>", "Attached later")
  nvim:say("Two")
  fork_at(nvim, "Reply 1")
  expect.lacks(nvim:buffer_text(), "later")
  nvim:say("Instead")
  expect.equal(sent(t), { "You are a terse assistant.", "One", "Reply 1.", "Instead" })
end)

for fixture, id in pairs({ v17 = "1757864570", v19 = "1796053376" }) do
  case("no tool call of a " .. fixture .. " chat is cut from its results", function(t)
    t.store:copy_fixture(fixture)
    local nvim = t:start()
    for index, length in pairs({ [11] = 11, [12] = 14, [13] = 14, [14] = 14, [15] = 15 }) do
      expect.equal({ index, #nvim.history.load_chat(nvim.history.fork_chat(id, index)).messages }, { index, length })
    end
    local whole = nvim.history.fork_chat(id)
    expect.fields(nvim.history.get_chats()[whole], { parent = id, message_count = 15 })
  end)
end

case("a message that does not exist is refused", function(t)
  t.store:add({ save_id = "1" })
  local nvim = t:start()
  for _, index in ipairs({ 0, 3, -1, 1.5 }) do
    expect.equal((nvim.history.fork_chat("1", index)), nil)
  end
  expect.contains(nvim:warnings()[2], "no message 3: it has 2")
  expect.equal(t.store:ids(), { "1" })
end)

case("an earlier prompt is edited in a fork, and only the new wording is sent", function(t)
  local nvim = t:start()
  local id = nvim:chat("One", "Two", "Three")
  local before = files.read(t.store:path(id))
  nvim:call("vim.cmd('normal! gg') vim.fn.search('^Two')")
  nvim:command("CodeCompanionHistory edit")
  expect.equal(t.store:read(nvim:save_id()).history.parent, id)
  nvim:say("and a half")
  expect.equal(sent(t), { "You are a terse assistant.", "One", "Reply 1.", "Two\nand a half" })
  expect.equal(files.read(t.store:path(id)), before)
end)

case("the function edits the prompt of a message's turn, even the first, or else the last", function(t)
  local nvim = t:start()
  local id = nvim:chat("One", "Two")
  for index, draft in pairs({ [2] = "One", [3] = "One", [4] = "Two", last = "Two" }) do
    local fork = nvim.history.fork_chat(id, tonumber(index), { edit = true })
    local stored = t.store:read(fork)
    expect.equal({ nvim:save_id(), stored.history.draft, #stored.messages }, { fork, draft, draft == "One" and 1 or 3 })
  end
  expect.equal((nvim.history.fork_chat(id, 1, { edit = true })), nil)
  expect.contains(nvim:warnings()[1], "no prompt")
end)

case(
  "the cursor's prompt is found past regenerated replies and quoted headers",
  { needs = { "real-host" } },
  function(t)
    local nvim = t:start()
    t.llm.chat:reply("Yes", "Like this:\n\n```md\n## Me\n\nAbout\n```")
    local id = nvim:chat("One", "Two", "@{clock} Also", "Three")
    for done = 5, 9 do
      nvim:keys("gr")
      nvim:wait_for_event("CodeCompanionChatDone", done)
    end
    for _, restarts in ipairs({ false, true }) do
      nvim = restarts and t:restart(nvim) or nvim
      expect_each_prompt_is_edited(t, nvim, id)
    end
  end
)

for when, later in pairs({ ["a dropped turn told of"] = "Three", ["no turn has told of"] = false }) do
  case("a fork tells of a watched buffer's change that " .. when, { needs = { "real-host" } }, function(t)
    local nvim = t:start()
    nvim:command("edit " .. t:write("s.lua", "return 'OLD'\n"))
    local bufnr = nvim:bufnr()
    local id = nvim:chat("#{buffer}{diff} One", "Two")
    nvim:request("nvim_buf_set_lines", bufnr, 0, -1, false, { "return 'NEW'" })
    if later then
      nvim:say(later)
    end
    fork_at(nvim, "^Reply 1")
    nvim:say("Instead")
    expect.occurs(t.llm.chat:last().text, "+return 'NEW'", 1)
    expect.equal(t.store:read(nvim:save_id()).history.parent, id)
  end)
end

case("the cursor's prompt is found when the last request has failed", function(t)
  local nvim = t:start()
  local id = nvim:chat("One", "Two")
  t.llm.chat:reply({ status = 400, text = "No" })
  nvim:say("Three")
  expect_each_prompt_is_edited(t, nvim, id)
end)
