-- What the host throws away: messages that it compacts or edits, half-typed prompts and half-streamed replies.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")
local transcript = require("harness.transcript")

local REAL = { needs = { "real-host" } }
local RECENT = { needs = { "real-host", "host-19" } }
local MANAGEMENT = { editing = { trigger = 1, keep_cycles = 1 }, compaction = { trigger = 1e6 } }
local EDITING = { host = { interactions = { chat = { opts = { context_management = MANAGEMENT } } } } }

local function archived(t, id)
  local lines = vim.split(files.read(("%s/archive/%s.jsonl"):format(t.store.dir, id)), "\n", { trimempty = true })
  return vim.tbl_map(function(line)
    return vim.json.decode(line).content or "(a call)"
  end, lines)
end

---The headings and the lines of text in a chat's export.
local function exported(t, nvim, id)
  local note = files.read(nvim.history.export_chat(id, { path = t.dir .. "/note.md", overwrite = true }))
  note = note:gsub("\n<sub>[^\n]*", ""):gsub("\n</?details>[^\n]*", "")
  return (note:match("\n## Me.*"):gsub("```%a*", ""):gsub("%s*\n%s*", " | "))
end

local function start_compaction(t, nvim, summary)
  t.llm.background:reply(summary)
  nvim:call(function()
    require("codecompanion.interactions.chat.context_management.compaction").compact(
      Probe.chat(),
      { min_token_savings = 0 }
    )
  end)
end

local function compact(t, nvim, summary)
  local turns = #nvim:events("CodeCompanionChatDone")
  start_compaction(t, nvim, summary)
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
  expect.equal(vim.fn.glob(t.store.dir .. "/**/*.json*"), "")
  nvim.history.save_chat()
  expect.equal(archived(t, id), { "About narwhals", "Reply 1." })
end)

