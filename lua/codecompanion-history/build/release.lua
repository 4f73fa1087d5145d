-- The names and URLs of published builds. `scripts/dist` and the release workflow use these too.
local library = require("codecompanion-history.library")
local process = require("codecompanion-history.build.process")
local sources = require("codecompanion-history.sources")

local M = {}

local PROCESSORS = { x64 = "x86_64", arm64 = "aarch64" }
local SYSTEMS = { Linux = "unknown-linux-gnu", OSX = "apple-darwin", Windows = "pc-windows-msvc" }

---Checks this process rather than the machine, which can have both glibc and musl.
---@return boolean
local function runs_on_musl()
  local has_maps, maps = pcall(vim.fn.readfile, "/proc/self/maps")
  return has_maps and table.concat(maps):find("/ld-musl-", 1, true) ~= nil
end

---@return string target Rust's name for what this Neovim was built for, which under emulation is not the machine
function M.target()
  local system = jit.os == "Linux" and runs_on_musl() and "unknown-linux-musl" or SYSTEMS[jit.os]
  return (PROCESSORS[jit.arch] or jit.arch) .. "-" .. (system or ("unknown-" .. jit.os:lower()))
end

---Digits are written as the letters g to p: `vim.pack` takes any tag with a digit for a version.
---@param text string
---@return string
local function without_digits(text)
  return vim.fn.tr(text, "0123456789", "ghijklmnop")
end

---@return string tag of the release that holds the builds of the sources on disk
function M.tag()
  return "build-" .. without_digits(sources.hash(library.root))
end

---Published releases are immutable, so a build that finishes late gets a release of its own.
---@param target? string by default this system
---@return string tag
function M.late_tag(target)
  return M.tag() .. "-" .. without_digits(target or M.target())
end

---@param target? string by default this system
---@return string name of the archive for these sources; its checksum is in `<name>.sha256`
function M.archive(target)
  return ("codecompanion-history-%s-%s.tar.gz"):format(sources.hash(library.root), target or M.target())
end

---@param remote string a git URL
---@return string? address of the repository's web page, without a user or a password; nil for a local one
function M.web_page(remote)
  local repository = remote:gsub("/+$", ""):gsub("%.git$", "")
  local scheme, authority, path = repository:match("^([%w+]+)://([^/]*)/(.+)")
  if not scheme then
    -- As in `git@host:owner/name`. One letter before the colon is a drive.
    scheme, authority, path = "ssh", repository:match("^([^/\\:][^/\\:]+):/?(.+)")
  end
  if not authority or scheme == "file" then
    return nil
  end
  local host = authority:gsub("^.*@", "")
  if scheme == "http" or scheme == "https" then
    return ("%s://%s/%s"):format(scheme, host, path)
  end
  return ("https://%s/%s"):format(host:gsub(":%d*$", ""), path)
end

---@param ... string git's arguments, which make it print a remote
---@return string? address
local function page_of_remote(...)
  -- Without `--git-dir`, git could find a repository around an unpacked archive, such as the user's dotfiles.
  local has_answered, output = pcall(process.run, { "git", "--git-dir", library.root .. "/.git", ... })
  if not has_answered and output == process.STOPPED then
    error(output, 0)
  end
  return has_answered and M.web_page(vim.trim(output)) or nil
end

---@return string location the URL or the folder that holds the archive and its checksum
---@return string? late_location where to look next
function M.locations()
  local named = vim.env.CODECOMPANION_HISTORY_RELEASES or ""
  if named ~= "" then
    return (named:gsub("/+$", ""))
  end
  -- `config` gives origin's URL without `insteadOf` rewrites; `ls-remote` covers a remote with another name.
  local page = page_of_remote("config", "remote.origin.url") or page_of_remote("ls-remote", "--get-url")
  if not page then
    error("this copy has no git remote on the web, which would say where its builds are", 0)
  end
  local downloads = page .. "/releases/download/"
  return downloads .. M.tag(), downloads .. M.late_tag()
end

return M
