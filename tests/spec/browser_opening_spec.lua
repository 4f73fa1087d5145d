local case = require("harness").case
local expect = require("harness.expect")

require("harness").scope("neovims")

local function chosen_picker(nvim)
  return nvim:call("return require('codecompanion._extensions.history.pickers').choose()")
end

---Replaces the service's search with one that answers only when the case calls `Probe.give_rows(rows)`.
local function hold_queries()
  require("codecompanion._extensions.history.service").query = function(_, callback)
    Probe.give_rows = callback
  end
end

case("vim.ui.select lists every chat and opens the choice", function(t)
  for number = 1, 120 do
    t.store:add({ save_id = ("n%03d"):format(number), updated_at = os.time() - 60 * number })
  end
  local nvim = t:start({ history = { picker = "default" } })
  nvim:command("CodeCompanionHistory")
  expect.equal(#nvim:choices(), 120)
  nvim:choose("Chat n120")
  nvim:wait_for_chat("n120")
end)

case("an empty history says so instead of opening", function(t)
  local nvim = t:start({ history = { picker = "default" } })
  nvim:command("CodeCompanionHistory")
  nvim:wait_for_notification("history is empty")
  expect.equal(nvim:call("return Probe.selection"), nil)
end)

case("a picker opens before late rows, and fills in", function(t)
  t.store:add({ save_id = "late" })
  local nvim = t:start({ history = { picker = "builtin" } })
  nvim:call(hold_queries)
  nvim:command("CodeCompanionHistory")
  nvim:wait_for_screen("loading")
  local row = { save_id = "late", name = "late", title = "Late", columns = { { "Latecomer", "title" } } }
  nvim:call("Probe.give_rows(...)", { row })
  expect.lacks(nvim:wait_for_screen("Latecomer"), "loading")
end)

case("the progress of indexing shows in the title", function(t)
  t.store:add({ save_id = "one" })
  local nvim = t:start({ history = { picker = "builtin" } })
  nvim:call(function()
    require("codecompanion._extensions.history.service").on = function(kind, listener)
      Probe.report_change = kind == "changed" and listener or Probe.report_change
      return function() end
    end
  end)
  nvim:command("CodeCompanionHistory")
  nvim:wait_for_screen("Chat one")
  nvim:call("Probe.report_change({ done = 3, total = 10 })")
  expect.contains(nvim:screen(), "indexing 3/10")
  nvim:call("Probe.report_change()")
  expect.lacks(nvim:screen(), "indexing")
end)

case("a failing filter gives one message", function(t)
  for _, id in ipairs({ "one", "two", "three" }) do
    t.store:add({ save_id = id })
  end
  local function chat_filter(chat)
    return chat.save_id == "one" or error("a slip", 0)
  end
  local nvim = t:start({ history = { picker = "default", chat_filter = chat_filter } })
  nvim:command("CodeCompanionHistory")
  expect.equal(#nvim:choices(), 1)
  expect.equal(#nvim:warnings(), 1)
  expect.contains(nvim:warnings()[1], "a slip")
end)

case("a picker that is not installed gives one warning and the next best", function(t)
  t.store:add({ save_id = "one" })
  local nvim = t:start({ history = { picker = "telescope" } })
  nvim:command("CodeCompanionHistory")
  nvim:command("CodeCompanionHistory")
  nvim:wait_for_screen("Chat one")
  expect.equal(#nvim:warnings(), 1)
  expect.contains(nvim:warnings()[1], '"telescope" is not installed; using "builtin"')
end)

case("telescope is preferred, then fzf-lua", { needs = { "telescope.nvim", "fzf-lua", "fzf" } }, function(t)
  expect.equal(chosen_picker(t:start()), "telescope")
  expect.equal(chosen_picker(t:start({ plugins = { "fzf-lua" } })), "fzf-lua")
end)

case("fzf-lua is passed over without the fzf program", { needs = { "fzf-lua" } }, function(t)
  local nvim = t:start()
  nvim:call("vim.env.PATH = ''")
  expect.equal(chosen_picker(nvim), "builtin")
end)

case("snacks is chosen only when its picker is on", { needs = { "snacks.nvim" } }, function(t)
  expect.equal(chosen_picker(t:start()), "builtin")
  local function enable_picker()
    require("snacks").setup({ picker = { enabled = true } })
  end
  expect.equal(chosen_picker(t:start({ before = enable_picker })), "snacks")
end)

case("the built-in picker highlights a match", function(t)
  t.store:add({ save_id = "1", prompt = "the walrus" })
  local nvim = t:start({ history = { picker = "builtin" } })
  nvim.history.flush()
  nvim:command("CodeCompanionHistory search walrus")
  nvim:wait_for_screen("## Me")
  local colour = nvim:call("return vim.api.nvim_get_hl(0, { name = 'Search' }).bg")
  expect.contains(nvim.display:drawn_on(colour), "walrus")
end)
