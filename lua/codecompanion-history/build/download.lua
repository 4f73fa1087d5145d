-- Downloads the published build, checks it against its checksum and unpacks it.
local library = require("codecompanion-history.library")
local process = require("codecompanion-history.build.process")
local release = require("codecompanion-history.build.release")

local M = {}

local CURL = { "curl", "--fail", "--location", "--silent", "--show-error", "--globoff" }
---curl's options that give up on a stalled server, but not on a slow one.
local TIMEOUTS = { "--connect-timeout", "20", "--speed-limit", "1", "--speed-time", "30" }
---curl's message for a missing file. Its exit status for that varies with the version and the protocol.
local NOT_FOUND = "returned error: 404"

---Programs run in the scratch folder and are given these names, so they never have to parse the user's paths.
local ARCHIVE, CHECKSUM = "build.tar.gz", "build.sha256"

---Each system has one of these SHA-256 programs. Neovim 0.11's `sha256()` cannot hash binary data.
local HASHERS = {
  { "sha256sum", ARCHIVE },
  { "shasum", "-a", "256", ARCHIVE },
  { "certutil", "-hashfile", ARCHIVE, "SHA256" },
}

---@param address string
---@return string
local function without_password(address)
  return (address:gsub("://[^/]*@", "://"))
end

---@param source string a URL or a path
---@param folder string
---@param name string
local function get(source, folder, name)
  local is_done, cause
  if source:find("^%a+://") then
    -- Never redirect from HTTPS to HTTP: the checksum comes from the same server, so only TLS proves the origin.
    local redirects = vim.startswith(source, "https:") and "=https" or "=http,https"
    local command = { CURL, TIMEOUTS, "--proto-redir", redirects, "--output", name, "--url", source }
    is_done, cause = pcall(process.run, vim.iter(command):flatten():totable(), { cwd = folder })
  else
    is_done, cause = vim.uv.fs_copyfile(vim.fs.abspath(source), folder .. "/" .. name)
  end
  if not is_done then
    error(cause == process.STOPPED and cause or ("%s: %s"):format(without_password(source), cause), 0)
  end
end

---@param text string
---@return string? digest the first SHA-256 in it
local function digest_in(text)
  return text:lower():match("%f[%x]" .. ("%x"):rep(64) .. "%f[%X]")
end

---@param folder string
---@return string? digest of the archive
local function archive_digest(folder)
  for _, command in ipairs(HASHERS) do
    if vim.fn.executable(command[1]) == 1 then
      return digest_in(process.run(command, { cwd = folder }))
    end
  end
  error("it cannot be checked without `sha256sum`, `shasum` or `certutil`", 0)
end

---Fetches the checksum from the first location that has it. Only a 404 leads on to the next location.
---@param folder string
---@return string source of the archive
local function get_checksum(folder)
  local not_found
  for _, location in ipairs({ release.locations() }) do
    local source = location .. "/" .. release.archive()
    process.report("Downloading " .. without_password(source))
    local is_done, cause = pcall(get, source .. ".sha256", folder, CHECKSUM)
    if is_done then
      return source
    elseif not tostring(cause):find(NOT_FOUND, 1, true) then
      error(cause, 0)
    end
    not_found = not_found or cause
  end
  error(not_found, 0)
end

---@type CCH.Build.Source
function M.fetch(scratch)
  local source = get_checksum(scratch)
  local shown = without_password(source)
  local expected = digest_in(vim.fn.readfile(scratch .. "/" .. CHECKSUM, "", 1)[1] or "")
  if not expected then
    error(shown .. ".sha256 holds no checksum", 0)
  end
  get(source, scratch, ARCHIVE)
  if archive_digest(scratch) ~= expected then
    error(shown .. " does not match its checksum, so it was cut short or altered", 0)
  end
  local members = {
    "codecompanion-history/lib/" .. vim.fs.basename(library.path()),
    "codecompanion-history/bin/" .. vim.fs.basename(library.program),
  }
  process.run({ "tar", "-xzf", ARCHIVE, unpack(members) }, { cwd = scratch })
  return { library = scratch .. "/" .. members[1], program = scratch .. "/" .. members[2] }
end

return M
