-- `build.lua` itself: which build it looks for, what it refuses, and when it compiles.

local case = require("harness").case
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")
local install = require("harness.install")

require("harness").scope("neovims")

local DOWNLOADS = { needs = { "git", "curl", "tar" } }
local COMPILES = { needs = { "git", "curl", "tar", "cargo", "unix" } }

local function installed(plugin)
  return { files.snapshot(plugin .. "/lib"), files.snapshot(plugin .. "/bin") }
end

local function expect_failure(t, plugin, env, ...)
  local status, output = install.try(t, install.build(plugin), env)
  expect.equal(status, 1)
  expect.lacks(output, "traceback")
  for _, part in ipairs({ ... }) do
    expect.contains(output, part)
  end
  return output
end

case("a bad download is refused with its cause, and what was installed stays", DOWNLOADS, function(t)
  local plugin, server = install.copy(t), install.serve(t)
  local env = install.without_rust(t, { CODECOMPANION_HISTORY_RELEASES = server.url })
  install.publish(t, plugin)
  install.run(t, install.build(plugin), env)
  local before = installed(plugin)
  local function expect_refusal(cause)
    expect_failure(t, plugin, env, cause, "`cargo` is not on PATH", "Chats are still saved", "Rust 1.89")
    assert(vim.deep_equal(installed(plugin), before), "the installed files changed: " .. cause)
  end
  install.change_sources(plugin)
  expect_refusal("404")

  local archive = install.publish(t, plugin)
  local whole = files.read(archive)
  server.drops = true
  expect_refusal(".tar.gz: `curl` failed: curl: (18)")
  server.drops = false
  for _, bytes in ipairs({ "", whole:sub(1, -2), whole:sub(1, 999) .. "altered" .. whole:sub(1007) }) do
    files.write(archive, bytes)
    expect_refusal("does not match its checksum")
  end
  install.sign(files.write(archive, whole:sub(1, 5000)))
  expect_refusal("`tar` failed")
  os.remove(archive)
  expect_refusal(".tar.gz: `curl` failed: curl: (22)")
  files.write(archive .. ".sha256", "<html>\0Sign in to this network</html>")
  expect_refusal("holds no checksum")

  install.publish(t, plugin, { library = "Not a library", program = "" })
  expect_refusal("the library cannot be loaded")
  install.publish(t, plugin, { library = "", program = false })
  expect_refusal("bin/cc-history")
  install.publish(t, plugin, { program = "#!/no/such/loader\n" })
  expect_refusal("cannot be run on this system")
end)

case("nothing is downloaded twice, unless what is there no longer works", DOWNLOADS, function(t)
  local plugin, server = install.copy(t), install.serve(t)
  local env = install.without_rust(t, { CODECOMPANION_HISTORY_RELEASES = server.url })
  install.publish(t, plugin)
  local function downloads()
    install.run(t, install.build(plugin), env)
    return #server.paths / 2
  end
  expect.equal({ downloads(), downloads() }, { 1, 1 })
  files.write(install.ask(plugin, "library", "path()"), "Damaged")
  expect.equal(downloads(), 2)
  os.remove(install.ask(plugin, "library", "program"))
  expect.equal({ downloads(), downloads() }, { 3, 3 })
end)

case("a download clears what an interrupted one left", DOWNLOADS, function(t)
  local plugin = install.copy(t)
  files.write(plugin .. "/lib/installing-dead/build.tar.gz", "")
  files.write(plugin .. "/lib/installing-busy/build.tar.gz", "")
  vim.uv.fs_utime(plugin .. "/lib/installing-dead", 1, 1)
  install.publish(t, plugin)
  install.run(t, install.build(plugin), install.without_rust(t, { CODECOMPANION_HISTORY_RELEASES = "dist" }))
  expect.equal(vim.list_slice(files.list(plugin .. "/lib"), 2), { "installing-busy/build.tar.gz" })
end)

