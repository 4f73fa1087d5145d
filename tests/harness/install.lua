-- For the cases on installing: copies of the plugin, builds published on loopback, and a profile without Rust.

local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")
local http = require("llm.http")
local run = require("harness.run_program")
local transcript = require("harness.transcript")

local M = {}

local SHIPPED = { ".cargo", ".gitignore", "Cargo.lock", "Cargo.toml", "build.lua", "crates", "doc", "lua", "plugin" }

---@return string value Of an expression on a module under `lua/codecompanion-history`, in the copy at `plugin`.
function M.ask(plugin, module, expression)
  local script = ("vim.opt.rtp:prepend(arg[1]) io.write(tostring(require('codecompanion-history.%s').%s))"):format(
    module,
    expression
  )
  return run({ vim.v.progpath, "--clean", "-l", "-", plugin }, { stdin = script })
end

function M.git(folder, ...)
  local settings = { "-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false" }
  return run(vim.iter({ "git", settings, ... }):flatten():totable(), { cwd = folder })
end

---Copies this checkout, with its uncommitted changes and nothing built.
---@param name? string By default one that a shell would misread.
---@return string folder
function M.copy(t, name)
  local folder = t.dir .. "/" .. (name or "it's a copy; (é)")
  vim.fn.mkdir(folder, "p")
  run(vim.iter({ "cp", "-R", SHIPPED, folder }):flatten():totable(), { cwd = deps.root })
  return folder
end

---@return string folder A repository that holds such a copy.
function M.origin(t)
  local folder = M.copy(t, "origin/codecompanion-history")
  M.git(folder, "init", "--initial-branch=main")
  M.git(folder, "add", ".")
  M.git(folder, "commit", "--message=First")
  return folder
end

---Changes the Rust sources, and so the name of their build.
function M.change_sources(plugin)
  local path = plugin .. "/crates/core/src/lib.rs"
  files.write(path, files.read(path) .. "// Updated.\n")
end

---Writes the checksum of an archive beside it.
function M.sign(archive)
  local hasher = vim.fn.executable("sha256sum") == 1 and { "sha256sum" } or { "shasum", "-a", "256" }
  files.write(archive .. ".sha256", run(hasher, { stdin = files.read(archive) }))
end

---Packs the library and the command line under test as the build of `plugin`, in `t.dir/dist`. No compiler is needed.
---@param instead? { library?: string|false, program?: string|false } Other contents; false leaves the file out.
---@return string archive
function M.publish(t, plugin, instead)
  local folder = assert(vim.uv.fs_mkdtemp(t.dir .. "/packing-XXXXXX"))
  local library = vim.env.CODECOMPANION_HISTORY_LIBRARY or M.ask(deps.root, "library", "path()")
  local contents = vim.tbl_extend("keep", instead or {}, {
    library = files.read(library),
    program = files.read(deps.cli),
  })
  for kind, expression in pairs({ library = "path()", program = "program" }) do
    local name = M.ask(plugin, "library", expression):match("[^/]+/[^/]+$")
    if contents[kind] then
      vim.uv.fs_chmod(files.write(folder .. "/codecompanion-history/" .. name, contents[kind]), tonumber("755", 8))
    end
  end
  local archive = t.dir .. "/dist/" .. M.ask(plugin, "build.release", "archive()")
  run({ "tar", "-cf", "packed", "codecompanion-history" }, { cwd = folder })
  -- At tar's own level, compressing would take most of a case's time.
  run({ "gzip", "-1", "packed" }, { cwd = folder })
  files.write(archive, files.read(folder .. "/packed.gz"))
  M.sign(archive)
  return archive
end

---Serves `t.dir/dist` under every path, through a redirect as GitHub does. With `drops`, an archive breaks off.
---@return { url: string, paths: string[], drops?: boolean } server `paths` are those asked for, before the redirect.
function M.serve(t)
  local server = { paths = {} }
  local port, stop = http.listen(function(request, connection)
    local name = request.path:match("[^/]*$")
    local path = t.dir .. "/dist/" .. name
    if not vim.startswith(request.path, "/objects/") then
      table.insert(server.paths, request.path)
      connection:begin(302, { Location = "/objects/" .. name })
    elseif not files.exists(path) then
      connection:begin(404, {})
    else
      connection:begin(200, {})
      if server.drops and vim.endswith(name, ".tar.gz") then
        connection:send(files.read(path):sub(1, 1000))
        return connection:close()
      end
      connection:send(files.read(path))
    end
    connection:finish()
  end)
  t:on_close(stop)
  server.url = "http://127.0.0.1:" .. port
  return server
end

---@return table<string, string> environment Of the default profile, with this Neovim on PATH and no cargo.
function M.without_rust(t, more)
  local folders = vim.tbl_filter(function(folder)
    return vim.fn.executable(folder .. "/cargo") == 0
  end, vim.split(deps.search_path, deps.separator))
  local env = vim.tbl_extend("force", t:environment(), {
    PATH = table.concat({ vim.fs.dirname(vim.v.progpath), unpack(folders) }, deps.separator),
  }, more or {})
  env.CODECOMPANION_HISTORY_LIBRARY = nil
  return env
end

---@return table<string, string> environment Of the default profile, with the user's Rust.
function M.with_rust(t, more)
  local home = vim.uv.os_homedir()
  local rust = {
    CARGO_HOME = vim.env.CARGO_HOME or home .. "/.cargo",
    RUSTUP_HOME = vim.env.RUSTUP_HOME or home .. "/.rustup",
    PATH = vim.fs.dirname(vim.v.progpath) .. deps.separator .. deps.search_path,
  }
  return M.without_rust(t, vim.tbl_extend("force", rust, more or {}))
end

---Runs a program while the server goes on answering. A compiler may take minutes, so there is no short deadline.
---@return integer status
---@return string output
function M.try(t, command, env)
  local exit
  vim.system(command, { env = env, clear_env = true, cwd = t.dir, text = true }, function(result)
    exit = result
  end)
  assert(vim.wait(3600 * 1000, function()
    return exit ~= nil
  end, 10))
  return exit.signal == 0 and exit.code or 128 + exit.signal, exit.stdout .. exit.stderr
end

---Like `try`, for a program that must succeed.
---@return string output
function M.run(t, command, env)
  local status, output = M.try(t, command, env)
  assert(status == 0, output)
  return output
end

---@return string[] command That installs by hand.
function M.build(plugin)
  return { vim.v.progpath, "--clean", "-l", plugin .. "/build.lua" }
end

---@return StartOptions options For an editor that uses `plugin` and the library installed in it.
function M.using(t, plugin)
  return { plugin = plugin, env = { CODECOMPANION_HISTORY_LIBRARY = false, PATH = M.without_rust(t).PATH } }
end

---Chats, quits, continues from the browser in a new Neovim, and searches from the shell.
function M.expect_main_job(t, plugin)
  local nvim = t:start(M.using(t, plugin))
  local id = nvim:chat("About lighthouses")
  nvim = t:restart(nvim)
  nvim:command("CodeCompanionHistory search lighth")
  nvim:wait_for_screen("About lighthouses")
  nvim:keys("<CR>")
  nvim:wait_for_chat(id)
  nvim:say("Go on")
  expect.equal(transcript(t.llm.chat:last().body), { "user: About lighthouses", "assistant: Reply 1.", "user: Go on" })
  expect.equal(nvim:warnings(), {})
  local search = { M.ask(plugin, "library", "program"), "search", "lighthouses" }
  expect.contains(M.run(t, search, M.without_rust(t)), "About lighthouses")
end

return M
