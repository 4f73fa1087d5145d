-- The ways to install in the README, each into a clean profile without Rust; and updates.

local case = require("harness").case
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")
local install = require("harness.install")

require("harness").scope("neovims")

local function needs(...)
  return { needs = { "git", "curl", "tar", ... } }
end

---The README's code block that holds `text`, with `url` as the repository.
local function readme_block(text, url)
  local block = vim.iter(files.read(deps.root .. "/README.md"):gmatch("```%l+\n(.-)```")):find(function(code)
    return code:find(text, 1, true)
  end)
  return (block:gsub("https://github%.com/OWNER/codecompanion%-history", url or ""))
end

local function data(t)
  return t:environment().XDG_DATA_HOME .. "/nvim"
end

---Starts an editor with this config, as a user's would start, and quits after the commands.
local function with_config(t, config, env, ...)
  local init = files.write(t.dir .. "/init.lua", config)
  return install.run(
    t,
    vim.iter({ vim.v.progpath, "--headless", "-u", init, { ... }, "+qall" }):flatten():totable(),
    env
  )
end

local function release_update(t, origin)
  install.change_sources(origin)
  install.git(origin, "commit", "--all", "--message=Second")
  install.publish(t, origin)
end

local function expect_library_of(origin, plugin)
  expect.equal(files.list(plugin .. "/lib"), { vim.fs.basename(install.ask(origin, "library", "path()")) })
end

local function lazy_config(url)
  return ([[
    vim.opt.runtimepath:prepend(%q)
    require("lazy").setup({ { url = %q } }, { rocks = { enabled = false }, headless = { colors = false } })
  ]]):format(deps.plugin("lazy.nvim"), url)
end

case("lazy.nvim downloads it, and again at an update", needs("lazy.nvim"), function(t)
  local origin, server, plugin = install.origin(t), install.serve(t), data(t) .. "/lazy/codecompanion-history"
  local config = lazy_config("file://" .. origin)
  local env = install.without_rust(t, { CODECOMPANION_HISTORY_RELEASES = server.url })
  install.publish(t, origin)
  expect.contains(with_config(t, config, env), "Downloading " .. server.url)
  expect_library_of(origin, plugin)

  -- The editor has the old version's modules by then, and the new version must be installed by its own.
  local module = origin .. "/lua/codecompanion-history/build/download.lua"
  files.write(module, (files.read(module):gsub("Downloading", "Now fetching")))
  release_update(t, origin)
  local output = with_config(t, config, env, "+lua require('codecompanion-history.build')", "+Lazy! update")
  expect.contains(output, "Now fetching")
  expect_library_of(origin, plugin)
  install.expect_main_job(t, plugin)
end)

case("the README's line puts lazy.nvim's cc-history on PATH", needs("lazy.nvim", "unix"), function(t)
  local origin = install.origin(t)
  local env = install.without_rust(t, { CODECOMPANION_HISTORY_RELEASES = t.dir .. "/dist" })
  install.publish(t, origin)
  with_config(t, lazy_config("file://" .. origin), env)
  local output = install.run(t, { "sh", "-ec", readme_block("export PATH") .. "command -v cc-history" }, env)
  expect.equal(vim.trim(output), data(t) .. "/lazy/codecompanion-history/bin/cc-history")
end)

case("lazy.nvim shows why it could not be installed", needs("lazy.nvim"), function(t)
  local env = install.without_rust(t, { CODECOMPANION_HISTORY_RELEASES = install.serve(t).url })
  local config = lazy_config("file://" .. install.origin(t))
    .. "print('failed:', vim.iter(require('lazy').plugins()):any(require('lazy.core.plugin').has_errors))"
  local output = with_config(t, config, env)
  expect.contains(output, "`cargo` is not on PATH")
  expect.contains(output, "failed: true")
end)

