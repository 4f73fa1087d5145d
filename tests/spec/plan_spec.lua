-- Where the suite runs a case: one that is left out by mistake would never fail.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")
local plan = require("harness.plan")

require("harness").scope("once")

local OLD, NEW = { version = "old" }, { version = "new" }
local EVERYTHING = plan.setups({ OLD, NEW }, { "watchers", "v20" })

local function chosen(setups, scope, more)
  more = more or {}
  return vim
    .iter(plan.choose({ scope = scope, needs = more.needs or {} }, setups, more.is_whole_matrix))
    :map(function(setup)
      return (setup.later_host or "default") .. "@" .. setup.neovim.version
    end)
    :join(" ")
end

case("each scope adds to the last", function()
  expect.equal(chosen(EVERYTHING, "once"), "default@old")
  expect.equal(chosen(EVERYTHING, "neovims"), "default@old default@new")
  expect.equal(chosen(EVERYTHING, "hosts"), "default@old watchers@new v20@new")
end)

case("without later hosts, a case for each host still meets each Neovim", function()
  expect.equal(chosen(plan.setups({ OLD, NEW }, {}), "hosts"), "default@old default@new")
end)

case("with one Neovim, a case for each host still meets the default host", function()
  expect.equal(chosen(plan.setups({ NEW }, { "v20" }), "hosts"), "default@new v20@new")
end)

case("a case that only the newer Neovim or a later host has runs there", function()
  expect.equal(chosen({ EVERYTHING[4] }, "once"), "v20@new")
  expect.equal(chosen(vim.list_slice(EVERYTHING, 2), "once"), "default@new")
  expect.equal(chosen(vim.list_slice(EVERYTHING, 2), "hosts"), "default@new watchers@new v20@new")
end)

case("the whole matrix heeds no scope", function()
  expect.equal(chosen(EVERYTHING, "once", { is_whole_matrix = true }), "default@old default@new watchers@new v20@new")
end)

case("a case that starts each host itself is not repeated for them", function()
  local needs = { "every-host" }
  expect.equal(chosen(EVERYTHING, "hosts", { needs = needs }), "default@new")
  expect.equal(chosen(EVERYTHING, "hosts", { needs = needs, is_whole_matrix = true }), "default@old default@new")
end)

local function scopes_in(t, source)
  local path = files.write(t.dir .. "/spec.lua", "local h = require('harness') " .. source)
  return vim.tbl_map(function(declared)
    return declared.scope
  end, require("harness").collect(path))
end

case("a case's scope is its own, else its spec's, else each host", function(t)
  local source = "h.scope('once') h.case('a', print) h.case('b', { scope = 'neovims' }, print)"
  expect.equal({ scopes_in(t, source), scopes_in(t, "h.case('a', print)") }, { { "once", "neovims" }, { "hosts" } })
end)

case("a wrong scope, a late one, and a name that is used twice are refused", function(t)
  for source, cause in pairs({
    ["h.scope('host')"] = "not host",
    ["h.case('a', print) h.scope('once')"] = "before its cases",
    ["h.case('a', print) h.case('a', print)"] = "two cases are named: a",
  }) do
    expect.contains(select(2, pcall(scopes_in, t, source)), cause)
  end
end)
