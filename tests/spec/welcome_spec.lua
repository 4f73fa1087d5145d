-- What a first start says.

local case = require("harness").case
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")

require("harness").scope("neovims")

local FIRST = { is_first_start = true }

local function has_loaded_library(nvim)
  nvim:settle()
  return nvim:call("return package.loaded.codecompanion_history ~= nil")
end

case("it counts the chats once, and a later start loads nothing", function(t)
  t.store:add({ save_id = "1" })
  t.store:add({ save_id = "2" })
  local nvim = t:start({ is_first_start = true, alone = {} })
  nvim:wait_for_notification("found 2 chats. Start with :CodeCompanionHistory help")
  nvim.history.flush()
  nvim:settle()
  expect.equal(#nvim.notifications, 1)
  nvim = t:restart(nvim)
  expect.equal({ has_loaded_library(nvim), nvim.notifications }, { false, {} })
end)

case("it counts a followed agent's sessions, and names the others, with no prompt in 80 columns", function(t)
  local home = t:environment().HOME
  local record = { type = "user", uuid = "u1", sessionId = "s1", cwd = t.project, timestamp = "2026-01-01T10:00:00Z" }
  record.message = { role = "user", content = "Add up the kestrels" }
  files.write(home .. "/.claude/projects/p/s1.jsonl", vim.json.encode(record) .. "\n")
  vim.fn.mkdir(home .. "/.codex", "p")
  vim.fn.mkdir(home .. "/.gemini", "p")
  local function print_notifications()
    vim.notify = function(text)
      vim.api.nvim_echo({ { text } }, true, {})
    end
  end
  local history = { agents = { "claude" } }
  local nvim =
    t:start({ is_first_start = true, history = history, before = print_notifications, columns = 80, lines = 24 })
  nvim:wait_for_screen("History found 1 chat.")
  expect.lacks(nvim:wait_for_screen("History can follow codex, gemini: add them to the option `agents`"), "Press ENTER")
end)

case("a headless Neovim does not use it up", function(t)
  local args, env = t:prepare({ is_first_start = true, interactive = true })
  local flush = "lua require('codecompanion-history').flush() require('codecompanion-history').flush()"
  local command = vim.iter({ vim.v.progpath, "--headless", args, "-c", flush, "-c", "qa" }):flatten():totable()
  local ran = vim.system(command, { env = env, clear_env = not deps.is_windows, cwd = t.project }):wait()
  expect.equal({ ran.code, ran.stderr }, { 0, "" })
  t:start(FIRST):wait_for_notification("found no chats yet")
end)

case("a start without the library does not use it up", function(t)
  local nvim = t:start({ is_first_start = true, env = { CODECOMPANION_HISTORY_LIBRARY = t.dir .. "/missing" } })
  nvim:settle()
  expect.equal(nvim.notifications, {})
  nvim:quit()
  t:start(FIRST):wait_for_notification("found no chats yet")
end)
