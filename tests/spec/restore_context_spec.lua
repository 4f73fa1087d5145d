-- Context items and the working directory, in an editor whose buffers and files are no longer the same.

local case = require("harness").case
local expect = require("harness.expect")

---Saves a chat about cache.lua, as buffer 1, and restarts with another file as buffer 1.
local function restart_on_another_file(t, parameter)
  t:write("cache.lua", "local cache = {}\n")
  t:write("private.txt", "a private note\n")
  local nvim = t:start({ args = { "cache.lua" } })
  local id = nvim:chat(("#{buffer}{%s} Review this"):format(parameter))
  return t:restart(nvim, { args = { "private.txt" } }), id
end

local function append(nvim, file, line)
  nvim:call("vim.fn.appendbufline(vim.fn.bufnr((...)), '$', select(2, ...))", file, line)
end

for kind, parameter in pairs({ pinned = "all", watched = "diff" }) do
  case(("a %s buffer is found by its path, not by its old number"):format(kind), function(t)
    local nvim, id = restart_on_another_file(t, parameter)
    nvim:restore(id)
    append(nvim, "private.txt", "a private edit")
    append(nvim, "cache.lua", "-- a public edit")
    nvim:say("And now?")
    expect.lacks(t.llm.chat:last().text, "private")
    expect.contains(t.llm.chat:last().text, "-- a public edit")
  end)

  case(("a %s file that was deleted keeps its last content"):format(kind), function(t)
    local nvim, id = restart_on_another_file(t, parameter)
    assert(os.remove(t.project .. "/cache.lua"))
    nvim:restore(id)
    append(nvim, "private.txt", "a private edit")
    nvim:say("And now?")
    expect.lacks(t.llm.chat:last().text, "private")
    expect.occurs(t.llm.chat:last().text, "<attachment", 1)
    expect.contains(t.llm.chat:last().text, "local cache = {}")
  end)
end

case("a watched buffer is found from another directory that has a file of the same name", function(t)
  local nvim, id = restart_on_another_file(t, "diff")
  local namesake = t:write("elsewhere/cache.lua", "a private namesake\n")
  nvim = t:restart(nvim, { cwd = vim.fs.dirname(namesake), args = { "cache.lua" } })
  nvim:restore(id)
  append(nvim, namesake, "a private edit")
  append(nvim, t.project .. "/cache.lua", "-- a public edit")
  nvim:say("And now?")
  expect.lacks(t.llm.chat:last().text, "private")
  expect.contains(t.llm.chat:last().text, "-- a public edit")
end)

case("tools and context items are listed once, also with default_tools", function(t)
  t:write("cache.lua", "local cache = {}\n")
  local host = { interactions = { chat = { tools = { opts = { default_tools = { "clock" } } } } } }
  local nvim = t:start({ host = host, args = { "cache.lua" } })
  local id = nvim:chat("#{buffer} @{weather} Review this")
  local saved_items = #t.store:read(id).context_items

  nvim = t:restart(nvim)
  nvim:restore(id)
  for _, item in ipairs({ "<tool>clock</tool>", "<tool>weather</tool>", "cache.lua</buf>" }) do
    expect.occurs(nvim:buffer_text():match(".*## Me(.*)"), item, 1)
  end
  nvim:say("Go on")
  nvim.history.flush()
  expect.equal({ saved_items, #t.store:read(id).context_items, #t.llm.chat:last().body.tools }, { 3, 3, 2 })
end)

case("a chat keeps its directory when it is continued from another", function(t)
  local nvim = t:start()
  local id = nvim:chat("Hello")
  nvim = t:restart(nvim, { cwd = t.dir })
  nvim:restore(id)
  expect.equal(nvim:call("return Probe.chat().opts.cwd"), t.project)
  nvim:say("Said elsewhere")
  expect.fields(t.store:wait_for("Said elsewhere"), { cwd = t.project, project_root = t.project })
  expect.equal(nvim:call("return vim.fn.getcwd()"), t.dir)
end)

case("a chat keeps its directory after :cd", function(t)
  local nvim = t:start()
  nvim:chat("Hello")
  nvim:command("cd " .. t.dir)
  nvim:say("Said elsewhere")
  expect.fields(t.store:wait_for("Said elsewhere"), { cwd = t.project, project_root = t.project })
end)

case("a pinned file with a relative path stays that file", { needs = { "real-host", "host-19" } }, function(t)
  t:write("notes.txt", "public\n")
  t:write("elsewhere/notes.txt", "a private namesake\n")
  local nvim = t:start()
  nvim:open_chat()
  nvim:call(function()
    local command = require("codecompanion.interactions.shared.slash_commands.file")
    command.new({ Chat = Probe.chat(), config = {} }):output({ path = "notes.txt" })
    Probe.chat().context_items[1].opts.sync_all = true
  end)
  nvim:say("One")
  local id = nvim:save_id()
  nvim = t:restart(nvim, { cwd = t.project .. "/elsewhere" })
  t:write("notes.txt", "public and revised\n")
  nvim:restore(id)
  nvim:say("Two")
  expect.contains(t.llm.chat:last().text, "public and revised")
  expect.lacks(t.llm.chat:last().text, "namesake")
end)
