-- Runs the end-to-end suite: `nvim -l tests/run.lua [filter]`. See README.md beside this file.

local tests = vim.fs.dirname(vim.fs.normalize(vim.fn.fnamemodify(arg[0], ":p")))
package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(tests, tests, package.path)

local deps = require("harness.deps")
local plan = require("harness.plan")
local pool = require("harness.pool")

local FILTER = arg[1] or ""
local IS_WHOLE_MATRIX = vim.env.CCH_MATRIX == "1"
-- A case also waits, for timers and for the disk, and another can use the core meanwhile.
local WIDTH = tonumber(vim.env.CCH_JOBS) or math.ceil(vim.uv.available_parallelism() * 1.5)
local SLOWEST_SHOWN = 10

io.output():setvbuf("line")
io.write("Host: ", deps.describe_host(), "\n")

-- Neovim exports this, and a worker of another version would take its Lua modules from there.
vim.env.VIMRUNTIME = nil

-- For `harness/bytecode.lua`. Neovim removes its temporary folder at exit.
local BYTECODE = vim.fn.tempname()

local totals, timings = { ok = 0, FAIL = 0, skip = 0 }, {}

local function label(setup, name)
  return ("[%s] %s"):format(setup.later_host or setup.neovim.version, name)
end

local function report(outcome, text, detail)
  totals[outcome] = totals[outcome] + 1
  io.write(("%-4s %s%s\n"):format(outcome, text, detail and ("\n" .. detail):gsub("\n", "\n       ") or ""))
end

---@return Job
local function worker(setup, args, on_exit)
  local command = { setup.neovim.path, "--clean", "-l", tests .. "/harness/worker.lua", unpack(args) }
  local env = { CCH_HOST = setup.later_host, CCH_BYTECODE = BYTECODE .. "/" .. setup.neovim.version }
  vim.fn.mkdir(env.CCH_BYTECODE, "p")
  return { command = command, env = env, on_exit = on_exit }
end

---@return string? account Of a worker that did not end well.
local function early_end(exit)
  if exit.code ~= 0 or exit.signal ~= 0 then
    return ("%s\nthe worker stopped (code %d, signal %d)\n%s"):format(exit.stdout, exit.code, exit.signal, exit.stderr)
  end
end

---Asks each setup for its cases, since a spec may declare some only under one Neovim.
---@return table[] cases Those that match the filter, each with its `setups` and what is `missing` in each.
local function find_cases(setups)
  local cases, by_title = {}, {}
  local function take_listing(setup, exit)
    if early_end(exit) then
      return report("FAIL", label(setup, "the cases cannot be listed"), early_end(exit))
    end
    local listing = vim.json.decode(exit.stdout)
    for _, spec in ipairs(listing.broken) do
      report("FAIL", label(setup, spec.topic .. ": the spec does not load"), spec.error)
    end
    for _, listed in ipairs(listing.cases) do
      local title = listed.topic .. ": " .. listed.name
      if title:find(FILTER, 1, true) then
        if not by_title[title] then
          by_title[title] = vim.tbl_extend("force", listed, { title = title, setups = {}, missing = {} })
          table.insert(cases, by_title[title])
        end
        table.insert(by_title[title].setups, setup)
        by_title[title].missing[setup] = listed.missing
      end
    end
  end
  for _, setup in ipairs(setups) do
    pool({ worker(setup, {}, function(exit)
      take_listing(setup, exit)
    end) }, 1)
  end
  return cases
end

local function job_for(case, setup)
  return worker(setup, { case.topic, case.name }, function(exit, seconds)
    local failure = early_end(exit) or exit.stdout ~= "passed" and exit.stdout .. exit.stderr or nil
    report(failure and "FAIL" or "ok", label(setup, case.title), failure)
    table.insert(timings, { seconds = seconds, label = label(setup, case.title) })
  end)
end

local function print_slowest()
  table.sort(timings, function(a, b)
    return a.seconds > b.seconds
  end)
  io.write("Slowest:\n")
  for _, timing in ipairs(vim.list_slice(timings, 1, SLOWEST_SHOWN)) do
    io.write(("%6.1f s %s\n"):format(timing.seconds, timing.label))
  end
end

local jobs = {}
for _, case in ipairs(find_cases(plan.setups(deps.neovims(), deps.later_hosts()))) do
  for _, setup in ipairs(plan.choose(case, case.setups, IS_WHOLE_MATRIX)) do
    if case.missing[setup] then
      report("skip", label(setup, ("%s (needs %s)"):format(case.title, case.missing[setup])))
    else
      table.insert(jobs, job_for(case, setup))
    end
  end
end
pool(jobs, WIDTH)
if #timings > SLOWEST_SHOWN then
  print_slowest()
end

io.write(("%d passed, %d failed, %d skipped\n"):format(totals.ok, totals.FAIL, totals.skip))
local matched_nothing = totals.ok + totals.FAIL + totals.skip == 0
vim.cmd((totals.FAIL > 0 or matched_nothing) and "cquit" or "quit")
