-- The reader: any chat, read-only, with nothing started.

local Browser = require("harness.browser")
local agent = require("harness.agent")
local case = require("harness").case
local cli = require("harness.cli")
local expect = require("harness.expect")
local files = require("harness.files")
local transcript = require("harness.transcript")

require("harness").scope("neovims")

local ID = "claude@session-1"
local SMALL = { columns = 80, lines = 24, history = { agents = { "claude" }, picker = "builtin" } }
local FILLER = ("Some more words.\n"):rep(40)

---Adds a record to a session, as Claude Code does.
local function add(t, kind, content)
  local path = t:environment().HOME .. "/.claude/projects/project/session-1.jsonl"
  t.records = (t.records or 0) + 1
  local record = { type = kind, cwd = t.project, timestamp = os.date("!%FT%TZ"), uuid = "u" .. t.records }
  record.parentUuid, record.message = "u" .. t.records - 1, { content = content, model = "opus" }
  vim.fn.mkdir(vim.fs.dirname(path), "p")
  vim.fn.writefile({ vim.json.encode(record) }, path, "a")
end

local function call(t, id, name, input)
  add(t, "assistant", { { type = "tool_use", id = id, name = name, input = input } })
end

local function result(t, id, text)
  add(t, "user", { { type = "tool_result", tool_use_id = id, content = text } })
end

---Two turns: one that runs a command, and one that edits a file.
local function write_session(t)
  local path = t:write("src/birds.txt", "crow\nrook\nheron\nswift\n")
  add(t, "user", "List the birds")
  call(t, "a", "Bash", { command = "grep -rn o src" })
  result(t, "a", "src/birds.txt:2:rook\nno quibblor here")
  add(t, "assistant", FILLER .. "Two of them.")
  add(t, "user", "Replace the gull")
  call(t, "b", "Edit", { file_path = path, old_string = "rook\ngull", new_string = "rook\nheron" })
  result(t, "b", "The file has been updated")
  add(t, "assistant", "Reply on herons")
  cli(t, "import", "--agents")
end

local function read_session(t, opts)
  write_session(t)
  local nvim = t:start(vim.tbl_deep_extend("force", SMALL, opts or {}))
  return nvim, nvim.history.read_chat(ID)
end

local function wait_for_cursor(nvim, text)
  nvim:wait("the cursor to be on " .. text, function(wanted)
    return vim.api.nvim_get_current_line():find(wanted, 1, true) and vim.fn.mode() == "n"
  end, text)
end

local function wait_for_text(nvim, buf, text)
  nvim:wait("the reader to have " .. text, function(reader, wanted)
    return table.concat(vim.api.nvim_buf_get_lines(reader, 0, -1, true), "\n"):find(wanted, 1, true)
  end, buf, text)
end

local function wait_for_reader(nvim)
  nvim:wait("the reader", "return vim.bo.filetype == 'codecompanion-history'")
end

case("it opens at the end, with calls folded and edits as diffs, and leaves nothing behind", function(t)
  local nvim, buf = read_session(t)
  local screen = nvim:wait_for_screen("Reply on herons")
  for _, text in ipairs({ "▸ Edited src/birds.txt · 1 line", "  -gull", "  +heron", "g? keys" }) do
    expect.contains(screen, text)
  end
  expect.lacks(screen, "has been updated")
  expect.equal({ nvim:call("return vim.fn.bufnr(), vim.bo.modifiable") }, { buf, false })
  expect.equal({ nvim.history.read_chat(ID), nvim:open_chats() }, { buf, 0 })
  nvim:keys("g?")
  nvim:wait_for_screen("Fork after this turn")
  nvim:keys("q")
  nvim:wait("the buffer to go", "return not vim.api.nvim_buf_is_valid(...)", buf)
  expect.equal({ nvim:call("return #vim.api.nvim_list_tabpages(), vim.wo.winbar") }, { 1, "" })
  expect.equal(nvim:warnings(), {})
end)

case("keys move by prompt, unfold, and go to files and back", function(t)
  local nvim = read_session(t)
  nvim:keys("2[[jj")
  wait_for_cursor(nvim, "List the birds")
  nvim:keys("4j<CR>")
  nvim:wait_for_screen("no quibblor here")
  nvim:keys("jgf")
  wait_for_cursor(nvim, "rook")
  expect.equal(
    { nvim:call("return vim.fn.expand('%:.'), vim.fn.line('.'), vim.wo.winbar, vim.wo.foldtext") },
    { "src/birds.txt", 2, "", "foldtext()" }
  )
  nvim:keys("<C-o>")
  nvim:wait_for_screen("no quibblor here")
  nvim:keys("]]jj")
  wait_for_cursor(nvim, "Replace the gull")
  nvim:keys("gf")
  nvim:wait_for_notification("There is no file under the cursor")
  nvim:keys("4j<CR>")
  nvim:wait("the changed line", "return vim.fn.expand('%:t') == 'birds.txt' and vim.fn.line('.') == 3")
end)

