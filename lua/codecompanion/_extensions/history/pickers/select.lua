-- The adapter for `vim.ui.select`, which can only list and open. A long list ends in rows for paging and searching.
local entry = require("codecompanion._extensions.history.browser.entry")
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

---@param controller CCH.Browser.Controller
---@param skipped integer entries on earlier pages
local function show(controller, skipped)
  local listing, last = controller.listing, skipped + M.page_size()
  local hint, page = listing:hint(), vim.list_slice(listing.entries, skipped + 1, last)
  if #page == 0 then
    local nothing = listing.is_current and "Nothing matches " .. listing.query or "The history is still being read"
    return notify.info(hint or nothing)
  end
  vim.list_extend(page, #listing.entries > last and { MORE, SEARCH } or skipped > 0 and { SEARCH } or {})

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
    if choice == MORE then
      show_next(listing.query, last)
    elseif choice == SEARCH then
      vim.ui.input({ prompt = "Search: ", default = listing.query }, function(query)
        if query then
          show_next(query, 0)
        end
      end)
    else
      controller:choose(choice)
    end
  end)
end

---@param controller CCH.Browser.Controller
function M.open(controller)
  show(controller, 0)
end

return M
