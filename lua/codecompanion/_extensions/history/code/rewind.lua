-- Rewinds a chat's edits or turns, and undoes that, without asking. Rust decides what may be written.
local buffers = require("codecompanion._extensions.history.code.buffers")
local presence = require("codecompanion._extensions.history.host.presence")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local targets = require("codecompanion._extensions.history.chats.targets")
local tracking = require("codecompanion._extensions.history.chats.tracked")
local utils = require("codecompanion._extensions.history.utils")

local M = {}

---@alias CCH.Conflicts "stop"|"restore"|"markers"|"skip"

---@class CCH.RewindOptions
---@field files? boolean whether to revert the edits; true if left out
---@field chat? boolean whether to open a fork with the prompt as its draft; if left out, whether there is a host
---@field dry_run? boolean
---@field outside? boolean whether files outside the chat's project may be changed
---@field conflicts? CCH.Conflicts "stop" if left out

---@class CCH.RewindReport
---@field restored string[]
---@field removed string[]
---@field marked string[] those of `restored` that got conflict markers
---@field left { path: string, reason: string, outside: boolean, conflict: true? }[]
---@field stopped boolean whether `left` has kept everything from being changed
---@field file_count integer
---@field ran_commands boolean
---@field diff? string for a dry run
---@field fork? string
---@field parent? string for an undo: the chat that `fork` was made from

---@param opts CCH.RewindOptions
---@return table
function M.native_options(opts)
  return {
    here = utils.find_project_root(),
    unsaved = buffers.unsaved(),
    outside = opts.outside == true,
    dry_run = not not opts.dry_run,
    conflicts = opts.conflicts,
  }
end

---@type fun()[]
local listeners = {}

---@param listener fun() runs after each rewind and each undo
function M.on_files_changed(listener)
  table.insert(listeners, listener)
end

---@param report CCH.RewindReport
---@param opts CCH.RewindOptions
local function reload_buffers(report, opts)
  if not opts.dry_run then
    buffers.reload(vim.list_extend(vim.list_slice(report.restored), report.removed))
    for _, listener in ipairs(listeners) do
      listener()
    end
  end
  return report
end

---@param target CCH.ChatTarget
---@param opts CCH.RewindOptions
---@return CCH.Request? refusal if the chat's tools may be writing files
local function refuse_if_busy(target, opts)
  local open = tracking.showing(target.id)
  local is_busy = open and require("codecompanion._extensions.history.host.chats").is_busy(open.chat)
  return is_busy and not opts.dry_run and service.answered(nil, "the chat is still at work; stop it first") or nil
end

---Opens the fork of a rewind, and has it noted, so that an undo can return from it.
---@param target CCH.ChatTarget
---@param message_index integer
---@param report CCH.RewindReport
---@return string? id
---@return string? err
local function open_fork(target, message_index, report)
  local forking = require("codecompanion._extensions.history.chats.forking")
  return forking.open(target, { kind = "edit", message = message_index }, function(chat)
    local fork, has_files = tracking.id(assert(tracking.of(chat))), #report.restored + #report.removed > 0
    service.call(service.store().add_rewind_fork(targets.native(target), fork, has_files))
  end)
end

---@param target CCH.ChatTarget
---@param message_index integer
---@param opts CCH.RewindOptions
---@param done? fun(report: CCH.RewindReport)
---@return CCH.RewindReport? report
---@return string? err
function M.rewind(target, message_index, opts, done)
  local refusal = (opts.chat or opts.files == false and opts.chat == nil) and presence.refuse("Rewinding the chat")
  if refusal then
    return nil, refusal
  end
  local takes_files = opts.files ~= false
  saving.flush_deferred()
  -- When files are not rewound, a dry run still checks that the chat and the prompt exist.
  local asked = takes_files and opts or { dry_run = true, conflicts = opts.conflicts }
  local request = refuse_if_busy(target, asked)
    or service.store().rewind(targets.native(target), message_index, M.native_options(asked))
  -- While files are being changed, their buffers must not be.
  return (asked.dry_run and service.call_briefly or service.call)(request, function(report)
    report = takes_files and reload_buffers(report, opts)
      or { restored = {}, removed = {}, marked = {}, left = {}, stopped = false, file_count = 0, ran_commands = false }
    local err
    if opts.chat ~= false and not opts.dry_run and not report.stopped and presence.is_available() then
      report.fork, err = open_fork(target, message_index, report)
    end
    if done then
      done(report)
    end
    return report, err
  end)
end

---Like `service.call`, for the keys of a list of changes, which no chat is long enough to hold up.
---@param request CCH.Request
---@param apply fun(report: CCH.RewindReport)
local function call_soon(request, apply)
  service.soon(request, function(report, err)
    service.report(err)
    if report then
      apply(report)
    end
  end)
end

---Reverts one hunk or file of a list of changes.
---@param target CCH.ChatTarget
---@param selection CCH.Selection
---@param opts CCH.RewindOptions
---@param done fun(report: CCH.RewindReport)
function M.take_back(target, selection, opts, done)
  saving.flush_deferred()
  local request = refuse_if_busy(target, opts)
    or service.store().take_back(targets.native(target), selection, M.native_options(opts))
  call_soon(request, function(report)
    done(reload_buffers(report, opts))
  end)
end

---@param id string? the chat that was rewound last if none
---@param opts CCH.RewindOptions
---@param done? fun(report: CCH.RewindReport)
---@return CCH.RewindReport? report
---@return string? err
function M.undo(id, opts, done)
  local call = id and done and call_soon or service.call
  return call(service.store().undo_rewind(id, M.native_options(opts)), function(report)
    reload_buffers(report, opts)
    if report.parent and not opts.dry_run and not report.stopped and tracking.showing(report.fork) then
      require("codecompanion._extensions.history.chats.opening").open_stored(report.parent, { opened = function() end })
    end
    if done then
      done(report)
    end
    return report
  end)
end

return M