case("each form of remote leads to its repository's page", function()
  for remote, page in pairs({
    ["https://example.org/me/name.git/"] = "https://example.org/me/name",
    ["https://me:p@ss@example.org:8443/group/me/name"] = "https://example.org:8443/group/me/name",
    ["git@example.org:me/name.git"] = "https://example.org/me/name",
    ["ssh://git@example.org:2222/me/name.git"] = "https://example.org/me/name",
    ["git://example.org/me/name"] = "https://example.org/me/name",
    ["file:///srv/name"] = "nil",
    ["/srv/a:b/name"] = "nil",
    ["C:/Users/me/name"] = "nil",
    [""] = "nil",
  }) do
    expect.equal({ remote, install.ask(deps.root, "build.release", ("web_page(%q)"):format(remote)) }, { remote, page })
  end
end)

case("only the plugin's own remote is asked, whatever its name, and no password is shown", DOWNLOADS, function(t)
  local plugin, server = install.copy(t), install.serve(t)
  local with_password = server.url:gsub("//", "//me:secret@")
  install.git(t.dir, "init")
  install.git(t.dir, "remote", "add", "origin", server.url .. "/me/dotfiles")
  expect_failure(t, plugin, install.without_rust(t), "no git remote")
  expect.equal(server.paths, {})

  install.git(plugin, "init", "--initial-branch=main")
  install.git(plugin, "remote", "add", "upstream", with_password .. "/me/plugin")
  install.git(plugin, "config", "branch.main.remote", "upstream")
  expect.lacks(expect_failure(t, plugin, install.without_rust(t), server.url .. "/me/plugin/releases/"), "secret")
  local env = install.without_rust(t, { CODECOMPANION_HISTORY_RELEASES = with_password .. "/mirror" })
  expect.lacks(expect_failure(t, plugin, env, server.url .. "/mirror/"), "secret")
end)

case("a build's name follows whatever goes into it, and nothing else", function(t)
  local plugin = install.copy(t)
  local function name()
    return install.ask(plugin, "build.release", "archive()")
  end
  local last = name()
  for path, text in pairs(files.snapshot(plugin)) do
    if path:find("%.rs$") or path:find("%.toml$") or path == "Cargo.lock" then
      files.write(plugin .. "/" .. path, (text:gsub("\n", "\r\n")))
    end
  end
  for _, path in ipairs({ "crates/cli/tests/a.rs", "crates/.DS_Store", "crates/cli/src/main.rs~", "lua/a.lua" }) do
    files.write(plugin .. "/" .. path, "New")
  end
  expect.equal(name(), last)

  for _, path in ipairs({
    ".cargo/config.toml",
    "Cargo.lock",
    "crates/cli/src/main.rs",
    "crates/core/Cargo.toml",
    "crates/core/src/words.bin",
    "crates/nvim/build.rs",
  }) do
    files.write(plugin .. "/" .. path, "Changed\0")
    local new = name()
    assert(new ~= last, "the name does not follow " .. path)
    last = new
  end
end)

---Gives a copy Rust sources that compile in a second, and make a library and a program that pass for ours.
local function with_small_sources(t)
  local plugin = install.copy(t)
  vim.fn.delete(plugin .. "/crates", "rf")
  files.write(
    plugin .. "/Cargo.toml",
    [[
      package = { name = "codecompanion_history", edition = "2021", build = "crates/build.rs" }
      lib = { path = "crates/lib.rs", crate-type = ["cdylib"] }
      bin = [{ name = "cc-history", path = "crates/main.rs" }]
    ]]
  )
  files.write(plugin .. "/crates/build.rs", files.read(deps.root .. "/crates/nvim/build.rs"))
  files.write(plugin .. "/crates/main.rs", [[fn main() { print!("Compiled, flagged: {}", cfg!(flagged)) }]])
  files.write(
    plugin .. "/crates/lib.rs",
    [[
      extern "C" {
        fn luaL_loadstring(lua: *mut u8, code: *const std::ffi::c_char) -> i32;
        fn lua_call(lua: *mut u8, arguments: i32, results: i32);
      }
      #[no_mangle]
      unsafe extern "C" fn luaopen_codecompanion_history(lua: *mut u8) -> i32 {
        luaL_loadstring(lua, c"package.loaded.codecompanion_history = { version = '0' }".as_ptr());
        lua_call(lua, 0, 0);
        0
      }
    ]]
  )
  install.run(t, { "cargo", "generate-lockfile", "--manifest-path", plugin .. "/Cargo.toml" }, install.with_rust(t))
  return plugin
