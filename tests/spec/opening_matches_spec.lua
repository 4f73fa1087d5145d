-- What was searched for can be read in its row, and is under the cursor once its chat is open.

local Browser = require("harness.browser")
local case = require("harness").case
local expect = require("harness.expect")

local FILLER = ("Some more words.\n"):rep(150)

---Opens the match of `query` among `messages`, which a long chat follows, and checks that the cursor is on `word`.
local function open_match(t, messages, query, word)
  for turn = 1, 200 do
    table.insert(messages, { role = "user", content = ("Question %d?"):format(turn) })
    table.insert(messages, { role = "llm", content = FILLER })
  end
  t.store:add({ save_id = "long", title = "Long", messages = messages })
  local nvim = t:start({ history = { picker = "builtin" } })
  nvim.history.flush()
  nvim:keys((":CodeCompanionHistory search %s<CR>"):format(query))
  nvim:wait_for_screen(word)
  nvim:keys("<CR>")
  nvim:wait_for_chat("long")
  nvim:wait_for_screen(word)
  expect.equal({ nvim:call("return vim.fn.expand('<cword>'), vim.fn.foldclosed('.')") }, { word, -1 })
end

case("the cursor is on the word, far into a reply that was not drawn", function(t)
  local reply = { role = "llm", content = FILLER .. "It was the walrus after all.\n" .. FILLER }
  open_match(t, { { role = "user", content = "Who?" }, reply }, "walrsu", "walrus")
end)

case("the fold of reasoning is opened", function(t)
  local reply = { role = "llm", content = "Done", reasoning = { content = FILLER .. "Perhaps a wombat" } }
  open_match(t, { { role = "user", content = "Who?" }, reply }, "wombat", "wombat")
end)

case("the fold of a tool's output is opened", { scope = "neovims" }, function(t)
  local call = { id = "a", ["function"] = { name = "run_command", arguments = '{"cmd":"make"}' } }
  open_match(t, {
    { role = "user", content = "Build it" },
    { role = "llm", tools = { calls = { call } } },
    { role = "tool", content = FILLER .. "error: no quibblor here\n" .. FILLER, tools = { call_id = "a" } },
  }, "why was there no quibblor", "quibblor")
end)

Browser.case("the matching line can be read beside a long title, at 80 by 24", function(_, browser)
  local title = "Titled at great length, as an agent's session is by its first prompt"
  browser:add_chats({ save_id = "1", title = title, reply = "We found that the walrus ate every oyster" })
  local nvim = browser:start({ columns = 80, lines = 24 })
  nvim:keys(":CodeCompanionHistory search walrus<CR>")
  require("harness.wait")("the row", function()
    return nvim.display:text():find("Titled at[^\n]*walrus ate every")
  end)
end)

case("the preview shows the message that the row quotes", { scope = "once" }, function(t)
  local scattered = "why " .. FILLER .. "is the walrus " .. FILLER .. "hungry"
  t.store:add({ save_id = "1", prompt = scattered, reply = "Why is the walrus hungry?\nIt has no oysters." })
  local nvim = t:start({ history = { picker = "builtin" } })
  nvim.history.flush()
  nvim:keys(":CodeCompanionHistory search why is the walrus hungry<CR>")
  nvim:wait_for_screen("It has no oysters.")
end)
