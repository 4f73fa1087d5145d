-- The part of the suite that runs under each Neovim version. `worker.lua` prints every spec's cases as JSON.
-- `worker.lua TOPIC NAME` runs one case, and prints "passed" or why it did not.

local tests = vim.fs.dirname(vim.fs.dirname(arg[0]))
package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(tests, tests, package.path)

local harness = require("harness")

local function list()
  local listing = { cases = {}, broken = {} }
  for _, path in ipairs(vim.fn.glob(tests .. "/spec/*_spec.lua", true, true)) do
    local topic = path:match("([^/\\]+)_spec%.lua$")
    local loaded, cases = pcall(harness.collect, path)
    if not loaded then
      table.insert(listing.broken, { topic = topic, error = tostring(cases) })
    end
    for _, case in ipairs(loaded and cases or {}) do
      local missing = require("harness.deps").first_missing(case.needs)
      table.insert(
        listing.cases,
        { topic = topic, name = case.name, needs = case.needs, scope = case.scope, missing = missing }
      )
    end
  end
  io.write(vim.json.encode(listing))
end

---The message, and the lines of the spec that led to it.
local function describe_error(err)
  local lines = { tostring(err) }
  for place in debug.traceback():gmatch("[%w_]+_spec%.lua:%d+") do
    table.insert(lines, "at " .. place)
  end
  return table.concat(lines, "\n")
end

local function run(topic, name)
  local case = vim.iter(harness.collect(("%s/spec/%s_spec.lua"):format(tests, topic))):find(function(declared)
    return declared.name == name
  end)
  assert(case, "the case is gone: its name must be the same each time that its spec is loaded")
  local context = require("harness.context").new(case.needs)
  local ok, err = xpcall(function()
    case.body(context)
    context:check_editors()
  end, describe_error)
  io.write(ok and "passed" or err .. context:describe())
  context:close()
end

if arg[1] then
  run(arg[1], arg[2])
else
  list()
end
