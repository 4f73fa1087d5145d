-- Summaries: making them, keeping them, and the original's.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")
local wait = require("harness.wait")

local SAVED = "CodeCompanionHistorySummarySaved"

local function start(t, summary)
  return t:start({ history = { summary = summary } })
end

local function summary_index(t)
  return files.read_json(t.store.dir .. "/summaries_index.json")
end

case("gcs shows progress, stores the summary and marks the buffer", function(t)
  local nvim = t:start()
  local id = nvim:chat("Why is the cache slow?")
  t.llm.background:reply({ text = "```markdown\n# Cache\n\nIt is slow.\n```", hold = true })
  nvim:keys("gcs")
  local request = t.llm.background:wait_for(1)
  expect.equal(nvim:buffer_name(), "✨ Why is the cache slow? (summarising…)")
  expect.contains(request.text, "User: Why is the cache slow?\n\nAssistant: Reply 1.")
  expect.lacks(request.text, "terse assistant")
  request.release()

  local event, path = nvim:wait_for_event(SAVED), t.store.dir .. "/summaries/" .. id .. ".md"
  local entry = { summary_id = id, chat_id = id, chat_title = "Why is the cache slow?", project_root = t.project }
  entry.generated_at = event.summary.generated_at
  expect.equal(
    event,
    { path = path, summary = vim.tbl_extend("error", entry, { path = path, content = "# Cache\n\nIt is slow." }) }
  )
  expect.equal(nvim.history.get_summaries(), { [id] = entry })
  expect.fields(summary_index(t)[id], entry)
  expect.equal(
    { nvim.history.load_summary(id), files.read(path) },
    { "# Cache\n\nIt is slow.", "# Cache\n\nIt is slow." }
  )
  expect.equal(nvim:buffer_name(), "✨ Why is the cache slow? (📝)")

  expect.equal(nvim.history.delete_summary(id), true)
  expect.equal(
    { nvim:buffer_name(), nvim.history.get_summaries(), summary_index(t)[id] },
    { "✨ Why is the cache slow?", {} }
  )
end)

for _, included in ipairs({ true, false }) do
  case("attachments and tool output are " .. (included and "in by default" or "left out when asked"), function(t)
    local nvim = start(
      t,
      { generation_opts = not included and { include_references = false, include_tool_outputs = false } or nil }
    )
    nvim:open_chat()
    nvim:attach("<file>a</file>", "An attachment")
    t.llm.chat:reply({ tool_calls = { { name = "clock" } } })
    nvim:say("@{clock} When?")
    nvim.history.generate_summary()
    local text = t.llm.background:wait_for(1).text
    expect.occurs(text, "An attachment", included and 1 or 0)
    expect.occurs(text, "12:34", included and 1 or 0)
  end)
end

case("a long chat goes in chunks within the budget, each with the summary so far", function(t)
  t.store:add({ save_id = "1", prompt = "opening " .. ("語 word "):rep(1500), reply = "ending" })
  local nvim = start(t, { generation_opts = { context_size = 1000, system_prompt = "Be brief." } })
  t.llm.background.default = function()
    return "Summary " .. #t.llm.background.requests .. "."
  end
  nvim:restore("1")
  nvim.history.generate_summary()
  local content, requests = nvim:wait_for_event(SAVED).summary.content, t.llm.background.requests
  expect.equal({ content, #requests > 5 }, { "Summary " .. #requests .. ".", true })
  for number, request in ipairs(requests) do
    local system, user = unpack(request.body.messages)
    expect.equal({ system.content, #system.content + #user.content <= 3000 }, { "Be brief.", true })
    expect.occurs(user.content, "Summary " .. number - 1 .. ".", number > 1 and 1 or 0)
    expect.occurs(user.content, "opening", number == 1 and 1 or 0)
    expect.occurs(user.content, "ending", number == #requests and 1 or 0)
  end
end)

case("summary.auto summarises every N prompts", function(t)
  local nvim = start(t, { auto = 2 })
  nvim:chat("One", "Two")
  nvim:wait_for_event(SAVED)
  nvim:say("Three")
  nvim:say("Four")
  nvim:wait_for_event(SAVED, 2)
  expect.equal(#t.llm.background.requests, 2)
  expect.contains(t.llm.background:last().text, "Four")
end)

case("summary.auto summarises on close, only a chat that has changed", function(t)
  t.store:add({ save_id = "only-read" })
  local nvim = start(t, { auto = "on_close" })
  nvim:restore("only-read")
  nvim:call("Probe.chat():close()")
  nvim:chat("Summarised by hand")
  nvim.history.generate_summary()
  nvim:wait_for_event(SAVED)
  nvim:call("Probe.chat():close()")
  local id = nvim:chat("Changed")
  nvim:call("Probe.chat():close()")
  expect.equal(nvim:wait_for_event(SAVED, 2).summary.chat_id, id)
  expect.equal(#t.llm.background.requests, 2)
end)

case("summary.auto takes `gx` for a close", function(t)
  local nvim = start(t, { auto = "on_close" })
  local id = nvim:chat("About narwhals")
  nvim:keys("gx")
  expect.equal(nvim:wait_for_event(SAVED).summary.chat_id, id)
  expect.contains(t.llm.background:last().text, "About narwhals")
  expect.lacks(nvim:buffer_name(), "📝")
end)

case("a summary follows its chat's title, and outlives the chat", function(t)
  t.store:copy_fixture("v19")
  local nvim, id = t:start(), "1796053376"
  expect.equal(nvim.history.get_summaries(), summary_index(t))
  nvim.history.rename_chat(id, "Oslo")
  expect.equal(summary_index(t)[id].chat_title, "Oslo")
  nvim.history.delete_chat(id)
  vim.fn.delete(t:environment().XDG_CACHE_HOME, "rf")
  nvim = t:restart(nvim)
  expect.fields(nvim.history.get_summaries()[id], { chat_title = "Oslo", generated_at = 1796053376 })
  expect.equal(nvim.history.load_summary(id), files.read(t.store.dir .. "/summaries/" .. id .. ".md"))
end)

case("a summary edited by hand is indexed again", function(t)
  t.store:copy_fixture("v17")
  local nvim = t:start()
  nvim.history.flush()
  files.write(t.store.dir .. "/summaries/1757864570.md", "\239\187\191# Fjords\r\n")
  local hit = wait("the edit to be found", function()
    return nvim.history.search("fjords")[1]
  end)
  expect.fields(hit, { save_id = "1757864570", snippet = "# Fjords" })
end)

for how, options in pairs({ deleted = { trash_days = 0 }, ["never saved"] = { auto_save = false } }) do
  case("closing a chat that was " .. how .. " makes no summary", function(t)
    local nvim = t:start({ history = vim.tbl_extend("error", options, { summary = { auto = "on_close" } }) })
    local id = nvim:chat("Forget this")
    if how == "deleted" then
      nvim.history.delete_chat(id)
    end
    nvim:call("Probe.chat():close()")
    local kept = nvim:chat("Keep this")
    nvim.history.save_chat()
    nvim:call("Probe.chat():close()")
    nvim:wait_for_event(SAVED)
    expect.equal({ vim.tbl_keys(nvim.history.get_summaries()), #t.llm.background.requests }, { { kept }, 1 })
  end)
end
