-- Builds the native library and the command line with cargo, and puts the library in its place.
local library = require("codecompanion-history.library")

local M = {}

---Runs cargo, reporting its progress. Under lazy.nvim that is by yielding, which keeps the editor responsive.
---@param target string
local function cargo(target)
  if vim.fn.executable("cargo") == 0 then
    error("codecompanion-history is built with Rust, but `cargo` is not on PATH. Install Rust 1.89 or newer.", 0)
  end
  local output, shown, exit = {}, 0, nil
  vim.system({ "cargo", "build", "--release", "--locked", "--target-dir", target }, {
    cwd = library.root,
    stderr = function(_, text)
      table.insert(output, text)
    end,
  }, function(result)
    exit = result
  end)
  local thread, is_main = coroutine.running()
  repeat
    local has_ended, news = exit ~= nil, table.concat(output, "", shown + 1)
    shown = #output
    if thread and not is_main then
      -- lazy.nvim resumes at once, and would keep a core from the compiler.
      vim.uv.sleep(10)
      coroutine.yield(news:match("([^\n]+)\n*$"))
    else
      io.stderr:write(news)
      vim.wait(100)
    end
  until has_ended
  if not exit or exit.code ~= 0 then
    error("cargo could not build codecompanion-history:\n" .. table.concat(output):sub(-2000), 0)
  end
end

---@param built string
---@param path string
local function install(built, path)
  local folder, temporary = vim.fs.dirname(path), path .. "." .. vim.uv.os_getpid()
  vim.fn.mkdir(folder, "p")
  assert(vim.uv.fs_copyfile(built, temporary))
  assert(vim.uv.fs_rename(temporary, path))
  -- Unlinking is safe for editors that have an old library mapped; where it is not, the system refuses.
  for name in vim.fs.dir(folder) do
    if name ~= vim.fs.basename(path) and vim.endswith(name, library.suffix) then
      vim.uv.fs_unlink(vim.fs.joinpath(folder, name))
    end
  end
end

---Builds, or raises an error that says why it cannot.
function M.run()
  if vim.fn.has("nvim-0.11") == 0 then
    error("codecompanion-history needs Neovim 0.11 or newer", 0)
  end
  local path, target = library.path(), vim.fs.abspath(vim.env.CARGO_TARGET_DIR or library.root .. "/target")
  -- A release archive comes built, for machines without Rust.
  if vim.uv.fs_stat(path) and vim.fn.executable("cargo") == 0 then
    return
  end
  cargo(target)
  if not vim.uv.fs_stat(path) then
    local name = (library.suffix == ".dll" and "" or "lib") .. "codecompanion_history" .. library.suffix
    install(vim.fs.joinpath(target, "release", name), path)
  end
end

return M
