-- A restore leaves the editor as it was, brings back the host's smaller state, and survives a part that fails.

local case = require("harness").case
local expect = require("harness.expect")
local deps = require("harness.deps")
local transcript = require("harness.transcript")

local REAL = { needs = { "real-host" } }
local REAL_19 = { needs = { "real-host", "host-19" } }

case("in the buffer layout, toggling a titled chat goes back to the file", REAL, function(t)
  t:write("code.lua", "return 1\n")
  local nvim = t:start({ args = { "code.lua" }, host = { display = { chat = { window = { layout = "buffer" } } } } })
  nvim:chat('It\'s a | "quoted" % title')
  expect.equal(nvim:buffer_name(), '✨ It\'s a | "quoted" % title')
  nvim:open_chat("Toggle")
  expect.equal(nvim:buffer_name(), "code.lua")
end)

case("a chat that is the only window gives way to another, saved or open", REAL, function(t)
  t.store:add({ save_id = "saved" })
  local nvim = t:start()
  local first = nvim:chat("One")
  nvim:command("only")
  for _, id in ipairs({ "saved", first }) do
    nvim:restore(id)
    expect.equal({ #nvim:request("nvim_list_wins"), nvim:warnings() }, { 1, {} })
  end
end)

case("the token count and the request's session id come back", REAL_19, function(t)
  local nvim = t:start()
  local id = nvim:chat("One")
  local read = "return { codecompanion_chat_metadata[vim.fn.bufnr()].tokens, Probe.chat().session_id }"
  local before = nvim:call(read)
  expect.differs(before[1], 0)
  nvim = t:restart(nvim)
  nvim:restore(id)
  expect.equal(nvim:call(read), before)
  nvim:restore(nvim.history.fork_chat(id))
  expect.differs(nvim:call(read)[2], before[2])
end)

case("the steps that a workflow had left are said to be gone", REAL, function(t)
  local steps = vim.tbl_map(function(text)
    return { { role = "user", content = text, opts = { auto_submit = false } } }
  end, { "Plan", "Build", "Test" })
  local nvim = t:start()
  nvim:call(function(prompts)
    local context = require("codecompanion.utils.context").get(0)
    require("codecompanion.interactions").new({ buffer_context = context, selected = { prompts = prompts } }):workflow()
  end, steps)
  nvim:say("")
  local id = nvim:save_id()
  nvim = t:restart(nvim)
  nvim:restore(id)
  expect.equal(nvim:warnings(), { "This chat's workflow had 1 more step, now gone" })
  expect.contains(nvim:buffer_text(), "Build")
end)

case("the host's /fork records its parent", REAL_19, function(t)
  local nvim = t:start()
  local parent = nvim:chat("One")
  nvim:call(function()
    require("codecompanion.interactions.chat.slash_commands.builtin.fork").new({ Chat = Probe.chat() }):output("Fork")
  end)
  nvim.history.flush()
  expect.equal(nvim.history.get_chats()[nvim:save_id()].parent, parent)
end)

case("MCP tools stay in a chat whose prompt is sent before their server is up", REAL_19, function(t)
  local gate = t.dir .. "/gate"
  local command = { vim.v.progpath, "--clean", "-l", deps.root .. "/tests/profile/mcp_server.lua", gate }
  vim.fn.writefile({}, gate)
  local nvim = t:start({ host = { mcp = { servers = { notes = { cmd = command } } } } })
  nvim:open_chat()
  nvim:call("require('codecompanion.interactions.chat.helpers').start_mcp_servers(Probe.chat(), { 'notes' })")
  nvim:wait("the server's tools", "return next(Probe.chat().tool_registry.in_use)")
  nvim:say("One")
  local id, tools = nvim:save_id(), t.llm.chat:last().body.tools
  os.remove(gate)

  nvim = t:restart(nvim)
  nvim:restore(id)
  t.llm.chat:reply({ tool_calls = { { name = tools[1]["function"].name } }, hold = true })
  nvim:submit("Two")
  local request = t.llm.chat:wait_for(2)
  expect.equal(request.body.tools, tools)
  vim.fn.writefile({}, gate)
  nvim:wait("the server", "return require('codecompanion.mcp').get_status().notes.tool_count == 1")
  request.release()
  expect.contains(t.llm.chat:wait_for(3).text, "A note from the server")
end)

---Saves a chat that has every part, and restarts with `sabotage` run on each chat that the host makes.
local function restored_with(t, sabotage)
  t:write("code.lua", "return 1\n")
  local nvim = t:start({ args = { "code.lua" } })
  local id = nvim:chat("#{buffer}{diff} @{clock} One")
  nvim:draft("A draft")
  nvim = t:restart(nvim)
  nvim:call(function(chunk)
    vim.api.nvim_create_autocmd("User", {
      pattern = "CodeCompanionChatCreated",
      callback = function(event)
        loadstring(chunk)(require("codecompanion").buf_get_chat(event.data.bufnr))
      end,
    })
  end, "local chat = ...; " .. sabotage)
  nvim:restore(id)
  return nvim, id
end

for step, sabotage in pairs({
  watchers = "chat.buffer_diffs, chat.watchers = nil, nil",
  context = "chat.context.render = function() error('no room') end",
  tools = "chat.tool_registry.flags = nil; setmetatable(chat.tool_registry, { __newindex = error })",
  draft = "vim.bo[chat.bufnr].modifiable = false; chat.context.render = function() end",
  drawing = "chat.update_metadata = function() error('no status') end",
}) do
  case(("a restore whose %s step fails opens, says so once, and goes on being saved"):format(step), function(t)
    local nvim, id = restored_with(t, sabotage)
    local warnings = nvim:warnings()
    expect.contains(warnings[1], ("failed: %s ("):format(step))
    expect.equal(#warnings, 1)
    nvim:call("table.insert(Probe.chat().messages, { role = 'user', content = 'Later' })")
    nvim:quit()
    local stored = t.store:read(id)
    expect.equal({ stored.messages[#stored.messages].content, stored.history.draft }, { "Later", "A draft" })
    expect.differs(stored.history.watched, nil)
  end)
end

case("a chat whose text cannot be drawn opens without it", REAL, function(t)
  t.store:add({ save_id = "saved" })
  local function llm()
    return assert(vim.g.is_mended, "no name") and "LLM"
  end
  local nvim = t:start({ host = { interactions = { chat = { roles = { llm = llm } } } } })
  nvim:restore("saved")
  expect.equal(nvim:warnings(), { "The chat is open, but this part of restoring it failed: drawing (no name)" })
  nvim:command("let g:is_mended = 1")
  nvim:say("Go on")
  expect.equal({ nvim:open_chats(), transcript(t.llm.chat:last().body)[2] }, { 1, "assistant: An answer" })
end)

case("a chat that cannot open leaves no buffer, and the one that was showing", REAL, function(t)
  t.store:add({ save_id = "saved" })
  local nvim = t:start()
  local id = nvim:chat("One")
  local buffers = #nvim:request("nvim_list_bufs")
  nvim:call("require('codecompanion.interactions.chat').set_system_prompt = function() error('no prompt', 0) end")
  expect.equal(nvim.history.restore_chat("saved"), nil)
  expect.equal(nvim:warnings(), { "Chat saved cannot be restored: no prompt" })
  expect.equal({ nvim:save_id(), nvim:open_chats(), #nvim:request("nvim_list_bufs") }, { id, 1, buffers })
end)

case("a part that cannot be read stays as it was, and the messages are saved", function(t)
  local nvim = t:start()
  local id = nvim:chat("@{clock} One")
  nvim:call(
    "Probe.chat().context_items = { 'not an item' }; Probe.chat():add_message({ role = 'user', content = 'Two' })"
  )
  expect.equal(nvim.history.save_chat(), true)
  local stored = t.store:read(id)
  expect.equal({ transcript(stored)[3], stored.context_items[1].id }, { "user: Two", "<tool>clock</tool>" })
  expect.contains(nvim:warnings()[1], "cannot be read: context (")
end)
