-- From a file or a line to the chats behind it.

local Browser = require("harness.browser")
local case = require("harness").case
local cli = require("harness.cli")
local code = require("harness.code")
local expect = require("harness.expect")

require("harness").scope("once")

local LINES = "local total = price * quantity\nreturn total + shipping\n"

---Saves a chat, as the original plugin would have, in which the second prompt led to `call`.
local function add_chat(t, id, call, result, updated_at)
  local made =
    { id = "c", type = "function", ["function"] = { name = call.name, arguments = vim.json.encode(call.arguments) } }
  local messages = {
    { role = "user", content = "Hello" },
    { role = "llm", content = "Reply on " .. id },
    { role = "user", content = "Asked of " .. id },
    { role = "llm", tools = { calls = { made } }, opts = { visible = false } },
    { role = "tool", content = result, tools = { call_id = "c" } },
    { role = "llm", content = "Done. Reply on " .. id },
  }
  t.store:add({ save_id = id, messages = messages, cwd = t.project, project_root = t.project, updated_at = updated_at })
end

local function add_chats(t)
  local path = t:write("src/Cart.lua", "-- mine\n" .. LINES)
  add_chat(t, "writer", code.create(path, LINES), "Created file `src/Cart.lua` successfully", 1000)
  add_chat(t, "reader", { name = "read_file", arguments = { filepath = "src/Cart.lua" } }, LINES, 2000)
  add_chat(t, "failed", code.create("src/other.lua", LINES), "Failed creating `src/other.lua`", 3000)
  return path
end

local function ids(hits)
  return vim.tbl_map(function(hit)
    return hit.save_id
  end, hits)
end

case("file: and edited: find a path's chats", function(t)
  local path, nvim = add_chats(t), t:start()
  nvim.history.flush()
  for query, expected in pairs({
    ["file:cart.lua"] = { "reader", "writer" },
    ["edited:" .. path] = { "writer" },
    ["file:./src -edited:src"] = { "reader" },
    ["edited:other"] = {},
  }) do
    expect.equal({ query, ids(nvim.history.search(query)) }, { query, expected })
  end
end)

case("a merge leaves the edits with its sources", function(t)
  local path, nvim = add_chats(t), t:start()
  local merged = nvim.history.merge_chats({ "reader", "writer" })
  nvim.history.flush()
  expect.equal(ids(nvim.history.blame(path, 2)), { "writer" })
  expect.equal(nvim.history.rewind_chat(merged, 1, { dry_run = true }).left, {})
end)

case("scripts, the command line and the LLM can ask who wrote a line", { scope = "hosts" }, function(t)
  add_chats(t)
  local nvim = t:start()
  nvim.history.flush()
  local hit = { save_id = "writer", prompt = "Asked of writer", message_index = 3, lines = { 2 } }
  expect.fields(nvim.history.blame("src/Cart.lua", 2)[1], hit)
  expect.equal(nvim.history.blame("src/Cart.lua", 1), {})
  expect.fields(vim.json.decode(cli(t, "blame", "--json", "src/Cart.lua:2"))[1], hit)
  expect.equal(cli(t, "blame", "--json", "src/Cart.lua:1"), "[]")
  expect.contains(cli(t, "blame", "src/Cart.lua:1-3"), "> Asked of writer")
  for place, cause in pairs({ ["src/Cart.lua:9"] = "has no line 9", ["no:1"] = "no such file", x = "no such file" }) do
    expect.contains(select(2, pcall(cli, t, "blame", place)), cause)
  end

  local arguments = { keywords = {}, file = "src/Cart.lua", line = 3 }
  t.llm.chat:reply({ tool_calls = { { name = "history_search", arguments = arguments } } })
  nvim:chat("@{history} Why this line?")
  local told = "Id: writer\n\nIt wrote this line in the turn at offset 22.\n[offset 22] User: Asked of writer"
  expect.contains(t.llm.chat:wait_for(2).text, told)
end)

local function lines_of_window(nvim)
  return nvim:call("return vim.api.nvim_buf_get_lines(0, 0, -1, true)")
end

local function count_windows(nvim)
  return nvim:call("return #vim.api.nvim_list_wins()")
end