case("tool output that context editing clears is archived", RECENT, function(t)
  local nvim = t:start(EDITING)
  t.llm.chat:reply({ tool_calls = { { name = "weather", arguments = { city = "Bergen" } } } })
  local id = nvim:chat("@{weather} Is it wet?", "Two", "Three")
  expect.lacks(files.read(t.store:path(id)), "Rain in Bergen")
  expect.equal(archived(t, id), { "Rain in Bergen" })
  expect.fields(nvim.history.search("rain")[1], { snippet = "Rain in Bergen" })
  expect.contains(exported(t, nvim, id), '> Called `weather` | city: "Bergen" | Rain in Bergen | Reply')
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

case("a regenerated reply is found and exported in its turn, but not sent, recalled or summarised", REAL, function(t)
  local nvim = t:start()
  t.llm.chat:reply("Hi", "Try a wombat", "Try a numbat")
  local id = nvim:chat("One", "Two")
  nvim:keys("gr")
  nvim:wait_for_event("CodeCompanionChatDone", 3)
  nvim = t:restart(nvim)
  nvim:restore(id)
  nvim:say("Three")
  expect.lacks(t.llm.chat:last().text, "wombat")
  nvim.history.flush()
  expect.fields(nvim.history.search("wombat")[1], { save_id = id, snippet = "Try a wombat" })
  expect.equal({ #nvim.history.recall("wombat"), #nvim.history.recall("numbat") }, { 0, 1 })
  expect.contains(
    exported(t, nvim, id),
    "Two | ## Assistant (discarded) | Try a wombat | ## Assistant | Try a numbat | ## Me | Three"
  )
  nvim.history.generate_summary()
  expect.lacks(t.llm.background:wait_for(1).text, "wombat")
end)

case("a reply is not lost to a regeneration that never ends", REAL, function(t)
  t.store:add({ save_id = "1", reply = "Try a wombat" })
  local nvim = t:start()
  nvim:restore("1")
  t.llm.chat:reply({ text = "Late", hold = true })
  nvim:keys("gr")
  t.llm.chat:wait_for(1)
  nvim:quit()
  expect.equal(archived(t, "1"), { "Try a wombat" })
end)

case("the part of a reply that had come in when the user stopped it is kept, and not sent", function(t)
  local nvim = t:start()
  local id = nvim:chat("One")
  t.llm.chat:reply({ text = "First half.Never comes", hold = "midway" })
  nvim:submit("Two")
  nvim:wait_for_screen("First half.")
  nvim:keys("q")
  nvim:wait_for_event("CodeCompanionChatDone", 2)
  nvim = t:restart(nvim)
  nvim:restore(id)
  nvim:say("Three")
  expect.lacks(t.llm.chat:last().text, "First half.")
  expect.equal(archived(t, id), { "First half." })
  expect.contains(exported(t, nvim, id), "Two | ## Assistant (discarded) | First half. | ## Me | Three")
end)

for how, leave in pairs({ closing = "Probe.chat():close()", [":bwipeout"] = "vim.cmd('bwipeout!')", quitting = "" }) do
  case("a half-typed prompt survives " .. how .. ", and is sent once", function(t)
    local nvim = t:start()
    nvim:open_chat()
    nvim:say("@{clock} One")
    local id = nvim:save_id()
    nvim:draft("> Quoted<CR><CR>  half a thought")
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
  nvim:draft("A long first thought")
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

for how, interrupt in pairs({
  failed = function(t, nvim)
    t.llm.chat:reply({ status = 400, text = "No" })
    nvim:say("Two")
  end,
  ["was stopped"] = function(t, nvim)
    nvim:submit_unanswered(t.llm, "Two")
    nvim:keys("q")
  end,
}) do
  case("what is typed after a request that " .. how .. " is kept, without the prompt before it", function(t)
    local nvim = t:start()
    local id = nvim:chat("One")
    interrupt(t, nvim)
    nvim:draft("A second try")
    nvim:keys("sc")
    expect.equal(t.store:wait_for("A second try").history.draft, "A second try")
    expect.equal(transcript(t.store:read(id))[3], "user: Two")
    -- The host shows a failure as a Lua traceback.
    nvim.notifications = {}
  end)
end

case("a script that saves a chat as it closes keeps its draft and the source of its title", function(t)
  local nvim = t:start()
  nvim:call(function()
    vim.api.nvim_create_autocmd("User", {
      pattern = "CodeCompanionChatClosed",
      callback = function(event)
        assert(Probe.history().save_chat(require("codecompanion").buf_get_chat(event.data.bufnr)))
      end,
    })
  end)
  local id = nvim:chat("One")
  nvim:draft("Half")
  nvim:call("Probe.chat():close()")
  nvim:quit()
  expect.fields(t.store:read(id).history, { draft = "Half", title_source = "local" })
end)

case("the summary of a compaction is not taken for a half-typed prompt", RECENT, function(t)
  local nvim = t:start()
  local id = nvim:chat("About narwhals")
  t.llm.chat:reply({ text = "Late", hold = true })
  start_compaction(t, nvim, "Whales.")
  t.llm.chat:wait_for(2)
  nvim.history.flush()
  expect.equal({ #archived(t, id), t.store:read(id).history.draft }, { 2 })
end)

case("a fork takes only the part of the archive that came before its end", RECENT, function(t)
  local nvim = t:start(EDITING)
  t.llm.chat:reply("Hi", { tool_calls = { { name = "weather", arguments = { city = "Bergen" } } } })
  local id = nvim:chat("Zero", "@{weather} Is it wet?", "Two", "Three")
  local early = nvim.history.fork_chat(id, nvim.history.search("zero")[1].message_index)
  expect.equal(archived(t, nvim.history.fork_chat(id)), { "Rain in Bergen" })
  expect.equal(files.exists(("%s/archive/%s.jsonl"):format(t.store.dir, early)), false)
end)

case("a fork away from an editor that compacted the chat holds nothing twice", RECENT, function(t)
  local staying, other = t:start(), t:start()
  other:restore(staying:chat("About narwhals"))
  compact(t, other, "Whales.")
  staying:say("Go on")
  staying.history.flush()
  expect.occurs(files.read(staying.history.export_chat(staying:save_id(), { path = t.dir .. "/x.md" })), "Reply 1.", 1)
end)

case("a draft is kept after a prompt that ended in blank lines", function(t)
  local nvim = t:start()
  local id = nvim:chat("One\n\n")
  nvim:draft("Half a thought")
  nvim:quit()
  expect.equal(t.store:read(id).history.draft, "Half a thought")
end)

case("a draft that starts with a heading is kept after a request that failed", { needs = { "real-host" } }, function(t)
  local nvim = t:start()
  local id = nvim:chat("One")
  t.llm.chat:reply({ status = 400, text = "No" })
  nvim:say("Two")
  nvim:draft("## Plan<CR>In full")
  nvim:quit()
  expect.equal(t.store:read(id).history.draft, "## Plan\nIn full")
end)
