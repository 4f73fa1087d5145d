-- What a published build is called, and where it lies. `scripts/dist` and the release workflow take their names here.
local library = require("codecompanion-history.library")
local process = require("codecompanion-history.build.process")
local sources = require("codecompanion-history.sources")

local M = {}

local PROCESSORS = { x64 = "x86_64", arm64 = "aarch64" }
local SYSTEMS = { Linux = "unknown-linux-gnu", OSX = "apple-darwin", Windows = "pc-windows-msvc" }

---A machine can have both C libraries, and the one that counts is the one in this process.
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

---A published release may take no more files, so a build that missed it gets a release of its own.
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
---@return string? address of the repository's web page, without a user or a password; none for a local one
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
  -- Left to search, git would find a repository around an unpacked archive, such as the user's dotfiles.
  local has_answered, output = pcall(process.run, { "git", "--git-dir", library.root .. "/.git", ... })
  if not has_answered and output == process.STOPPED then
    error(output, 0)
  end
  return has_answered and M.web_page(vim.trim(output)) or nil
end

---@return string place the URL or the folder in which the archive and its checksum lie
---@return string? late_location where they lie if they are not there
function M.locations()
  local named = vim.env.CODECOMPANION_HISTORY_RELEASES or ""
  if named ~= "" then
    return (named:gsub("/+$", ""))
  end
  -- The first is the URL as it was given. The second serves a remote of another name.
  local page = page_of_remote("config", "remote.origin.url") or page_of_remote("ls-remote", "--get-url")
  if not page then
    error("this copy has no git remote on the web, which would say where its builds are", 0)
  end
  local downloads = page .. "/releases/download/"
  return downloads .. M.tag(), downloads .. M.late_tag()
end

return M
