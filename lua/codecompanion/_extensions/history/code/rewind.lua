-- Rewinds a chat's edits or turns, and shows what it has changed. Rust decides what may be written.
local buffers = require("codecompanion._extensions.history.code.buffers")
local notify = require("codecompanion._extensions.history.notify")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local targets = require("codecompanion._extensions.history.chats.targets")
local tracking = require("codecompanion._extensions.history.chats.tracked")
local utils = require("codecompanion._extensions.history.utils")

local M = {}

local COMMANDS_WARNING = "This chat ran shell commands. What they changed is not covered"

---@class CCH.RewindOptions
---@field files? boolean whether to revert the edits; true if left out
---@field chat? boolean whether to open a fork with the prompt as its draft; true if left out
---@field dry_run? boolean
---@field outside? boolean whether files outside the chat's project may be changed

---@class CCH.RewindReport
---@field restored string[]
---@field removed string[]
---@field left { path: string, reason: string, outside: boolean }[]
---@field ran_commands boolean
---@field diff? string for a dry run
---@field fork? string

---@param opts CCH.RewindOptions
---@return table
local function native_options(opts)
  return {
    here = utils.find_project_root(),
    unsaved = buffers.unsaved(),
    outside = opts.outside == true,
    dry_run = not not opts.dry_run,
  }
end

---@param report CCH.RewindReport
---@param opts CCH.RewindOptions
local function reload_buffers(report, opts)
  if not opts.dry_run then
    buffers.reload(vim.list_extend(vim.list_slice(report.restored), report.removed))
  end
  return report
end

---@param target CCH.ChatTarget
---@param message_index integer
---@param opts CCH.RewindOptions
---@param done? fun(report: CCH.RewindReport)
---@return CCH.RewindReport? report
---@return string? err
function M.rewind(target, message_index, opts, done)
  local open, takes_files = tracking.showing(target.id), opts.files ~= false
  local is_busy = open and require("codecompanion._extensions.history.host.chats").is_busy(open.chat)
  saving.flush_deferred()
  -- When files are not rewound, a dry run still checks that the chat and the prompt exist.
  local asked = takes_files and opts or { dry_run = true }
  local request = is_busy and not asked.dry_run and service.answered(nil, "the chat is still at work; stop it first")
    or service.store().rewind(targets.native(target), message_index, native_options(asked))
  return service.call(request, function(report)
    report = takes_files and reload_buffers(report, opts)
      or { restored = {}, removed = {}, left = {}, ran_commands = false }
    local err
    if opts.chat ~= false and not opts.dry_run then
      local forking = require("codecompanion._extensions.history.chats.forking")
      report.fork, err = forking.open(target, { kind = "edit", message = message_index })
    end
    if done then
      done(report)
    end
    return report, err
  end)
end

---@param id string? the chat that was rewound last if none
---@param opts CCH.RewindOptions
---@param done? fun(report: CCH.RewindReport)
---@return CCH.RewindReport? report
---@return string? err
function M.undo(id, opts, done)
  return service.call(service.store().undo_rewind(id, native_options(opts)), function(report)
    reload_buffers(report, opts)
    if done then
      done(report)
    end
    return report
  end)
end

---@param path string
---@return string
local function shown(path)
  return (vim.fn.fnamemodify(path, ":~:."):gsub("%c", " "))
end

---@param report CCH.RewindReport
---@return string[] lines that say what is not reverted
local function caveats(report)
  local lines = vim.tbl_map(function(left)
    return ("%s is left as it is: %s"):format(shown(left.path), left.reason)
  end, report.left)
  return vim.list_extend(lines, { report.ran_commands and COMMANDS_WARNING or nil })
end

---@param report CCH.RewindReport
---@param summary string a format for the number of files and a plural suffix
local function show_report(report, summary)
  local count, lines = #report.restored + #report.removed, caveats(report)
  table.insert(lines, 1, count == 0 and "No file was changed" or summary:format(count, count == 1 and "" or "s"));
  (lines[2] and notify.warn or notify.info)(table.concat(lines, "\n"))
end

