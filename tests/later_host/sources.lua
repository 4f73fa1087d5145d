-- Loads the real host's modules as v20 has them: some under other names, and with each call of a function whose
-- arguments have changed sent through `older_<name>`, which repacks them. So such a function takes only the new
-- arguments, whoever calls it.

local files = require("harness.files")

local M = {}

---The functions, each with what stands before its name in a call.
local REPACKED =
  { add_context = ":", add_tool_output = ":", call_handler = "adapters.", change_adapter = ":", send_rpc_request = ":" }

local PRESETS = "codecompanion.adapters.http."

---By v20's name, the module that it is in the real host. False if v20 has none.
local MOVED = {
  [PRESETS .. "openai"] = PRESETS .. "openai_responses",
  [PRESETS .. "openai_legacy"] = PRESETS .. "openai",
  [PRESETS .. "openai_responses"] = false,
  [PRESETS .. "githubmodels"] = false,
}

---Patterns and their replacements, by the real host's name of a module.
local REWRITTEN = {
  ["codecompanion.config"] = {
    { "insert_edit_into_file", "edit_file" },
    { "openai_responses", "openai_legacy" },
    { 'githubmodels = "githubmodels",', "" },
  },
  [PRESETS .. "openai_responses"] = { { 'name = "openai_responses"', 'name = "openai"' } },
}

local function rewrite(name, source)
  for method, before in pairs(REPACKED) do
    if source:find(before .. method .. "(", 1, true) then
      source = source:gsub(vim.pesc(before .. method .. "("), before .. "older_" .. method .. "(")
      source = source:gsub("\n(function %w+:)older_", "\n%1")
    end
  end
  for _, change in ipairs(REWRITTEN[name] or {}) do
    source = source:gsub(change[1], change[2])
  end
  if source:find(PRESETS .. "openai", 1, true) then
    source = source:gsub('http%.openai"', 'http.openai_legacy"'):gsub('http%.openai_responses"', 'http.openai"')
  end
  return source
end

---Call this before any of the host is loaded.
function M.install()
  local host = vim.fs.dirname(vim.fs.dirname(vim.api.nvim_get_runtime_file("lua/codecompanion/config.lua", false)[1]))
  table.insert(package.loaders, 2, function(name)
    if MOVED[name] == false then
      error(("module '%s' not found"):format(name), 0)
    end
    local real = MOVED[name] or name
    local stem = host .. "/" .. real:gsub("%.", "/")
    for _, path in ipairs({ stem .. ".lua", stem .. "/init.lua" }) do
      if vim.uv.fs_stat(path) then
        return assert(loadstring(rewrite(real, files.read(path)), "@" .. path))
      end
    end
  end)
end

return M
