local Browser = require("harness.browser")
local expect = require("harness.expect")
local files = require("harness.files")

require("harness").scope("neovims")

local function message(role, content)
  return { role = role, content = content, opts = { visible = true }, _meta = { cycle = 1 } }
end

---Opens the browser on a query that finds Banana and Cherry but not Apple, with the cursor on Cherry.
local function open_on_second_hit(browser, opts)
  browser:add_chats("Apple", { title = "Banana", prompt = "A zeppelin" }, { title = "Cherry", prompt = "A zeppelin" })
  local nvim = browser:open(opts)
  nvim:keys("zeppelin")
  browser:wait_for_preview("banana")
  browser:step_to("cherry")
  return nvim
end

---The picker still has that query and position, and still takes text.
local function expect_unmoved(browser)
  expect.lacks(browser:wait_for_preview("cherry"), "Apple")
  browser.nvim:keys(" banana")
  browser.nvim:wait_for_screen("zeppelin banana")
  browser:wait_for_preview("banana")
end

local function use_snacks_dialogs()
  require("snacks").setup({ input = { enabled = true }, picker = { enabled = true } })
  vim.ui.input = require("snacks").input.input
  vim.ui.select = require("snacks").picker.select
end

Browser.case("rename keeps the query and the position", function(t, browser)
  local nvim = open_on_second_hit(browser)
  nvim:keys("<M-r>")
  browser:answer("Rename to: Cherry", " pie<CR>")
  nvim:wait_for_screen("Cherry pie")
  expect.equal(t.store:read("cherry").title, "Cherry pie")
  expect_unmoved(browser)
end)

Browser.case("rename works with a floating input", { needs = { "snacks.nvim" } }, function(t, browser)
  local nvim = open_on_second_hit(browser, { before = use_snacks_dialogs })
  nvim:keys("<M-r>")
  nvim:wait_for_screen("Rename to")
  nvim:keys(" pie")
  nvim:wait_for_screen("Cherry pie")
  nvim:keys("<CR>")
  browser:wait_until_gone("Rename to")
  nvim:wait_for_screen("Cherry pie")
  expect.equal(t.store:read("cherry").title, "Cherry pie")
  expect_unmoved(browser)
end)

Browser.case("a cancelled rename changes nothing", function(t, browser)
  local nvim = open_on_second_hit(browser)
  nvim:keys("<M-r>")
  browser:answer("Rename to: Cherry", " pie<Esc>")
  expect_unmoved(browser)
  expect.equal(t.store:read("cherry").title, "Cherry")
end)

Browser.case("delete asks first, takes the marked chats, and can be undone", function(t, browser)
  browser:add_chats("Apple", "Banana", "Cherry")
  local nvim = browser:open()
  nvim:keys("<M-d>")
  browser:answer('Delete "Apple"?', "n")
  expect.equal(t.store:ids(), { "apple", "banana", "cherry" })

  nvim:keys("<Tab><Tab><M-d>")
  browser:answer("Delete 2 chats?", "y")
  browser:wait_until_gone("Banana")
  expect.equal(t.store:ids(), { "cherry" })

  nvim:keys("<M-u>")
  nvim:wait_for_screen("Banana")
  browser:wait_for_ids({ "apple", "banana", "cherry" })
  nvim:keys("<M-d>")
  browser:answer('Delete "Cherry"?', "n")
end)

require("harness").case(
  "fzf-lua leaves no mark behind under a shell that expands no variable, as on Windows",
  { needs = { "fzf-lua", "fzf", "unix" } },
  function(t)
    local browser = setmetatable({ picker = { name = "fzf-lua", next_key = "<Down>" }, t = t }, Browser)
    local script = [[exec sh -c "$(printf %s "$1" | sed 's/\$/\\$/g')"]]
    local shell = require("harness.files").write(t.dir .. "/shell", script)
    browser:add_chats("Apple", "Banana")
    local nvim = browser:start()
    nvim:call("require('fzf-lua').setup({ fzf_opts = { ['--with-shell'] = ... } })", "sh " .. shell)
    nvim:keys(":CodeCompanionHistory<CR>")
    browser:wait_for_preview("apple")
    browser:add_chats("Apple", "Banana", "Cherry")
    nvim:wait_for_screen("Cherry")
    browser:step_to("banana")
    nvim:keys("<M-d>")
    browser:answer('Delete "Banana"?', "n")

    -- One real mark, on the cursor's own line, outlasts a reload.
    nvim:keys("<Tab><Up>")
    nvim:wait_for_screen("(1)")
    browser:wait_for_preview("banana")
    browser:add_chats("Apple", "Banana", "Cherry", "Damson")
    nvim:wait_for_screen("4/4 (1)")
    browser:step_to("cherry")
    nvim:keys("<M-d>")
    browser:answer('Delete "Banana"?', "n")
  end
)

