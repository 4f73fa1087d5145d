-- The list of what a chat has changed, on an agent's session of which only hunks are known, and with no host.

local Browser = require("harness.browser")
local case = require("harness").case
local cli = require("harness.cli")
local code = require("harness.code")
local expect = require("harness.expect")
local files = require("harness.files")
local wait = require("harness.wait")

require("harness").scope("neovims")

local ID, NAME = "claude@session-1", "src/100% birds|#.txt"

---Thirty lines, with these in place of some.
local function numbered(changed)
  local lines = {}
  for at = 1, 30 do
    lines[at] = changed[at] or ("line %d"):format(at)
  end
  return table.concat(lines, "\n") .. "\n"
end

local EDITED = numbered({ [5] = "heron", [25] = "swift" })

local function add(t, kind, content, result)
  local path = t:environment().HOME .. "/.claude/projects/project/session-1.jsonl"
  t.records = (t.records or 0) + 1
  local record = { type = kind, cwd = t.project, timestamp = os.date("!%FT%TZ"), uuid = "u" .. t.records }
  record.parentUuid, record.message, record.toolUseResult = "u" .. t.records - 1, { content = content }, result
  vim.fn.mkdir(vim.fs.dirname(path), "p")
  vim.fn.writefile({ vim.json.encode(record) }, path, "a")
end

local function call(t, name, input, result)
  local id = "call" .. t.records
  add(t, "assistant", { { type = "tool_use", id = id, name = name, input = input } })
  add(t, "user", { { type = "tool_result", tool_use_id = id, content = "The file has been updated" } }, result)
end

local function edit(t, line, old, new)
  local path, lines = t.project .. "/" .. NAME, { "-" .. old, "+" .. new }
  for away = 1, 3 do
    table.insert(lines, 1, " line " .. line - away)
    table.insert(lines, " line " .. line + away)
  end
  local hunk = { oldStart = line - 3, oldLines = 7, newStart = line - 3, newLines = 7, lines = lines }
  call(
    t,
    "Edit",
    { file_path = path, old_string = old, new_string = new },
    { filePath = path, structuredPatch = { hunk } }
  )
end

---Two prompts, of which the second changes a line of the first again, and makes a file.
local function write_session(t)
  local path, made = t:write(NAME, EDITED), t:write("new.txt", "nest\n")
  add(t, "user", "Name two birds")
  edit(t, 5, "line 5", "gull")
  edit(t, 25, "line 25", "swift")
  add(t, "user", "Replace the gull")
  edit(t, 5, "gull", "heron")
  call(t, "Write", { file_path = made, content = "nest\n" }, { type = "create", filePath = made, content = "nest\n" })
  add(t, "assistant", "It is a heron now.")
  cli(t, "import", "--agents")
  return path
end

local function open(t)
  local path = write_session(t)
  local nvim = t:start({ on = "nothing", alone = {}, columns = 80, lines = 24 })
  nvim.history.read_chat(ID)
  nvim:command("CodeCompanionHistory changes")
  nvim:wait_for_screen("The whole chat")
  return nvim, path
end

local function wait_for_cursor(nvim, line, text)
  nvim:wait(("the cursor to be on line %d, %s"):format(line, text), function(number, wanted)
    return vim.fn.line(".") == number and vim.api.nvim_get_current_line() == wanted
  end, line, text)
end

local function wait_for_content(path, content)
  wait("the file to change", function()
    return files.exists(path) and files.read(path) == content
  end)
end