case("a float at the cursor explains the line, and <CR> reads that turn", { scope = "neovims" }, function(t)
  local nvim = t:start({ args = { add_chats(t) } })
  nvim.history.flush()
  nvim:keys("Ounsaved<Esc>:CodeCompanionHistory blame<CR>")
  nvim:wait_for_notification("No chat is known to have written line 1")
  nvim:keys("jj:CodeCompanionHistory blame<CR>")
  local screen = nvim:wait_for_screen("<CR> read")
  expect.contains(screen, "-- mine")
  expect.lacks(screen, "n next")
  local rows = lines_of_window(nvim)
  expect.contains(table.remove(rows, 1), "Chat writer · ")
  local hunk = { "+ local total = price * quantity", "+ return total + shipping" }
  expect.equal(rows, { "You  Asked of writer", "LLM  Done. Reply on writer", unpack(hunk) })
  expect.equal(nvim:call("return vim.api.nvim_get_current_line()"), hunk[1])
  nvim:keys("q")
  expect.equal(count_windows(nvim), 1)

  nvim:keys(":CodeCompanionHistory blame<CR>")
  nvim:wait_for_screen("<CR> read")
  nvim:keys("<CR>")
  nvim:wait("the reader", "return vim.api.nvim_buf_get_name(0) == 'history://writer'")
  local near = nvim:call("return table.concat(vim.fn.getline('.', vim.fn.line('.') + 2), ' ')")
  expect.contains(near, "Asked of writer")
  expect.equal(count_windows(nvim), 2)
end)

case("the other prompts that wrote a selection are one key away", { scope = "neovims" }, function(t)
  local path = add_chats(t)
  add_chat(t, "later", code.edit(path, "-- old", "-- mine, but only by its name"), "Edited `src/Cart.lua`", 4000)
  t:write("src/Cart.lua", "-- mine, but only by its name\n" .. LINES)
  local nvim = t:start({ args = { path } })
  nvim.history.flush()
  nvim:keys("VG:CodeCompanionHistory blame<CR>")
  expect.contains(nvim:wait_for_screen("n next (1/2)"), "Asked of writer")
  nvim:keys("n")
  expect.contains(nvim:wait_for_screen("n next (2/2)"), "Asked of later")
  nvim:keys("n")
  nvim:wait_for_screen("n next (1/2)")
  nvim:keys("<C-w>w")
  nvim:wait("the float to close", "return #vim.api.nvim_list_wins() == 1")
end)

case("blame! has a column that follows the file's text and scrolling", { scope = "neovims" }, function(t)
  local path = add_chats(t)
  add_chat(t, "later", code.edit(path, "-- old", "-- mine, but only by its name"), "Edited `src/Cart.lua`", 4000)
  t:write("src/Cart.lua", ("-- typed\n"):rep(100) .. LINES .. "-- mine, but only by its name\n")
  local nvim = t:start({ args = { path } })
  nvim.history.flush()
  local function wait_for_rows_from(first)
    nvim:wait("the rows to start at line " .. first, function(line)
      local rows = vim.api.nvim_buf_get_lines(vim.fn.winbufnr(1), 0, -1, true)
      return #rows == line + 2 and table.concat(rows, "", 1, line - 1) == "" and vim.startswith(rows[line], "┍")
    end, first)
  end
  nvim:keys(":CodeCompanionHistory blame!<CR>")
  wait_for_rows_from(101)
  nvim:keys("G")
  expect.contains(nvim:wait_for_screen("only by its name"), "┍ 1970-01-01")
  local groups = nvim:call(function()
    return vim.tbl_map(function(row)
      return (vim.inspect_pos(0, row, 0).extmarks[1] or { opts = {} }).opts.hl_group or "none"
    end, { 0, 100, 101, 102 })
  end)
  local colour = "CodeCompanionHistoryBlame"
  expect.equal(groups, { "none", colour .. 1, colour .. 1, colour .. 2 })
  nvim:keys("K")
  nvim:wait_for_screen("You  Asked of later")
  nvim:keys("q<C-w>lggOunsaved<Esc>")
  wait_for_rows_from(102)
  expect.equal(nvim:call("return vim.fn.getwininfo(vim.fn.win_getid(1))[1].topline"), 1)

  local options = "return { vim.wo.wrap, vim.wo.scrollbind, vim.wo.foldenable }"
  nvim:keys(":CodeCompanionHistory blame!<CR>")
  expect.equal({ count_windows(nvim), nvim:call(options) }, { 1, { true, false, true } })
  nvim:keys(":CodeCompanionHistory blame!<CR>")
  wait_for_rows_from(102)
  nvim:keys("<C-w>l:hide edit other<CR>")
  nvim:wait("the column to close", "return #vim.api.nvim_list_wins() == 1")
  expect.equal(nvim:call(options), { true, false, true })
  nvim:keys("<C-^>")
  expect.equal(nvim:call(options), { true, false, true })
end)

