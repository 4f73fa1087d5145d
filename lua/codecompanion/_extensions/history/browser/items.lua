-- Opens the browser on a list of plain items, which it searches, lays out and previews:
--
--   items.browse({
--     title = "Fruit",
--     when_empty = "There is no fruit",
--     items = function() return service.answered({ { title = "Apple", details = { { "red", "snippet" } } } }) end,
--     preview = function(entry) return service.answered({ text = "+" .. entry.title, language = "diff" }) end,
--     actions = { open = { description = "Eat", takes = "one", run = function(controller, entries) end } },
--   })
local actions = require("codecompanion._extensions.history.browser.actions")
local browser = require("codecompanion._extensions.history.browser")
local native = require("codecompanion._extensions.history.native")
local service = require("codecompanion._extensions.history.service")

local M = {}

---An item may have more fields, which the actions and the preview receive.
---@class CCH.Browser.Item
---@field title string
---@field indent? string a prefix for the title
---@field details? [string, CCH.Browser.ColumnKind][] further columns
---@field time? integer shown as an age
---@field name? string a key that keeps the cursor on the item across reloads; its index by default

---@class CCH.Browser.ItemList
---@field title string
---@field when_empty string
---@field items fun(): CCH.Request asked at the start, and again after `controller:reload()`
---@field item? fun(answered: table): CCH.Browser.Item converts each result of `items`
---@field starts_on? fun(entry: CCH.Browser.Entry): boolean the cursor starts on the first entry that passes
---@field preview? fun(entry: CCH.Browser.Entry): CCH.Request
---@field is_menu? boolean
---@field actions table<string, CCH.Browser.Action> the help key is added

---@param items CCH.Browser.Item[]
---@param request CCH.Browser.SearchParams
---@return table[]? rows
---@return string? err
local function rows(items, request)
  local shown = vim.tbl_map(function(item)
    return { indent = item.indent, title = item.title, details = item.details, time = item.time }
  end, items)
  local lines, err = native.get().matching_rows(shown, request.query, request.limit, request.width)
  return lines and vim.tbl_map(function(line)
    return vim.tbl_extend("keep", { columns = line.columns }, items[line.number], { name = tostring(line.number) })
  end, lines),
    err
end

---@param list CCH.Browser.ItemList
function M.browse(list)
  local answers, items, failure, loading, answer_latest
  local tab = {
    title = list.title,
    when_empty = list.when_empty,
    preview = list.preview,
    is_menu = list.is_menu,
    starts_on = list.starts_on,
    actions = vim.tbl_extend("keep", list.actions, { help = actions.help }),
    load = function()
      local request = list.items()
      items, loading = nil, request
      service.later(request, function(answer, err)
        if loading == request then
          answers, items, failure = answer or {}, {}, err
          if answer_latest then
            answer_latest()
          end
        end
      end)
    end,
    ask = function(request, callback)
      answer_latest = function()
        answer_latest = nil
        -- Without a query, only the rows that are asked for need their items.
        for at = #items + 1, request.query == "" and math.min(request.limit, #answers) or #answers do
          items[at] = list.item and list.item(answers[at]) or answers[at]
        end
        local found, err = rows(items, request)
        callback(found, failure or err)
      end
      return items and answer_latest()
    end,
  }
  browser.open({ tab = tab })
end

return M
