-- Lists a chat's prompts, to choose the one to go back to.
local actions = require("codecompanion._extensions.history.browser.actions")
local items = require("codecompanion._extensions.history.browser.items")
local menus = require("codecompanion._extensions.history.code.rewind_menus")
local native = require("codecompanion._extensions.history.native")
local rewind = require("codecompanion._extensions.history.code.rewind")
local rewind_preview = require("codecompanion._extensions.history.code.rewind_preview")
local service = require("codecompanion._extensions.history.service")
local targets = require("codecompanion._extensions.history.chats.targets")

local M = {}

---With more, the list's title does not fit in telescope or fzf-lua at 80 columns.
local TITLE_CHARS = 24

---@class CCH.RewindPoint
---@field message_index integer
---@field prompt string
---@field files string[] the first few that have changed since
---@field file_count integer
---@field conflicts integer

---@param target CCH.ChatTarget
---@param point { message_index: integer }
---@return CCH.Request
local function preview(target, point)
  local options = rewind.native_options({ dry_run = true })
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
      return plan and { text = rewind_preview.of_plan(plan), language = "diff" }, err
    end,
  }
end

---@param point CCH.RewindPoint
---@return CCH.Browser.Item
local function as_item(point)
  local files = (point.file_count > 1 and point.file_count .. " files: " or "") .. table.concat(point.files, ", ")
  -- Names after the count would read as those of the conflicts, which the preview has.
  local conflicts = point.conflicts > 0 and native.get().count_conflicts(point.conflicts, point.file_count)
  local details = { conflicts and { conflicts, "mark" } or { files, "project" } }
  return vim.tbl_extend("error", point, { title = point.prompt, details = details })
end

---@param target CCH.ChatTarget
---@param title? string the chat's
---@param message_index? integer
---@param points CCH.RewindPoint[]
local function open(target, title, message_index, points)
  items.browse({
    title = ("Rewind %s to before"):format(title and actions.quoted(title, TITLE_CHARS) or "this chat"),
    when_empty = "This chat has no prompt to go back to",
    items = function()
      return service.answered(points)
    end,
    item = as_item,
    starts_on = message_index and function(point)
      return point.message_index <= message_index
    end,
    preview = function(point)
      return preview(target, point)
    end,
    actions = {
      open = actions.after_closing("Rewind", "one", function(chosen)
        menus.rewind(target, chosen[1] --[[@as CCH.RewindPoint]])
      end),
    },
  })
end

---@param target CCH.ChatTarget
---@param title? string the chat's
---@param message_index? integer the list starts at the prompt of this message's turn
function M.browse(target, title, message_index)
  local request = service.store().rewind_points(targets.native(target), rewind.native_options({}))
  service.call_briefly(request, function(points)
    open(target, title, message_index, points)
  end)
end

return M