---Asks whether to change the files outside the project that a dry run has found.
---@param plan CCH.RewindReport
---@return boolean
local function allows_outside(plan)
  local function shown_if_outside(left)
    return left.outside and shown(left.path) or nil
  end
  local paths = vim.iter(plan.left):map(shown_if_outside):join("\n")
  local question = "These files are outside the chat's project:\n" .. paths .. "\nChange them too?"
  return paths ~= "" and notify.confirm(question)
end

function M.undo_command()
  M.undo(nil, { dry_run = true }, function(plan)
    M.undo(nil, { outside = allows_outside(plan) }, function(report)
      show_report(report, "The rewind of %d file%s is undone")
    end)
  end)
end

local CHOICES = {
  { label = "The code and the chat", files = true, chat = true },
  { label = "The code only", files = true, chat = false },
  { label = "The chat only", files = false, chat = true },
}

---@param target CCH.ChatTarget
---@param point { message_index: integer, file_count: integer }
local function choose_what_to_rewind(target, point)
  local function format_item(choice)
    return choice.label
  end
  local choices = point.file_count > 0 and CHOICES or { CHOICES[3] }
  vim.ui.select(choices, { prompt = "Take back:", format_item = format_item }, function(choice)
    if not choice then
      return
    end
    M.rewind(target, point.message_index, { dry_run = true }, function(plan)
      local opts = { files = choice.files, chat = choice.chat, outside = choice.files and allows_outside(plan) }
      M.rewind(target, point.message_index, opts, function(report)
        report.ran_commands = plan.ran_commands
        show_report(report, "Rewound %d file%s. `:CodeCompanionHistory rewind undo` takes that back")
      end)
    end)
  end)
end

---@param target CCH.ChatTarget
---@param point { message_index: integer }
---@return CCH.Request
local function preview(target, point)
  local options = native_options({ dry_run = true })
  local request = service.store().rewind(targets.native(target), point.message_index, options)
  return {
    ticket = function()
      return request:ticket()
    end,
    wait = function(_, milliseconds)
      return request:wait(milliseconds)
    end,
    take = function()
      local plan, err = request:take()
      local warnings = vim.tbl_map(function(line)
        return "# " .. line .. "\n"
      end, plan and caveats(plan) or {})
      local diff = plan and (plan.diff ~= "" and plan.diff or "# No file would change")
      return plan and { text = table.concat(warnings) .. diff, language = "diff" }, err
    end,
  }
end

---Lists a chat's prompts, to choose the one to go back to.
---@param target CCH.ChatTarget
function M.browse(target)
  local actions = require("codecompanion._extensions.history.browser.actions")
  require("codecompanion._extensions.history.browser.items").browse({
    title = "Rewind to before",
    when_empty = "This chat has no prompt to go back to",
    items = function()
      return service.store().rewind_points(targets.native(target), native_options({}))
    end,
    item = function(point)
      local count = point.file_count > 1 and point.file_count .. " files: " or ""
      point.title, point.details = point.prompt, { { count .. table.concat(point.files, ", "), "project" } }
      return point
    end,
    preview = function(point)
      return preview(target, point)
    end,
    actions = {
      open = actions.after_closing("Rewind", "one", function(points)
        choose_what_to_rewind(target, points[1])
      end),
    },
  })
end

---Shows all that a chat has changed, in a new tab.
---@param target CCH.ChatTarget
function M.changes(target)
  service.call(service.store().changes(targets.native(target)), function(changes)
    if changes.diff == "" then
      return notify.info("This chat has changed no file" .. (changes.ran_commands and ". " .. COMMANDS_WARNING or ""))
    end
    local bufnr = vim.api.nvim_create_buf(false, true)
    local text = (changes.ran_commands and "# " .. COMMANDS_WARNING .. "\n" or "") .. changes.diff
    vim.api.nvim_buf_set_lines(bufnr, 0, -1, true, vim.split(text, "\n", { trimempty = true }))
    vim.bo[bufnr].modifiable, vim.bo[bufnr].bufhidden, vim.bo[bufnr].modeline = false, "wipe", false
    vim.cmd("tab sbuffer " .. bufnr)
    vim.bo[bufnr].filetype = "diff"
    vim.keymap.set("n", "q", "<Cmd>close<CR>", { buffer = bufnr, desc = "Close the changes" })
  end)
end

return M
