-- The menu of what applies, and the `<Plug>` mappings.

local Browser = require("harness.browser")
local case = require("harness").case
local code = require("harness.code")
local expect = require("harness.expect")

require("harness").scope("neovims")

local SMALL = { columns = 80, lines = 24 }
local SELECT = { history = { picker = "default" } }

---Opens the menu in `vim.ui.select`, and cancels it.
---@return table<string, string> offered the key, or "", by subcommand
local function offered(nvim, keys)
  nvim:keys(keys or ":CodeCompanionHistory help<CR>")
  local found = {}
  for _, label in ipairs(nvim:choices()) do
    local name, key = label:match("^.-  +(%S+) *(.*)$")
    found[name] = key
  end
  nvim:choose(nil)
  return found
end

case("in a chat, a key lists what applies, with the keys as configured", { scope = "hosts" }, function(t)
  local nvim = t:start({ history = { picker = "default", save_chat_keymap = "gW", keymap = false } })
  nvim:chat("Hello")
  local menu = offered(nvim, "gH")
  expect.fields(menu, { fork = "", handoff = "", save = "gW", summarize = "gcs", summaries = "gbs", search = "" })
  expect.equal({ menu.blame, menu.continue, menu.help }, {})
  nvim:keys("gH")
  nvim:choose("rename")
  nvim:answer("Greetings")
  t.store:wait_for("Greetings")
  nvim:keys("gH")
  nvim:choose("summarize")
  expect.contains(t.llm.background:wait_for(1).text, "Hello")
end)

case("the host's ? lists the key, which is none of its own", { needs = { "real-host" }, scope = "hosts" }, function(t)
  local nvim = t:start()
  nvim:open_chat()
  nvim:keys("?")
  nvim:wait_for_screen("History menu")
  local uses = nvim:call(function()
    return #vim.tbl_filter(function(map)
      return vim.inspect(map.modes):find('"gH') ~= nil
    end, require("codecompanion.config").interactions.chat.keymaps)
  end)
  expect.equal(uses, 1)
end)

case("the key gives way to a keymap of the user's", { needs = { "real-host" } }, function(t)
  local own = { modes = { n = { "gH" } }, description = "Mine", callback = function() end }
  local nvim = t:start({ host = { interactions = { chat = { keymaps = { own = own } } } } })
  nvim:open_chat()
  expect.equal(nvim:call("return vim.fn.maparg('gH', 'n', false, true).desc"), "Mine")
  expect.equal(nvim:call("return require('codecompanion.config').interactions.chat.keymaps['History Menu']"), nil)
end)

case("a file, the reader and any other buffer each get their own", function(t)
  t.store:add({ save_id = "1", reply = "They hover." })
  local nvim = t:start(SELECT)
  local menu = offered(nvim)
  expect.equal({ menu.search, menu.continue, menu.blame, menu.fork }, { "", "" })

  nvim:command("edit " .. t:write("a.lua", "return 1\n"))
  nvim:command("nmap <Space>hb <Plug>(codecompanion-history-blame)")
  menu = offered(nvim)
  expect.equal({ menu.blame, menu.file, menu.changes }, { "<Space>hb", "" })

  nvim.history.read_chat("1")
  nvim:wait_for_screen("They hover.")
  menu = offered(nvim)
  expect.equal({ menu.changes ~= nil, menu.handoff, menu.read, menu.blame }, { true })
  for _, name in ipairs({ "continue", "resume", "fork", "rewind" }) do
    expect.contains(nvim:call("return vim.fn.maparg(..., 'n', false, true).desc", menu[name]):lower(), name)
  end
end)

case("the reader and the list of changes have its key", { needs = { "real-host" } }, function(t)
  local nvim = t:start(code.unattended(SELECT))
  nvim:open_chat()
  code.turn(t, nvim, "@{create_file} Add a", code.create("a.lua", "return 1\n"))
  nvim:command("CodeCompanionHistory read")
  nvim:wait_for_screen("g? keys")
  expect.equal(offered(nvim, "gH").rewind, "U")
  nvim:command("CodeCompanionHistory changes")
  nvim:wait_for_screen("A a.lua")
  expect.equal(offered(nvim, "gH").read, "")
end)

case("without CodeCompanion it offers nothing that needs it", function(t)
  t.store:add({ save_id = "1", reply = "They hover." })
  local nvim = t:start({ on = "nothing", alone = SELECT.history })
  nvim.history.read_chat("1")
  nvim:wait_for_screen("They hover.")
  local menu = offered(nvim)
  expect.equal({ menu.rewind, menu.continue, menu.fork, menu.edit }, { "U" })
  expect.equal(nvim:warnings(), {})
end)

case("on a selection it offers what takes one, and passes it on", function(t)
  t.store:add({ save_id = "1", title = "Airships", prompt = "A zeppelin" })
  t.store:add({ save_id = "2", title = "Birds" })
  local nvim = t:start(SELECT)
  nvim.history.flush()
  nvim:command("edit " .. t:write("a.txt", "zeppelin kestrel\n"))
  local menu = offered(nvim, "viw<Plug>(codecompanion-history-help)")
  expect.equal(vim.fn.sort(vim.tbl_keys(menu)), { "blame", "search" })
  nvim:keys("gv<Plug>(codecompanion-history-help)")
  nvim:choose("search")
  expect.equal(#nvim:choices(), 1)
  expect.contains(nvim:choices()[1], "Airships")
end)

case("each subcommand has a mapping, which loads nothing before it is used", function(t)
  local nvim = t:start()
  local prefix = "return package.loaded['codecompanion._extensions.history."
  expect.equal({ nvim:call(prefix .. "service']"), (nvim:call(prefix .. "commands.handlers']")) }, {})
  for _, name in ipairs(nvim:call("return vim.fn.getcompletion('CodeCompanionHistory ', 'cmdline')")) do
    expect.contains(nvim:call("return vim.fn.maparg(...)", ("<Plug>(codecompanion-history-%s)"):format(name)), name)
  end
  nvim:keys("<Plug>(codecompanion-history-stats)")
  nvim:wait_for_notification("Chats      0")
end)

Browser.case("it fits a small screen, and acts on the chat that it was opened in", function(t, browser)
  local nvim = browser:start(SMALL)
  local id = nvim:chat("Hello")
  nvim:keys("gH")
  local screen = nvim:wait_for_screen("Edit the prompt at the cursor, in a fork  edit")
  expect.contains(screen, "Show what this chat has changed")
  expect.lacks(screen, "Preview")
  nvim:keys("rename<CR>")
  nvim:wait_for_screen("Title: ")
  nvim:keys("<C-u>Greetings<CR>")
  t.store:wait_for("Greetings")
  expect.equal(t.store:ids(), { id })
end)

Browser.case("last passes over the menu", function(_, browser)
  browser:add_chats("Apple", "Banana")
  local nvim = browser:open()
  browser:step_to("banana")
  nvim:keys("<C-c>")
  browser:wait_until_closed()
  nvim:keys(":CodeCompanionHistory help<CR>")
  nvim:wait_for_screen("Open the last list again")
  nvim:keys("last<CR>")
  browser:wait_for_preview("banana")
end)