case("blame's commands work from its column and its float", { scope = "neovims" }, function(t)
  local nvim = t:start({ args = { add_chats(t) }, history = { picker = "default" } })
  nvim.history.flush()
  nvim:keys("j:CodeCompanionHistory blame<CR>")
  nvim:wait_for_screen("You  Asked of writer")
  nvim:keys(":CodeCompanionHistory blame<CR>:CodeCompanionHistory blame!<CR>")
  expect.lacks(nvim:wait_for_screen("K why"), "You  Asked of writer")

  nvim:keys(":CodeCompanionHistory help<CR>")
  nvim:choose("Show the prompt that wrote this line")
  nvim:wait_for_screen("You  Asked of writer")
  nvim:keys("q:CodeCompanionHistory file<CR>")
  expect.contains(nvim:choices()[1], "Chat writer")
  expect.equal(nvim:warnings(), {})
end)

case("another window on the file gets none of the column's options", { scope = "neovims" }, function(t)
  local nvim = t:start({ args = { add_chats(t) } })
  nvim.history.flush()
  nvim:keys(":CodeCompanionHistory blame!<CR>")
  nvim:wait_for_screen("K why")
  nvim:keys("<C-w>l")
  local options, own = "return { vim.wo.wrap, vim.wo.scrollbind, vim.wo.foldenable }", { true, false, true }
  for _, command in ipairs({ "tab split", "tabnew | buffer Cart.lua" }) do
    nvim:command(command)
    expect.equal(nvim:call(options), own)
    nvim:command("tabclose")
    expect.equal({ count_windows(nvim), nvim:call(options) }, { 2, { false, true, false } })
  end

  -- The file's window moves down, so that the rows no longer stand side by side.
  nvim:keys(":split<CR>")
  nvim:wait("the column to close", "return vim.fn.winlayout()[1] == 'col'")
  expect.equal(nvim:call(options), own)
  nvim:keys("<C-w>j")
  expect.equal(nvim:call(options), own)
end)

case("blame_file() and the command line give a whole file", function(t)
  local path, nvim = add_chats(t), t:start()
  nvim.history.flush()
  local hit = { save_id = "writer", prompt = "Asked of writer", lines = { 2, 3 } }
  expect.fields(nvim.history.blame_file("src/Cart.lua")[1], hit)
  expect.fields(vim.json.decode(cli(t, "blame", "--json", "src/Cart.lua"))[1], hit)
  local printed = vim.split(cli(t, "blame", "src/Cart.lua"), "\n")
  expect.equal(vim.trim(printed[1]), "1 -- mine")
  expect.equal({ printed[3]:match("^(%S+) .* (3 .*)") }, { "[1]", "3 return total + shipping" })
  expect.contains(printed[5], "[1] writer")

  nvim:keys(":edit src/Cart.lua<CR>dd")
  nvim:call(function(file)
    Probe.history().blame_file(file, function(hits)
      vim.g.blamed = hits[1].lines
    end)
  end, path)
  expect.equal(nvim:wait("the answer", "return vim.g.blamed"), { 1, 2 })
end)

Browser.case("a file's chats are listed, those that edited it first", function(t, browser)
  local nvim = browser:start({ args = { add_chats(t) } })
  nvim:keys(":CodeCompanionHistory file<CR>")
  local screen = browser:wait_for_preview("writer")
  expect.equal(screen:match("## Changed files.-%- `?([%w/.]+)"), "src/Cart.lua")
  expect.lacks(screen, "Chat failed")
  browser:step_to("reader")
end)

case(
  "a line that a tool has just written is known, until it is rewound",
  { needs = { "real-host", "host-19" }, scope = "hosts" },
  function(t)
    local path = t:write("a.lua", "local total = price * quantity\n")
    code.repository(t.project)
    local nvim = t:start(code.unattended())
    local id = nvim:chat("Hello")
    code.turn(
      t,
      nvim,
      "Add tax",
      code.edit(path, "local total = price * quantity", "local total = price * quantity * tax")
    )
    expect.fields(nvim.history.blame(path, 1)[1], { save_id = id, prompt = "Add tax" })
    nvim.history.rewind_chat(id, code.index_of(nvim, id, "Add tax"), { chat = false })
    expect.equal(nvim.history.blame(path, 1), {})
  end
)

case("no answer is not taken for none while the index is being built", function(t)
  local nvim = t:start()
  nvim:command("edit " .. t:write("mine.lua", LINES))
  nvim:call(function()
    require("codecompanion._extensions.history.service").progress = function()
      return { done = 3, total = 90 }
    end
  end)
  for count, command in ipairs({ "blame", "blame!", "file" }) do
    nvim:command("CodeCompanionHistory " .. command)
    nvim:await("an answer", function()
      return #nvim.notifications == count
    end)
    expect.contains(nvim.notifications[count].message, "No answer yet: 3 of 90 chats are indexed")
  end
end)