case("each file is listed once, for the whole chat or one prompt", function(t)
  local nvim = open(t)
  local screen = nvim:screen()
  expect.contains(screen, "2 files  +3 -2")
  expect.contains(screen, "A new.txt               +1 -0\nM " .. NAME .. "  +2 -2")
  expect.contains(screen, "<CR> go  = hunks  dd diff  Q quickfix  X take back  u undo  p prompt  g? keys")
  nvim:keys(")=")
  screen = nvim:wait_for_screen("-line 5\n+heron")
  expect.contains(screen, "@@ -2,7 +2,7 @@  prompts 1, 2: Replace the gull")
  expect.occurs(cli(t, "changes", ID), "+++ b/" .. NAME, 1)
  expect.contains(cli(t, "changes", ID), "-line 5\n+heron\n")

  nvim:keys("2)p")
  expect.contains(nvim:wait_for_screen("Prompt 1: Name two birds"), "-line 5\n+gull")
  nvim:keys("]]")
  expect.lacks(nvim:wait_for_screen("-gull\n+heron"), "swift")
  nvim:keys("pg?")
  nvim:wait_for_screen("The whole chat")
  nvim:wait_for_screen("Take back the hunk or the file")
  nvim:keys("<Esc>")
  nvim:command("edit")
  nvim:wait_for_screen("2 files  +3 -2")
  nvim:keys("q")
  nvim:wait_for_screen("It is a heron now.")
  nvim:keys("ggD")
  nvim:wait_for_screen("Prompt 1: Name two birds")
end)

case("<CR> and the quickfix list go to the lines as they are now", function(t)
  local nvim, path = open(t)
  files.write(path, "saved\n" .. EDITED)
  nvim:keys(")=/+swift<CR><CR>")
  wait_for_cursor(nvim, 26, "swift")
  expect.equal(nvim:call("return { vim.wo.winbar, vim.wo.wrap }"), { "", true })
  nvim:keys("ccreworded<Esc>")
  nvim:call("vim.api.nvim_buf_set_lines(0, 0, 0, true, { 'not', 'saved' })")
  nvim:keys("<C-o><CR>")
  wait_for_cursor(nvim, 28, "reworded")

  nvim:keys("<C-o>Q")
  nvim:wait("the quickfix window", "return vim.bo.buftype == 'quickfix'")
  local entries = nvim:call(function()
    return vim.tbl_map(function(item)
      return ("%s:%d:%s"):format(vim.fn.fnamemodify(vim.fn.bufname(item.bufnr), ":."), item.lnum, item.text)
    end, vim.fn.getqflist())
  end)
  expect.equal(entries, { "new.txt:1:+1 -0  nest", NAME .. ":8:+1 -1  heron", NAME .. ":28:+1 -1  swift" })
  nvim:keys("G<CR>")
  wait_for_cursor(nvim, 28, "reworded")
  expect.equal(nvim:call("return vim.fn.winnr('$')"), 2)
end)

case("dd diffs the file against what it would be without the chat, and closes cleanly", function(t)
  local nvim, path = open(t)
  local function sides()
    nvim:wait("the diff", "return vim.wo.diff")
    return nvim:call(function()
      return vim.tbl_map(function(number)
        local buf = vim.fn.winbufnr(number)
        return { vim.bo[buf].buftype, table.concat(vim.fn.getbufline(buf, 1, "$"), "\n") .. "\n" }
      end, { 1, 2 })
    end)
  end
  local function close(keys)
    nvim:keys(keys)
    nvim:wait("the list", "return vim.fn.tabpagenr('$') == 3 and vim.bo.filetype == 'codecompanion-history-changes'")
  end
  files.write(path, EDITED .. "mine\n")
  nvim:keys(")dd")
  expect.equal(sides(), { { "nofile", numbered({}) .. "mine\n" }, { "", EDITED .. "mine\n" } })
  close("<C-w>l:quit<CR>")
  nvim:keys("<CR>")
  wait_for_cursor(nvim, 5, "heron")
  expect.equal(nvim:call("return { vim.wo.diff, vim.wo.winbar, vim.wo.scrollbind }"), { false, "", false })

  os.remove(path)
  nvim:keys("<C-o>dd")
  local shown = sides()
  expect.contains(shown[1][2], "line 4\nline 5\nline 6\nline 7\nline 8\n...\nline 22\n")
  expect.contains(shown[2][2], "line 4\nheron\nline 6\n")
  close("q")
  nvim:keys("<CR>")
  nvim:wait_for_notification("There is no file src/100% birds")
end)