-- Neovim 0.11 has no vim.pack.
if vim.pack then
  local function pack_config(origin)
    return (readme_block("vim.pack", "file://" .. origin):gsub("}%)\n$", "}, { confirm = false })\n"))
  end

  case("vim.pack downloads it, and again at an update", needs(), function(t)
    local origin, plugin = install.origin(t), data(t) .. "/site/pack/core/opt/codecompanion-history"
    local env = install.without_rust(t, { CODECOMPANION_HISTORY_RELEASES = install.serve(t).url })
    install.publish(t, origin)
    with_config(t, pack_config(origin), env)
    expect_library_of(origin, plugin)
    release_update(t, origin)
    with_config(t, pack_config(origin), env, "+lua vim.pack.update(nil, { force = true })")
    expect_library_of(origin, plugin)
    install.expect_main_job(t, plugin)
  end)

  case("when vim.pack finds no build, the rest of the config still runs", needs(), function(t)
    local env = install.without_rust(t, { CODECOMPANION_HISTORY_RELEASES = install.serve(t).url })
    local config = pack_config(install.origin(t)) .. "print('Loaded', require('codecompanion-history.library').root)"
    local output = with_config(t, config, env)
    expect.occurs(output, "`cargo` is not on PATH", 1)
    expect.contains(output, "Loaded " .. data(t))
  end)
end

case("a plain clone downloads from its own remote", needs("unix"), function(t)
  local origin, server = install.origin(t), install.serve(t)
  local remote, archive = server.url .. "/someone/fork.git", vim.fs.basename(install.publish(t, origin))
  -- The server does not speak git.
  files.write(t:environment().HOME .. "/.gitconfig", ('[url "file://%s"]\ninsteadOf = %s\n'):format(origin, remote))
  install.run(t, { "sh", "-ec", readme_block("git clone", remote) }, install.without_rust(t))
  local tag = install.ask(origin, "build.release", "tag()")
  local path = ("/someone/fork/releases/download/%s/%s"):format(tag, archive)
  expect.equal(server.paths, { path .. ".sha256", path })
  expect.equal({ vim.version.parse(tag) }, {})
  install.expect_main_job(t, data(t) .. "/site/pack/plugins/start/codecompanion-history")
end)

-- It builds in this checkout, so two at a time would get in each other's way.
local DIST = { needs = needs("cargo", "unix").needs, scope = "once" }

case("what `make dist` leaves can be downloaded, or unpacked and used", DIST, function(t)
  local archive = require("harness.run_program")({ deps.root .. "/scripts/dist", t.dir .. "/dist" })
  local plugin, server = install.copy(t), install.serve(t)
  local env = install.without_rust(t, { CODECOMPANION_HISTORY_RELEASES = server.url .. "/" })
  install.run(t, install.build(plugin), env)
  expect_library_of(deps.root, plugin)

  install.run(t, { "tar", "-xzf", archive }, env)
  install.run(t, install.build(t.dir .. "/codecompanion-history"), env)
  expect.equal(#server.paths, 2)
  install.expect_main_job(t, t.dir .. "/codecompanion-history")
end)

case(
  "an update harms no open editor, and without its build chats are kept and one message says how",
  needs(),
  function(t)
    local plugin = install.copy(t, "plugin")
    local env = install.without_rust(t, { CODECOMPANION_HISTORY_RELEASES = install.serve(t).url })
    install.publish(t, plugin)
    install.run(t, install.build(plugin), env)
    local nvim = t:start(install.using(t, plugin))
    local before = nvim:chat("Before the update")
    install.change_sources(plugin)
    install.publish(t, plugin)
    install.run(t, install.build(plugin), env)
    nvim:say("During the update")

    install.change_sources(plugin)
    expect.equal((install.try(t, install.build(plugin), env)), 1)
    nvim = t:restart(nvim)
    local after = nvim:chat("After the update", "Still no library")
    expect.equal({ nvim.history.save_chat(), nvim.history.get_chats() }, { true, {} })
    expect.equal(#nvim:warnings(), 1)
    expect.contains(nvim:warnings()[1], "nvim -l " .. vim.fn.shellescape(plugin .. "/build.lua"))

    install.publish(t, plugin)
    install.run(t, install.build(plugin), env)
    nvim = t:restart(nvim)
    expect.equal(nvim:listed_ids(), vim.fn.sort({ before, after }))
    local transcript = require("harness.transcript")
    expect.equal({ #transcript(t.store:read(before)), files.list(t.store.dir .. "/recovery") }, { 4, {} })
    nvim:restore(after)
    nvim:say("Built")
    expect.equal(#transcript(t.llm.chat:last().body), 5)
  end
)
