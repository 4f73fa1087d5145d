-- A save copies only what has changed, and a restore draws only the end. Neither may show in a file or a request.

local case = require("harness").case
local expect = require("harness.expect")

local NOTE = "Move the cursor here for earlier messages"

local function add_long_chat(t, turns)
  local messages = {}
  for turn = 1, turns do
    local reply = ("Answer %d.\n"):format(turn) .. ("Some more words.\n"):rep(150)
    table.insert(messages, { role = "user", content = ("Question %d?"):format(turn), opts = { visible = true } })
    table.insert(messages, { role = "llm", content = reply, opts = { visible = true } })
  end
  t.store:add({ save_id = "long", messages = messages })
end

case("whatever the host does to its messages in place, the file follows", function(t)
  local nvim = t:start()
  local id = nvim:chat("One", "Two", "Three")
  for seed = 1, 40 do
    local messages = nvim:call(function(number)
      math.randomseed(number)
      local list = Probe.chat().messages
      for _ = 1, math.random(3) do
        local at, other, change = math.random(2, #list), math.random(2, #list), math.random(7)
        local message = list[at]
        message.extra = message.extra or { deep = { 0 } }
        if change == 1 then
          message.content = "Edited " .. number
        elseif change == 2 then
          table.insert(message.extra.deep, number)
        elseif change == 3 then
          message.extra = nil
        elseif change == 4 then
          table.insert(list, other, { role = "user", content = "Added " .. number })
        elseif change == 5 then
          table.insert(list, other, message)
        elseif change == 6 then
          list[at], list[other] = list[other], message
        elseif #list > 4 then
          table.remove(list, at)
        end
      end
      assert(Probe.history().save_chat())
      return vim.json.encode(list)
    end, seed)
    expect.equal(t.store:read(id).messages, vim.json.decode(messages))
  end
end)

case("a long chat opens at its end, and all of it is sent", function(t)
  add_long_chat(t, 600)
  local nvim = t:start()
  nvim:restore("long")
  expect.contains(nvim:buffer_text(), "Question 600?")
  expect.lacks(nvim:buffer_text(), "Question 1?")
  nvim:say("And now?")
  local sent = t.llm.chat:last().body.messages
  expect.equal({ #sent, sent[1].content, sent[#sent].content }, { 1201, "Question 1?", "And now?" })
  nvim.history.flush()
  expect.equal({ #t.store:read("long").messages, t.store:read("long").history.draft }, { 1202 })
end)

-- The whole buffer is parsed again for each page, so the longer chat is slow. Both have more pages than come unasked.
for turns, scope in pairs({ [200] = "hosts", [600] = "once" }) do
  local name = ("the earlier of %d turns are drawn when the cursor comes to the top, each once"):format(turns)
  case(name, { scope = scope }, function(t)
    add_long_chat(t, turns)
    local nvim = t:start()
    nvim:restore("long")
    expect.contains(nvim:buffer_text(), NOTE)
    while nvim:buffer_text():find(NOTE) do
      nvim:keys("gg")
      nvim:settle()
    end
    local drawn = vim.iter(nvim:buffer_text():gmatch("Question (%d+)%?")):map(tonumber):totable()
    expect.equal(drawn, vim.fn.range(1, turns))
    nvim:say("And now?")
    local sent = t.llm.chat:last().body.messages
    expect.equal({ #sent, sent[#sent].content }, { 2 * turns + 1, "And now?" })
  end)
end

case("a hit in a part that is not drawn yet gets the cursor", function(t)
  add_long_chat(t, 600)
  local nvim = t:start()
  nvim.history.restore_chat("long", { message_index = 5 })
  expect.equal(nvim:request("nvim_get_current_line"), "Question 3?")
end)

case("a closed chat leaves no autocommand behind", function(t)
  local nvim = t:start()
  local count = "return #vim.api.nvim_get_autocmds({ group = 'CodeCompanionHistory' })"
  local stops = "return #vim.api.nvim_get_autocmds({ event = 'User', pattern = 'CodeCompanionChatStopped' })"
  local function chat_and_close()
    nvim:chat("One")
    nvim:call("Probe.chat():close()")
    nvim.history.flush()
    return { nvim:call(count), nvim:call(stops) }
  end
  expect.equal(chat_and_close(), chat_and_close())
end)

case("a very long chat that a command opens is whole, whatever is typed meanwhile", { scope = "once" }, function(t)
  add_long_chat(t, 3000)
  local nvim = t:start()
  nvim:keys(":CodeCompanionHistory continue long<CR>:CodeCompanionHistory continue long<CR>")
  nvim:wait_for_screen("Some more words.")
  nvim:say("And now?")
  local sent = t.llm.chat:last().body.messages
  expect.equal({ #sent, sent[1].content, nvim:open_chats() }, { 6001, "Question 1?", 1 })
  expect.equal(nvim:listed_ids(), { "long" })
end)

case("a long chat's turn outlives an editor that is killed before it writes the file", { scope = "once" }, function(t)
  add_long_chat(t, 600)
  local nvim = t:start()
  nvim:restore("long")
  nvim:say("Before")
  nvim.history.flush()
  t.llm.chat:reply("The last words")
  nvim:say("And now?")
  require("harness.wait")("the reply on disk", function()
    return vim.iter(vim.fn.glob(t:environment().HOME .. "/**/long.{json,unsent}", false, true)):any(function(path)
      local is_there, text = pcall(require("harness.files").read, path)
      return is_there and text:find("The last words", 1, true) ~= nil
    end)
  end)
  nvim:kill()
  nvim = t:start()
  local messages = nvim.history.load_chat("long").messages
  expect.equal({ #messages, messages[#messages].content, nvim:listed_ids() }, { 1204, "The last words", { "long" } })
end)
