-- A Neovim or a host that lacks something we need.

local case = require("harness").case
local expect = require("harness.expect")
local transcript = require("harness.transcript")

case("an older Neovim gets one message", function(t)
  local nvim = t:start({
    before = function()
      local has = vim.fn.has
      vim.fn.has = function(feature)
        return feature == "nvim-0.11" and debug.getinfo(2, "S").source:find("_extensions/history") and 0 or has(feature)
      end
    end,
  })
  nvim:open_chat()
  nvim:say("Hello")
  expect.equal(nvim:warnings(), { "codecompanion-history needs Neovim 0.11 or newer" })
end)

case("a host without background requests is named once, and chats are saved", function(t)
  local nvim = t:start({
    history = { auto_generate_title = true },
    before = function()
      package.loaded["codecompanion.interactions.background"] = {}
    end,
  })
  local ids = vim.fn.sort({ nvim:chat("One"), nvim:chat("Two") })
  expect.equal({ nvim:listed_ids(), #nvim:warnings() }, { ids, 1 })
  expect.contains(nvim:warnings()[1], "lacks `interactions.background.new`. Chats are still saved")
  nvim:command("checkhealth codecompanion-history")
  expect.contains(nvim:buffer_text(), "lacks `interactions.background.new`")
end)

case("a host without chat callbacks is named once, and chats are saved at its events", function(t)
  local nvim = t:start({
    before = function()
      -- The host uses its callbacks while it makes a chat, so they go just before we first see one.
      vim.api.nvim_create_autocmd("User", {
        pattern = "CodeCompanionChatCreated",
        callback = function()
          require("codecompanion.interactions.chat").add_callback = nil
        end,
      })
    end,
  })
  local id = nvim:chat("One")
  expect.equal(transcript(t.store:read(id)), { "user: One", "llm: Reply 1." })
  nvim:submit_unanswered(t.llm, "Two")
  nvim.history.flush()
  expect.equal({ transcript(t.store:read(id))[3], #nvim:warnings() }, { "user: Two", 1 })
  expect.contains(nvim:warnings()[1], "lacks `interactions.chat.add_callback`")
end)

case("a host that has renamed its callbacks still has its chats saved", function(t)
  local nvim = t:start({
    before = function()
      vim.api.nvim_create_autocmd("User", {
        pattern = "CodeCompanionChatCreated",
        callback = function(event)
          require("codecompanion").buf_get_chat(event.data.bufnr).add_callback = function() end
        end,
      })
    end,
  })
  expect.equal(transcript(t.store:read(nvim:chat("One"))), { "user: One", "llm: Reply 1." })
end)

local function start_on(t, version)
  return t:start({
    env = { HOST_VERSION = version },
    before = function()
      require("codecompanion").version = function()
        return vim.env.HOST_VERSION
      end
    end,
  })
end

case("any release of the newest major version that we know gets no notice", function(t)
  local nvim = start_on(t, "20.99.0")
  nvim:chat("One")
  expect.equal(nvim.notifications, {})
end)

case("a host newer than we know gets one notice", function(t)
  local nvim = start_on(t, "21.0.0")
  nvim:chat("One")
  nvim:chat("Two")
  expect.equal({ #nvim.notifications, #nvim:listed_ids() }, { 1, 2 })
  expect.contains(nvim.notifications[1].message, "CodeCompanion 21.0.0 is newer than")
end)
