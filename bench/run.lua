-- Measures this plugin beside the original, and prints a Markdown table: `nvim -l bench/run.lua [SIZE...]`.
-- `CCH_MEASURES` picks some of the measures below, by name.
local bench = vim.fs.dirname(vim.fn.fnamemodify(arg[0], ":p"))
local tests = vim.fs.dirname(bench) .. "/tests"
package.path = ("%s/?.lua;%s/?.lua;%s/?/init.lua;%s"):format(bench, tests, tests, package.path)
vim.env.CCH_DEADLINE_MS = vim.env.CCH_DEADLINE_MS or "3600000"

local Context = require("harness.context")
local deps = require("harness.deps")
-- These do not depend on the size of the seeded store.
local measured_once = vim.tbl_extend("error", require("long_chats"), require("agents"), require("real_chats"))
local measures = vim.tbl_extend("error", require("measures"), require("edits"), measured_once)
local store = require("store")

local ALL = "first_start setup get_chats browser search lists keystrokes autosave memory idle delete"
  .. " tool_turn long_save context_items restore held masking recording commands rewinding blame agents real_chats"
local names = vim.split(vim.env.CCH_MEASURES or ALL, "[ ,]+")
local sizes = arg[1] and vim.tbl_map(tonumber, { unpack(arg) }) or { 100, 1000, 10000 }
local original = deps.plugin("incumbent")

local rows, cells = {}, {}

---@return Run
local function new_run(t, size, is_ours)
  local run = { t = t, is_ours = is_ours }
  function run.start(history, plugins)
    local nvim = t:start({ history = history, plugins = plugins, plugin = not is_ours and original or nil })
    nvim:call("dofile(...).install()", bench .. "/probe.lua")
    return nvim
  end
  function run.start_warm(history, plugins)
    local nvim = run.start(history, plugins)
    nvim:call("if ... then Probe.history().flush() end", is_ours)
    return nvim
  end
  function run.report(row, value)
    if not cells[row] then
      table.insert(rows, row)
      cells[row] = {}
    end
    cells[row][size .. tostring(is_ours)] = (value < 1 and "%.2f" or value < 10 and "%.1f" or "%.0f"):format(value)
    io.stderr:write(("%d chats, %s: %s: %.2f\n"):format(size, is_ours and "ours" or "the original", row, value))
  end
  return run
end

for _, size in ipairs(sizes) do
  local t = Context.new({})
  local ok, err = pcall(function()
    new_run(t, size, true).report("size of the store, MB", store.write(t.store.dir, size) / 1e6)
    for _, name in ipairs(names) do
      local is_repeat = measured_once[name] and size ~= sizes[1]
      for _, is_ours in ipairs(is_repeat and {} or { true, original and false }) do
        assert(measures[name], "there is no measure named " .. name)(new_run(t, size, is_ours))
      end
    end
  end)
  err = not ok and tostring(err) .. t:describe()
  t:close()
  assert(ok, err)
end

local function print_row(first, cell)
  local line = { first }
  for _, size in ipairs(sizes) do
    vim.list_extend(line, { cell(size, true), original and cell(size, false) })
  end
  io.write("| ", table.concat(line, " | "), " |\n")
end

io.write(
  ("Neovim %s, %s, %d × %s\n\n"):format(
    vim.version(),
    deps.describe_host(),
    #vim.uv.cpu_info(),
    vim.uv.cpu_info()[1].model
  )
)
print_row("ms, unless stated", function(size, is_ours)
  return is_ours and size .. " chats" or "original"
end)
print_row("---", function()
  return "---:"
end)
for _, row in ipairs(rows) do
  print_row(row, function(size, is_ours)
    return cells[row][size .. tostring(is_ours)] or ""
  end)
end
