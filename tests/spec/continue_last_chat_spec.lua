-- `continue_last_chat` turns the first empty chat after start-up into the last saved one.

local case = require("harness").case
local expect = require("harness.expect")
local transcript = require("harness.transcript")

local function start(t, history)
  t.store:add({ save_id = "older", title = "Older", updated_at = os.time() - 2000 })
  t.store:add({ save_id = "last", title = "Last", updated_at = os.time() - 1000 })
  t:write("code.lua", "local selected = true\n")
  history = vim.tbl_extend("force", { continue_last_chat = true, picker = "default" }, history or {})
  return t:start({ history = history, args = { "code.lua" } })
end

local function expect_nothing_restored(nvim)
  nvim.history.flush()
  expect.equal(nvim:events("CodeCompanionHistoryChatRestored"), {})
  expect.equal(nvim:open_chats(), 1)
end

case("the first chat is the last saved one, and the second is new", function(t)
  local nvim = start(t)
  nvim:open_chat()
  nvim:wait_for_chat("last")
  expect.equal(nvim:open_chats(), 1)
  nvim:say("Go on")
  expect.equal(transcript(t.llm.chat:last().body), { "user: A question", "assistant: An answer", "user: Go on" })

  nvim:chat("Something new")
  expect.equal(transcript(t.llm.chat:last().body), { "user: Something new" })
end)

case("toggling the chat window continues too", function(t)
  local nvim = start(t)
  nvim:open_chat("Toggle")
  nvim:wait_for_chat("last")
  expect.contains(nvim:screen(), "An answer")
end)

case("chat_filter chooses which chat is the last", function(t)
  local nvim = start(t, {
    chat_filter = function(entry)
      return entry.title == "Older"
    end,
  })
  nvim:open_chat()
  nvim:wait_for_chat("older")
  expect.equal(nvim:open_chats(), 1)
end)

case("it is off by default", function(t)
  t.store:add({ save_id = "last" })
  local nvim = t:start()
  nvim:open_chat()
  expect_nothing_restored(nvim)
end)

case("with nothing saved, the new chat stays", function(t)
  local nvim = t:start({ history = { continue_last_chat = true } })
  nvim:chat("Hello")
  expect_nothing_restored(nvim)
  expect.equal(nvim:warnings(), {})
end)

case("a chat opened with a prompt is left alone", function(t)
  local nvim = start(t)
  nvim:open_chat("Explain monads")
  nvim:wait_for_event("CodeCompanionChatDone")
  expect.equal(transcript(t.llm.chat:last().body), { "user: Explain monads" })
  expect_nothing_restored(nvim)
end)

case("a chat opened with a selection is left alone", function(t)
  local nvim = start(t)
  nvim:keys("V:CodeCompanionChat<CR>")
  nvim:wait_for_event("CodeCompanionChatCreated")
  expect_nothing_restored(nvim)
  expect.contains(nvim:buffer_text(), "local selected = true")
end)

case("a chat picked in the browser is left alone", function(t)
  local nvim = start(t)
  nvim:command("CodeCompanionHistory")
  nvim:choose("Older")
  nvim:wait_for_chat("older")
  nvim:say("Go on")
  expect.equal({ nvim:save_id(), nvim:open_chats() }, { "older", 1 })
end)

case("a hidden chat is left alone", { needs = { "host-19" } }, function(t)
  local nvim = start(t)
  nvim:call(function()
    require("codecompanion").chat({ hidden = true })
  end)
  expect_nothing_restored(nvim)
end)

case("the continued chat opens as the blank one was asked to", { needs = { "real-host", "host-19" } }, function(t)
  local nvim = start(t)
  nvim:call(function()
    local function note(name)
      return function()
        vim.notify(name)
      end
    end
    local callbacks = { on_completed = note("completed"), on_closed = note("closed") }
    require("codecompanion").chat({ window_opts = { layout = "float" }, callbacks = callbacks })
  end)
  nvim:wait_for_chat("last")
  nvim:say("Go on")
  expect.equal(nvim:request("nvim_win_get_config", 0).relative, "editor")
  expect.equal(nvim.notifications, { { message = "completed", level = vim.log.levels.INFO } })
  expect.equal(nvim:call("return require('codecompanion').buf_get_chat()[1].name"), "Chat 1")
end)

case("a chat that its opener prepares is left alone", { needs = { "real-host" } }, function(t)
  local nvim = start(t)
  nvim:call(function()
    require("codecompanion").chat({ callbacks = { on_created = function() end } })
  end)
  expect_nothing_restored(nvim)
end)