case("it follows a session, at the end only if it was there, and keeps the folds", function(t)
  local nvim, buf = read_session(t, { args = { "--cmd", "set foldmethod=indent foldlevel=99" } })
  call(t, "c", "Bash", { command = "make first", description = "Build" })
  call(t, "d", "Bash", { command = "make second" })
  result(t, "d", "second is built")
  nvim:wait_for_screen("Ran make second")
  expect.equal(nvim:call("return vim.fn.line('.') == vim.fn.line('$')"), true)
  nvim:call("vim.fn.search('Ran grep') vim.cmd.foldopen() vim.fn.search('make first') vim.cmd.foldopen()")
  nvim:call("vim.fn.search('make second')")
  result(t, "c", "first is\nbuilt")
  add(t, "assistant", FILLER .. "All done")
  wait_for_text(nvim, buf, "All done")
  wait_for_cursor(nvim, "make second")
  expect.lacks(nvim:wait_for_screen("first is"), "second is built")
  expect.equal(nvim:call("return vim.fn.foldclosed(vim.fn.search('quibblor', 'n'))"), -1)

  nvim:keys("G:edit src/birds.txt<CR>")
  add(t, "user", "And puffins?")
  nvim:wait_until_found("puffins")
  nvim:keys("<C-^>")
  nvim:wait_for_screen("And puffins?")
  expect.equal(nvim:call("return vim.fn.foldclosed(vim.fn.search('quibblor', 'n'))"), -1)
  expect.differs(nvim:call("return vim.fn.foldclosed(vim.fn.search('second is built', 'n'))"), -1)
  nvim:keys(":edit<CR>")
  wait_for_text(nvim, buf, "And puffins?")
  expect.occurs(nvim:buffer_text(), "Two of them.", 1)
  expect.equal(nvim:warnings(), {})
  nvim.history.delete_chat(ID)
  nvim:wait_for_notification("The reader cannot follow its chat")
end)

Browser.case("<CR> reads a session at the match, and a key reads any chat", function(t, browser)
  write_session(t)
  browser:add_chats("Apple")
  local nvim = browser:start()
  nvim:keys(":CodeCompanionHistory search quibblor<CR>")
  nvim:wait_for_screen("no quibblor here")
  nvim:keys("<CR>")
  wait_for_reader(nvim)
  expect.equal({ nvim:call("return vim.fn.expand('<cword>'), vim.fn.foldclosed('.')") }, { "quibblor", -1 })
  nvim:keys("q:CodeCompanionHistory search apple<CR>")
  browser:wait_for_preview("apple")
  nvim:keys("<M-l>")
  wait_for_reader(nvim)
  expect.contains(nvim:buffer_text(), "Reply on apple")
  expect.equal(nvim:open_chats(), 0)
end)

case("blame leads to the session's prompt", { scope = "once" }, function(t)
  local line = "local heron = wading_bird('grey')"
  local path = t:write("a.lua", line .. "\n")
  add(t, "user", "Write a heron")
  call(t, "a", "Write", { file_path = path, content = line .. "\n" })
  result(t, "a", "File created successfully")
  add(t, "assistant", FILLER)
  cli(t, "import", "--agents")
  local nvim = t:start(SMALL)
  nvim.history.flush()
  nvim:keys(":edit a.lua<CR>:CodeCompanionHistory blame<CR>")
  nvim:wait_for_screen("Write a heron")
  nvim:keys("<CR>")
  wait_for_reader(nvim)
  wait_for_cursor(nvim, "Write a heron")
end)

case(
  "the agent starts only on C, and its chat shows the calls",
  { needs = { "real-host" }, scope = "hosts" },
  function(t)
    vim.fn.writefile({ vim.json.encode({ prompt = "List the birds", reply = "Two" }) }, t.dir .. "/session-1")
    local options = agent.options(t, "loads")
    options.host.adapters.acp.claude_code = options.host.adapters.acp.agent
    local nvim = read_session(t, options)
    expect.equal({ nvim:call("return vim.api.nvim_get_proc_children(vim.fn.getpid())"), nvim:open_chats() }, { {}, 0 })
    nvim:keys("C")
    nvim:wait_for_chat(ID)
    expect.contains(nvim:buffer_text(), "grep -rn o src")
    nvim:say("And puffins?")
    expect.contains(files.read(t.dir .. "/record"), "session/load")
  end
)

case("a fork and a rewind start from the turn under the cursor", { scope = "once" }, function(t)
  local nvim = t:start(SMALL)
  t.llm.chat:reply("One.", "Two.", "Three.")
  local id = nvim:chat("First?", "Second?", "Third?")
  nvim:keys("<Esc>:CodeCompanionHistory read<CR>")
  wait_for_reader(nvim)
  nvim:keys("gg2]]U")
  nvim:wait_for_screen("No file would change")
  nvim:keys("<CR>")
  nvim:choose("The chat only")
  nvim:wait_for_notification("You are now in a fork")
  expect.equal(transcript(nvim.history.load_chat(nvim:save_id())), { "user: First?", "llm: One." })

  local index = require("harness.code").index_of(nvim, id, "Second?")
  nvim.history.read_chat(id, { message_index = index })
  wait_for_cursor(nvim, "Second?")
  nvim:keys("F")
  nvim:wait("the fork", "return vim.bo.filetype == 'codecompanion'")
  local fork = nvim.history.load_chat(nvim:save_id())
  expect.equal(
    { transcript(fork), fork.history.parent },
    { { "user: First?", "llm: One.", "user: Second?", "llm: Two." }, id }
  )
end)

case("odd text stays text, and what cannot be read is named", function(t)
  local title = "%{execute('quit')} %s\n|"
  t.store:add({ save_id = "1", title = title, prompt = "a\0b\27[31m", reply = (">"):rep(300) .. ("é "):rep(50000) })
  local nvim = t:start(SMALL)
  nvim:keys(":CodeCompanionHistory read<CR>")
  nvim:wait_for_screen("Read a Chat")
  nvim:wait_for_screen("1/1")
  nvim:keys("<CR>")
  wait_for_reader(nvim)
  nvim:wait_for_screen("%{execute('quit')} %s |")
  expect.occurs(nvim:buffer_text(), "é", 50000)
  nvim:keys("q:CodeCompanionHistory read missing<CR>")
  nvim:wait_for_notification("missing")
  for _, opts in ipairs({ { message_index = 99 }, { message_index = 0 }, "text" }) do
    expect.equal(type(nvim.history.read_chat(1, opts)), "number")
  end
end)
