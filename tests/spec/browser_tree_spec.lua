-- A chat's family in the browser, and the key that edits a prompt.

local Browser = require("harness.browser")
local expect = require("harness.expect")

require("harness").scope("neovims")

local function member(title, parent, ...)
  local messages = {}
  for _, prompt in ipairs({ ... }) do
    table.insert(messages, { role = "user", content = prompt })
    table.insert(messages, { role = "llm", content = "Reply on " .. title:lower() })
  end
  return { title = title, messages = messages, history = { parent = parent } }
end

local function add_family(browser)
  browser:add_chats(
    member("Apple", nil, "Plant it", "Water it"),
    member("Banana", "apple", "Plant it", "Peel it"),
    member("Cherry", "banana", "Plant it", "Peel it", "Stone it"),
    member("Damson", "apple", "Plant it", "Stew it"),
    "Elder"
  )
end

Browser.case(
  "the tree shows where each fork parted, and is searched and opened",
  { scope = "hosts" },
  function(_, browser)
    add_family(browser)
    local nvim = browser:start()
    nvim:keys(":CodeCompanionHistory tree cherry<CR>")
    expect.contains(nvim:wait_for_screen("- Damson"), "- Banana")
    local screen = nvim:wait_for_screen("└─ Damson")
    for _, row in ipairs({
      "Apple +Plant it",
      "├─ Banana +Peel it",
      "│  └─ Cherry +● +Stone it",
      "Damson +Stew it",
    }) do
      expect.equal({ row, screen:find(row) ~= nil }, { row, true })
    end
    expect.lacks(screen, "Elder")
    nvim:keys("stew")
    nvim:wait_for_screen("# Damson")
    nvim:keys("<CR>")
    nvim:wait_for_chat("damson")
    expect.equal(nvim:call("return vim.api.nvim_get_current_line()"), "Stew it")
  end
)

Browser.case("a key shows the tree, which follows a delete", function(_, browser)
  add_family(browser)
  local nvim = browser:open()
  nvim:keys("<M-t>")
  nvim:wait_for_screen("└─ Damson")
  nvim:keys("<M-d>")
  browser:answer('Delete "Apple"?', "y")
  expect.contains(browser:wait_until_gone("Apple"), "├─ Banana")
end)

Browser.case("chats that are each other's parent are listed once", function(_, browser)
  browser:add_chats(member("Apple", "banana", "One"), member("Banana", "apple", "Two"))
  local nvim = browser:start()
  nvim:keys(":CodeCompanionHistory tree apple<CR>")
  expect.equal(select(2, nvim:wait_for_screen("└─ "):gsub("└─ %a", "")), 1)
end)

Browser.case("a key edits the prompt that matched", { scope = "hosts" }, function(t, browser)
  add_family(browser)
  local nvim = browser:open()
  nvim:keys("stew<M-c>")
  local fork = nvim:wait("a chat", "return Probe.chat() and Probe.chat().opts.save_id")
  expect.fields(t.store:read(fork).history, { parent = "damson", draft = "Stew it" })
end)
