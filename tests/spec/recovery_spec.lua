-- An editor dies with the draft of a long chat outside the store, and the command line is used before the next start.

local case = require("harness").case
local cli = require("harness.cli")
local expect = require("harness.expect")
local files = require("harness.files")
local secrets = require("harness.secrets")
local wait = require("harness.wait")

require("harness").scope("once")

local function waiting(t)
  return vim.fn.glob(t:environment().XDG_STATE_HOME .. "/**/*.unsent", false, true)
end

local function die_with_draft(t, draft, options)
  local hidden = { role = "user", content = ("A line of an attached file.\n"):rep(50000), opts = { visible = false } }
  local chat = t.store:add({ save_id = "1" })
  table.insert(chat.messages, 1, hidden)
  t.store:add(chat)
  local nvim = t:start(options)
  nvim:restore("1")
  nvim:say("Go on")
  nvim.history.flush()
  nvim:draft(draft)
  wait("the draft to be kept", function()
    return waiting(t)[1]
  end)
  nvim:kill()
end

case("a chat that is deleted stays in the trash, whole and with the draft", function(t)
  die_with_draft(t, "Half a thought")
  local messages = t.store:read("1").messages
  cli(t, "delete", "1")
  local nvim = t:start()
  expect.equal({ nvim:listed_ids(), waiting(t), nvim:warnings() }, { {}, {}, {} })
  local back = t.store:read(nvim.history.undelete_chat("1"))
  expect.equal({ back.messages, back.history.draft }, { messages, "Half a thought" })
end)

for _, app in ipairs({ "nvim", "other" }) do
  case(("a chat that is then deleted for good does not come back as its draft in %s"):format(app), function(t)
    local deleter = t:start({ history = { trash_days = 0 } })
    local options = { env = { NVIM_APPNAME = app }, history = { dir_to_save = t.store.dir } }
    deleter.history.flush()
    die_with_draft(t, "Half a thought", options)
    deleter.history.delete_chat("1")
    expect.equal({ t:start(options):listed_ids(), files.list(t.store.dir .. "/trash"), waiting(t) }, { {}, {}, {} })
  end)
end

for what, names in pairs({
  ["the command line names the store by a link"] = { shell = "link" },
  ["the editor names the store by a link"] = { editor = "link" },
  ["the editor has another NVIM_APPNAME"] = { app = "other" },
}) do
  case("redact covers the draft if " .. what, { needs = { "unix" } }, function(t)
    local paths = { link = t.dir .. "/link" }
    assert(vim.uv.fs_symlink(t.store.dir, paths.link))
    local history = { dir_to_save = paths[names.editor] or t.store.dir }
    die_with_draft(t, "Use " .. secrets.token, { history = history, env = { NVIM_APPNAME = names.app } })
    cli(t, "--dir", paths[names.shell] or t.store.dir, "redact", "--all")
    expect.contains(files.read(waiting(t)[1]), "Use [REDACTED:")
    expect.lacks(files.read(waiting(t)[1]), secrets.token)
  end)
end
