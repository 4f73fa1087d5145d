-- Runs the end-to-end suite: `nvim -l tests/run.lua [filter]`. See README.md beside this file.

local tests = vim.fs.dirname(vim.fs.normalize(vim.fn.fnamemodify(arg[0], ":p")))
package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(tests, tests, package.path)

local deps = require("harness.deps")

io.output():setvbuf("line")
io.write("Host: ", deps.describe_host(), "\n")

local totals = { passed = 0, failed = 0, skipped = 0 }
local OUTCOMES = { ok = "passed", FAIL = "failed", skip = "skipped" }

---Prints a worker's lines whole, so that two workers never interleave within one, and counts its outcomes.
local function line_printer()
  local partial = ""
  return function(_, chunk)
    local lines = vim.split(partial .. (chunk or ""), "\n")
    partial = table.remove(lines)
    for _, line in ipairs(lines) do
      local outcome = OUTCOMES[line:match("^%a+")]
      if outcome then
        totals[outcome] = totals[outcome] + 1
      end
      io.write(line, "\n")
    end
  end
end

-- Neovim exports this, and a worker of another version would take its Lua modules from there.
vim.env.VIMRUNTIME = nil

local function start(neovim, later_host)
  local command = { neovim, "--clean", "-l", tests .. "/harness/worker.lua", arg[1] or "", later_host }
  return vim.system(command, { stdout = line_printer(), env = { CCH_HOST = later_host } })
end

local function await(workers)
  for _, worker in ipairs(workers) do
    local exit = worker:wait()
    if exit.code ~= 0 or exit.signal ~= 0 then
      totals.failed = totals.failed + 1
      io.write(("FAIL %s stopped early\n%s\n"):format(worker.cmd[1], exit.stderr))
    end
  end
end

-- One worker for each Neovim version, side by side, and then one for each later host.
await(vim.tbl_map(start, deps.neovims()))
await(vim.tbl_map(function(host)
  return start(deps.neovims()[1], host)
end, deps.later_hosts()))

io.write(("%d passed, %d failed, %d skipped\n"):format(totals.passed, totals.failed, totals.skipped))
local matched_nothing = totals.passed + totals.failed + totals.skipped == 0
os.exit((totals.failed > 0 or matched_nothing) and 1 or 0)