case("X takes back a hunk or a file, and u undoes that", function(t)
  local nvim, path = open(t)
  nvim:keys(")=)X")
  nvim:wait_for_notification("Took back the hunk")
  expect.equal(files.read(path), numbered({ [25] = "swift" }))
  expect.lacks(nvim:wait_for_screen("2 files  +2 -1"), "+heron")
  nvim:keys("gg)X")
  nvim:wait_for_screen("1 file  +1 -1")
  expect.equal(files.exists(t.project .. "/new.txt"), false)

  cli(t, "rewind", ID, "--outside")
  expect.equal(files.read(path), numbered({}))
  nvim:wait_for_screen("No changes")
  for _, total in ipairs({ "1 file  +1 -1", "2 files  +2 -1" }) do
    nvim:keys("u")
    nvim:wait_for_screen(total)
  end
  nvim:command("CodeCompanionHistory rewind undo")
  nvim:wait_for_screen("2 files  +3 -2")
  expect.equal({ files.read(path), files.read(t.project .. "/new.txt") }, { EDITED, "nest\n" })
end)

case("X asks about a conflict, and leaves an unsaved buffer's file alone", function(t)
  local nvim, path = open(t)
  files.write(path, numbered({ [5] = "my heron", [15] = "mine", [25] = "swift" }))
  nvim:keys(")=)X")
  nvim:choose("Restore anyway")
  wait_for_content(path, numbered({ [15] = "mine", [25] = "swift" }))

  nvim:wait_for_screen("2 files  +2 -1")
  nvim:keys("<CR>")
  wait_for_cursor(nvim, 25, "swift")
  nvim:keys("x<C-o>X")
  nvim:choose("Skip those files")
  nvim:wait_for_notification("No file was changed")
  expect.contains(files.read(path), "swift")
end)

case("a hunk of a chat's edit goes back, for blame and the LLM too", { needs = { "real-host", "host-19" } }, function(t)
  code.repository(t.project)
  local lines = { [5] = "local heron = wade(river)", [25] = "local swift = circle(tower)" }
  local path, nvim = t:write("a.txt", numbered({})), t:start(code.unattended())
  nvim:open_chat()
  code.turn(t, nvim, "Birds", code.edit("a.txt", numbered({}), numbered(lines)))
  nvim:command("CodeCompanionHistory changes")
  nvim:wait_for_screen("1 file  +2 -2")
  nvim:keys("/+local heron<CR>X")
  nvim:wait_for_screen("1 file  +1 -1")
  expect.equal(files.read(path), numbered({ [25] = lines[25] }))

  -- The user now types the very line that was taken back.
  files.write(path, numbered(lines))
  nvim.history.flush()
  expect.contains(cli(t, "blame", path .. ":25"), "Birds")
  expect.lacks(cli(t, "blame", path .. ":5"), "Birds")
  nvim:keys("q")
  nvim:wait_for_chat(nvim:save_id())
  nvim:say("Go on")
  expect.contains(t.llm.chat:last().raw, "a.txt: some of the edits from the prompt")
end)

