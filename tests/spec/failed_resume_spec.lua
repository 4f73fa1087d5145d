-- A chat that cannot return to its agent's session: who is blamed, what the agent is told, and what the file keeps.

local agent = require("harness.agent")
local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")

local REAL = { needs = { "real-host" } }
-- Older hosts hold the editor until the agent has answered.
local REAL_19 = { needs = { "real-host", "host-19" } }

---Has a turn with an agent, and starts again with one of this ability.
---@return Editor nvim
---@return string save_id
---@return string session
local function restart_with(t, ability)
  local nvim = t:start(agent.options(t, "loads"))
  local id = agent.chat(nvim)
  nvim = t:restart(nvim, agent.options(t, ability))
  agent.take_record(t)
  return nvim, id, assert(t.store:read(id).history.acp_session)
end

---@return string text Of the last prompt that the agent got.
---@return string session
local function last_prompt(t)
  local record = agent.take_record(t)
  local params = record[#record].params
  return vim
    .iter(params.prompt)
    :map(function(block)
      return block.text
    end)
    :join("\n"),
    params.sessionId
end

local function stored_session(t, nvim, id)
  nvim.history.flush()
  return t.store:read(id).history.acp_session
end

for ability, notice in pairs({
  refuses = "The agent no longer has this chat's session. ",
  cannot = "The agent cannot load this chat's session (it loads no sessions)",
}) do
  case(("a chat that goes on in a new session (%s) keeps the old one's id"):format(ability), REAL, function(t)
    local nvim, id, session = restart_with(t, ability)
    nvim:restore(id)
    nvim:wait_for_notification(notice)
    nvim:draft("Who")
    nvim = t:restart(nvim)
    expect.equal(stored_session(t, nvim, id), session)

    nvim:restore(id)
    nvim:say("am I?")
    local _, new_session = last_prompt(t)
    expect.differs(new_session, session)
    nvim = t:restart(nvim, agent.options(t, "loads"))
    nvim:restore(id)
    nvim:say("And now?")
    expect.equal({ last_prompt(t) }, { "And now?", new_session })
    expect.equal(stored_session(t, nvim, id), new_session)
    local marks = vim.iter(t.store:read(id).messages):map(function(message)
      return message._meta.sent_to
    end)
    expect.equal(marks:totable(), { { adapter = "scripted", id = session } })
  end)
end

case("a prompt that the new session fails does not move the chat to it", REAL_19, function(t)
  local nvim, id, session = restart_with(t, "refuses")
  nvim:restore(id)
  nvim:say("Fail")
  expect.equal(stored_session(t, nvim, id), session)
  nvim:say("Who am I?")
  expect.contains(last_prompt(t), "My name is Ada")
end)

case("when the fault is ours we say so, and the session later hears what it has missed", REAL, function(t)
  local nvim = t:start(agent.options(t, "loads"))
  local id = agent.chat(nvim)
  nvim:say("Your options?")
  nvim = t:restart(nvim)
  local before = t.store:read(id).history
  agent.start_unseen(nvim)
  nvim:restore(id)
  nvim:say("I live in Oslo")
  expect.contains(last_prompt(t), "My name is Ada")
  nvim:say("By the fjord")
  expect.equal(last_prompt(t), "By the fjord")
  expect.equal(#nvim:warnings(), 2)
  expect.contains(nvim:warnings()[1], "The fault is codecompanion-history's, not the agent's")
  expect.contains(nvim:warnings()[2], "codecompanion-history cannot record an agent's edits")

  nvim = t:restart(nvim)
  expect.fields(t.store:read(id).history, { acp_session = before.acp_session, acp_options = before.acp_options })
  nvim:restore(id)
  nvim:say("Where do I live?")
  local prompt, session = last_prompt(t)
  expect.contains(prompt, "I live in Oslo")
  expect.contains(prompt, "By the fjord")
  expect.lacks(prompt, "My name is Ada")
  expect.equal({ session, nvim:warnings() }, { before.acp_session, {} })

  nvim = t:restart(nvim)
  nvim:restore(id)
  nvim:say("Thanks")
  expect.equal({ last_prompt(t) }, { "Thanks", session })
end)

case("a prompt stays unsent while the agent is slow to load, and then goes to the session", REAL_19, function(t)
  local nvim, id, session = restart_with(t, "stalls")
  nvim:restore(id)
  require("harness.wait")("the request", function()
    return vim.uv.fs_stat(t.dir .. "/record") and files.read(t.dir .. "/record"):find("session/load", 1, true)
  end)
  nvim:call("Probe.chat().adapter.defaults.timeout = 1")
  nvim:submit("Who am I?")
  nvim:wait_for_notification("Nothing was sent: the agent is still loading")
  expect.equal(stored_session(t, nvim, id), session)
  files.write(t.dir .. "/go", "")
  nvim:wait_for_event("CodeCompanionACPSessionPost")
  nvim:keys("<CR>")
  nvim:wait_for_event("CodeCompanionChatDone")
  expect.equal({ last_prompt(t) }, { "Who am I?", session })
end)

case("an agent that ends while it loads does not cost the chat its session", REAL_19, function(t)
  local nvim, id, session = restart_with(t, "dies")
  nvim:restore(id)
  nvim:wait_for_notification("The agent ended while it was loading")
  nvim:draft("Who am I?")
  nvim:quit()
  expect.fields(t.store:read(id).history, { acp_session = session, draft = "Who am I?" })
end)

for how, begin in pairs({
  restored = function(t)
    local nvim, id = restart_with(t, "loads")
    nvim:restore(id)
    return nvim
  end,
  new = function(t)
    local nvim = t:start(agent.options(t, "loads"))
    agent.chat(nvim)
    return nvim
  end,
}) do
  case(
    ("an agent that is started anew in the middle of a %s chat returns to the session"):format(how),
    REAL_19,
    function(t)
      local nvim = begin(t)
      nvim:say("Goodbye")
      local _, session = last_prompt(t)
      nvim:wait("the agent to end", "return Probe.chat().acp_connection.session_id == nil")
      nvim:say("And now?")
      expect.equal({ last_prompt(t) }, { "And now?", session })
    end
  )
end

case("a session that was refused only for a while is returned to, and hears what it has missed", REAL, function(t)
  local nvim = t:start(agent.options(t, "loads"))
  local id = agent.chat(nvim)
  nvim:say("I keep bees")
  local _, session = last_prompt(t)
  nvim = t:restart(nvim, agent.options(t, "refuses"))
  nvim:restore(id)
  nvim:say("I live in Oslo")
  nvim = t:restart(nvim, agent.options(t, "loads"))
  nvim:restore(id)
  nvim:say("Where do I live?")
  local prompt, returned_to = last_prompt(t)
  expect.contains(prompt, "I live in Oslo")
  expect.lacks(prompt, "I keep bees")
  expect.equal({ returned_to, stored_session(t, nvim, id), nvim:warnings() }, { session, session, {} })
end)

case("the transcript is sent again after the prompt that carried it is stopped", REAL_19, function(t)
  local nvim, id = restart_with(t, "refuses")
  nvim:restore(id)
  nvim:submit("Think")
  nvim:wait_for_screen("Thinking")
  nvim:call("Probe.chat():stop()")
  nvim:wait_for_event("CodeCompanionChatDone")
  nvim:say("Who am I?")
  expect.contains(last_prompt(t), "My name is Ada")
end)

case("a fork whose agent dies on its first prompt is still told what was said", REAL_19, function(t)
  local nvim, id = restart_with(t, "loads")
  local fork = nvim.history.fork_chat(id)
  nvim:restore(fork)
  nvim:say("Die")
  nvim = t:restart(nvim)
  nvim:restore(fork)
  nvim:say("Who am I?")
  expect.contains(last_prompt(t), "My name is Ada")
end)

local function switch(nvim, adapter)
  nvim:call("require('codecompanion._extensions.history.host.compat.calls').change_adapter(Probe.chat(), ...)", adapter)
  nvim:settle()
end

for _, other in ipairs({ "second", "mock" }) do
  case(("a chat that goes to the adapter %s and back returns to its first session"):format(other), REAL_19, function(t)
    local options = agent.options(t, "loads")
    options.host.adapters.acp.second = function()
      return vim.tbl_extend("force", require("codecompanion.config").adapters.acp.agent(), { name = "second" })
    end
    local nvim = t:start(options)
    local id = agent.chat(nvim)
    local _, session = last_prompt(t)
    switch(nvim, other)
    nvim:say("I live in Oslo")
    expect.differs(stored_session(t, nvim, id), session)
    expect.contains(files.read(t.store:path(id)), session)
    switch(nvim, "agent")
    nvim:say("Where do I live?")
    local prompt, returned_to = last_prompt(t)
    expect.contains(prompt, "I live in Oslo")
    expect.lacks(prompt, "My name is Ada")
    expect.equal({ returned_to, stored_session(t, nvim, id), nvim:warnings() }, { session, session, {} })
  end)
end

case("a chat returns to its session although another plugin runs the event loop as it opens", REAL, function(t)
  local nvim, id, session = restart_with(t, "loads")
  nvim:command("autocmd FileType codecompanion lua vim.wait(1)")
  nvim:restore(id)
  nvim:say("Who am I?")
  expect.equal({ { last_prompt(t) }, nvim:warnings() }, { { "Who am I?", session }, {} })
  agent.chat(nvim)
  expect.equal(nvim:warnings(), {})
end)

case("the host hears of the tokens and the sub-agents that an agent reports as it loads", REAL_19, function(t)
  local nvim, id = restart_with(t, "reports")
  nvim:restore(id)
  nvim:wait("the tokens", "return Probe.chat().tokens == 4242")
  if nvim:call("return Probe.chat().acp_connection.subagents ~= nil") then
    nvim:say("Ask the helper")
    expect.contains(nvim:buffer_text(), "The helper reads.")
  end
end)

case("a chat whose adapter has been renamed returns to its session once that is chosen", REAL_19, function(t)
  local nvim, id, session = restart_with(t, "loads")
  local options = agent.options(t, "loads")
  options.host.adapters.acp = { renamed = options.host.adapters.acp.agent }
  nvim = t:restart(nvim, options)
  nvim:restore(id)
  switch(nvim, "renamed")
  nvim:say("Who am I?")
  expect.equal({ last_prompt(t) }, { "Who am I?", session })
end)
