-- `:CodeCompanionHistory redact`: takes secrets out of the store for good, and out of the chats that are open here.
local arguments = require("codecompanion._extensions.history.arguments")
local config = require("codecompanion._extensions.history.config")
local naming = require("codecompanion._extensions.history.chats.naming")
local notify = require("codecompanion._extensions.history.notify")
local saving = require("codecompanion._extensions.history.chats.saving")
local scrub = require("codecompanion._extensions.history.host.scrub")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

local CHATS_SHOWN = 10

---The texts in a command's range: one for each line of a block, else one.
---@param command { range: integer, line1: integer, line2: integer }
---@return string[]? texts nil without a range
function M.selection(command)
  if command.range == 0 then
    return nil
  end
  local lines, is_block = arguments.selected(command)
  return vim.tbl_map(vim.trim, is_block and lines or { table.concat(lines, "\n") })
end

---@param request table
---@param callback fun(redacted: { total: string, lines: string[], chats: table[], problems: string[] })
local function run_request(request, callback)
  saving.flush_deferred()
  service.later(service.store().redact(request), function(redacted, err)
    if not redacted then
      return notify.error("Nothing was removed: " .. err)
    elseif redacted.problems[1] and not (request.dry_run and redacted.chats[1]) then
      notify.warn("A secret may be left: " .. table.concat(redacted.problems, "\n"))
    end
    callback(redacted)
  end)
end

---@param found { total: string, lines: string[] }
---@return boolean
local function confirm(found)
  local lines = vim.list_slice(found.lines, 1, CHATS_SHOWN)
  table.insert(lines, #found.lines > CHATS_SHOWN and ("and %d more"):format(#found.lines - CHATS_SHOWN) or nil)
  table.insert(lines, ("Remove %s for good?"):format(found.total))
  return notify.confirm(table.concat(lines, "\n"))
end

---@param finding { id: string, removed: table, new_title: string }
local function scrub_open(finding)
  local tracked = tracking.showing(finding.id)
  if not tracked then
    return
  end
  scrub.chat(tracked.chat, tracked.host, finding.removed)
  if tracked.title and tracked.title ~= finding.new_title then
    naming.set(tracked, finding.new_title, tracked.title_source)
  end
  saving.autosave(tracked)
end

---@param ids string[]? nil for every chat
---@param texts string[]? nil for every secret that is detected
function M.run(ids, texts)
  -- Secrets are detected even with `redact = false`, which is meant for exports.
  local request =
    { ids = ids, texts = texts, redact = config.options.redact or true, rescue = { service.rescue_folder() } }
  run_request(vim.tbl_extend("force", request, { dry_run = true }), function(found)
    if not found.chats[1] then
      return notify.info(texts and "That text is not in what is saved" or "No secret was found")
    elseif confirm(found) then
      run_request(request, function(redacted)
        vim.iter(redacted.chats):each(scrub_open)
        notify.info("Removed " .. redacted.total)
      end)
    end
  end)
end

return M