case("X and u keep every byte, whatever the file", { needs = { "real-host", "host-19", "unix" } }, function(t)
  local function crlf(text)
    return (text:gsub("\n", "\r\n"))
  end
  local birds = { [1] = "heron", [30] = "swift" }
  -- Each a name, and the content before and after; in the order of the list.
  local changed = {
    { "-a *'\n$x.txt", "old\n", "new\n" },
    { "binary", "\0old", "\0new" },
    { "bom.txt", "\u{feff}old\n", "\u{feff}new\n" },
    { "crlf.txt", crlf(numbered({})), crlf(numbered(birds)) },
    { "deleted.txt", "old\r\nlines", false },
    { "empty.txt", false, "" },
    { "ends.txt", "same\n", "same\r\n" },
    { "latin1.txt", "caf\233\nold\n", "caf\233\nnew\n" },
    { "unended.txt", numbered({}):sub(1, -2), numbered(birds) },
  }
  local steps = {}
  for at, file in ipairs(changed) do
    local name = vim.fn.shellescape("./" .. file[1]):gsub("\\\n", "\n")
    if file[2] then
      t:write(file[1], file[2])
    end
    steps[at] = file[3] and ("cp %s %s"):format(files.write(t.dir .. "/after" .. at, file[3]), name) or "rm " .. name
  end
  code.repository(t.project)
  local nvim = t:start(code.unattended({ lines = 60 }))
  nvim:open_chat()
  local script = files.write(t.dir .. "/change.sh", table.concat(steps, "\n"))
  code.turn(t, nvim, "Change", { name = "run_command", arguments = { cmd = "sh " .. script } })
  nvim:command("CodeCompanionHistory changes")
  local function expect_side(count, side)
    nvim:wait_for_screen(count)
    for _, file in ipairs(changed) do
      local path = t.project .. "/" .. file[1]
      expect.equal({ file[1], files.exists(path) and files.read(path) }, { file[1], file[side] })
    end
  end
  expect_side("9 files", 3)

  local totals = {}
  while nvim:call("return vim.fn.getline(3)") ~= "No changes" do
    local listed = nvim:call("return vim.fn.getline(3)")
    table.insert(totals, 1, listed)
    nvim:keys("GX")
    nvim:wait("a shorter list", "return vim.fn.getline(3) ~= ...", listed)
  end
  expect.equal(#totals, 11)
  expect_side("No changes", 2)
  for _, listed in ipairs(totals) do
    nvim:keys("u")
    nvim:wait(listed, "return vim.fn.getline(3) == ...", listed)
  end
  expect_side("9 files", 3)
end)

case("commands and the menu in the list act on its chat, and on no other that is open", function(t)
  write_session(t)
  local nvim = t:start({ history = { picker = "default" } })
  local other = nvim:chat("Hello")
  nvim.history.read_chat(ID)
  nvim:command("CodeCompanionHistory changes")
  nvim:wait_for_screen("The whole chat")
  nvim:keys(":CodeCompanionHistory handoff other<CR>")
  nvim:wait_for_notification("A handoff starts from a chat's own buffer")
  nvim:keys(":CodeCompanionHistory help<CR>")
  expect.contains(table.concat(nvim:choices(), "\n"), "Take back a prompt")
  nvim:choose("rename")
  nvim:answer("Waders")
  nvim:wait("the list to have the title", "return vim.fn.getline(1) == 'Waders'")
  nvim.history.flush()
  expect.lacks(t.store:read(other).title, "Waders")
  nvim:keys(":CodeCompanionHistory read<CR>")
  nvim:wait_for_screen("It is a heron now.")
end)

case("a bare yes is listed with what it agreed to", function(t)
  add(t, "user", "Which bird is missing?")
  add(t, "assistant", "I could put a gull in the fifth line.")
  add(t, "user", "yes")
  edit(t, 5, "line 5", "gull")
  cli(t, "import", "--agents")
  local nvim = t:start({ on = "nothing", alone = {} })
  nvim.history.read_chat(ID)
  nvim:command("CodeCompanionHistory changes")
  nvim:wait_for_screen("@@  prompt 2: yes → I could put a gull in the fifth line.")
  nvim:keys("p")
  nvim:wait_for_screen("Prompt 2: yes → I could put a gull in the fifth line.")
end)

case("a chat whose changes are all taken back is not said to have made none", function(t)
  local nvim = open(t)
  cli(t, "rewind", ID, "--outside")
  nvim:keys("q:CodeCompanionHistory changes<CR>")
  nvim:wait_for_notification("This chat's changes have been taken back")
end)

Browser.case("the browser's key lists a chat's changes", function(t, browser)
  write_session(t)
  local nvim = browser:start()
  nvim:keys(":CodeCompanionHistory<CR>")
  nvim:wait_for_screen("It is a heron now.")
  nvim:keys("<M-w>")
  nvim:wait_for_screen("2 files  +3 -2")
  nvim:keys("<CR>")
  wait_for_cursor(nvim, 1, "nest")
end)
