-- What only hosts after 19.22 have, on the layer that imitates v20.

local agent = require("harness.agent")
local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")
local secrets = require("harness.secrets")
local transcript = require("harness.transcript")
local wait = require("harness.wait")

local EVERY_HOST = { needs = { "every-host" } }
local SPLIT = { on = "v20", host = { display = { chat = { input = { layout = "split" } } } } }
local SESSIONS = "require('codecompanion.interactions.chat.sessions')"

local function chat_text(nvim)
  return nvim:call("return table.concat(vim.api.nvim_buf_get_lines(Probe.chat().bufnr, 0, -1, true), '\\n')")
end

case("a draft in the split input is saved, and comes back there", EVERY_HOST, function(t)
  local nvim = t:start(SPLIT)
  local id = nvim:chat("@{clock} One")
  nvim:draft("Half a thought")
  nvim = t:restart(nvim)
  nvim:restore(id)
  expect.equal(nvim:buffer_text(), "> Context:\n> - <tool>clock</tool>\n\nHalf a thought")
  expect.lacks(chat_text(nvim), "Half a thought")
  nvim:keys("<CR>")
  local request = t.llm.chat:wait_for(2)
  expect.equal(transcript(request.body), { "user: the clock tool One", "assistant: Reply 1.", "user: Half a thought" })
  expect.equal({ #request.body.tools, nvim:warnings() }, { 1, {} })
end)

case("a line of context that was deleted in the split input stays deleted", EVERY_HOST, function(t)
  local nvim = t:start(SPLIT)
  local id = nvim:chat("@{clock} @{weather} One")
  nvim:command("global/<tool>clock/delete")
  nvim = t:restart(nvim)
  nvim:restore(id)
  expect.equal(nvim:buffer_text(), "> Context:\n> - <tool>weather</tool>\n\n")
  nvim:say("Two")
  local tools = t.llm.chat:last().body.tools
  expect.equal({ #tools, tools[1]["function"].name }, { 1, "weather" })
end)

case("`u` takes neither the context nor the draft out of a restored split input", EVERY_HOST, function(t)
  local nvim = t:start(SPLIT)
  local id = nvim:chat("@{clock} One")
  nvim:draft("Half a thought")
  nvim = t:restart(nvim)
  nvim:restore(id)
  nvim:keys("u")
  expect.equal(nvim:buffer_text(), "> Context:\n> - <tool>clock</tool>\n\nHalf a thought")
end)

case("the health check passes in the split layout", EVERY_HOST, function(t)
  local nvim = t:start(SPLIT)
  nvim:command("checkhealth codecompanion-history")
  expect.contains(nvim:buffer_text(), "OK A scripted agent returned to its session")
  expect.lacks(nvim:buffer_text(), "ADVICE")
end)

case("a prompt queued in the split input is kept, above what is being typed", EVERY_HOST, function(t)
  local nvim = t:start(SPLIT)
  nvim:open_chat()
  nvim:submit_unanswered(t.llm, "One")
  nvim:submit("Queued")
  nvim:draft("Typed")
  local id = nvim:save_id()
  nvim:quit()
  expect.equal(t.store:read(id).history.draft, "Queued\n\nTyped")
end)

case("a prompt queued during a turn is kept as the draft", { needs = { "real-host", "host-19" } }, function(t)
  local nvim = t:start()
  nvim:open_chat()
  nvim:submit_unanswered(t.llm, "One")
  nvim:call("Probe.chat():btw('By the way')")
  local id = nvim:save_id()
  nvim:quit()
  expect.equal(t.store:read(id).history.draft, "By the way")
end)

case("in the split layout a fork ends at the message under the cursor", EVERY_HOST, function(t)
  local nvim = t:start(SPLIT)
  nvim:chat("One", "Two")
  nvim:keys("<C-w>kG")
  nvim:command("CodeCompanionHistory fork")
  expect.equal(#transcript(t.store:read(nvim:save_id())), 4)
end)

case("the heading shows the title at once, on one line", EVERY_HOST, function(t)
  local nvim = t:start({ on = "v20" })
  local id = nvim:chat("One")
  nvim.history.rename_chat(id, "Two\nlines")
  expect.contains(nvim:buffer_text(), "# Two lines\n\n## Me")
  nvim = t:restart(nvim)
  nvim:restore(id)
  expect.contains(nvim:buffer_text(), "# Two lines\n\n## Me")
  expect.equal(t.store:read(id).title, "Two\nlines")
end)

case("a restored tool call is one line, on which K shows its output", EVERY_HOST, function(t)
  local nvim = t:start({ on = "v20" })
  t.llm.chat:reply({ tool_calls = { { name = "clock" }, { name = "weather", arguments = { city = "Oslo" } } } })
  local id = nvim:chat("@{travel} How is Oslo?")
  nvim:quit()
  -- A chat of the original's has no record of how it was drawn.
  t.store:add({ save_id = "old", messages = t.store:read(id).messages })
  for restored, line in pairs({ [id] = "**weather**", old = "**weather** city: Oslo" }) do
    nvim = t:start({ on = "v20" })
    nvim:restore(restored)
    expect.contains(nvim:buffer_text(), line)
    expect.lacks(nvim:buffer_text(), "Rain in Oslo")
    nvim:keys("/\\*weather<CR>K")
    nvim:wait_for_notification("weather gave: Rain in Oslo")
    nvim:quit()
  end
end)

case("K shows an agent's tool call after a restart", EVERY_HOST, function(t)
  local nvim = t:start(vim.tbl_extend("error", agent.options(t, "loads"), { on = "v20" }))
  local id = agent.chat(nvim)
  nvim:say("Look around")
  nvim = t:restart(nvim)
  nvim:restore(id)
  nvim:keys("gg/List the files<CR>K")
  nvim:wait_for_notification("List the files is completed")
end)

case("a secret that has been removed is gone from what K shows, and from a queued prompt", EVERY_HOST, function(t)
  local nvim = t:start({ on = "v20" })
  t.llm.chat:reply({ tool_calls = { { name = "weather", arguments = { city = secrets.token } } } })
  local id = nvim:chat("@{weather} How is it there?")
  nvim:submit_unanswered(t.llm, "And now?")
  nvim:call("Probe.chat():btw(...)", "Use " .. secrets.token)
  nvim:call("vim.fn.confirm = function() return 1 end")
  nvim:command("CodeCompanionHistory redact")
  nvim:wait_for_notification("Removed 1 secret")
  nvim:keys("gg/\\*weather<CR>K")
  nvim:wait_for_notification("weather gave: Rain in " .. secrets.label)
  expect.equal({ nvim:call("return Probe.chat()._btw"), nvim:save_id() }, { "Use " .. secrets.label, id })
end)

for way, order in pairs({ ["by itself"] = {}, ["through the host"] = { client = true }, asking = { asks = true } }) do
  case("a sub-agent's edit after the turn is recorded: " .. way, EVERY_HOST, function(t)
    local path = t:write("a.txt", "one\ntwo\n")
    local nvim = t:start(vim.tbl_extend("error", agent.options(t, "loads"), { on = "v20" }))
    agent.open(nvim)
    local prompt = "Delegate "
      .. vim.json.encode(vim.tbl_extend("error", order, { path = path, old = "one", new = "1" }))
    nvim:say(prompt)
    files.write(t.dir .. "/go", "")
    if order.asks then
      nvim:choose("allow_once")
    end
    wait("the sub-agent", function()
      return vim.uv.fs_stat(t.dir .. "/helped")
    end)
    local id = nvim:save_id()
    nvim = t:restart(nvim)
    expect.equal(files.read(path), "1\ntwo\n")
    local report = nvim.history.rewind_chat(id, require("harness.code").index_of(nvim, id, prompt), { chat = false })
    expect.equal({ report.restored, files.read(path) }, { { path }, "one\ntwo\n" })
  end)
end

for from, to in pairs({ pinned = "v20", v20 = "pinned" }) do
  local names = { pinned = "insert_edit_into_file", v20 = "edit_file" }
  for _, prompt in ipairs({ "@{files}", ("@{%s}"):format(names[from]) }) do
    case(("%s from one host (%s) can edit on another (%s)"):format(prompt, from, to), EVERY_HOST, function(t)
      local nvim = t:start({ on = from })
      local id = nvim:chat(prompt .. " One")
      nvim = t:restart(nvim, { on = to })
      nvim:restore(id)
      nvim:say("Two")
      local offered = vim.inspect(vim.tbl_map(function(tool)
        return tool["function"].name
      end, t.llm.chat:last().body.tools))
      expect.contains(offered, ('"%s"'):format(names[to]))
      expect.lacks(offered, ('"%s"'):format(names[from]))
      expect.equal(#t.llm.chat:last().body.tools, #t.llm.chat.requests[1].body.tools)
    end)
  end
end

---@param openai string|function The config's entry of that name.
local function with_openai(t, on, openai)
  return t:start({
    on = on,
    without_adapters = { "openai_responses" },
    host = { adapters = { http = { openai = openai } } },
    env = { LLM = t.llm.url, OPENAI_API_KEY = "none" },
    before = function()
      local preset = require("codecompanion.adapters.http.openai")
      preset.url = preset.url:gsub("^https://[^/]+", vim.env.LLM .. "/preset")
    end,
  })
end

case("a preset that has been renamed is found under its new name", EVERY_HOST, function(t)
  t.store:add({ save_id = "old", adapter = "openai_responses", settings = {} })
  local nvim = with_openai(t, "v20", "openai")
  nvim:restore("old")
  nvim:say("Go on")
  expect.equal({ t.llm.chat:last().path, nvim:warnings() }, { "/preset/v1/responses", {} })
end)

case("a renamed preset is not replaced by an entry that the user has changed", EVERY_HOST, function(t)
  t.store:add({ save_id = "old", adapter = "openai_responses", settings = {} })
  local nvim = with_openai(t, "v20", function()
    return require("codecompanion.adapters").resolve("mock")
  end)
  nvim:restore("old")
  nvim:submit("Go on")
  nvim:choices()
  expect.equal(t.llm.chat.requests, {})
end)

case("calls made through v20's `openai` go as text to the older API of that name", EVERY_HOST, function(t)
  local nvim = with_openai(t, "v20", "openai")
  nvim:open_chat("adapter=openai")
  t.llm.chat:reply({ tool_calls = { { name = "clock" } } })
  nvim:say("@{clock} The time?")
  local id = nvim:save_id()
  nvim:quit()
  nvim = with_openai(t, "pinned", "openai")
  nvim:restore(id)
  nvim:say("Thanks")
  expect.equal(t.llm.chat:last().path, "/preset/v1/chat/completions")
  expect.contains(t.llm.chat:last().text, "The tool returned:\n12:34")
end)

local function saved_by_host(t)
  local nvim = t:start({ on = "v20" })
  local id = nvim:chat("One")
  return nvim, id, nvim:call("return " .. SESSIONS .. ".save(Probe.chat())")
end

local function resume(t, nvim, stem)
  nvim = t:restart(nvim, { history = {} })
  nvim:call(SESSIONS .. ".load(...)", stem)
  return nvim
end

case("the host's /resume goes on in our copy of the chat", EVERY_HOST, function(t)
  local nvim, id, stem = saved_by_host(t)
  nvim.history.rename_chat(id, "Renamed since")
  nvim = resume(t, nvim, stem)
  nvim:say("Two")
  expect.equal({ nvim:listed_ids(), nvim:warnings() }, { { id }, {} })
  expect.equal({ t.store:read(id).title, #transcript(t.store:read(id)) }, { "Renamed since", 4 })
end)

case(
  "a resumed session that is behind our copy leaves it whole, and forks only when it goes on",
  EVERY_HOST,
  function(t)
    local nvim, id, stem = saved_by_host(t)
    nvim:say("Only in our copy")
    nvim = resume(t, nvim, stem)
    expect.equal(nvim:listed_ids(), { id })
    nvim:say("Another way")
    nvim:wait_for_notification("saved as a fork")
    expect.equal(transcript(t.store:read(id))[3], "user: Only in our copy")
    expect.equal(t.store:read(nvim:save_id()).history.parent, id)
  end
)

case("a session from before the plugin joins the history once, resumed or imported", EVERY_HOST, function(t)
  local folder = t.dir .. "/my sessions"
  local host = { interactions = { chat = { sessions = { save_dir = folder } } } }
  local nvim = t:start({ on = "v20", history = false, host = host })
  nvim:open_chat()
  nvim:say("One")
  local stem = nvim:call("return " .. SESSIONS .. ".save(Probe.chat())")
  for _ = 1, 2 do
    nvim = resume(t, nvim, stem)
    expect.equal(#nvim:listed_ids(), 1)
  end
  nvim:command("CodeCompanionHistory import")
  expect.equal(nvim:call("return Probe.question.default"), folder)
  nvim:answer(folder)
  nvim:wait_for_notification("1 already there")
end)
