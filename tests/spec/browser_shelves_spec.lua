local Browser = require("harness.browser")
local expect = require("harness.expect")
local files = require("harness.files")

require("harness").scope("neovims")

local function open_summaries(t, browser)
  browser:add_chats("Apple", "Banana", "Cherry")
  local index = {}
  for position, title in ipairs({ "Apple", "Banana", "Cherry" }) do
    local id = title:lower()
    files.write(("%s/summaries/%s.md"):format(t.store.dir, id), ("Gist\n\nSummary of %s\n"):format(id))
    index[id] = { summary_id = id, chat_id = id, chat_title = title, generated_at = os.time() - 60 * position }
  end
  files.write_json(t.store.dir .. "/summaries_index.json", index)
  local nvim = browser:start()
  nvim:keys(":CodeCompanionSummaries<CR>")
  nvim:wait_for_screen("Summary of apple")
  return nvim
end

local function open_trash(browser)
  browser:add_chats("Apple", "Banana")
  local nvim = browser:start()
  nvim.history.delete_chat("apple")
  nvim.history.delete_chat("banana")
  nvim:keys(":CodeCompanionHistory trash<CR>")
  browser:wait_for_preview("")
  return nvim
end

Browser.case("a summary is found, and added to a chat", { scope = "hosts" }, function(t, browser)
  local nvim = open_summaries(t, browser)
  nvim:keys("banana<CR>")
  nvim:say("Go on")
  expect.contains(t.llm.chat:last().raw, "Summary of banana")
  expect.lacks(t.llm.chat:last().raw, "Summary of apple")
end)

Browser.case("several summaries are deleted without their chats, and come back", function(t, browser)
  local nvim = open_summaries(t, browser)
  nvim:keys("<Tab><Tab><M-d>")
  browser:answer("Delete 2 summaries?", "y")
  browser:wait_until_gone("Banana")
  expect.equal(vim.tbl_keys(nvim.history.get_summaries()), { "cherry" })
  expect.equal(t.store:ids(), { "apple", "banana", "cherry" })
  nvim:keys("<M-u>")
  nvim:wait_for_screen("Banana")
  expect.equal(vim.tbl_count(nvim.history.get_summaries()), 3)
end)

Browser.case("<CR> brings a chat back from the trash", function(t, browser)
  local nvim = open_trash(browser)
  nvim:keys("apple<CR>")
  nvim:wait_for_notification("Brought back")
  expect.equal(t.store:ids(), { "apple" })
  expect.contains(browser:wait_until_gone("Apple"), "Trash")
end)

Browser.case("delete in the trash purges, after a confirmation", function(t, browser)
  local nvim = open_trash(browser)
  nvim:keys("apple<M-d>")
  browser:answer('Delete "Apple" for good?', "y")
  browser:wait_until_gone("Apple")
  local everything = table.concat(vim.tbl_values(files.snapshot(t.store.dir)))
  expect.lacks(everything, "Reply on apple")
  expect.contains(everything, "Reply on banana")
end)

local function add_summary(t, id, title)
  files.write(("%s/summaries/%s.md"):format(t.store.dir, id), "Gist\n")
  files.write_json(t.store.dir .. "/summaries_index.json", { [id] = { summary_id = id, chat_title = title } })
end

Browser.case("a purge offers to take the summary that keeps the title", function(t, browser)
  browser:add_chats({ save_id = "1", title = "Wombleplinth" }, "Banana")
  add_summary(t, "1", "Wombleplinth")
  local nvim = browser:start()
  nvim.history.delete_chat("1")
  nvim:keys(":CodeCompanionHistory trash<CR>")
  browser:wait_for_preview("")
  nvim:keys("<M-d>")
  nvim:wait_for_screen('Delete "Wombleplinth" for good?')
  nvim:keys("y")
  browser:answer('The summary of "Wombleplinth" keeps its title', "y")
  browser:wait_until_gone("Wombleplinth")
  nvim.history.flush()
  for _, folder in ipairs({ t.store.dir, t:environment().XDG_CACHE_HOME .. "/nvim/codecompanion-history" }) do
    expect.lacks(table.concat(vim.tbl_values(files.snapshot(folder))), "ombleplinth")
  end
end)

Browser.case("so does a delete with trash_days = 0, and the summary stays if the user says no", function(t, browser)
  browser:add_chats("Apple", "Banana")
  add_summary(t, "apple", "Apple")
  local nvim = browser:start({ history = { trash_days = 0 } })
  nvim:keys(":CodeCompanionHistory<CR>")
  browser:wait_for_preview("apple")
  nvim:keys("<M-d>")
  nvim:wait_for_screen('Delete "Apple" for good?')
  nvim:keys("y")
  browser:answer('The summary of "Apple" keeps its title', "n")
  expect.equal({ t.store:ids(), vim.tbl_keys(nvim.history.get_summaries()) }, { { "banana" }, { "apple" } })
end)
