-- Titles: when one is asked for, from what, and which chat gets the answer.

local case = require("harness").case
local expect = require("harness.expect")

local function start(t, options, more)
  local history = { auto_generate_title = true, title_generation_opts = options }
  return t:start(vim.tbl_deep_extend("force", { history = history }, more or {}))
end

local function wait_for_title(nvim, title)
  nvim:wait("the title " .. title, "return Probe.chat().opts.title == ...", title)
end

local function stored_title(t, nvim, id)
  nvim.history.flush()
  return t.store:read(id).title
end

---Starts a chat whose title is held back.
---@return string id
---@return fun() release lets the answer come, and waits until the plugin has read it
local function with_late_title(t)
  local nvim = start(t, {
    format_title = function(title)
      vim.g.answered = true
      return title
    end,
  })
  t.llm.background:reply({ text = "Late Title", hold = true })
  local id = nvim:chat("First question")
  return nvim,
    id,
    function()
      t.llm.background:wait_for(1).release()
      nvim:wait("the answer", "return vim.g.answered")
      nvim.history.flush()
    end
end

case("a local title stands until the LLM's comes", function(t)
  local nvim, id, release = with_late_title(t)
  expect.equal({ nvim:buffer_name(), t.store:read(id).title }, { "✨ First question", "First question" })
  release()
  expect.equal({ nvim:buffer_name(), t.store:read(id).title }, { "✨ Late Title", "Late Title" })
  local events = nvim:events("CodeCompanionHistoryTitleSet")
  expect.equal(events[#events], { bufnr = nvim:bufnr(), title = "Late Title" })
  expect.equal(nvim:call("return Probe.chat().title"), "Late Title")
  nvim:say("Second question")
  nvim.history.flush()
  expect.equal(#t.llm.background.requests, 1)
end)

for _, adapter in ipairs({ "mock", "anthropic", "openai_responses", "ollama" }) do
  local needs = adapter ~= "mock" and { "real-host" } or {}
  case("a title and a summary come through " .. adapter .. ", which is left as it was", { needs = needs }, function(t)
    local nvim = start(t)
    t.llm.background:reply('<think>Hm.</think>\n"**Clock Reading**"', "# Summary")
    nvim:open_chat("adapter=" .. adapter .. " model=mock-large")
    nvim:say("@{clock} What time is it?")
    wait_for_title(nvim, "Clock Reading")
    nvim.history.generate_summary()
    expect.equal(nvim:wait_for_event("CodeCompanionHistorySummarySaved").summary.content, "# Summary")
    for _, request in ipairs(t.llm.background.requests) do
      expect.contains(request.path, "/" .. adapter .. "/")
      expect.equal({ request.body.model, request.body.tools, request.body.stream_options }, { "mock-large" })
    end
    nvim:say("Thanks")
    expect.fields(t.llm.chat:wait_for(2).body, { model = "mock-large", stream = true })
  end)
end

case("the LLM sees what was typed, cut short, and nothing attached", function(t)
  local nvim = start(t, { adapter = "other", model = "other-large", prompt = "Name it." })
  nvim:open_chat()
  nvim:attach("<file>a</file>", "An attachment")
  nvim:say(("語"):rep(1200))
  local request = t.llm.background:wait_for(1)
  expect.equal({ request.path, request.body.model }, { "/other/v1/chat/completions", "other-large" })
  expect.equal(request.body.messages[1].content, "Name it.")
  expect.contains(request.text, "User: " .. ("語"):rep(1000) .. " [truncated]")
  expect.lacks(request.text, "An attachment")
  expect.lacks(request.text, "terse assistant")
  nvim:say("Again")
  expect.equal(t.llm.chat:last().body.model, "mock-small")
end)

case("format_title sees real titles only", function(t)
  local nvim = start(t, {
    format_title = function(title)
      vim.g.seen = (vim.g.seen or "") .. title
      return title:upper()
    end,
  })
  nvim:chat("Hello")
  wait_for_title(nvim, "SCRIPTED TITLE")
  expect.equal(nvim:call("return vim.g.seen"), "Scripted Title")
end)

case("refreshes come every N prompts up to the limit, which survives a restore", function(t)
  local nvim = start(t, { refresh_every_n_prompts = 2, max_refreshes = 2 })
  t.llm.background:reply("First", "Second", "Third")
  local id = nvim:chat("One")
  wait_for_title(nvim, "First")
  t.llm.chat:reply({ tool_calls = { { name = "clock" } } })
  nvim:say("@{clock} Two")
  wait_for_title(nvim, "Second")
  expect.contains(t.llm.background:last().text, '"First"')
  expect.contains(t.llm.background:last().text, "Reply 1.")

  nvim = t:restart(nvim)
  nvim:restore(id)
  nvim:say("Three")
  nvim:say("Four")
  wait_for_title(nvim, "Third")
  nvim:say("Five")
  nvim:say("Six")
  nvim:quit()
  expect.equal({ #t.llm.background.requests, t.store:read(id).title_refresh_count }, { 3, 2 })
end)

for how, set in pairs({
  ["chat.opts.title"] = "Probe.chat().opts.title = 'Mine'",
  ["the host's set_title"] = "Probe.chat():set_title('Mine')",
  ["the rename command"] = "vim.cmd('CodeCompanionHistory rename Mine')",
}) do
  case("a title from " .. how .. " is never replaced, and no request is sent", function(t)
    local nvim = start(t, { refresh_every_n_prompts = 1 })
    nvim:open_chat()
    nvim:call(set)
    nvim:say("One")
    local id = nvim:save_id()
    nvim = t:restart(nvim)
    nvim:restore(id)
    nvim:say("Two")
    expect.equal(
      { stored_title(t, nvim, id), nvim:buffer_name(), #t.llm.background.requests },
      { "Mine", "✨ Mine", 0 }
    )
  end)
end

case("a host that makes titles itself is left to it", { needs = { "real-host" } }, function(t)
  local nvim = start(t, nil, { host = { interactions = { background = { chat = { opts = { enabled = true } } } } } })
  t.llm.background:reply("The Host's Title")
  local id = nvim:chat("Hello")
  wait_for_title(nvim, "The Host's Title")
  expect.equal({ stored_title(t, nvim, id), #t.llm.background.requests }, { "The Host's Title", 1 })
end)

case("regenerate_title replaces even the user's title", function(t)
  local nvim = t:start()
  local id = nvim:chat("Hello")
  nvim.history.rename_chat(id, "Mine")
  nvim.history.regenerate_title()
  wait_for_title(nvim, "Scripted Title")
  expect.equal(stored_title(t, nvim, id), "Scripted Title")
end)

case("a late title goes to the cleared chat, not to the new one in its buffer", function(t)
  local nvim, id, release = with_late_title(t)
  nvim:keys("gx")
  nvim:wait_for_event("CodeCompanionChatCleared")
  release()
  expect.equal({ t.store:read(id).title, nvim:call("return Probe.chat().opts.title") }, { "Late Title" })
end)

case("a late title is stored though the buffer has closed", function(t)
  local nvim, id, release = with_late_title(t)
  nvim:call("Probe.chat():close()")
  release()
  expect.equal(t.store:read(id).title, "Late Title")
end)

for state, prepare in pairs({ open = "", closed = "Probe.chat():close()" }) do
  case("a late title does not undo a rename of a chat that is " .. state, function(t)
    local nvim, id, release = with_late_title(t)
    nvim:call(prepare)
    nvim.history.rename_chat(id, "Mine")
    release()
    expect.equal(t.store:read(id).title, "Mine")
  end)

  case("a late title does not bring back a deleted chat that is " .. state, function(t)
    local nvim, id, release = with_late_title(t)
    nvim:call(prepare)
    nvim.history.delete_chat(id)
    release()
    expect.equal(nvim:warnings(), {})
    nvim:quit()
    expect.equal(t.store:ids(), {})
  end)
end
