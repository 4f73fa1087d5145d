local Browser = require("harness.browser")
local expect = require("harness.expect")
local wait = require("harness.wait")

require("harness").scope("neovims")

local function message(role, content)
  return { role = role, content = content, opts = { visible = true }, _meta = { cycle = 1 } }
end

local function add_numbered_chats(t, count)
  for number = 1, count do
    local id = ("n%04d"):format(number)
    t.store:add({ save_id = id, reply = "Reply on " .. id, updated_at = os.time() - 60 * number })
  end
end

Browser.case("chats list newest first, and the one under the cursor previews and opens", function(_, browser)
  browser:add_chats("Cherry", "Apple", "Banana")
  local nvim = browser:open()
  browser:wait_for_preview("cherry")
  browser:step_to("apple")
  browser:step_to("banana")
  nvim:keys("<CR>")
  nvim:wait_for_chat("banana")
  expect.equal(nvim:request("nvim_get_mode").mode, "n")
  expect.lacks(nvim:screen(), "Saved Chats")
end)

Browser.case("typing finds what was said, previews the match and opens on it", { scope = "hosts" }, function(_, browser)
  local filler = ("Nothing to see.\n\n"):rep(60)
  local messages = {
    message("user", "First question"),
    message("llm", filler),
    message("user", "What about the zeppelin?\nThe line below the match"),
    message("llm", filler),
  }
  browser:add_chats("Apple", { title = "Banana", messages = messages })
  local nvim = browser:open()
  nvim:keys("zeppel")
  wait("the preview to scroll to the match", function()
    return nvim.display:text():find("The line below the match.*Nothing to see")
  end)
  browser:wait_until_gone("Apple")
  nvim:keys("<CR>")
  nvim:wait_for_chat("banana")
  expect.contains(nvim:screen(), "What about the zeppelin?")
end)

Browser.case("a query and <CR> typed straight after gh open that query's hit", { scope = "hosts" }, function(_, browser)
  browser:add_chats("Apple", { title = "Banana", prompt = "About a zeppelin" }, "Cherry")
  local nvim = browser:start()
  nvim:open_chat()
  nvim:keys("<C-\\><C-n>ghzeppelin<CR>GoTyped ahead<Esc>")
  nvim:wait_for_chat("banana")
  expect.contains(nvim:buffer_text(), "Typed ahead")
end)

Browser.case("<CR> on a query without hits opens nothing", function(_, browser)
  browser:add_chats("Apple", "Banana")
  local nvim = browser:open()
  nvim:keys("qqqq<CR>")
  browser:wait_until_gone("Apple")
  nvim:keys("<BS><BS><BS><BS>")
  browser:wait_for_preview("apple")
  expect.equal(nvim:events("CodeCompanionHistoryChatRestored"), {})
end)

Browser.case("the search subcommand starts with its query", function(_, browser)
  browser:add_chats("Apple", { title = "Banana", prompt = "About a zeppelin" })
  local nvim = browser:start()
  nvim:keys(":CodeCompanionHistory search zeppelin<CR>")
  expect.lacks(browser:wait_for_preview("banana"), "Apple")
end)

Browser.case("letters in the prompt are text, even when configured as keys", function(t, browser)
  browser:add_chats("Apple", { title = "Banana", prompt = "It was superfred" })
  local nvim = browser:open({ history = { picker_keymaps = { delete = { n = "d", i = "d" } } } })
  nvim:keys("superfred")
  browser:wait_for_preview("banana")
  expect.equal(t.store:ids(), { "apple", "banana" })
end)

Browser.case("hostile titles and queries stay text", function(t, browser)
  browser:add_chats(
    { save_id = "lines", title = "two\nlines\tand \27[31mred" },
    { save_id = "shell", title = "$(touch pwned) `touch pwned` {q} 100%s 'a\"" }
  )
  local nvim = browser:open()
  expect.contains(browser:wait_for_preview("lines"), "two lines and")
  expect.contains(browser:step_to("shell"), "$(touch pwned) `touch pwned` {q} 100%s 'a\"")
  nvim:type("'; $(touch pwned) %s")
  browser:wait_until_gone("two lines and")
  nvim:keys("<M-d>")
  browser:answer('Delete "$(touch pwned)', "n")
  nvim:keys("<CR>")
  nvim:wait_for_chat("shell")
  expect.equal(vim.fn.glob(t.dir .. "/**/pwned"), "")
end)

