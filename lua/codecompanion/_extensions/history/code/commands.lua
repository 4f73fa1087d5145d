-- Tells Rust's watcher of a project when a chat's shell commands begin and end.
local config = require("codecompanion._extensions.history.config")
local native = require("codecompanion._extensions.history.native")
local saves = require("codecompanion._extensions.history.code.saves")
local service = require("codecompanion._extensions.history.service")

local M = {}

---The longest that a command or a prompt waits for the project to be read.
local HOLD_MS = 3000
local LATE = "A command's changes may not be recorded: the project took too long to read"
local NAMESPACE = vim.api.nvim_create_namespace("CodeCompanionHistoryLimits")

---@class CCH.Commands one chat's, in one project
---@field root string
---@field bufnr? integer the chat's
---@field watcher CCH.Watcher
---@field running table<any, { is_late: boolean, saved: table<string, true> }> by call
---@field overdue integer how many reads we have stopped waiting for, and are not done
---@field told table<string, true>

---@param root string
---@param bufnr? integer
---@return CCH.Commands
function M.new(root, bufnr)
  local folders = { state = vim.fn.stdpath("state"), others = { config.options.dir_to_save, vim.fn.stdpath("cache") } }
  local watcher = assert(native.get().watch(root, folders))
  return { root = root, bufnr = bufnr, watcher = watcher, running = {}, overdue = 0, told = {} }
end

---Shows a line in the chat, once. It is no part of the buffer's text, and so is never sent or saved.
---@param commands CCH.Commands
---@param text string?
local function tell(commands, text)
  local bufnr = commands.bufnr
  if text and not commands.told[text] and bufnr and vim.api.nvim_buf_is_loaded(bufnr) then
    commands.told[text] = true
    local mark = { virt_lines = { { { text, "WarningMsg" } } }, virt_lines_above = true, right_gravity = false }
    vim.api.nvim_buf_set_extmark(bufnr, NAMESPACE, vim.api.nvim_buf_line_count(bufnr) - 1, 0, mark)
  end
end

---Calls `release` once, when the request is answered or has taken too long.
---@param commands CCH.Commands
---@param request CCH.Request
---@param release fun(is_late: boolean)
local function await(commands, request, release)
  local is_answered, is_late = false, false
  vim.defer_fn(function()
    if not is_answered then
      is_late, commands.overdue = true, commands.overdue + 1
      release(true)
    end
  end, HOLD_MS)
  -- Scheduled, because answers are also handled inside other functions' waits.
  service.later(
    request,
    vim.schedule_wrap(function()
      is_answered = true
      if is_late then
        commands.overdue = commands.overdue - 1
      else
        release(false)
      end
    end)
  )
end

---@param commands CCH.Commands
---@param release? fun() called when the baseline has been taken
function M.take_baseline(commands, release)
  await(commands, service.store().take_baseline(commands.watcher), release or function() end)
end

---@param commands CCH.Commands
---@param call any
---@param release? fun() starts the command. Without it, the command may have started already
function M.begin(commands, call, release)
  local command = { is_late = not release and commands.overdue > 0, saved = saves.collect_unseen() }
  local request = service.store().begin_command(commands.watcher, release ~= nil)
  commands.running[call] = command
  if release then
    await(commands, request, function(is_late)
      command.is_late = is_late
      release()
    end)
  end
end

---Marks what the running commands seem to have changed so far as not known to be theirs.
---@param commands CCH.Commands?
function M.doubt(commands)
  if commands and next(commands.running) then
    service.store().doubt_changes(commands.watcher, nil)
  end
end

---Forgets a command that has not started after all.
---@param commands CCH.Commands
---@param call any
function M.withdraw(commands, call)
  if commands.running[call] then
    commands.running[call] = nil
    service.store().withdraw_command(commands.watcher)
  end
end

---@param commands CCH.Commands
---@param call any which is running
---@param turn table?
---@return CCH.Command
---@return boolean is_late whether it started before the project had been read
function M.finish(commands, call, turn)
  local is_late, saved = commands.running[call].is_late, commands.running[call].saved
  saves.find_unseen()
  if next(saved) then
    service.store().doubt_changes(commands.watcher, vim.tbl_keys(saved))
  end
  commands.running[call] = nil
  local command = assert(native.get().end_command(commands.watcher, turn))
  service.later(service.store().command_limit(command), function(limit)
    tell(commands, is_late and LATE or limit)
  end)
  return command, is_late
end

---Frees the project's contents, unless another chat watches it too.
---@param commands CCH.Commands
function M.close(commands)
  service.store().unwatch(commands.watcher)
end

return M
