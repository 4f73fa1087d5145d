-- When a chat is written, and when it is not.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")
local transcript = require("harness.transcript")

---Changes the chat without any of the host's events, so that only the next trigger can save it.
local function add_silently(nvim, content)
  nvim:call("Probe.chat():add_message({ role = 'user', content = ... })", content)
end

case("a prompt is saved before its reply comes", function(t)
  local nvim = t:start()
  nvim:open_chat()
  nvim:submit_unanswered(t.llm, "Slow question")
  expect.equal(transcript(t.store:wait_for("Slow question")), { "user: Slow question" })
end)

case("a reply is saved when it is complete", function(t)
  local nvim = t:start()
  nvim:open_chat()
  nvim:say("Hello")
  expect.equal(transcript(t.store:wait_for("Reply 1.")), { "user: Hello", "llm: Reply 1." })
end)

case("a tool result is saved before the LLM has answered it", function(t)
  local nvim = t:start()
  t.llm.chat:reply({ tool_calls = { { name = "clock", id = "call-1" } } }, { hold = true })
  nvim:open_chat()
  nvim:submit("@{clock} What time is it?")
  local messages = t.store:wait_for('"12:34"').messages
  expect.equal(messages[#messages].tools.call_id, "call-1")
end)

case("a prompt that the provider refused is kept", function(t)
  local nvim = t:start()
  t.llm.chat:reply({ status = 400 })
  local id = nvim:chat("Too long a question")
  expect.equal(transcript(t.store:read(id)), { "user: Too long a question" })
end)

for trigger, keys in pairs({ ["stopping a reply"] = "q", ["closing the chat"] = "<C-c>", ["quitting"] = ":qall!<CR>" }) do
  -- Host v18 throws when a chat is closed during a request.
  case(trigger .. " saves", { needs = { keys == "<C-c>" and "host-19" or nil } }, function(t)
    local nvim = t:start()
    nvim:open_chat()
    nvim:submit_unanswered(t.llm, "Hello")
    t.store:wait_for("Hello")
    add_silently(nvim, "A late addition")
    nvim:keys(keys)
    if trigger == "quitting" then
      nvim:wait_for_exit()
    end
    expect.equal(transcript(t.store:wait_for("A late addition")), { "user: Hello", "user: A late addition" })
  end)
end

case("quitting saves every open chat", function(t)
  local nvim = t:start()
  local first = nvim:chat("One")
  add_silently(nvim, "More of one")
  local second = nvim:chat("Two")
  add_silently(nvim, "More of two")
  nvim:quit()
  expect.equal(transcript(t.store:read(first))[3], "user: More of one")
  expect.equal(transcript(t.store:read(second))[3], "user: More of two")
end)

case("a chat whose buffer was wiped stays saved", function(t)
  local nvim = t:start()
  local id = nvim:chat("Hello")
  nvim:command("bwipeout!")
  nvim:quit()
  expect.equal(transcript(t.store:read(id)), { "user: Hello", "llm: Reply 1." })
end)

case("a chat in which nothing was said is not written", function(t)
  local nvim = t:start({ host = { interactions = { chat = { tools = { opts = { default_tools = { "clock" } } } } } } })
  nvim:open_chat()
  nvim:keys("<C-c>")
  nvim:open_chat()
  nvim:quit()
  expect.equal(t.store:ids(), {})
end)

case("a hidden chat is not written", { needs = { "host-19" } }, function(t)
  local nvim = t:start()
  nvim:call(function()
    require("codecompanion").chat({ hidden = true, user_prompt = "Asked by another plugin" })
  end)
  nvim:wait_for_event("CodeCompanionChatDone")
  nvim:quit()
  expect.contains(t.llm.chat:last().text, "Asked by another plugin")
  expect.equal(t.store:ids(), {})
end)

case("opening and closing an old chat leaves its file and its place in the list", function(t)
  local old = t.store:add({ save_id = "old" })
  local before = files.read(t.store:path("old"))
  local nvim = t:start()
  nvim:restore("old")
  nvim:keys("<C-c>")
  nvim:restore("old")
  nvim = t:restart(nvim)
  expect.equal(files.read(t.store:path("old")), before)
  expect.equal(nvim.history.get_chats().old.updated_at, old.updated_at)
end)

case("an unchanged chat is not written again", function(t)
  local nvim = t:start()
  local path = t.store:path(nvim:chat("Hello"))
  local before = vim.uv.fs_stat(path)
  nvim:keys("<C-c>")
  nvim:quit()
  expect.fields(vim.uv.fs_stat(path), { ino = before.ino, mtime = before.mtime })
end)

case("continuing an old chat updates its file and its date", function(t)
  local started = os.time()
  t.store:add({ save_id = "old" })
  local nvim = t:start()
  nvim:restore("old")
  nvim:say("Go on")
  expect.equal(nvim:listed_ids(), { "old" })
  expect.equal(t.store:read("old").updated_at >= started, true)
end)

case("chats made in the same second get a file each", function(t)
  local function freeze_the_clock()
    local real_time = os.time
    rawset(os, "time", function(date)
      return date and real_time(date) or 1800000000
    end)
  end
  local editors = { t:start({ before = freeze_the_clock }), t:start({ before = freeze_the_clock }) }
  for _, nvim in ipairs(editors) do
    nvim:call(function()
      for number = 1, 3 do
        require("codecompanion").chat({ user_prompt = "Question " .. number })
      end
    end)
  end
  for _, nvim in ipairs(editors) do
    nvim:wait_for_event("CodeCompanionChatDone", 3)
    nvim:quit()
  end
  expect.equal(#t.store:ids(), 6)
  expect.equal(vim.tbl_count(t.store:index()), 6)
end)

case("auto_save = false writes nothing", function(t)
  local nvim = t:start({ history = { auto_save = false } })
  nvim:chat("Closed")
  nvim:keys("<C-c>")
  nvim:chat("Left open")
  nvim:quit()
  expect.equal(t.store:ids(), {})
end)

for how, keys in pairs({ sc = "sc", [":CodeCompanionHistory save"] = ":CodeCompanionHistory save<CR>" }) do
  case(how .. " saves by hand and says so", function(t)
    local nvim = t:start({ history = { auto_save = false } })
    local id = nvim:chat("Keep this")
    nvim:keys(keys)
    nvim:wait_for_notification("saved")
    expect.equal(transcript(t.store:read(id)), { "user: Keep this", "llm: Reply 1." })
  end)
end

case("save_filter decides what autosave keeps, but not what the user saves by hand", function(t)
  local nvim = t:start({
    history = {
      save_filter = function(chat)
        return chat.adapter.name == "mock"
      end,
    },
  })
  local kept = nvim:chat("Kept")
  nvim:open_chat("adapter=other")
  nvim:say("Left out")
  expect.equal(nvim:listed_ids(), { kept })
  nvim:keys("sc")
  expect.equal(t.store:wait_for("Left out").adapter, "other")
end)