Browser.case("scrolling reaches every chat", function(t, browser)
  local MOST_THAT_TELESCOPE_COUNTS = 250
  add_numbered_chats(t, 350)
  local nvim = browser:open()
  for number = 10, 350, 10 do
    -- Moving past the end before the next page has come would wrap around.
    wait("the next page", function()
      return tonumber(nvim.display:text():match("%d+ ?/ ?(%d+)") or 0) >= math.min(number, MOST_THAT_TELESCOPE_COUNTS)
    end)
    nvim:keys(browser.picker.next_key:rep(number == 10 and 9 or 10))
    browser:wait_for_preview(("n%04d"):format(number))
  end
  nvim:keys("<CR>")
  nvim:wait_for_chat("n0350")
end)

Browser.case("the filter applies before the limit, to searches too", function(t, browser)
  add_numbered_chats(t, 150)
  local nvim = browser:open({
    history = {
      chat_filter = function(chat)
        return chat.save_id >= "n0149"
      end,
    },
  })
  expect.lacks(browser:wait_for_preview("n0149"), "n0001")
  nvim:keys("question<CR>")
  nvim:wait_for_chat("n0149")
end)

Browser.case("a chat that arrives shows up, and the cursor and marks stay on their chats", function(t, browser)
  browser:add_chats("Apple", "Banana", "Cherry")
  local nvim = browser:open()
  nvim:keys("<Tab>")
  browser:wait_for_preview("banana")
  local copy = nvim.history.duplicate_chat("cherry", "Newcomer")
  nvim:wait_for_screen("Newcomer")
  nvim:keys("<M-d>")
  browser:answer('Delete "Apple"?', "y")
  browser:wait_until_gone("Apple")
  expect.equal(t.store:ids(), { copy, "banana", "cherry" })
  nvim:keys("<CR>")
  nvim:wait_for_chat("banana")
end)

---Saves chats that are newer than all others, and waits until they are listed.
local function add_newer(t, nvim, ...)
  for age, title in ipairs({ ... }) do
    t.store:add({
      save_id = title:lower(),
      title = title,
      reply = "Reply on " .. title:lower(),
      updated_at = os.time() - age,
    })
  end
  nvim.history.flush()
  for _, title in ipairs({ ... }) do
    nvim:wait_for_screen(title)
  end
end

Browser.case("while the list fills, a cursor that was not moved stays near its top", function(t, browser)
  browser:add_chats("Apple")
  local nvim = browser:open()
  add_newer(t, nvim, "Banana", "Cherry", "Damson")
  browser:wait_until_gone("Reply on apple")
  browser:wait_for_preview("")
  nvim:keys("<CR>")
  nvim:wait("a chat", "return Probe.chat() ~= nil")
  expect.equal(vim.list_contains({ "banana", "cherry", "damson" }, nvim:save_id()), true)
end)

Browser.case("while the list fills, a cursor that was moved stays on its chat", function(t, browser)
  browser:add_chats("Apple", "Banana")
  local nvim = browser:open()
  browser:step_to("banana")
  add_newer(t, nvim, "Cherry", "Damson", "Elder")
  nvim:keys("<CR>")
  nvim:wait_for_chat("banana")
end)

Browser.case("closing leaves no window or option behind, and it opens again", function(_, browser)
  browser:add_chats("Apple")
  local nvim = browser:open()
  nvim:keys("<C-c>")
  browser:wait_until_closed()
  expect.lacks(nvim:screen(), "Apple")
  expect.equal(nvim:call("return vim.o.showmode"), true)
  nvim:keys(":CodeCompanionHistory<CR>")
  browser:wait_for_preview("apple")
end)
