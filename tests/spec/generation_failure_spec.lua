-- The two ways to an LLM for titles and summaries, and what each does when it fails.

local case = require("harness").case
local expect = require("harness.expect")

local SAVED = "CodeCompanionHistorySummarySaved"
local KEY = "secret-key-1234"

local function endpoint(t, more)
  return vim.tbl_extend(
    "force",
    { url = t.llm.url .. "/direct/v1", model = "tiny", api_key_env = "THE_KEY" },
    more or {}
  )
end

local function start(t, options)
  return t:start({
    history = { summary = { generation_opts = options }, enable_logging = true },
    env = { THE_KEY = KEY },
  })
end

---Summarises once, and again with `reply`, which must fail with one message and leave the first summary.
local function expect_failure(t, nvim, reply, cause)
  local id = nvim:chat("Hello")
  t.llm.background:reply("The first summary")
  nvim.history.generate_summary()
  nvim:wait_for_event(SAVED)
  t.llm.background.default = reply
  nvim.history.generate_summary()
  nvim:wait_for_notification("No summary")
  expect.equal(#nvim:warnings(), 1)
  expect.contains(nvim:warnings()[1], cause)
  expect.lacks(nvim:warnings()[1], KEY)
  expect.lacks(nvim:warnings()[1], "key-for-mock")
  expect.equal({ nvim.history.load_summary(id), nvim:buffer_name() }, { "The first summary", "✨ Hello (📝)" })
end

local function completion(reason, more)
  local choice = { message = { role = "assistant", content = "Half a sum" }, finish_reason = reason }
  return { body = vim.json.encode(vim.tbl_extend("force", { choices = { choice } }, more or {})) }
end

for what, failure in pairs({
  ["a 401"] = { { status = 401, text = "Bad key" }, "401", "401 Unauthorized: Bad key" },
  ["an empty answer"] = { { text = "" }, "empty", "empty" },
  ["a malformed answer"] = { { body = '{"odd": true}' }, "malformed", "not a chat completion" },
  ["an answer that is not JSON"] = { { body = "<html>" }, "malformed", "not a chat completion" },
  ["an answer cut off at the token limit"] = { completion("length"), "cut its answer short", "cut its answer short" },
  ["a 200 that holds an error"] = {
    completion("stop", { error = { message = "Overloaded" } }),
    "Overloaded",
    "Overloaded",
  },
  ["a dropped connection"] = { { drop = true }, "Empty reply", "connection" },
}) do
  case(what .. " from the adapter gives one message and changes nothing", function(t)
    expect_failure(t, start(t), failure[1], failure[2])
  end)
  case(what .. " from an endpoint gives one message and changes nothing", { scope = "once" }, function(t)
    expect_failure(t, start(t, { endpoint = endpoint(t) }), failure[1], failure[3])
    expect.equal(#t.llm.background.requests, 2)
  end)
end

case("a key that the provider repeats is not shown", function(t)
  expect_failure(t, start(t), { status = 401, text = "Bad key key-for-mock" }, "Bad key [key]")
  t.llm.background.default = "Fine"
  expect_failure(t, start(t, { endpoint = endpoint(t) }), { status = 401, text = "Bad key " .. KEY }, "Bad key [key]")
end)

case("an error in format_summary gives one message and changes nothing", { scope = "once" }, function(t)
  local function format_summary(text)
    return text == "Second" and error("no thanks", 0) or text
  end
  expect_failure(t, start(t, { format_summary = format_summary }), "Second", "format_summary failed: no thanks")
end)

case("an endpoint gets the key and the model, and 429 and 5xx are tried again", { scope = "once" }, function(t)
  local nvim = start(t, { endpoint = endpoint(t) })
  nvim:chat("Hello")
  t.llm.background:reply({ status = 429, headers = { ["Retry-After"] = "0" } }, { status = 503 }, "At last")
  nvim.history.generate_summary()
  expect.equal(nvim:wait_for_event(SAVED).summary.content, "At last")
  local request = t.llm.background:wait_for(3)
  expect.equal(
    { request.path, request.headers.authorization, request.body.model, nvim:warnings() },
    { "/direct/v1/chat/completions", "Bearer " .. KEY, "tiny", {} }
  )
end)

case("an endpoint that asks for a wait past the time limit is not asked again", { scope = "once" }, function(t)
  expect_failure(
    t,
    start(t, { endpoint = endpoint(t) }),
    { status = 429, headers = { ["Retry-After"] = "3600" } },
    "429"
  )
  expect.equal(#t.llm.background.requests, 2)
end)

case("an endpoint that never answers meets the time limit", { scope = "once" }, function(t)
  local nvim = start(t, { endpoint = endpoint(t, { timeout = 0.2 }) })
  nvim:chat("Hello")
  t.llm.background:reply({ hold = true })
  nvim.history.generate_summary()
  nvim:wait_for_notification("did not answer within 0.2 seconds")
end)

case("an unset key or an unknown adapter is named, and nothing is sent anywhere", function(t)
  for cause, options in pairs({
    NO_KEY = { endpoint = endpoint(t, { api_key_env = "NO_KEY" }) },
    nowhere = { adapter = "nowhere" },
  }) do
    local nvim = start(t, options)
    nvim:chat("Hello")
    nvim.history.generate_summary()
    nvim:wait_for_notification(cause)
  end
  expect.equal(t.llm.background.requests, {})
end)

case(
  "a title that fails leaves the local one, says so once, and is tried with the next prompt",
  { scope = "once" },
  function(t)
    local nvim = t:start({
      history = { auto_generate_title = true, title_generation_opts = { endpoint = endpoint(t) } },
      env = { THE_KEY = KEY },
    })
    t.llm.background:reply({ status = 401 }, "Second Try")
    local id = nvim:chat("Hello")
    nvim:wait_for_notification("No title")
    expect.equal(t.store:read(id).title, "Hello")
    nvim:say("Again")
    t.store:wait_for("Second Try")
    expect.equal(#nvim:warnings(), 1)
  end
)

case(
  "a prompt that the server has cut gives no summary, and names the options",
  { needs = { "real-host" } },
  function(t)
    local nvim = start(t, { adapter = "ollama" })
    t.llm.chat:reply(("many words "):rep(3000))
    local id = nvim:chat("Hello")
    local message = { role = "assistant", content = "Only the end" }
    t.llm.background:reply({ body = vim.json.encode({ message = message, done = true, prompt_eval_count = 4096 }) })
    nvim.history.generate_summary()
    local said = nvim:wait_for_notification("No summary").message
    expect.contains(said, "`summary.generation_opts.context_size` to 4096")
    expect.contains(said, "num_ctx")
    expect.equal(nvim.history.load_summary(id), nil)
  end
)

case("a request for a summary has none of the chat's settings", { needs = { "real-host" } }, function(t)
  local nvim = start(t, { model = "mock-large" })
  nvim:open_chat()
  nvim:call(function()
    local chat = Probe.chat()
    for name, value in pairs({ reasoning_effort = "high", ["thinking.budget"] = 16000 }) do
      chat.adapter.schema[name], chat.settings[name] = { mapping = "parameters" }, value
    end
    chat.settings.temperature = 0.2
  end)
  nvim:say("Hello")
  expect.fields(t.llm.chat:last().body, { reasoning_effort = "high", thinking = { budget = 16000 } })
  nvim.history.generate_summary()
  local body = t.llm.background:wait_for(1).body
  expect.equal({ body.model, body.temperature, body.reasoning_effort, body.thinking }, { "mock-large", 1 })
end)