Browser.case("the cursor takes the place of a deleted chat", function(_, browser)
  browser:add_chats("Apple", "Banana", "Cherry")
  local nvim = browser:open()
  browser:step_to("banana")
  nvim:keys("<M-d>")
  browser:answer('Delete "Banana"?', "y")
  browser:wait_for_preview("cherry")
  browser:wait_for_ids({ "apple", "cherry" })
end)

Browser.case("duplicate offers a title and lists the copy", function(t, browser)
  local nvim = open_on_second_hit(browser)
  nvim:keys("<C-y>")
  browser:answer("Duplicate as: Cherry (1)", "<CR>")
  nvim:wait_for_screen("Cherry (1)")
  expect.equal(t.store:read(t.store:ids()[1]).title, "Cherry (1)")
  nvim:keys("<CR>")
  nvim:wait_for_chat("cherry")
end)

Browser.case("pin moves a chat to the top, and the cursor goes with it", function(_, browser)
  browser:add_chats("Apple", "Banana")
  local nvim = browser:open()
  browser:step_to("banana")
  nvim:keys("<M-p>")
  nvim:wait_for_screen("📌")
  nvim:keys("<M-p>")
  browser:wait_until_gone("📌")
  nvim:keys("<M-p><C-c>")
  browser:wait_until_closed()
  nvim:keys(":CodeCompanionHistory<CR>")
  browser:wait_for_preview("banana")
end)

Browser.case("fork ends the new chat at the match", function(t, browser)
  local messages = {
    message("user", "First"),
    message("llm", "With a zeppelin"),
    message("user", "Second"),
    message("llm", "Reply on apple"),
  }
  browser:add_chats({ title = "Apple", messages = messages })
  local nvim = browser:open()
  nvim:keys("zeppelin<M-f>")
  nvim:wait_for_notification("Forked")
  local fork = t.store:read(t.store:ids()[1])
  expect.equal(#fork.messages, 2)
  expect.equal(#t.store:read("apple").messages, 4)
end)

Browser.case("export asks where to write, and writes nothing unasked", function(t, browser)
  local nvim = open_on_second_hit(browser)
  nvim:keys("<M-e>")
  nvim:wait_for_screen("Export to (")
  nvim:keys("<Esc>")
  nvim:wait("the prompt to go", "return vim.fn.getcmdtype() == '' and vim.fn.mode():find('[it]') ~= nil")
  nvim:keys("<M-e>")
  nvim:wait_for_screen("Export to (")
  nvim:keys("<C-u>out/cherry.html<CR>")
  nvim:wait_for_notification("Exported to out/cherry.html")
  expect.equal(vim.tbl_keys(files.snapshot(t.project)), { "out/cherry.html" })
  expect.contains(files.read(t.project .. "/out/cherry.html"), "<p>Reply on cherry")
  expect_unmoved(browser)
end)

Browser.case("scope switches between this project and all", function(t, browser)
  browser:add_chats("Apple", { title = "Banana", cwd = t.project, project_root = t.project })
  local nvim = browser:open()
  nvim:keys("<M-s>")
  browser:wait_until_gone("Apple")
  expect.contains(browser:wait_for_preview("banana"), "this project")
  nvim:keys("<M-s>")
  expect.lacks(nvim:wait_for_screen("Apple"), "this project")
end)

Browser.case("help shows the configured keys until the next key", function(_, browser)
  browser:add_chats("Apple", "Banana")
  local nvim = browser:open({ history = { picker_keymaps = { rename = { i = "<F6>" }, fork = false } } })
  nvim:keys("<M-h>")
  local screen = nvim:wait_for_screen("Rename")
  expect.contains(screen, "<F6>")
  expect.lacks(screen, "Fork")
  browser:step_to("banana")
  browser:wait_until_gone("Rename")
  nvim:keys("<F6>")
  browser:answer("Rename to: Banana", "<Esc>")
end)

Browser.case("the Normal mode keys work too", function(_, browser)
  browser:add_chats("Apple", "Banana")
  local nvim = browser:open()
  nvim:keys("<C-\\><C-n>d")
  browser:answer('Delete "Apple"?', "y")
  browser:wait_for_ids({ "banana" })
  nvim:keys("<CR>")
  nvim:wait_for_chat("banana")
end)
