-- Values that JSON cannot hold, ids that are not file names, and calls from awkward places.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")

require("harness").scope("neovims")

case("message content that is a table is saved and restored", { scope = "hosts" }, function(t)
  local content = { { type = "text", text = "In parts" }, { type = "extra", data = vim.empty_dict() } }
  local nvim = t:start()
  local id = nvim:chat("Hello")
  nvim:call("Probe.chat():add_message({ role = 'llm', content = ... })", content)
  nvim = t:restart(nvim)
  nvim:restore(id)
  expect.equal(nvim:call("return Probe.chat().messages[4].content"), content)
  expect.equal(nvim.history.get_chats()[id].message_count, 4)
end)

case("functions, userdata and cycles are left out, and the rest is kept", { scope = "hosts" }, function(t)
  local nvim = t:start()
  local id = nvim:chat("Hello")
  local saved = nvim:call(function()
    local settings = Probe.chat().settings
    settings.callback, settings.handle, settings.itself = print, io.stdout, settings
    settings.seed, settings.extra = 9007199254740991, { object = vim.empty_dict(), list = {}, null = vim.NIL }
    return Probe.history().save_chat()
  end)
  expect.equal(saved, true)
  expect.equal(t.store:read(id).settings, {
    model = "mock-small",
    temperature = 1,
    seed = 9007199254740991,
    extra = { object = vim.empty_dict(), list = {}, null = vim.NIL },
  })
end)

case("tool output that is not UTF-8 is saved with replacement characters", { scope = "hosts" }, function(t)
  t.llm.chat:reply({ tool_calls = { { name = "latin1" } } })
  local id = t:start():chat("@{latin1} Read the menu")
  expect.contains(files.read(t.store:path(id)), "caf\u{FFFD} au lait")
end)

case("a file with bytes that are not UTF-8 opens", function(t)
  t.store:add({ save_id = "a", reply = "caf\233 au lait" })
  local nvim = t:start()
  nvim:restore("a")
  expect.contains(nvim:buffer_text(), "caf\u{FFFD} au lait")
end)

case("an id that is not a plain file name is refused", function(t)
  t.store:add({ save_id = "inside" })
  local outside = files.write(t.store.dir .. "/outside.json", files.read(t.store:path("inside")))
  local before = files.read(outside)
  local nvim = t:start()
  for _, id in ipairs({ "../outside", t.store.dir .. "/outside", "./inside", "..", "", "inside\0" }) do
    for _, name in ipairs({ "load_chat", "restore_chat", "duplicate_chat", "rename_chat", "delete_chat" }) do
      local accepted = nvim:call(function(function_name, ...)
        local ok, result = pcall(Probe.history()[function_name], ...)
        return ok and result
      end, name, id, "A Title")
      expect.equal({ name, id, accepted or false }, { name, id, false })
    end
  end
  expect.equal(nvim:listed_ids(), { "inside" })
  expect.equal(files.read(outside), before)
end)

case("a save_id that is not a plain file name is refused, and the user is told", function(t)
  local nvim = t:start()
  nvim:open_chat()
  nvim:call("Probe.chat().opts.save_id = '../escaped'")
  nvim:say("Hello")
  nvim:wait_for_notification("../escaped")
  expect.equal(files.exists(t.store.dir .. "/escaped.json"), false)
end)

case("arguments of the wrong type do not end Neovim, also in a coroutine", function(t)
  t.store:add({ save_id = "a" })
  local nvim = t:start()
  nvim:call(function()
    local function misuse()
      for _, name in ipairs({ "load_chat", "delete_chat", "duplicate_chat", "rename_chat", "find_project_root" }) do
        pcall(Probe.history()[name], {}, print)
        pcall(Probe.history()[name], true)
      end
    end
    coroutine.wrap(misuse)()
    misuse()
  end)
  expect.equal(nvim:listed_ids(), { "a" })
end)

case("a panic in Rust is a message, also in a coroutine, and saving goes on", function(t)
  local nvim = t:start()
  local messages = nvim:call(function()
    local panic = require("codecompanion._extensions.history.native").load().panic
    return { (select(2, panic())), (select(2, coroutine.wrap(panic)())) }
  end)
  local message = "internal error, please report it: a panic was asked for"
  expect.equal(messages, { message, message })
  local id = nvim:chat("Still here")
  expect.equal(t.store:ids(), { id })
end)

case("load_chat gives the same, whether or not the index has read the file", function(t)
  local nvim = t:start()
  local function load(id)
    return nvim:call("return vim.inspect((Probe.history().load_chat(...)))", id)
  end
  local said = '"messages":[{"role":"user","content":"caf\\u00e9\\n","opts":{},"n":[-1,0.5,[]]%s}]'
  for id, texts in pairs({
    copy = { '\239\187\191{"save_id":"other",' .. said:format("") .. "}", "{" .. said:format("") .. "}" },
    nulls = {
      '{"title":null,"settings":{"stop":null},' .. said:format(',"tools":null') .. "}",
      '{"settings":{"stop":null},' .. said:format("") .. "}",
    },
    empty = { '{"messages":{}}', '{"messages":[]}' },
  }) do
    local expected = vim.tbl_extend("force", vim.json.decode(texts[2]), { save_id = id })
    files.write(t.store:path(id), texts[1])
    expect.equal(load(id), vim.inspect(expected))
    nvim.history.flush()
    expect.equal(load(id), vim.inspect(expected))
  end
  files.write(t.store:path("copy"), '{"history":{"format":2},' .. said:format("") .. "}")
  expect.equal(load("copy"), "nil")
  nvim:wait_for_notification("format 2")
end)

case("the first use may come from a coroutine that is then collected", function(t)
  t.store:add({ save_id = "a" })
  local nvim = t:start()
  nvim:call(function()
    coroutine.wrap(Probe.history().get_chats)()
    collectgarbage()
    collectgarbage()
  end)
  nvim:restore("a")
  nvim:say("Go on")
  expect.equal(t.store:wait_for("Reply 2.").save_id, "a")
  nvim:quit()
end)

case("a save_filter that throws does not cost the chat", function(t)
  local nvim = t:start({
    history = {
      save_filter = function()
        error("a mistake in the filter", 0)
      end,
    },
  })
  local id = nvim:chat("Hello")
  nvim:wait_for_notification("a mistake in the filter")
  expect.equal(t.store:ids(), { id })
end)
