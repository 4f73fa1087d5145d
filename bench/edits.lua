-- What it costs to record an edit or a command, and to ask who wrote a line.
local code = require("harness.code")
local files = require("harness.files")
local timing = require("timing")

local M = {}

local TURNS, WRITERS = 9, 200

local function numbered_lines(count, label)
  return table.concat(vim.tbl_map(function(number)
    return ("local value_%d = compute(%q, %d)\n"):format(number, label, number)
  end, vim.fn.range(count)))
end

---Adds the time spent in the two methods that recording wraps to `Bench.recording`, or takes it off. Done once before
---they are wrapped and once after, that leaves the time of the wrappers. It runs in the measured Neovim.
local function clock_tools(sign)
  local orchestrator = require("codecompanion.interactions.chat.tools.orchestrator")
  for _, name in ipairs({ "execute_tool", "success" }) do
    local method = orchestrator[name]
    orchestrator[name] = function(...)
      local milliseconds = Bench.time(method, ...)
      Bench.recording = (Bench.recording or 0) + sign * milliseconds
    end
  end
end

---@param run Run
function M.recording(run)
  if not run.is_ours then
    return
  end
  -- The probe is not installed, which would silence the events that a turn waits for.
  local nvim = run.t:start(code.unattended())
  nvim:call("Bench = dofile(...)", vim.fs.dirname(vim.fs.abspath(arg[0])) .. "/probe.lua")
  nvim:call(clock_tools, -1)
  nvim:chat("Hello")
  nvim:call(clock_tools, 1)
  for _, count in ipairs({ 500, 25000 }) do
    local text = numbered_lines(count, "first")
    local path = run.t:write(count .. ".lua", text)
    local milliseconds = timing.median_of(TURNS, function(turn)
      nvim:call("Bench.await_idle() Bench.recording = 0")
      code.turn(run.t, nvim, ("%d, %d"):format(count, turn), code.edit(path, ("value_%d ="):format(turn), "it ="))
      return nvim:call("return Bench.recording")
    end)
    run.report(("recording an edit of a %d KB file"):format(#text / 1000), milliseconds)
  end
  nvim:quit()
end

---Sets `Bench.delay` to the time from the host's wish to run a tool to its start. It runs in the measured Neovim.
local function clock_start()
  local orchestrator = require("codecompanion.interactions.chat.tools.orchestrator")
  local execute, asked = orchestrator.execute_tool, 0
  function orchestrator.execute_tool(...)
    asked = vim.uv.hrtime()
    return execute(...)
  end
  vim.api.nvim_create_autocmd("User", {
    pattern = "CodeCompanionToolStarted",
    callback = function()
      Bench.delay = (vim.uv.hrtime() - asked) / 1e6
    end,
  })
end

---@param run Run
function M.commands(run)
  if not run.is_ours then
    return
  end
  local t, root = run.t, run.t.dir .. "/large"
  if not files.exists(root) then
    for number = 1, 20000 do
      local path = ("%s/part%d/module%d/file%d.lua"):format(root, number % 40, number % 2000, number)
      files.write(path, numbered_lines(100, "file " .. number))
    end
    files.write(root .. "/.gitignore", "*.o\n*.log\n*.py[co]\n/target\nnode_modules/\n.env*\n**/build/*.tmp\n")
    code.git(root, "init", "-b", "main")
    code.git(root, "add", ".")
  end
  local nvim = t:start(code.unattended({ cwd = root }))
  nvim:call("Bench = dofile(...)", vim.fs.dirname(vim.fs.abspath(arg[0])) .. "/probe.lua")
  nvim:chat("Hello")
  nvim:call(clock_start)
  local function delay(turn)
    nvim:call("Bench.await_idle()")
    local cmd = ("echo %d >> part1/module1/file1.lua"):format(turn)
    code.turn(t, nvim, "Run " .. turn, { name = "run_command", arguments = { cmd = cmd } })
    return nvim:call("return Bench.delay")
  end
  run.report("the first read of a repository of 20,000 files", delay(0))
  run.report("a command's delay in that repository", timing.median_of(TURNS, delay))
  nvim:quit()
end

---A formatter has changed every line since the edit.
---@param run Run
function M.rewinding(run)
  if not run.is_ours then
    return
  end
  local t = run.t
  local nvim = t:start(code.unattended())
  for _, count in ipairs({ 10000, 30000 }) do
    local path, prompt = t:write(("formatted%d.lua"):format(count), numbered_lines(count, "first")), "Edit " .. count
    local cmd = ("sed s/value_500/it/ %s > edited && mv edited %s"):format(path, path)
    nvim:open_chat()
    code.turn(t, nvim, prompt, { name = "run_command", arguments = { cmd = cmd } })
    files.write(path, (files.read(path):gsub(" = ", "=")))
    nvim.history.flush()
    local id = nvim:save_id()
    local index = code.index_of(nvim, id, prompt)
    local milliseconds = timing.median_of(TURNS, function()
      local start = vim.uv.hrtime()
      assert(nvim.history.rewind_chat(id, index, { dry_run = true }).restored[1] == path)
      return (vim.uv.hrtime() - start) / 1e6
    end)
    run.report(("planning a rewind of %d formatted lines"):format(count), milliseconds)
  end
  nvim:quit()
end

---Outside git, so that the time is ours alone.
---@param run Run
function M.blame(run)
  if not run.is_ours then
    return
  end
  local t = run.t
  local path = t:write("blamed.lua", numbered_lines(2000, "chat 1"))
  for number = 1, WRITERS do
    local asked = code.create(path, numbered_lines(2000, "chat " .. number))
    local call = { id = "c", ["function"] = { name = asked.name, arguments = vim.json.encode(asked.arguments) } }
    local messages = {
      { role = "user", content = "Write it" },
      { role = "llm", tools = { calls = { call } } },
      { role = "tool", content = "Created file `blamed.lua`", tools = { call_id = "c" } },
    }
    t.store:add({ save_id = "writer" .. number, messages = messages, cwd = t.project, project_root = t.project })
  end
  local nvim = run.start_warm()
  local milliseconds = timing.median_of(TURNS, function()
    return nvim:call(function(...)
      return Bench.time(function(...)
        assert(#Probe.history().blame_file(...)[1].lines == 2000)
      end, ...)
    end, path)
  end)
  run.report(("blame_file(), 2,000 lines that %d chats have each rewritten"):format(WRITERS), milliseconds)
  nvim:quit()
end

return M
