-- The questions that lead to a rewind or its undo, and the one line that ends it.
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")
local presence = require("codecompanion._extensions.history.host.presence")
local rewind = require("codecompanion._extensions.history.code.rewind")
local rewind_preview = require("codecompanion._extensions.history.code.rewind_preview")

local M = {}

local PARTS = {
  { label = "The code and the chat", files = true, chat = true },
  { label = "The code only", files = true, chat = false },
  { label = "The chat only", files = false, chat = true },
}

local WAYS_ON = {
  { label = "Cancel" },
  { label = "Restore anyway, over the later changes", conflicts = "restore", overrides = true },
  { label = "Write conflict markers", conflicts = "markers", overrides = true },
  { label = "Skip those files", conflicts = "skip" },
  { label = "Only show each conflict, and the diff", shows = true },
}

---@param prompt string
---@param choices { label: string }[]
---@param chosen fun(choice: table)
local function choose(prompt, choices, chosen)
  local function format_item(choice)
    return choice.label
  end
  vim.ui.select(choices, { prompt = prompt, format_item = format_item }, function(choice)
    -- The stock menu would stay on the screen, and the next message would need a key to go.
    vim.cmd.redraw()
    if choice then
      chosen(choice)
    end
  end)
end

---@param report CCH.RewindReport that has left a file
---@return string
local function first_left(report)
  local left, more = report.left[1], #report.left > 1 and (" (and %d more)"):format(#report.left - 1) or ""
  return ("%s%s: %s"):format(rewind_preview.shown(left.path, ":t"), more, left.reason)
end

---@param report CCH.RewindReport
---@param summary string a format for the number of files and a plural suffix
---@param hint? string shown if there is nothing to warn of
local function show_report(report, summary, hint)
  local count, warnings = #report.restored + #report.removed, {}
  warnings[1] = report.marked[1] and ("Conflict markers are in %d"):format(#report.marked)
  warnings[#warnings + 1] = report.left[1] and "Left " .. first_left(report)
  warnings[#warnings + 1] = report.ran_commands and "Some commands' changes were not recorded" or nil
  local unchanged = report.parent and "The rewind is undone" or report.fork and "You are now in a fork of the chat"
  local start = count > 0 and summary:format(count, count == 1 and "" or "s") or unchanged or "No file was changed"
  local rest = warnings[1] and warnings or { count > 0 and hint or nil }
  notify.in_one_line(warnings[1] and notify.warn or notify.info, table.concat({ start, unpack(rest) }, ". "))
end

---Asks whether to change the files outside the project that a dry run has found.
---@param plan CCH.RewindReport
---@return boolean
local function allows_outside(plan)
  local function shown_if_outside(left)
    return left.outside and rewind_preview.shown(left.path) or nil
  end
  local paths = vim.iter(plan.left):map(shown_if_outside):join("\n")
  local question = "These files are outside the chat's project:\n" .. paths .. "\nChange them too?"
  return paths ~= "" and notify.confirm(question)
end

---Runs a rewind or an undo. If a conflict stops it, asks how to go on.
---@param run fun(opts: CCH.RewindOptions, done: fun(report: CCH.RewindReport))
---@param done fun(report: CCH.RewindReport)
local function run_asking(run, done)
  run({ dry_run = true }, function(plan)
    local outside = allows_outside(plan)
    run({ outside = outside }, function(report)
      if not report.stopped then
        return done(report)
      end
      local can_override = vim.iter(report.left):any(function(left)
        return left.conflict
      end)
      local ways = vim.tbl_filter(function(way)
        return can_override or not way.overrides
      end, WAYS_ON)
      local count = native.get().count_conflicts(#report.left, report.file_count)
      choose(("%s. %s"):format(count, first_left(report)), ways, function(way)
        if way.conflicts then
          run({ outside = outside, conflicts = way.conflicts }, done)
        elseif way.shows then
          run({ outside = outside, dry_run = true }, function(shown)
            rewind_preview.open_tab(rewind_preview.of_plan(shown))
          end)
        end
      end)
    end)
  end)
end

---@param id string? the chat that was rewound last if none
function M.undo(id)
  run_asking(function(opts, done)
    rewind.undo(id, opts, done)
  end, function(report)
    show_report(report, "The rewind of %d file%s is undone")
  end)
end

---@param target CCH.ChatTarget
---@param selection CCH.Selection
---@param what "hunk"|"file"
function M.take_back(target, selection, what)
  run_asking(function(opts, done)
    rewind.take_back(target, selection, opts, done)
  end, function(report)
    show_report(report, "Took back the " .. what, "u undoes that")
  end)
end

---Asks what to take back, and does so.
---@param target CCH.ChatTarget
---@param point CCH.RewindPoint
function M.rewind(target, point)
  local count = point.conflicts > 0 and native.get().count_conflicts(point.conflicts, point.file_count)
  local prompt = count and ("Take back (%s):"):format(count) or "Take back:"
  local choices = point.file_count == 0 and { PARTS[3] } or presence.is_available() and PARTS or { PARTS[2] }
  choose(prompt, choices, function(parts)
    run_asking(function(opts, done)
      opts.files, opts.chat = parts.files, parts.chat
      rewind.rewind(target, point.message_index, opts, done)
    end, function(report)
      show_report(report, "Rewound %d file%s", "`rewind undo` takes that back")
    end)
  end)
end

return M
