-- Runs every matching case under the Neovim that runs this script, and prints a line for each.

local tests = vim.fs.dirname(vim.fs.dirname(arg[0]))
package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(tests, tests, package.path)

local Context = require("harness.context")
local deps = require("harness.deps")
local harness = require("harness")

local filter = arg[1]
local version = ("%d.%d"):format(vim.version().major, vim.version().minor)
-- Set when the suite is run once more, on a later host.
local later_host = arg[2]

local function report(outcome, name, detail)
  local indented = detail and ("\n" .. detail):gsub("\n", "\n       ") or ""
  io.write(("%-4s [%s] %s%s\n"):format(outcome, later_host or version, name, indented))
  io.flush()
end

---The message, and the lines of the spec that led to it.
local function describe_error(err)
  local lines = { tostring(err) }
  for place in debug.traceback():gmatch("[%w_]+_spec%.lua:%d+") do
    table.insert(lines, "at " .. place)
  end
  return table.concat(lines, "\n")
end

local function run(name, case)
  local missing = deps.first_missing(case.needs)
  if missing then
    return report("skip", ("%s (needs %s)"):format(name, missing))
  end
  local context = Context.new(case.needs)
  local ok, err = xpcall(function()
    case.body(context)
    context:check_editors()
  end, describe_error)
  if ok then
    report("ok", name)
  else
    report("FAIL", name, err .. context:describe())
  end
  context:close()
end

for _, path in ipairs(vim.fn.glob(tests .. "/spec/*_spec.lua", true, true)) do
  local topic = path:match("([^/]+)_spec%.lua$")
  local loaded, cases = pcall(harness.collect, path)
  if not loaded then
    report("FAIL", topic .. ": the spec does not load", cases)
  end
  for _, case in ipairs(loaded and cases or {}) do
    local name = topic .. ": " .. case.name
    if name:find(filter, 1, true) and not (later_host and vim.list_contains(case.needs, "every-host")) then
      run(name, case)
    end
  end
end
