-- The `User` events about chats.

local case = require("harness").case
local expect = require("harness.expect")

case("ChatSaved comes once the file is there", function(t)
  local nvim = t:start()
  nvim:call(function()
    vim.api.nvim_create_autocmd("User", {
      pattern = "CodeCompanionHistoryChatSaved",
      once = true,
      callback = function(event)
        local path = ("%s/chats/%s.json"):format(Probe.history().get_location(), event.data.save_id)
        vim.g.file_was_there = vim.uv.fs_stat(path) ~= nil
      end,
    })
  end)
  local id = nvim:chat("Hello")
  expect.equal(nvim:wait_for_event("CodeCompanionHistoryChatSaved"), { save_id = id, bufnr = nvim:bufnr() })
  expect.equal(nvim:call("return vim.g.file_was_there"), true)
end)

case("ChatRestored names the chat and its buffer, and nothing is saved", function(t)
  t.store:add({ save_id = "a" })
  local nvim = t:start()
  nvim:restore("a")
  nvim.history.flush()
  expect.equal(nvim:events("CodeCompanionHistoryChatRestored"), { { save_id = "a", bufnr = nvim:bufnr() } })
  expect.equal(nvim:events("CodeCompanionHistoryChatSaved"), {})
end)

case("ChatDeleted comes for a chat that existed", function(t)
  t.store:add({ save_id = "a" })
  local nvim = t:start()
  nvim.history.delete_chat("missing")
  nvim.history.delete_chat("a")
  expect.equal(nvim:events("CodeCompanionHistoryChatDeleted"), { { save_id = "a" } })
end)

case("TitleRenamed has a buffer only for an open chat", function(t)
  t.store:add({ save_id = "closed" })
  local nvim = t:start()
  nvim.history.rename_chat("closed", "Closed")
  nvim.history.rename_chat(nvim:chat("Hello"), "Open")
  local closed, open = unpack(nvim:events("CodeCompanionHistoryTitleRenamed"))
  expect.equal({ closed.title, closed.bufnr }, { "Closed" })
  expect.fields(open, { title = "Open", bufnr = nvim:bufnr() })
end)

case("TitleSet comes after the buffer is renamed, with the bare title", function(t)
  t.store:add({ save_id = "a", title = "Bare" })
  local nvim = t:start()
  nvim:call(function()
    vim.api.nvim_create_autocmd("User", {
      pattern = "CodeCompanionHistoryTitleSet",
      callback = function(event)
        vim.g.seen = { title = event.data.title, name = vim.fs.basename(vim.api.nvim_buf_get_name(event.data.bufnr)) }
      end,
    })
  end)
  nvim:restore("a")
  expect.equal(nvim:wait("the event", "return vim.g.seen"), { title = "Bare", name = "✨ Bare" })
end)

case("the plugin listens in the group CodeCompanionHistory", function(t)
  local nvim = t:start()
  nvim:command("autocmd! CodeCompanionHistory")
  nvim:chat("Hello")
  expect.equal(t.store:ids(), {})
end)
