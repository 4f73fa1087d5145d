-- Runs the build's programs and shows its progress, under lazy.nvim, in an editor or in a script.
local M = {}

---The error raised when the user stops the build.
M.STOPPED = "the build was stopped"

---lazy.nvim runs a build in a coroutine, and shows what it yields. Other coroutines do not expect a yield from us.
---@return boolean
local function is_under_lazy()
  local thread, is_main = coroutine.running()
  return package.loaded.lazy ~= nil and thread ~= nil and not is_main
end

---Reports a failed build. lazy.nvim and scripts get an error; in a `vim.pack` hook one would abort the user's config.
---@param message string
function M.fail(message)
  if vim.fs.basename(arg[0]) == "build.lua" then
    -- An error would bury the message under a traceback.
    io.stderr:write(message, "\n")
    os.exit(1)
  elseif is_under_lazy() or arg[0] then
    error(message, 0)
  end
  -- WARN, because inside an autocommand a notification at level ERROR is raised as an error.
  vim.notify(message, vim.log.levels.WARN)
end

---@param line? string
local function yield(line)
  if coroutine.yield(line) == "abort" then
    error(M.STOPPED, 0)
  end
end

---@param line string
function M.report(line)
  if is_under_lazy() then
    yield(line)
  elseif #vim.api.nvim_list_uis() == 0 then
    io.stderr:write(line, "\n")
  else
    -- Truncated, to avoid the hit-enter prompt.
    vim.api.nvim_echo({ { vim.fn.strcharpart(line, 0, vim.v.echospace) } }, false, {})
    vim.cmd.redraw()
  end
end

local function pause()
  if is_under_lazy() then
    -- lazy.nvim resumes the coroutine at once, so without a sleep this loop would take a whole core.
    vim.uv.sleep(5)
    yield()
  elseif select(2, vim.wait(20)) == -2 then
    error(M.STOPPED, 0)
  end
end

---Runs a program to completion. If it fails, raises an error with its name and the end of its stderr.
---@param command string[]
---@param options? { cwd?: string, env?: table<string, string>, stdin?: string, reports?: boolean } with `reports`,
---what it writes to standard error is shown as progress
---@return string output
function M.run(command, options)
  options = options or {}
  local name = vim.fs.basename(command[1])
  local errors, shown, exit = "", 0, nil
  local has_started, child = pcall(vim.system, command, {
    cwd = options.cwd,
    env = options.env,
    stdin = options.stdin,
    stderr = function(_, text)
      errors = errors .. (text or "")
    end,
  }, function(result)
    exit = result
  end)
  if not has_started then
    local cause = vim.fn.executable(command[1]) == 0 and "was not found" or "cannot be run on this system"
    error(("`%s` %s"):format(name, cause), 0)
  end
  local has_waited, interruption = pcall(function()
    repeat
      pause()
      local has_ended, new_lines = exit ~= nil, options.reports and errors:match("^.*\n", shown + 1) or ""
      shown = shown + #new_lines
      for line in new_lines:gmatch("[^\r\n]+") do
        M.report(line)
      end
    until has_ended
  end)
  if not has_waited then
    child:kill("sigterm")
    error(interruption, 0)
  end
  ---@cast exit vim.SystemCompleted
  if exit.code ~= 0 or exit.signal ~= 0 then
    local ending = exit.signal ~= 0 and "signal " .. exit.signal or "status " .. exit.code
    error(("`%s` failed: %s"):format(name, errors:find("%S") and vim.trim(errors:sub(-2000)) or ending), 0)
  end
  return exit.stdout
end

return M