end

local function program_says(t, plugin)
  return install.run(t, { plugin .. "/bin/cc-history", "--version" }, t:environment())
end

case("with Rust, it compiles only if there is no download, or if told to", COMPILES, function(t)
  local plugin, server = with_small_sources(t), install.serve(t)
  local env = install.with_rust(t, { CODECOMPANION_HISTORY_RELEASES = server.url })
  install.publish(t, plugin)
  install.run(t, install.build(plugin), env)
  expect.equal({ files.exists(plugin .. "/target"), #server.paths }, { false, 2 })

  local insist = { CODECOMPANION_HISTORY_RELEASES = server.url, CODECOMPANION_HISTORY_COMPILE = "1" }
  expect_failure(t, plugin, install.without_rust(t, insist), "COMPILE is set, but `cargo` is not on PATH")
  install.run(t, install.build(plugin), install.with_rust(t, insist))
  expect.equal({ program_says(t, plugin), #server.paths }, { "Compiled, flagged: false", 2 })

  files.write(plugin .. "/crates/main.rs", [[fn main() { print!("Updated") }]])
  expect.contains(install.run(t, install.build(plugin), env), "Compiling, as the download failed: " .. server.url)
  expect.equal({ program_says(t, plugin), #files.list(plugin .. "/lib") }, { "Updated", 1 })

  files.write(plugin .. "/crates/main.rs", "Not Rust")
  expect_failure(t, plugin, env, "`cargo` failed", "could not compile")
  expect.equal(program_says(t, plugin), "Updated")
end)

-- The flag makes glibc static, as musl is without one.
for name, separator in pairs({ RUSTFLAGS = " ", CARGO_ENCODED_RUSTFLAGS = "\31" }) do
  case(("an exported %s is obeyed, and a library is still made"):format(name), COMPILES, function(t)
    local plugin = with_small_sources(t)
    local flags = "--cfg=flagged" .. separator .. "-Ctarget-feature=+crt-static"
    install.run(t, install.build(plugin), install.with_rust(t, { [name] = flags }))
    expect.equal({ program_says(t, plugin), #files.list(plugin .. "/lib") }, { "Compiled, flagged: true", 1 })
  end)
end

case("on macOS nothing is stripped, not even a macro, and elsewhere the build is", COMPILES, function(t)
  local plugin = with_small_sources(t)
  local profiles = files.read(deps.root .. "/Cargo.toml"):match("\n%[profile.*")
  local macro = 'dependencies = { helper = { path = "crates/helper" } }'
  files.write(plugin .. "/Cargo.toml", files.read(plugin .. "/Cargo.toml") .. macro .. profiles)
  files.write(plugin .. "/crates/helper/Cargo.toml", 'package = { name = "helper" }\nlib = { proc-macro = true }')
  files.write(plugin .. "/crates/helper/src/lib.rs", "")
  local function commands(script, more)
    local env = install.with_rust(t, vim.tbl_extend("error", { CARGO_TERM_VERBOSE = "true" }, more or {}))
    vim.fn.delete(plugin .. "/target", "rf")
    local output = install.run(t, { "sh", "-c", 'cd "$0" && ' .. script, plugin }, env)
    expect.contains(output, "--crate-type proc-macro")
    return output
  end
  expect.lacks(commands("cargo check && cargo check --release"), "strip=")

  local build = [[nvim --clean --cmd "set rtp^=. | lua jit.os = '%s'" -l ]]
    .. files.write(t.dir .. "/compile.lua", "require('codecompanion-history.build.cargo').build()")
  expect.lacks(commands(build:format("OSX"), { CARGO_PROFILE_RELEASE_STRIP = "true" }), "strip=")
  expect.contains(commands(build:format("Linux")), "strip=symbols")
end)
