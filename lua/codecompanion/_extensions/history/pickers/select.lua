-- The adapter for `vim.ui.select`, which can only list and open. A long list ends in rows for paging and searching.
local entry = require("codecompanion._extensions.history.browser.entry")
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")

local M = { static = true }

local TIMEOUT_MS = 5000
---The page size when a plugin has replaced `vim.ui.select`, since those can scroll and filter.
local REPLACEMENT_PAGE_SIZE = 200
---The screen lines that are not entries: "More…", "Search…", the heading, the question and one to spare.
local OTHER_LINES = 5
local MORE = { title = "More…", columns = { { "More…", "title" } } }
local SEARCH = { title = "Search…", columns = { { "Search…", "title" } } }

---@return integer
function M.width()
  return math.min(vim.o.columns - 10, 100)
end

---@return integer
function M.page_size()
  local is_stock = debug.getinfo(vim.ui.select, "S").source:find("vim[/\\]ui%f[%W]")
  return is_stock and math.max(vim.o.lines - OTHER_LINES, 5) or REPLACEMENT_PAGE_SIZE
end

---This picker has no help, so a search that finds nothing offers the filters' examples, to edit.
---@return table[] rows
local function filter_rows()
  return vim.tbl_map(function(filter)
    return { example = filter[1], columns = { { ("%-16s%s"):format(filter[1], filter[2]), "title" } } }
  end, native.get().filter_examples() or {})
end

---@param controller CCH.Browser.Controller
---@param skipped integer entries on earlier pages
local function show(controller, skipped)
  local listing, last = controller.listing, skipped + M.page_size()
  local hint, page = listing:hint() or listing:advice(), vim.list_slice(listing.entries, skipped + 1, last)
  if #page > 0 then
    vim.list_extend(page, #listing.entries > last and { MORE, SEARCH } or skipped > 0 and { SEARCH } or {})
  elseif hint then
    page = vim.list_extend({ SEARCH }, controller.tab.has_filters and filter_rows() or {})
  else
    return notify.info(listing.is_current and "Nothing matches" or "The history is still being read")
  end

  local function show_next(query, from)
    listing.query, listing.limit = query, from + M.page_size() + 1
    listing:reload()
    listing:wait(TIMEOUT_MS)
    vim.cmd.redraw()
    show(controller, from)
  end
  vim.ui.select(page, {
    prompt = hint or controller.tab.title,
    kind = "codecompanion-history",
    format_item = function(item)
      return (entry.line(item):gsub("%s+$", ""))
    end,
  }, function(choice)
    local example = vim.tbl_get(choice or {}, "example")
    if choice == MORE then
      show_next(listing.query, last)
    elseif choice == SEARCH or example then
      vim.ui.input({ prompt = "Search: ", default = example or listing.query }, function(query)
        if query then
          show_next(query, 0)
        end
      end)
    else
      -- The stock menu would stay on the screen, and the next message would need a key to go.
      vim.cmd.redraw()
      controller:choose(choice)
    end
  end)
end

---@param controller CCH.Browser.Controller
function M.open(controller)
  show(controller, 0)
end

return M
