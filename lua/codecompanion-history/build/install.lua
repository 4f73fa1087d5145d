-- Installs a library and a `cc-history` after checking that both run. A failure changes neither.
local library = require("codecompanion-history.library")
local process = require("codecompanion-history.build.process")

---@class CCH.Build.Files
---@field library string
---@field program string

---Downloads or compiles the files, or raises an error. Its scratch folder is removed afterwards.
---@alias CCH.Build.Source fun(scratch: string): CCH.Build.Files

local M = {}

local SCRATCH = "installing-"
---Scratch folders older than this were left by a crash. A newer one may be in use by another editor.
local SCRATCH_MAX_AGE_SECONDS = 24 * 3600

local LOAD = [[
local open, cause = package.loadlib(arg[1], "luaopen_codecompanion_history")
if not open then
  io.stderr:write("the library cannot be loaded: ", cause)
  os.exit(1)
end
open()
assert(package.loaded.codecompanion_history.version)
]]

---The library is loaded by another process, since a bad one can crash whatever loads it.
---@param files CCH.Build.Files
local function smoke_test(files)
  process.run({ vim.v.progpath, "--clean", "-l", "-", files.library }, { stdin = LOAD })
  process.run({ files.program, "--version" })
end

---@param action string
---@param path string
---@param is_done any
---@param cause? string
local function check(action, path, is_done, cause)
  if not is_done then
    error(("cannot %s %s: %s"):format(action, path, cause), 0)
  end
end

---@param path string
local function make_folder(path)
  check("create", path, pcall(vim.fn.mkdir, path, "p"))
end

---Renames `new` to `path`. Processes that have the old file open keep using it.
---@param new string
---@param path string
local function replace(new, path)
  if vim.uv.fs_rename(new, path) then
    return
  end
  -- Windows lets a file that is in use be moved, though not replaced.
  local aside = ("%s.%d.old"):format(path, vim.uv.os_getpid())
  local has_moved = vim.uv.fs_rename(path, aside)
  local is_done, cause = vim.uv.fs_rename(new, path)
  if has_moved and not is_done then
    vim.uv.fs_rename(aside, path)
  end
  check("replace", path, is_done, cause)
end

---Removes old libraries and scratch folders. Windows refuses for files in use, which stay until the next time.
---@param current string the library to keep
local function remove_leftovers(current)
  for _, folder in ipairs({ library.folder, vim.fs.dirname(library.program) }) do
    for name in vim.fs.dir(folder) do
      local path = folder .. "/" .. name
      local stat = vim.startswith(name, SCRATCH) and vim.uv.fs_stat(path)
      if stat and os.time() - stat.mtime.sec > SCRATCH_MAX_AGE_SECONDS then
        vim.fn.delete(path, "rf")
      elseif path ~= current and (vim.endswith(name, library.suffix) or vim.endswith(name, ".old")) then
        vim.uv.fs_unlink(path)
      end
    end
  end
end

---@param source CCH.Build.Source
---@param scratch string
local function install(source, scratch)
  local path = library.path()
  local built = source(scratch)
  local staged = {
    library = scratch .. "/" .. vim.fs.basename(path),
    program = scratch .. "/" .. vim.fs.basename(library.program),
  }
  for kind, copy in pairs(staged) do
    check("copy", built[kind], vim.uv.fs_copyfile(built[kind], copy))
  end
  smoke_test(staged)
  if library.path() ~= path then
    error("the sources changed during the build", 0)
  end
  -- `library.find` compares the library's mtime with the sources', and on some systems a copy keeps the old mtime.
  local seconds, microseconds = vim.uv.gettimeofday()
  local now = seconds + microseconds / 1e6
  vim.uv.fs_utime(staged.library, now, now)
  make_folder(vim.fs.dirname(library.program))
  -- The library goes last, so that its presence proves that the program is installed too.
  replace(staged.program, library.program)
  replace(staged.library, path)
  remove_leftovers(path)
end

---@param source CCH.Build.Source
function M.from(source)
  make_folder(library.folder)
  -- On the same file system, so that the last step is a rename.
  local scratch, cause = vim.uv.fs_mkdtemp(library.folder .. "/" .. SCRATCH .. "XXXXXX")
  check("write in", library.folder, scratch, cause)
  ---@cast scratch string
  local is_done, failure = pcall(install, source, scratch)
  vim.fn.delete(scratch, "rf")
  if not is_done then
    error(failure, 0)
  end
end

---@return boolean is_current whether what is installed comes from the sources on disk, and works
function M.is_current()
  local path = library.path()
  -- With a second library there, the program may belong to that one.
  return vim.deep_equal(library.installed(), { path })
    and (pcall(smoke_test, { library = path, program = library.program }))
end

return M
