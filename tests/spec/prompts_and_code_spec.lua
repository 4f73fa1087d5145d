-- The lists of prompts and of code, and the built-in picker's preview as a place to yank from.

local Browser = require("harness.browser")
local case = require("harness").case
local expect = require("harness.expect")

require("harness").scope("neovims")

local function chat(title, ...)
  local messages = {}
  for number, content in ipairs({ ... }) do
    messages[number] = { role = number % 2 == 1 and "user" or "llm", content = content }
  end
  return { title = title, messages = messages }
end

local function add_code(browser)
  local wrote = chat("Banana", "Write it", "")
  local arguments = vim.json.encode({ filepath = "src/peel.py", content = "def peel():\n    return 'skin'\n" })
  wrote.messages[2].tools =
    { calls = { { id = "c1", ["function"] = { name = "create_file", arguments = arguments } } } }
  browser:add_chats(chat("Apple", "Core it", "Prose first.\n\n```lua\nlocal core = 1\nreturn core\n```"), wrote)
end

---The first column of each row of `vim.ui.select`.
local function listed(nvim, command)
  nvim.history.flush()
  nvim:command("CodeCompanionHistory " .. command)
  local rows = vim.tbl_map(function(label)
    return (label:gsub("  .*", ""))
  end, nvim:choices())
  nvim:choose(nil)
  return rows
end

case("prompts are listed once each, by when they were sent and as they were typed", { scope = "hosts" }, function(t)
  local now = os.time()
  t.store:add(
    vim.tbl_extend("error", chat("A", "Old one", "Ok", "Twice", "Ok"), { save_id = "a", updated_at = now - 900 })
  )
  t.store:add(
    vim.tbl_extend("error", chat("B", "Twice", "Old reply", "a => b"), { save_id = "b", updated_at = now - 600 })
  )
  local nvim = t:start({ history = { picker = "default" } })
  local id = nvim:chat("@{clock} Early", "Late")
  nvim:draft("Never sent")
  nvim:quit()
  local stored = t.store:read(id)
  vim.iter(stored.history.notes):find(function(annotation)
    return annotation.at
  end).at = now - 700
  require("harness.files").write_json(t.store:path(id), stored)
  nvim = t:start({ history = { picker = "default" } })
  expect.equal(listed(nvim, "prompts"), { "Late", "a => b", "Twice", "@{clock} Early", "Old one" })
  expect.equal(listed(nvim, "prompts ol"), { "Old one" })
  expect.equal(listed(nvim, "prompts =>"), { "a => b" })
  expect.equal(listed(nvim, "prompts -twice project:/home/user"), { "a => b", "Old one" })
  nvim.history.delete_chat("b")
  expect.equal(listed(nvim, "prompts"), { "Late", "@{clock} Early", "Twice", "Old one" })
end)

Browser.case("a prompt joins the draft, and is sent", { scope = "hosts" }, function(t, browser)
  browser:add_chats(chat("Apple", "Plant it", "Ok"), chat("Banana", "Peel it\nslowly", "Ok"))
  local nvim = browser:start()
  nvim:open_chat()
  nvim:draft("Please")
  nvim:keys(":CodeCompanionHistory prompts<CR>")
  nvim:wait_for_screen("Peel it slowly")
  nvim:keys("slow<CR>")
  nvim:wait("the draft", "return vim.api.nvim_get_current_line() == 'slowly'")
  nvim:keys("<CR>")
  local messages = t.llm.chat:wait_for(1).body.messages
  expect.equal((messages[#messages].content:gsub("\n+", "\n")), "Please\nPeel it\nslowly")
end)

Browser.case("code is listed, previewed, put, yanked and traced to its chat", function(_, browser)
  add_code(browser)
  local nvim = browser:start()
  nvim:keys(":CodeCompanionHistory code<CR>")
  local screen = nvim:wait_for_screen("return core")
  expect.equal({ screen:find("core = 1 +lua +Apple") ~= nil, screen:find("peel%.py +Banana") ~= nil }, { true, true })
  expect.lacks(screen, "Prose")
  nvim:wait("Lua's highlighter", function()
    return vim.iter(pairs(vim.treesitter.highlighter.active)):any(function(_, active)
      return active.tree:lang() == "lua"
    end)
  end)
  nvim:keys("skin<CR>")
  browser:wait_until_closed()
  nvim:wait("the code", "return vim.fn.line('$') == 3")
  expect.equal(nvim:buffer_text(), "\ndef peel():\n    return 'skin'")

  nvim:keys(":CodeCompanionHistory code lua<CR>")
  nvim:wait_for_screen("return core")
  nvim:keys("<M-y>")
  browser:wait_until_closed()
  expect.equal(
    nvim:wait("a yank", "return vim.fn.getreg('0') ~= '' and vim.fn.getreg('0')"),
    "local core = 1\nreturn core\n"
  )

  nvim:keys(":CodeCompanionHistory code core<CR>")
  nvim:wait_for_screen("return core")
  nvim:keys("<M-o>")
  nvim:wait_for_chat("apple")
end)

case("the built-in preview is entered, yanked from and left", function(t)
  t.store:add({ save_id = "1", reply = "Take this line" })
  local nvim = t:start({ history = { picker = "builtin" }, stock_ui = true, columns = 200 })
  nvim:keys(":CodeCompanionHistory<CR>")
  nvim:wait_for_screen("Take this line")
  nvim:keys("<M-v>/Take<CR>veey")
  expect.equal(nvim:wait("a yank", "return vim.fn.getreg('0') ~= '' and vim.fn.getreg('0')"), "Take this")
  nvim:keys("q")
  nvim:wait("the query", "return vim.bo.buftype == 'prompt' and vim.fn.mode() == 'i'")
  nvim:keys("<M-v><C-w>t")
  nvim:wait("the picker to close", "return #vim.api.nvim_list_wins() == 1")
end)
