-- The init file of every Neovim that the tests and the demo start.

local tests = vim.fs.dirname(vim.fs.dirname(debug.getinfo(1, "S").source:sub(2)))
package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(tests, tests, package.path)

local settings = require("harness.wire").decode(require("harness.files").read(vim.env.CCH_SETTINGS))

vim.opt.runtimepath:prepend(settings.runtime_path)
vim.opt.shortmess:append("I")
if not settings.interactive then
  require("profile.probe").install(settings)
end
-- plenary drops the unread output of a curl that has exited, which with an LLM this quick is one reply in thousands.
local has_plenary, Job = pcall(require, "plenary.job")
if has_plenary then
  function Job:_pipes_are_closed()
    return not (self.stdout and self.stdout:is_active())
  end
end
if settings.alone then
  require("codecompanion-history").setup(settings.alone)
end

local function set_up_host()
  if settings.on == "v20" then
    require("later_host").install()
  end
  local config = require("profile.host_config")(settings)
  if settings.before then
    settings.before()
  end
  require("codecompanion").setup(config)
end

if settings.is_host_lazy then
  -- As a plugin manager does it, at the first `require`.
  package.preload.codecompanion = function()
    package.preload.codecompanion, package.loaded.codecompanion = nil, nil
    set_up_host()
    return require("codecompanion")
  end
elseif settings.on ~= "nothing" then
  set_up_host()
end
