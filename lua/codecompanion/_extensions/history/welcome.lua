-- Says once, at the first start with a screen, what the history has found.
local notify = require("codecompanion._extensions.history.notify")

local M = {}

---Two lines at once would need a key to go on, so each has the command line to itself for this long.
local LINE_MS = 5000

---Waits for Normal mode, since in others a message is overwritten or gets in the way.
---@param run fun()
local function in_normal_mode(run)
  if vim.api.nvim_get_mode().mode == "n" then
    return run()
  end
  local retry = vim.schedule_wrap(function()
    in_normal_mode(run)
  end)
  vim.api.nvim_create_autocmd("ModeChanged", { pattern = "*:n", once = true, callback = retry })
end

---@param lines string[]
local function show(lines)
  notify.in_one_line(notify.info, table.remove(lines, 1))
  if lines[1] then
    vim.defer_fn(function()
      in_normal_mode(function()
        show(lines)
      end)
    end, LINE_MS)
  end
end

---@param marker string
---@return boolean is_first false if another editor was sooner, or if the notice would come at every start
local function claim(marker)
  pcall(vim.fn.mkdir, vim.fs.dirname(marker), "p")
  local file = vim.uv.fs_open(marker, "wx", tonumber("600", 8))
  return file ~= nil and vim.uv.fs_close(file) == true
end

---@param marker string the file that says that it has been shown
function M.when_seen(marker)
  local function ask()
    local service = require("codecompanion._extensions.history.service")
    service.later(service.store().welcome(math.max(vim.v.echospace, 0)), function(lines)
      in_normal_mode(function()
        if lines and claim(marker) then
          show(lines)
        end
      end)
    end)
  end
  if vim.api.nvim_list_uis()[1] then
    vim.schedule(ask)
  else
    vim.api.nvim_create_autocmd("UIEnter", { once = true, callback = vim.schedule_wrap(ask) })
  end
end

return M
