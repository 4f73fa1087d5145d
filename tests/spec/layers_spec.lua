-- Checks which Lua modules require which, by reading their sources.

local case = require("harness").case
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")

require("harness").scope("once")

local PREFIX = "codecompanion._extensions.history."

---@return table<string, string> sources without comment lines, by module name less `PREFIX`
local function read_sources()
  local sources = {}
  for path, text in pairs(files.snapshot(deps.root .. "/lua")) do
    local name = path:gsub("%.lua$", ""):gsub("/", "."):gsub("^" .. vim.pesc(PREFIX), ""):gsub("%.init$", "")
    sources[name] = ("\n" .. text):gsub("\n *%-%-[^\n]*", "")
  end
  return sources
end

---Any string that names a module counts as a require, wherever it is. A computed name counts as every module that it
---could be.
---@param sources table<string, string>
---@return table<string, string[]> required by module
local function require_graph(sources)
  local graph = {}
  for name, source in pairs(sources) do
    local spelled_out = source:gsub('PREFIX %.%. "', '"' .. PREFIX):gsub('lazily%("', '("' .. PREFIX)
    local required = {}
    for text, dots in spelled_out:gmatch('"(codecompanion[%w_.-]*)" ?(%.?%.?)') do
      local target = text:gsub("^" .. vim.pesc(PREFIX), "")
      for other in pairs(sources) do
        required[other] = required[other] or other == target or dots == ".." and vim.startswith(other, target) or nil
      end
    end
    graph[name] = vim.fn.sort(vim.tbl_keys(required))
  end
  return graph
end

---@param graph table<string, string[]>
---@return string[] cycles such as "a -> b -> a"
local function find_cycles(graph)
  local cycles, path, is_done = {}, {}, {}
  local function walk(name)
    local start = vim.fn.index(path, name) + 1
    if start > 0 then
      table.insert(cycles, table.concat(path, " -> ", start) .. " -> " .. name)
    elseif not is_done[name] then
      table.insert(path, name)
      vim.iter(graph[name]):each(walk)
      is_done[table.remove(path)] = true
    end
  end
  for name in vim.spairs(graph) do
    walk(name)
  end
  return cycles
end

case("a cycle is found through lazy and computed requires", function()
  local graph = require_graph({
    a = ('local b = require("%sb")'):format(PREFIX),
    b = 'local function later() return require(PREFIX .. "c") end',
    c = ('require("%sd." .. name)'):format(PREFIX),
    ["d.e"] = 'lazily("a", "run")',
  })
  expect.equal(find_cycles(graph), { "a -> b -> c -> d.e -> a" })
end)

case("no modules require each other in a cycle", function()
  local graph = require_graph(read_sources())
  expect.equal(vim.list_contains(graph.api, "service"), true)
  expect.equal(find_cycles(graph), {})
end)

case("only the entry point and the commands require the API", function()
  local users = {}
  for name, required in vim.spairs(require_graph(read_sources())) do
    users[#users + 1] = vim.list_contains(required, "api") and name or nil
  end
  expect.equal(users, { "commands.handlers", "init" })
end)

case("only host/ requires CodeCompanion's own modules", function()
  local offenders = {}
  for name, source in vim.spairs(read_sources()) do
    for module in source:gmatch("require[(,]%s*[\"'](codecompanion[%w_.-]*)") do
      local is_ours = vim.startswith(module .. ".", PREFIX) or vim.startswith(module, "codecompanion-history")
      if not is_ours and not vim.startswith(name, "host.") then
        table.insert(offenders, name .. " requires " .. module)
      end
    end
  end
  expect.equal(offenders, {})
end)
