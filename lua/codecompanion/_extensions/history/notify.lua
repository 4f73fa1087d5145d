-- Everything that the plugin tells the user or their autocommands.
local M = {}

---@param level integer
---@return fun(text: string)
local function at(level)
  return function(text)
    vim.notify(text, level, { title = "CodeCompanion History" })
  end
end

M.info = at(vim.log.levels.INFO)
M.warn = at(vim.log.levels.WARN)
M.error = at(vim.log.levels.ERROR)

---Shows a message, cut to what fits without a hit-enter prompt.
---@param show fun(text: string)
---@param text string
function M.in_one_line(show, text)
  -- Also clears any earlier message, which would make this the second line.
  vim.cmd.redraw()
  while vim.fn.strdisplaywidth(text) > math.max(vim.v.echospace, 20) do
    text = vim.fn.slice(text, 0, -2) .. "…"
  end
  show(text)
end

---@type table<string, true>
local shown = {}

---Warns, unless this very text has been shown before.
---@param text string
function M.warn_once(text)
  if not shown[text] then
    shown[text] = true
    M.warn(text)
  end
end

---Asks a yes/no question. `confirm()` takes one key, and a `vim.ui.select` replacement could close the open picker.
---@param question string
---@return boolean
function M.confirm(question)
  local view = vim.fn.winsaveview()
  local ok, choice = pcall(vim.fn.confirm, question, "&Yes\n&No", 2)
  -- The question is not asked in Insert mode, which pulls a cursor at the end of a query back by one.
  vim.fn.winrestview(view)
  vim.cmd.redraw()
  return ok and choice == 1
end

---An error's first line, without Lua's `file:line:` prefix.
---@param err any
---@return string
function M.cause(err)
  return (tostring(err):match("[^\n]*"):gsub("%S+%.lua:%d+: ", ""))
end

---Makes a `pcall` that shows each distinct error once, and returns only the function's first result.
---@param prefix string of the warning
---@return fun(run: function, ...): any
function M.protected(prefix)
  return function(run, ...)
    local ok, result = pcall(run, ...)
    if ok then
      return result
    end
    M.warn_once(prefix .. M.cause(result))
  end
end

---@param failures table<string, string> causes by what failed
---@return string? such as "draft (no buffer), tools (no registry)"
function M.listed(failures)
  local named = vim.iter(vim.spairs(failures)):map(function(name, cause)
    return ("%s (%s)"):format(name, cause)
  end)
  return next(failures) and named:join(", ")
end

---Fires `User CodeCompanionHistory<name>`. An error in a listener is shown, and stops nothing of ours.
---@param name string
---@param data table
function M.event(name, data)
  local pattern = "CodeCompanionHistory" .. name
  local ok, err = pcall(vim.api.nvim_exec_autocmds, "User", { pattern = pattern, data = data, modeline = false })
  if not ok then
    M.error(("An autocommand for %s failed: %s"):format(pattern, err))
  end
end

return M
