-- Secrets are masked in what leaves a chat, and nowhere else.

local case = require("harness").case
local expect = require("harness.expect")
local secrets = require("harness.secrets")

require("harness").scope("once")

local TOKEN, LABEL = secrets.token, secrets.label

---Has the LLM call a memory tool, and returns what it was told.
local function recall(t, nvim, name, arguments)
  t.llm.chat:reply({ tool_calls = { { name = name, arguments = arguments } } }, "Done.")
  nvim:open_chat()
  nvim:say("@{history} Look it up")
  return t.llm.chat:last().text
end

case("the memory tools mask ours and the user's patterns, unless that is off", function(t)
  local prompt = ("Deploy with %s as ACME-123456"):format(TOKEN)
  t.store:add({ save_id = "1", title = "Deploy " .. TOKEN, prompt = prompt, project_root = t.project })
  local nvim = t:start({ history = { redact = { patterns = { [[ACME-\d{6}]] } } } })
  for name, arguments in pairs({ history_search = { keywords = { "deploy" } }, history_read = { id = "1" } }) do
    local told = recall(t, nvim, name, arguments)
    expect.contains(told, ("Deploy with %s as [REDACTED:custom]"):format(LABEL))
    expect.lacks(told, TOKEN)
  end
  expect.contains(recall(t, t:start({ history = { redact = false } }), "history_read", { id = "1" }), prompt)
end)

case(
  "title and summary requests are masked; the store, search and the chat's own requests are not",
  { scope = "hosts" },
  function(t)
    local nvim = t:start({ history = { auto_generate_title = true } })
    local id = nvim:chat("Deploy with " .. TOKEN)
    t.llm.background:wait_for(1)
    nvim.history.generate_summary()
    t.llm.background:wait_for(2)
    for _, request in ipairs(t.llm.background.requests) do
      expect.contains(request.text, "Deploy with " .. LABEL)
      expect.lacks(request.raw, TOKEN)
    end

    nvim = t:restart(nvim)
    nvim.history.flush()
    expect.contains(nvim.history.search(TOKEN)[1].snippet, TOKEN)
    nvim:restore(id)
    nvim:say("Go on")
    expect.contains(t.llm.chat:last().text, "Deploy with " .. TOKEN)
  end
)

case("a title that was cut in the middle of a password does not send its start", function(t)
  local password = TOKEN:sub(-14)
  local nvim = t:start()
  local id = nvim:chat(("psql postgresql://application_user1:%s@db/app fails"):format(password))
  nvim.history.flush()
  expect.contains(t.store:read(id).title, password:sub(1, 8))
  local told = recall(t, nvim, "history_search", { keywords = { "psql" } })
    .. recall(t, nvim, "history_read", { id = id })
  nvim:open_chat()
  nvim.history.attach_chat(id)
  nvim:say("Go")
  told = told .. t.llm.chat:last().text .. nvim:buffer_text()
  expect.occurs(told, "Title: psql", 3)
  expect.lacks(told, password:sub(1, 8))
end)
