-- Finds this checkout, the Neovim versions, the host and the optional plugins.

local M = {}

local this_file = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p")

M.root = vim.fs.normalize(vim.fn.fnamemodify(this_file, ":h:h:h"))
M.folder = vim.fs.abspath(vim.env.CCH_DEPS or "~/.cache/cch-deps")

M.is_windows = jit.os == "Windows"

---What stands between the folders of PATH.
M.separator = M.is_windows and ";" or ":"

---Where programs are looked for: the fetched tools come last, so that the user's own win.
M.search_path = vim.env.PATH .. M.separator .. M.folder .. "/tools/bin"

---The command line under test.
M.cli = vim.env.CCH_CLI or M.root .. "/target/release/cc-history" .. (M.is_windows and ".exe" or "")

---A folder with the real agents' programs.
M.agents = vim.env.CCH_AGENTS

---A Python that has the official MCP SDK.
M.mcp_python = M.folder .. "/mcp-client/bin/python"

---@return string? path The plugin's folder, if it is there.
function M.plugin(name)
  local path = M.folder .. "/" .. name
  return vim.uv.fs_stat(path .. "/lua") and path or nil
end

---The hosts that can be named, and their checkouts. `v20` is the last with `tests/later_host` laid over it.
local CHECKOUTS = { pinned = "codecompanion.nvim", watchers = "codecompanion-watchers", v20 = "codecompanion-watchers" }

---The host that cases run on unless they name another.
M.default_host = vim.env.CCH_HOST or "pinned"

---@param name? string
---@return string? path Nil when the stand-in is to be used.
local function real_host(name)
  name = name or M.default_host
  if name == "stand-in" or name == "pinned" and not (M.plugin("plenary.nvim") and M.plugin(CHECKOUTS.pinned)) then
    return nil
  end
  local path = CHECKOUTS[name] and M.folder .. "/" .. CHECKOUTS[name] or vim.fs.abspath(name)
  assert(vim.uv.fs_stat(path .. "/lua/codecompanion"), "not a CodeCompanion checkout: " .. path)
  return path
end

---@param name? string
---@return string[] folders What the host needs on the runtime path.
function M.host(name)
  local real = real_host(name)
  return real and { real, M.plugin("plenary.nvim") } or { M.root .. "/tests/stand_in" }
end

---@return string[] names Of the hosts to run the suite on besides the default.
function M.later_hosts()
  return not vim.env.CCH_HOST and real_host() and M.plugin(CHECKOUTS.watchers) and { "watchers", "v20" } or {}
end

function M.describe_host()
  local real = real_host()
  return real and ("CodeCompanion from " .. real) or "the stand-in (cases that need CodeCompanion itself are skipped)"
end

local function has_program(name)
  return vim.iter(vim.gsplit(M.search_path, M.separator)):any(function(folder)
    return vim.fn.executable(folder .. "/" .. name) == 1
  end)
end

---@param needs string[] Each is "real-host", "host-19" (or newer), "every-host", "agents", "mcp-client", "unix", a
---plugin's folder name, or a program.
---@return string?
function M.first_missing(needs)
  return vim.iter(needs):find(function(need)
    if need == "real-host" then
      return not real_host()
    elseif need == "host-19" then
      return real_host() and vim.version.lt(vim.fn.readfile(real_host() .. "/version.txt")[1], "19.0.0")
    elseif need == "every-host" then
      return not M.later_hosts()[1]
    elseif need == "agents" then
      return not M.agents
    elseif need == "unix" then
      return M.is_windows
    elseif need == "mcp-client" then
      return not vim.uv.fs_stat(M.folder .. "/mcp-client/installed")
    end
    return not (M.plugin(need) or has_program(need))
  end)
end

---@alias Neovim { path: string, version: string }

---One for each minor version, oldest first: the running one and the fetched ones, or only `CCH_NVIM`.
---@return Neovim[]
function M.neovims()
  local paths = vim.env.CCH_NVIM and { vim.env.CCH_NVIM }
    or { vim.v.progpath, unpack(vim.fn.glob(M.folder .. "/nvim-*/bin/nvim", true, true)) }
  local neovims, seen = {}, {}
  for _, path in ipairs(paths) do
    local version = require("harness.run_program")({ path, "--version" }):match("v(%d+%.%d+)")
    if not seen[version] then
      seen[version] = true
      table.insert(neovims, { path = path, version = version })
    end
  end
  table.sort(neovims, function(a, b)
    return vim.version.lt(a.version, b.version)
  end)
  return neovims
end

return M
