-- Reaching saved chats by key and by command, with the "default" picker.

local case = require("harness").case
local expect = require("harness.expect")
local transcript = require("harness.transcript")

local function start_with_three_chats(t, history)
  t.store:add({ save_id = "b", title = "Oldest", updated_at = os.time() - 3000 })
  t.store:add({ save_id = "a", title = "Middle", updated_at = os.time() - 2000, adapter = "other", settings = {} })
  t.store:add({ save_id = "c", title = "Newest", updated_at = os.time() - 1000 })
  return t:start({ history = vim.tbl_extend("force", { picker = "default" }, history or {}) })
end

local function offered_titles(nvim)
  return vim.tbl_map(function(label)
    return label:match("Oldest") or label:match("Middle") or label:match("Newest") or label
  end, nvim:choices())
end

local function only_mock(entry)
  return entry.adapter == "mock"
end

case("chat, quit, start again, press gh, pick the chat and go on", function(t)
  local nvim = t:start({ history = { picker = "default" }, stock_ui = true })
  nvim:chat("How do caches evict?")
  nvim = t:restart(nvim)
  nvim:open_chat()
  nvim:keys("gh")
  nvim:wait_for_screen("Type number")
  nvim:keys("1<CR>")
  nvim:wait_for_screen("Reply 1.")
  nvim:say("Show me")
  expect.equal(
    transcript(t.llm.chat:last().body),
    { "user: How do caches evict?", "assistant: Reply 1.", "user: Show me" }
  )
  expect.equal(#nvim:listed_ids(), 1)
end)

case(":CodeCompanionHistory works before any chat exists, newest first", function(t)
  local nvim = start_with_three_chats(t)
  nvim:command("CodeCompanionHistory")
  expect.equal(offered_titles(nvim), { "Newest", "Middle", "Oldest" })
  nvim:choose("Oldest")
  nvim:wait_for_chat("b")
end)

case("cancelling opens nothing", function(t)
  local nvim = start_with_three_chats(t)
  nvim:command("CodeCompanionHistory")
  nvim:choose(nil)
  expect.equal(nvim:open_chats(), 0)
end)

case("an empty history says so", function(t)
  local nvim = t:start({ history = { picker = "default" } })
  nvim:command("CodeCompanionHistory")
  expect.contains(nvim:wait_for_notification("empty").message, "history")
end)

case("picking a chat that is open goes to its buffer", function(t)
  local nvim = start_with_three_chats(t)
  nvim:restore("b")
  local bufnr = nvim:bufnr()
  nvim:restore("c")
  nvim:keys("gh")
  nvim:choose("Oldest")
  nvim:wait_for_chat("b")
  expect.equal({ nvim:bufnr(), nvim:open_chats() }, { bufnr, 2 })
end)

case("chat_filter applies to the command and the key", function(t)
  local nvim = start_with_three_chats(t, { chat_filter = only_mock })
  nvim:command("CodeCompanionHistory")
  expect.equal(offered_titles(nvim), { "Newest", "Oldest" })
  nvim:choose(nil)
  nvim:open_chat()
  nvim:keys("gh")
  expect.equal(offered_titles(nvim), { "Newest", "Oldest" })
end)

case("browse_chats applies its own filter and not chat_filter", function(t)
  local nvim = start_with_three_chats(t, { chat_filter = only_mock })
  nvim.history.browse_chats()
  expect.equal(offered_titles(nvim), { "Newest", "Middle", "Oldest" })
  nvim:choose(nil)
  nvim.history.browse_chats(function(entry)
    return entry.adapter == "other"
  end)
  expect.equal(offered_titles(nvim), { "Middle" })
end)

case("continue opens the newest chat, or the one named", function(t)
  local nvim = start_with_three_chats(t)
  nvim:command("CodeCompanionHistory continue")
  nvim:wait_for_chat("c")
  nvim:command("CodeCompanionHistory continue b")
  nvim:wait_for_chat("b")
  expect.equal(nvim:open_chats(), 2)
end)

case("continue names an id that does not exist", function(t)
  local nvim = start_with_three_chats(t)
  nvim:keys(":CodeCompanionHistory continue no-such-chat<CR>")
  nvim:wait_for_notification("no-such-chat")
  expect.equal(nvim:open_chats(), 0)
end)

case("subcommands complete, and an unknown one is named", function(t)
  local nvim = t:start()
  expect.equal(nvim:call("return vim.fn.getcompletion('CodeCompanionHistory con', 'cmdline')"), { "continue" })
  nvim:keys(":CodeCompanionHistory frobnicate<CR>")
  nvim:wait_for_notification("frobnicate")
end)
