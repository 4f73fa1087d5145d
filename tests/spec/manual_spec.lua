-- The help file names everything that the plugin has. The names come from the code, so a new one fails here.

local case = require("harness").case
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")

require("harness").scope("neovims")

local HELP = deps.root .. "/doc/codecompanion-history.txt"

local function expect_documented(names, least, is_documented)
  local help = files.read(HELP)
  expect.equal(#names >= least, true)
  expect.equal(
    vim.tbl_filter(function(name)
      return not is_documented(help, name)
    end, names),
    {}
  )
end

---Every capture of `pattern` in the files below `folder`.
local function found_in(folder, pattern)
  local names = {}
  for _, source in pairs(files.snapshot(deps.root .. "/" .. folder)) do
    vim.list_extend(names, vim.iter(source:gmatch(pattern)):totable())
  end
  return names
end

local function as(template)
  return function(help, name)
    return help:find(template:format(name), 1, true)
  end
end

case("every option and default key is in the help", function(t)
  local options, default_keys = t:start():call(function()
    local names, keys = {}, {}
    local function walk(group)
      for name, spec in pairs(group) do
        table.insert(names, name)
        if not spec.read then
          walk(spec)
        elseif type(spec.default) == "table" then
          vim.list_extend(keys, vim.iter(vim.tbl_values(spec.default)):flatten():totable())
        end
      end
    end
    walk(require("codecompanion._extensions.history.config").schema)
    return names, keys
  end)
  expect_documented(options, 50, function(help, name)
    return help:find("[`.]" .. name .. "[`.]")
  end)
  expect_documented(default_keys, 20, function(help, key)
    return help:find("[ `]" .. vim.pesc(key) .. "[ `\n]")
  end)
end)

case("every function and command is in the help", function(t)
  local nvim = t:start()
  expect_documented(nvim:call("return vim.tbl_keys(Probe.history())"), 20, as("\n`%s("))
  expect_documented(
    nvim:call("return vim.fn.getcompletion('CodeCompanionHistory ', 'cmdline')"),
    10,
    as("\n:CodeCompanionHistory %s ")
  )
  expect_documented(found_in("lua", 'create_user_command%("(%w+)"'), 2, as("*:%s*"))
end)

case("every event, highlight group and search filter is in the help", function()
  expect_documented(found_in("lua", 'notify%.event%("(%w+)"'), 6, as("`CodeCompanionHistory%s`"))
  expect_documented(found_in("lua", '%f[%w](CodeCompanionHistory%w+) = "'), 10, as("`%s`"))
  expect_documented(found_in("crates/core/src/query", '%(%s*"(%l+)",%s*Takes::'), 8, as("\n  `%s:"))
end)

case(":help opens it, and its links lead somewhere", function(t)
  files.write(t.dir .. "/help/doc/codecompanion-history.txt", files.read(HELP))
  local nvim = t:start()
  nvim:call("vim.cmd.helptags(... .. '/doc') vim.opt.runtimepath:append(...)", t.dir .. "/help")
  for link in files.read(HELP):gmatch("|([^|%s]+)|") do
    nvim:command("help " .. link)
  end
  nvim:command("help codecompanion-history")
  expect.contains(nvim:screen(), "This extension saves every CodeCompanion chat")
end)
