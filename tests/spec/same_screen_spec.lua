-- A restored chat looks as it did: its text, folds and icons are compared with those of the chat before it closed.

local case = require("harness").case
local code = require("harness.code")
local expect = require("harness.expect")
local files = require("harness.files")

local REAL = { needs = { "real-host" } }

---Each line as the user sees it, less the blank lines of the next prompt and the heading that v20 gives a title.
local function look(nvim)
  nvim:settle()
  return nvim:call(function()
    local rows = {}
    for number, line in ipairs(vim.fn.getline(1, "$")) do
      local row = { number == 1 and line:match("^# ") or line }
      if vim.fn.foldlevel(number) > 0 then
        table.insert(row, vim.fn.foldclosed(number) == number and vim.fn.foldtextresult(number) or "in a fold")
        table.insert(row, vim.fn.foldclosed(number) == -1 and "open" or nil)
      end
      for _, mark in
        ipairs(vim.api.nvim_buf_get_extmarks(0, -1, { number - 1, 0 }, { number - 1, -1 }, { details = true }))
      do
        local is_greeting = vim.inspect(mark[4].virt_text):find("CodeCompanionVirtualText")
        row[#row + 1] = mark[4].virt_text and not is_greeting and mark[4].virt_text[1][1] or nil
      end
      table.insert(rows, table.concat(row, " ¦ "))
    end
    return vim.trim(table.concat(rows, "\n"))
  end)
end

---@return Editor nvim
---@return string look
local function expect_same_after_restart(t, nvim)
  local id, before = nvim:save_id(), look(nvim)
  nvim = t:restart(nvim)
  nvim:restore(id)
  expect.equal(vim.split(look(nvim), "\n"), vim.split(before, "\n"))
  return nvim, before
end

local function weather(city)
  return { text = "Looking.", tool_calls = { { name = "weather", arguments = { city = city } }, { name = "clock" } } }
end

case("prompts, context and tool output are as they were, also after going on", function(t)
  local nvim = t:start()
  t.llm.chat:reply(weather("Oslo\nand\nBergen"), "Wet.", "Yes.", weather("Rome\nand\nPisa"), "Wet too.")
  nvim:chat("@{weather} @{clock} Is it wet?", "Sure?")
  local before
  nvim, before = expect_same_after_restart(t, nvim)
  expect.contains(before, "@{weather} @{clock} Is it wet?")
  nvim:say("And in Italy?")
  expect_same_after_restart(t, nvim)
end)

case("reasoning stays folded, and the token count is shown", REAL, function(t)
  local nvim = t:start({ host = { interactions = { chat = { adapter = "anthropic" } } } })
  t.llm.chat:reply(
    { reasoning = "First this.\nThen that.", tool_calls = { { name = "clock" } } },
    { reasoning = "It is late.\nSay so.", text = "Late." }
  )
  nvim:chat("@{clock} What time is it?")
  local _, before = expect_same_after_restart(t, nvim)
  expect.contains(before, "Say so. ¦ in a fold")
  expect.contains(before, "tokens)")
end)

case(
  "a call that waits for approval leaves its question and its diff",
  { needs = { "real-host", "host-19" } },
  function(t)
    local nvim = t:start()
    local arguments = { filepath = t.project .. "/new.lua", content = "local one = 1\nreturn one" }
    t.llm.chat:reply({ tool_calls = { { name = "create_file", arguments = arguments } } })
    nvim:open_chat()
    nvim:submit("@{create_file} Make it")
    nvim:wait_for_screen("Reject")
    local id, before = nvim:save_id(), look(nvim)
    nvim = t:restart(nvim)
    nvim:restore(id)
    expect.contains(look(nvim), before)
  end
)

case("edits and created files keep what was drawn for them", { needs = { "real-host", "host-19" } }, function(t)
  local path = t:write("a.txt", "one\ntwo\n")
  local nvim = t:start(code.unattended())
  nvim:open_chat()
  local edit, create = code.edit(path, "two", "deux"), code.create(t.project .. "/b.txt", "three\nfour\n")
  code.turn(t, nvim, ("@{%s} @{create_file} Go"):format(code.edit_tool()), edit, create)
  local has_tool_lines = nvim:call("return Probe.chat().tool_calls ~= nil")
  local _, before = expect_same_after_restart(t, nvim)
  expect.contains(before, has_tool_lines and "**create_file**" or "four")
end)

case("a reply that was stopped or regenerated is still there, and is not sent", REAL, function(t)
  local nvim = t:start()
  t.llm.chat:reply({ text = "Stopped in the middle", hold = "midway" }, "Replaced.", "Kept.")
  nvim:open_chat()
  nvim:submit("One")
  nvim:wait_for_screen("Stopped")
  nvim:keys("q")
  nvim:wait_for_event("CodeCompanionChatDone", 1)
  nvim:say("Two")
  nvim:keys("gr")
  nvim:wait_for_event("CodeCompanionChatDone", 3)
  local before
  nvim, before = expect_same_after_restart(t, nvim)
  expect.contains(before, "Replaced.")
  nvim:say("Three")
  expect.lacks(t.llm.chat:last().raw, "Stopped")
  expect.lacks(t.llm.chat:last().raw, "Replaced")
end)

case("the cursor and an opened fold come back, and reading does not rewrite the file", REAL, function(t)
  local nvim = t:start({ host = { interactions = { chat = { adapter = "anthropic" } } } })
  t.llm.chat:reply({ reasoning = "Open me.\nPlease.", text = "One." }, { reasoning = "Not me.\nNo.", text = "Two." })
  local id = nvim:chat("First", "Second")
  local stored = files.read(t.store:path(id))
  nvim:keys("gg/Please<CR>zvll")
  local before
  nvim, before = expect_same_after_restart(t, nvim)
  expect.contains(before, "Please. ¦ in a fold ¦ open")
  expect.equal({ nvim:call("return vim.fn.getline('.'), vim.fn.col('.')") }, { "Please.", 3 })
  expect.equal(files.read(t.store:path(id)), stored)
end)

case("a chat of many pages is whole and the same once they are drawn", function(t)
  local nvim = t:start()
  nvim:open_chat()
  for turn = 1, 3 do
    t.llm.chat:reply(weather("Oslo\nand\nBergen"), (("word%d"):format(turn):rep(200) .. "\n\n"):rep(60) .. "End.")
    nvim:say("@{weather} @{clock} Turn " .. turn)
  end
  local id, before = nvim:save_id(), look(nvim)
  nvim = t:restart(nvim)
  nvim:restore(id)
  nvim:wait("the first page", "return vim.fn.search('word1word1', 'nw') > 0")
  expect.equal(look(nvim), before)
end)

case("titles, search and an edit have the prompt as it was typed, which no request has", REAL, function(t)
  local function decorate(prompt)
    return "<wrapped>" .. prompt .. "</wrapped>"
  end
  local nvim = t:start({ host = { interactions = { chat = { opts = { prompt_decorator = decorate } } } } })
  nvim:command("edit " .. t:write("strings.lua", "return 'needle'"))
  local id = nvim:chat("#{buffer} Why?")
  expect.equal(nvim.history.get_chats()[id].title, "#{buffer} Why?")
  expect.equal(nvim.history.search("wrapped"), {})
  local first, stored = t.llm.chat:last().body, t.store:read(id)
  expect.lacks(vim.json.encode({ first, stored.messages }), "#{buffer}")
  local said = stored.history.notes[#stored.messages]
  expect.equal({ math.abs(said.at - os.time()) < 600, said.tokens }, { true, 42 })

  nvim.history.fork_chat(id, nil, { edit = true })
  nvim:keys("<CR>")
  expect.equal(t.llm.chat:wait_for(2).body.messages, first.messages)
end)

case("a chat with no annotations has all its tool output in a fold, and its reasoning", function(t)
  local call = { id = "c1", type = "function", ["function"] = { name = "clock", arguments = "{}" } }
  t.store:add({
    save_id = "1",
    messages = {
      { role = "user", content = "Count" },
      { role = "llm", opts = { visible = false }, tools = { calls = { call } } },
      { role = "tool", content = "Start\n" .. ("More\n"):rep(50) .. "Finish", tools = { call_id = "c1" } },
      { role = "llm", content = "Done.", reasoning = { content = "Hm.\nYes." } },
    },
  })
  local nvim = t:start()
  nvim:restore("1")
  local has_tool_lines = nvim:call("return Probe.chat().tool_calls ~= nil")
  expect.contains(look(nvim), has_tool_lines and "**clock**" or "Finish ¦ in a fold")
  expect.contains(look(nvim), "Yes. ¦ in a fold")
end)

case("annotations that are damaged or belong to other messages cost only the look", function(t)
  local nvim = t:start()
  local id = nvim:chat("One", "Two")
  nvim:quit()
  local stored = t.store:read(id)
  local annotations = stored.history.notes
  annotations[2].folds, annotations[2].marks =
    { { first = 0, last = 1e9 }, { first = 1e9, last = 2 } }, { 7, { line = "x" } }
  annotations[3].screen, stored.messages[4].content = "no list", "Rewritten"
  files.write_json(t.store:path(id), stored)
  nvim = t:start()
  nvim:restore(id)
  expect.equal(nvim:buffer_text():match("One.*Reply 1.*Rewritten.*Reply 2") ~= nil, true)
  expect.equal(nvim:warnings(), {})
end)

case("a reply that is regenerated after a restore stays on screen", REAL, function(t)
  local nvim = t:start()
  t.llm.chat:reply("Yes", "The first try\n\nin two parts")
  nvim:chat("One", "Two")
  nvim = expect_same_after_restart(t, nvim)
  nvim:keys("gr")
  nvim:wait_for_event("CodeCompanionChatDone")
  expect.contains(select(2, expect_same_after_restart(t, nvim)), "The first try")
end)
