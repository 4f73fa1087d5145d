-- Gets the library and `cc-history` for the sources on disk: a published build if there is one, else by compiling.
local cargo = require("codecompanion-history.build.cargo")
local download = require("codecompanion-history.build.download")
local install = require("codecompanion-history.build.install")
local library = require("codecompanion-history.library")
local process = require("codecompanion-history.build.process")

local M = {}

local CANNOT_INSTALL = [[
the download of its native library failed: %s
Nor can it be compiled, as `cargo` is not on PATH. Chats are still saved, and are listed once it is installed.
Run `%s` to try again: a build is published some minutes after each change.
Or first install %s, or name a mirror in $CODECOMPANION_HISTORY_RELEASES.]]

local function build()
  local must_compile = not vim.list_contains({ "", "0" }, vim.env.CODECOMPANION_HISTORY_COMPILE or "")
  if must_compile then
    if not cargo.is_installed() then
      error(("$CODECOMPANION_HISTORY_COMPILE is set, but `cargo` is not on PATH. Install %s."):format(cargo.NEEDS), 0)
    end
    return install.from(cargo.build)
  elseif install.is_current() then
    return
  end
  local is_downloaded, cause = pcall(install.from, download.fetch)
  if is_downloaded then
    return
  elseif cause == process.STOPPED then
    error(cause, 0)
  elseif not cargo.is_installed() then
    error(CANNOT_INSTALL:format(cause, library.build_command(), cargo.NEEDS), 0)
  end
  process.report("Compiling, as the download failed: " .. cause)
  install.from(cargo.build)
end

---Installs the library and `cc-history`, or tells the user why it cannot.
function M.run()
  local is_done, cause = pcall(build)
  if not is_done then
    process.fail("codecompanion-history was not installed: " .. cause)
  end
end

return M
