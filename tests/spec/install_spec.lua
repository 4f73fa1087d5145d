-- The ways to install in the README, each into a clean profile outside the checkout; and updates.

local case = require("harness").case
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")
local run = require("harness.run_program")
local transcript = require("harness.transcript")

local BUILDS = { needs = { "cargo", "git" } }
local OWN_LIBRARY = { CODECOMPANION_HISTORY_LIBRARY = false }

---The README's code block that holds `text`, with this checkout's last commit as the repository.
local function readme_block(t, text)
  local origin = t.dir .. "/origin/codecompanion-history"
  run({ "git", "clone", "--quiet", deps.root, origin })
  local block = vim.iter(files.read(deps.root .. "/README.md"):gmatch("```%l+\n(.-)```")):find(function(code)
    return code:find(text, 1, true)
  end)
  return (block:gsub("https://github%.com/OWNER/codecompanion%-history", "file://" .. origin))
end

---A profile in which cargo finds the dependencies already compiled, which saves minutes.
local function build_environment(t)
  vim.fn.mkdir(t.dir .. "/target")
  run({ "cp", "-Rp", deps.root .. "/target/release", t.dir .. "/target" })
  return vim.tbl_extend("force", t:environment(), {
    CARGO_TARGET_DIR = t.dir .. "/target",
    CARGO_HOME = vim.env.CARGO_HOME or vim.env.HOME .. "/.cargo",
    RUSTUP_HOME = vim.env.RUSTUP_HOME or vim.env.HOME .. "/.rustup",
    PATH = vim.fs.dirname(vim.v.progpath) .. ":" .. deps.search_path,
  })
end

---Chats, quits, and continues from the browser in a new Neovim.
local function expect_main_job(t, plugin, env)
  local nvim = t:start({ plugin = plugin, env = vim.tbl_extend("force", OWN_LIBRARY, env or {}) })
  local id = nvim:chat("About lighthouses")
  nvim = t:restart(nvim)
  nvim:command("CodeCompanionHistory search lighth")
  nvim:wait_for_screen("About lighthouses")
  nvim:keys("<CR>")
  nvim:wait_for_chat(id)
  nvim:say("Go on")
  expect.equal(transcript(t.llm.chat:last().body), { "user: About lighthouses", "assistant: Reply 1.", "user: Go on" })
  expect.equal(nvim:warnings(), {})
end

-- One build for each Neovim version: 0.11 has no vim.pack.
if vim.pack then
  case("vim.pack clones and builds it", BUILDS, function(t)
    local script =
      files.write(t.dir .. "/install.lua", (readme_block(t, "vim.pack"):gsub("}%)\n$", "}, { confirm = false })")))
    run({ vim.v.progpath, "-u", "NORC", "-l", script }, { env = build_environment(t), cwd = t.dir })
    expect_main_job(t, t:environment().XDG_DATA_HOME .. "/nvim/site/pack/core/opt/codecompanion-history")
  end)
else
  case("a plain clone builds", BUILDS, function(t)
    run({ "sh", "-ec", readme_block(t, "git clone") }, { env = build_environment(t), cwd = t.dir })
    expect_main_job(t, t:environment().XDG_DATA_HOME .. "/nvim/site/pack/plugins/start/codecompanion-history")
  end)
end

local function unpack_release(t)
  local archive = run({ deps.root .. "/scripts/dist", t.dir .. "/dist" })
  run({ "tar", "-xzf", archive, "-C", t.dir })
  return t.dir .. "/codecompanion-history"
end

case("the release archive runs without Rust", BUILDS, function(t)
  local plugin = unpack_release(t)
  local without_rust = vim.tbl_filter(function(folder)
    return vim.fn.executable(folder .. "/cargo") == 0
  end, vim.split(deps.search_path, ":"))
  local env = vim.tbl_extend("force", t:environment(), { PATH = table.concat(without_rust, ":") })
  run({ vim.v.progpath, "--clean", "-l", plugin .. "/build.lua" }, { env = env })
  expect_main_job(t, plugin, { PATH = env.PATH })
  expect.contains(run({ plugin .. "/bin/cc-history", "search", "lighthouses" }, { env = env }), "About lighthouses")
end)

case(
  "an update harms no open editor, and until it is built chats are kept and one message says how",
  BUILDS,
  function(t)
    local plugin = unpack_release(t)
    local options, source = { plugin = plugin, env = OWN_LIBRARY }, plugin .. "/crates/core/src/lib.rs"
    local nvim, original = t:start(options), files.read(source)
    local before = nvim:chat("Before the update")
    files.write(source, original .. "// Updated.\n")
    assert(os.rename(plugin .. "/lib", plugin .. "/lib.aside"))
    nvim:say("During the update")
    assert(os.rename(plugin .. "/lib.aside", plugin .. "/lib"))

    nvim = t:restart(nvim)
    local after = nvim:chat("After the update", "Still no library")
    expect.equal({ nvim.history.save_chat(), nvim.history.get_chats() }, { true, {} })
    expect.equal(#nvim:warnings(), 1)
    expect.contains(nvim:warnings()[1], "nvim -l '" .. plugin .. "/build.lua'")

    nvim:quit()
    files.write(source, original)
    nvim = t:start(options)
    expect.equal(nvim:listed_ids(), vim.fn.sort({ before, after }))
    expect.equal({ #transcript(t.store:read(before)), files.list(t.store.dir .. "/recovery") }, { 4, {} })
    nvim:restore(after)
    nvim:say("Built")
    expect.equal(#transcript(t.llm.chat:last().body), 5)
  end
)
