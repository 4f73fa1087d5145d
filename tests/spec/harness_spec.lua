-- The harness itself: a suite that cannot fail, or an LLM that the host misreads, would prove nothing.

local case = require("harness").case
local expect = require("harness.expect")

local HOST_ONLY = { history = false }

---Runs `action`, which must fail, and then takes the broken Neovim out of the case's final check.
local function failure_of(t, action)
  local ok, err = pcall(action)
  expect.equal(ok, false)
  table.remove(t.editors):close()
  return err
end

case("a Lua error in a callback fails the case", { scope = "neovims" }, function(t)
  local nvim = t:start(HOST_ONLY)
  nvim:call(function()
    vim.o.cmdheight = 20
    vim.schedule(function()
      error("broken callback")
    end)
  end)
  nvim:wait_for_screen("broken callback")
  local err = failure_of(t, function()
    t:check_editors()
  end)
  expect.contains(err, "broken callback")
end)

case("a prompt fails the case instead of hanging it", { scope = "neovims" }, function(t)
  local nvim = t:start(HOST_ONLY)
  nvim:keys(':echo "one\\ntwo"<CR>')
  local err = failure_of(t, function()
    nvim:settle()
  end)
  expect.contains(err, "stuck at a prompt")
end)

case("a busy Neovim takes <C-c> in its turn, before the next request", { scope = "neovims" }, function(t)
  local nvim = t:start(HOST_ONLY)
  nvim:call(function()
    vim.g.pressed, vim.g.is_busy = "", true
    for _, key in ipairs({ "a", "b", "<C-c>" }) do
      vim.keymap.set("n", key, function()
        vim.g.pressed = vim.g.pressed .. key
      end)
    end
    local function keep_busy()
      if vim.g.is_busy then
        vim.schedule(keep_busy)
      end
    end
    keep_busy()
  end)
  nvim:keys("a<C-c>b<C-c>")
  expect.equal(nvim:call("vim.g.is_busy = false return vim.g.pressed"), "a<C-c>b<C-c>")
end)

case("an empty object is not an empty list", { scope = "once" }, function()
  expect.equal(pcall(expect.equal, { schema = vim.empty_dict() }, { schema = {} }), false)
end)

case("a held reply shows its first half until it is released", function(t)
  local nvim = t:start(HOST_ONLY)
  t.llm.chat:reply({ text = "first-half other-half", hold = "midway" })
  nvim:open_chat()
  nvim:submit("Hello")
  expect.lacks(nvim:wait_for_screen("first-half"), "other-half")
  t.llm.chat:last().release()
  nvim:wait_for_screen("first-half other-half")
end)

case("a scripted HTTP error reaches the user", function(t)
  local nvim = t:start(HOST_ONLY)
  t.llm.chat:reply({ status = 400, text = "Quota used up" })
  nvim:open_chat()
  nvim:submit("Hello")
  expect.equal(nvim:wait_for_notification("Error").level, vim.log.levels.ERROR)
end)

for _, adapter in ipairs({ "mock", "anthropic", "openai_responses", "ollama" }) do
  local opts = { needs = adapter ~= "mock" and { "real-host" } or nil }

  case(("the %s adapter reads streamed text and tool calls"):format(adapter), opts, function(t)
    local nvim = t:start(HOST_ONLY)
    local call = { name = "weather", arguments = { city = "Oslo" } }
    t.llm.chat:reply({ reasoning = "Hmm.", tool_calls = { call } }, "Take an umbrella ☔")
    nvim:open_chat("adapter=" .. adapter)
    nvim:say("@{weather} How is Oslo?")
    expect.contains(t.llm.chat:last().raw, "Rain in Oslo")
    expect.contains(nvim:screen(), "Take an umbrella ☔")
  end)

  local recent = adapter == "anthropic" and { needs = { "real-host", "host-19" } }
  case(("the %s adapter reads a background reply"):format(adapter), recent or opts, function(t)
    local nvim = t:start(HOST_ONLY)
    t.llm.background:reply("A Title")
    nvim:call(function(name)
      local background = require("codecompanion.interactions.background")
      background.new({ adapter = require("codecompanion.adapters").resolve(name) }):ask({
        { role = "user", content = "Name this chat" },
      }, {
        on_done = function(result)
          vim.g.answer = result.output.content
        end,
      })
    end, adapter)
    expect.equal(nvim:wait("the answer", "return vim.g.answer"), "A Title")
  end)
end

case("a module that has changed is not taken from the cache of compiled ones", { scope = "neovims" }, function(t)
  for _, value in ipairs({ "old", "new" }) do
    t:write("lua/changing.lua", ("return %q"):format(value))
    expect.equal(t:start(HOST_ONLY):call("vim.opt.rtp:append(...) return (require('changing'))", t.project), value)
  end
end)
