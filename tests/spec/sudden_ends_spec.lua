-- The terminal closes, or the editor is killed, with text that has not been sent or has not all come in.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")
local transcript = require("harness.transcript")
local wait = require("harness.wait")

local function start_reply(t, nvim)
  t.llm.chat:reply({ text = "First half.Never comes", hold = "midway" })
  nvim:submit("Two")
  nvim:wait_for_screen("First half.")
end

for _, signal in ipairs({ "sighup", "sigterm" }) do
  case(signal .. " keeps the half-typed prompt", function(t)
    local nvim = t:start()
    local id = nvim:chat("One")
    nvim:keys("GoStill typing")
    nvim:wait_for_screen("Still typing")
    nvim:kill(signal)
    expect.equal(t.store:read(id).history.draft, "Still typing")
  end)

  case(signal .. " does not erase a draft that was saved", function(t)
    t.store:add({ save_id = "1", history = { format = 1, draft = "From yesterday" } })
    local nvim = t:start()
    nvim:restore("1")
    nvim:kill(signal)
    expect.equal(t.store:read("1").history.draft, "From yesterday")
  end)

  case(signal .. " keeps the part of a reply that had come in", function(t)
    local nvim = t:start()
    local id = nvim:chat("One")
    start_reply(t, nvim)
    nvim:kill(signal)
    expect.equal(vim.list_slice(transcript(t.store:read(id)), 3), { "user: Two", "llm: First half." })
  end)
end

---Waits, without asking the editor anything, until some file of the profile holds `text`.
local function wait_on_disk(t, text)
  wait(text .. " to be on disk", function()
    local paths = vim.fn.glob(t:environment().HOME .. "/**/*.{json,unsent}", false, true)
    return vim.iter(paths):any(function(path)
      local is_read, content = pcall(files.read, path)
      return is_read and content:find(text, 1, true) ~= nil
    end)
  end)
end

for size, padding in pairs({ short = 1, long = 2e6 }) do
  local function start(t)
    local nvim = t:start()
    nvim:open_chat()
    nvim:call("Probe.chat():add_message({ role = 'user', content = ('x'):rep(...) }, { visible = false })", padding)
    nvim:say("One")
    nvim.history.flush()
    return nvim, nvim:save_id()
  end

  case("kill -9 spares the draft of a " .. size .. " chat", function(t)
    local nvim, id = start(t)
    local before = files.read(t.store:path(id))
    nvim:draft("Half a thought")
    wait_on_disk(t, "Half a thought")
    nvim:kill()
    -- A long chat is not rewritten for it.
    expect.equal(files.read(t.store:path(id)) == before, size == "long")
    nvim = t:start()
    nvim:restore(id)
    expect.contains(nvim:buffer_text(), "Half a thought")
    expect.equal(nvim:listed_ids(), { id })
  end)

  case("kill -9 spares the reply coming into a " .. size .. " chat", function(t)
    local nvim, id = start(t)
    start_reply(t, nvim)
    wait_on_disk(t, "First half.")
    nvim:kill()
    expect.equal(t:start():listed_ids(), { id })
    local said = transcript(t.store:read(id))
    expect.equal(vim.list_slice(said, #said - 2), { "llm: Reply 1.", "user: Two", "llm: First half." })
  end)
end

case("no timer runs once the draft is saved", function(t)
  local nvim = t:start()
  nvim:chat("One")
  nvim:draft("Half a thought")
  t.store:wait_for("Half a thought")
  nvim:wait("every timer to end", function()
    local running = 0
    vim.uv.walk(function(handle)
      running = running + (handle:get_type() == "timer" and handle:is_active() and 1 or 0)
    end)
    return running == 0
  end)
end)
