-- Stored text that would crash or stall Neovim's Markdown parser, in a preview or in a restored chat.

local Browser = require("harness.browser")
local case = require("harness").case
local expect = require("harness.expect")

require("harness").scope("neovims")

local QUOTES = (">"):rep(255)

local function staircase()
  local lines = {}
  for depth = 0, 299 do
    table.insert(lines, ("  "):rep(depth) .. "- item")
  end
  return table.concat(lines, "\n")
end

local DEEP = {
  QUOTES .. " x",
  staircase(),
  ("1. "):rep(300) .. "x",
  "a\r" .. QUOTES .. " x",
  "```markdown\n" .. QUOTES .. " x\n```",
  ("```markdown\n"):rep(280),
  -- In the C locale, the parser reads outside its memory for a digit before some such characters.
  table.concat(
    vim.tbl_map(function(code)
      return "1" .. vim.fn.nr2char(code)
    end, vim.fn.range(0x40000, 0x10ffff, 0x800)),
    "\n"
  ),
}

local function is_preview_highlighted(nvim)
  return nvim:call(function()
    return vim.iter(vim.api.nvim_list_wins()):any(function(win)
      local buf = vim.api.nvim_win_get_buf(win)
      return vim.treesitter.highlighter.active[buf] ~= nil or vim.bo[buf].syntax == "markdown"
    end)
  end)
end

---With a query, a preview has more of a reply than a digest does.
local function open_on_exchanges(browser)
  local nvim = browser:open()
  nvim:keys("question")
  nvim:wait_for_screen("## Assistant")
  return nvim
end

Browser.case("a match at the end of a long code block previews", function(_, browser)
  local reply = ("```\n%s%s\nneedle\nThe line below\n```"):format(("code\n"):rep(300), QUOTES)
  browser:add_chats("Apple", { title = "Fenced", reply = reply })
  local nvim = browser:open()
  nvim:keys("needle")
  nvim:wait_for_screen("The line below")
  expect.equal(is_preview_highlighted(nvim), true)
end)

Browser.case("deeply nested text previews", function(_, browser)
  local chats = {}
  for number, text in ipairs(DEEP) do
    chats[number] = { title = "deep" .. number, reply = ("Reply on deep%d\n\n%s"):format(number, text) }
  end
  browser:add_chats(unpack(chats))
  open_on_exchanges(browser)
  for number = 2, #DEEP do
    expect.contains(browser:step_to("deep" .. number), "# deep" .. number)
  end
end)

Browser.case("text that is slow to parse previews plain, and the next is highlighted", function(_, browser)
  browser:add_chats(
    "Apple",
    { title = "Slow", reply = "Reply on slow\n" .. (("*a _b "):rep(6) .. "\n"):rep(300) },
    "Cherry"
  )
  local nvim = open_on_exchanges(browser)
  browser:step_to("slow")
  expect.equal(is_preview_highlighted(nvim), false)
  browser:step_to("cherry")
  expect.equal(is_preview_highlighted(nvim), true)
end)

case("a title of 5 MB is cut in the preview, and kept in the file", { scope = "hosts" }, function(t)
  local title = ("word "):rep(1e6)
  t.store:add({ save_id = "a", title = title })
  local nvim = t:start({ history = { picker = "builtin" }, columns = 200, lines = 50 })
  nvim:keys(":CodeCompanionHistory<CR>")
  expect.contains(nvim:wait_for_screen("An answer"), "word…")
  nvim:keys("<CR>")
  nvim:wait_for_chat("a")
  nvim:say("Go on")
  expect.equal(t.store:wait_for("Go on").title == title, true)
end)

Browser.case("an interrupt while a preview is drawn prints nothing", function(_, browser)
  browser:add_chats("Apple", "Banana", "Cherry")
  local nvim = browser:open()
  nvim:call(function()
    local set_lines = vim.api.nvim_buf_set_lines
    vim.api.nvim_buf_set_lines = function(buf, first, last, strict, lines)
      set_lines(buf, first, last, strict, lines)
      if vim.list_contains(lines, "Reply on banana") then
        vim.api.nvim_buf_set_lines, vim.g.interrupted = set_lines, true
        -- What <C-c> does to a Neovim that is busy.
        vim.fn.interrupt()
      end
    end
  end)
  nvim:keys(browser.picker.next_key)
  nvim:wait("the interrupt", "return vim.g.interrupted")
  browser:step_to("cherry")
  expect.lacks(nvim:call("return Probe.printed()"), "interrupt")
end)

case(
  "deeply nested messages restore, and are sent as they were",
  { needs = { "real-host" }, scope = "hosts" },
  function(t)
    local messages = {}
    for _, text in ipairs(DEEP) do
      vim.list_extend(messages, { { role = "user", content = text }, { role = "llm", content = text } })
    end
    t.store:add({ save_id = "a", messages = messages })
    local nvim = t:start({ env = { LANG = "C" } })
    nvim:restore("a")
    nvim:say("Go on")
    local sent = t.llm.chat:last().body.messages
    for number, message in ipairs(messages) do
      expect.equal(sent[number].content, message.content)
    end
    expect.equal(sent[#sent].content, "Go on")
  end
)

case(
  "a deeply nested draft and context ids restore, and lose nothing",
  { needs = { "real-host" }, scope = "hosts" },
  function(t)
    local messages, items = {}, {}
    for number, id in ipairs({ QUOTES, "two\nlines", "a\r" .. QUOTES }) do
      items[number] = { id = id, source = "test" }
      messages[number] =
        { role = "user", content = "File " .. number, context = { id = id }, opts = { visible = false } }
    end
    vim.list_extend(messages, { { role = "user", content = "Hello" }, { role = "llm", content = "Hi" } })
    local draft = "Before\n\n" .. QUOTES .. " after"
    t.store:add({ save_id = "a", messages = messages, context_items = items, history = { format = 1, draft = draft } })
    local nvim = t:start()
    nvim:restore("a")
    nvim:keys("<CR>")
    local request = t.llm.chat:wait_for(1)
    for number = 1, #items do
      expect.contains(request.raw, "File " .. number)
    end
    expect.contains((request.body.messages[#request.body.messages].content:gsub("\\", "")), draft)
  end
)
