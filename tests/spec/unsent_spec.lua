-- What the host throws away: messages that it compacts or edits, half-typed prompts and half-streamed replies.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")
local transcript = require("harness.transcript")

local REAL = { needs = { "real-host" } }
local RECENT = { needs = { "real-host", "host-19" } }

local function archived(t, id)
  local lines = vim.split(files.read(("%s/archive/%s.jsonl"):format(t.store.dir, id)), "\n", { trimempty = true })
  return vim.tbl_map(function(line)
    return vim.json.decode(line).content or "(a call)"
  end, lines)
end

local function compact(t, nvim, summary)
  local turns = #nvim:events("CodeCompanionChatDone")
  t.llm.background:reply(summary)
  nvim:call(function()
    require("codecompanion.interactions.chat.context_management.compaction").compact(
      Probe.chat(),
      { min_token_savings = 0 }
    )
  end)
  nvim:wait_for_event("CodeCompanionChatDone", turns + 1)
  nvim.history.flush()
end

case("what compaction removes is archived and found, and is not sent again", RECENT, function(t)
  local nvim = t:start()
  local id = nvim:chat("About narwhals", "And belugas")
  compact(t, nvim, "Whales.")
  expect.equal(archived(t, id), { "About narwhals", "Reply 1.", "And belugas", "Reply 2." })
  expect.fields(nvim.history.search("belugas")[1], { save_id = id, snippet = "And belugas" })

  nvim = t:restart(nvim)
  nvim:restore(id)
  nvim:say("And orcas")
  expect.contains(t.llm.chat:last().text, "Whales.")
  expect.lacks(t.llm.chat:last().text, "belugas")
  compact(t, nvim, "More whales.")
  expect.equal(vim.list_slice(archived(t, id), 6), { "Reply 1.", "And orcas", "Reply 2." })

  local copy = nvim.history.duplicate_chat(id)
  nvim.history.delete_chat(id)
  nvim.history.undelete_chat(id)
  expect.equal({ #archived(t, id), archived(t, copy) }, { 8, archived(t, id) })
end)

case("without autosave, the archive is written with the next save by hand", RECENT, function(t)
  local nvim = t:start({ history = { auto_save = false } })
  local id = nvim:chat("About narwhals")
  compact(t, nvim, "Whales.")
  expect.equal(files.list(t.store.dir), {})
  nvim.history.save_chat()
  expect.equal(archived(t, id), { "About narwhals", "Reply 1." })
end)

case("tool output that context editing clears is archived", RECENT, function(t)
  local management = { editing = { trigger = 1, keep_cycles = 1 }, compaction = { trigger = 1e6 } }
  local nvim = t:start({ host = { interactions = { chat = { opts = { context_management = management } } } } })
  t.llm.chat:reply({ tool_calls = { { name = "weather", arguments = { city = "Bergen" } } } })
  local id = nvim:chat("@{weather} Is it wet?", "Two", "Three")
  expect.lacks(files.read(t.store:path(id)), "Rain in Bergen")
  expect.equal(archived(t, id), { "Rain in Bergen" })
  expect.fields(nvim.history.search("rain")[1], { snippet = "Rain in Bergen" })
end)

case("what `/compact` removes is archived", REAL, function(t)
  local nvim = t:start()
  local id = nvim:chat("About narwhals", ("And belugas. "):rep(5000))
  t.llm.background:reply("Whales.")
  nvim:call(function()
    require("codecompanion.interactions.chat.slash_commands.builtin.compact").new({ Chat = Probe.chat() }):execute()
  end)
  nvim:choose("Yes")
  nvim:wait("the compaction", "return not vim.inspect(Probe.chat().messages):find('narwhals')")
  nvim:quit()
  expect.equal(vim.list_slice(archived(t, id), 1, 2), { "About narwhals", "Reply 1." })
end)

case("a reply that the user regenerates is not archived", REAL, function(t)
  local nvim = t:start()
  nvim:chat("Hello")
  nvim:keys("gr")
  nvim:wait_for_event("CodeCompanionChatDone", 2)
  nvim.history.flush()
  expect.equal(files.exists(t.store.dir .. "/archive"), false)
end)

for how, leave in pairs({ closing = "Probe.chat():close()", [":bwipeout"] = "vim.cmd('bwipeout!')", quitting = "" }) do
  case("a half-typed prompt survives " .. how .. ", and is sent once", function(t)
    local nvim = t:start()
    nvim:open_chat()
    nvim:say("@{clock} One")
    local id = nvim:save_id()
    nvim:keys("Go> Quoted<CR><CR>  half a thought<Esc>")
    nvim:settle()
    nvim:call(leave)
    nvim = t:restart(nvim)
    expect.equal(t.store:read(id).history.draft, "> Quoted\n\n  half a thought")
    nvim:restore(id)
    expect.contains(nvim:buffer_text(), "</tool>\n\n> Quoted\n\n  half a thought")
    nvim:say("and the rest")
    expect.occurs(t.llm.chat:last().text, "half a thought\n  and the rest", 1)
    nvim:quit()
    expect.equal(t.store:read(id).history.draft, nil)
  end)
end

case("a first prompt that was never sent is kept too", function(t)
  local nvim = t:start()
  nvim:open_chat()
  nvim:keys("GoA long first thought<Esc>")
  local id = nvim:save_id()
  nvim = t:restart(nvim)
  expect.equal(nvim.history.get_chats()[id].title, "A long first thought")
  nvim:restore(id)
  nvim:keys("<CR>")
  expect.equal(
    vim.tbl_map(function(message)
      return message.content
    end, t.llm.chat:wait_for(1).body.messages),
    { "You are a terse assistant.", "A long first thought" }
  )
end)

for how, leave in pairs({ closed = "Probe.chat():close()", quit = "" }) do
  -- Host v18 throws when a chat is closed during a request.
  local opts = { needs = { how == "closed" and "host-19" or nil } }
  case("the part of a reply that had come in when the user " .. how .. " is kept", opts, function(t)
    local nvim = t:start()
    nvim:open_chat()
    t.llm.chat:reply({ text = "First half.Never comes", hold = "midway" })
    nvim:submit("Tell me")
    nvim:wait_for_screen("First half.")
    local id = nvim:save_id()
    nvim:call(leave)
    nvim = t:restart(nvim)
    expect.equal(transcript(t.store:read(id)), { "user: Tell me", "llm: First half." })
    nvim:restore(id)
    expect.contains(nvim:buffer_text(), "First half.")
  end)
end
