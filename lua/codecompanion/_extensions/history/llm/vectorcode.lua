-- The VectorCode command line as the memory backend. It indexes only summaries, as it did for the original plugin.
local config = require("codecompanion._extensions.history.config")
local notify = require("codecompanion._extensions.history.notify")

local M = {}

local TIMEOUT_MS = 300000
---Removal blocks the editor, since it must finish before the file is deleted.
local REMOVAL_TIMEOUT_MS = 15000

---@return string
local function folder()
  return vim.fs.joinpath(config.options.dir_to_save, "summaries")
end

---@param id string
---@return string
local function summary_path(id)
  return vim.fs.joinpath(folder(), id .. ".md")
end

---@param action string[]
---@param operands string[] which follow `--`, so that none is taken for an option
---@param done fun(output: string?, problem: string?) on the main loop
local function run(action, operands, done)
  local program = config.options.memory.vectorcode_exe
  local command =
    vim.iter({ program, action, "--project_root", folder(), "--pipe", "--", operands }):flatten():totable()
  local finish = vim.schedule_wrap(function(result)
    if result.code == 0 then
      return done(result.stdout)
    end
    local last_line = vim.trim(result.stderr):match("[^\n]*$")
    done(nil, ("`%s %s` ended with status %d: %s"):format(program, action[1], result.code, last_line))
  end)
  if not pcall(vim.system, command, { text = true, timeout = TIMEOUT_MS }, finish) then
    done(nil, ("`%s` cannot be run; install VectorCode or set `memory.vectorcode_exe`"):format(program))
  end
end

---@param paths string[]
local function index(paths)
  local inform = config.options.memory.notify and notify.info or function() end
  inform("Indexing for the memory tool…")
  run({ "vectorise" }, paths, function(_, problem)
    if problem then
      return notify.warn("VectorCode did not index the summary: " .. problem)
    end
    inform("Indexed for the memory tool")
  end)
end

---@param id string
function M.summary_saved(id)
  if config.options.memory.auto_create_memories_on_summary_generation then
    index({ summary_path(id) })
  end
end

function M.index_all()
  -- VectorCode expands the pattern itself, so that no number of summaries overflows the command line.
  if vim.fs.dir(folder())() then
    index({ summary_path("*") })
  end
end

---Takes a summary out of the index. VectorCode ignores a file that no longer exists, so this waits.
---@param id string
function M.forget(id)
  local is_done = false
  run({ "files", "rm" }, { summary_path(id) }, function(_, problem)
    is_done = true
    if problem then
      notify.warn("VectorCode still has the summary in its index: " .. problem)
    end
  end)
  vim.wait(REMOVAL_TIMEOUT_MS, function()
    return is_done
  end)
end

---@param keywords string[]
---@param count integer
---@param done fun(ids: string[]?) of summaries, best first; nil if VectorCode has failed
function M.query(keywords, count, done)
  run({ "query", "-n", tostring(count) }, keywords, function(output, problem)
    local ok, results = pcall(vim.json.decode, output)
    if not ok or not vim.islist(results) then
      notify.warn("Using the built-in memory, since " .. (problem or "VectorCode's answer is not a JSON list"))
      return done(nil)
    end
    done(vim
      .iter(results)
      :map(function(result)
        return type(result) == "table" and tostring(result.path):match("([^/\\]+)%.md$") or nil
      end)
      :totable())
  end)
end

return M
