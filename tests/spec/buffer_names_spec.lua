-- What a chat's buffer is called.

local case = require("harness").case
local expect = require("harness.expect")

local function name_after_restoring(nvim, id)
  nvim:restore(id)
  nvim:settle()
  return nvim:buffer_name()
end

case("a chat with no title has default_buf_title and a number", function(t)
  local nvim = t:start({ history = { default_buf_title = "Scratch " } })
  nvim:open_chat()
  expect.equal(nvim:buffer_name():gsub("%d+$", "N"), "Scratch N")
end)

case("a titled chat has the icon and its title, and a number on a clash", function(t)
  t.store:add({ save_id = "a", title = "Same" })
  t.store:add({ save_id = "b", title = "Same" })
  local nvim = t:start()
  expect.equal(name_after_restoring(nvim, "a"), "✨ Same")
  expect.equal(name_after_restoring(nvim, "b"):gsub("%d", "n"), "✨ Same (n)")
end)

case("icon replaces the prefix", function(t)
  t.store:add({ save_id = "a", title = "Plan" })
  expect.equal(name_after_restoring(t:start({ history = { icon = "AI: " } }), "a"), "AI: Plan")
end)

case("a chat with a summary is marked", function(t)
  t.store:copy_fixture("v19")
  expect.equal(name_after_restoring(t:start(), "1795967752"), "✨ LRU Cache Eviction (📝)")
end)

case("renaming follows at once, and leaves no buffer under the old name", function(t)
  t.store:add({ save_id = "a", title = "Before" })
  local nvim = t:start()
  nvim:restore("a")
  nvim.history.rename_chat("a", "50% of a/b #1")
  nvim:settle()
  expect.equal(nvim:buffer_name(), "✨ 50% of a/b #1")
  expect.lacks(nvim:call("return vim.fn.execute('buffers!')"), "Before")
end)

case(":CodeCompanionHistory rename takes the rest of the line as the title", function(t)
  local nvim = t:start()
  nvim:chat("Hello")
  nvim:command("CodeCompanionHistory rename Two Words")
  expect.equal(t.store:wait_for("Two Words").title, "Two Words")
  expect.equal(nvim:buffer_name(), "✨ Two Words")
end)
