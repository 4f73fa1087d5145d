-- The adapter for `vim.ui.select`, which can only list and open.
local entry = require("codecompanion._extensions.history.browser.entry")
local notify = require("codecompanion._extensions.history.notify")

local M = { static = true }

---@param visit CCH.Browser.Visit
function M.open(visit)
  local listing = visit.listing
  if #listing.entries == 0 then
    return notify.info(listing.is_current and "Nothing matches " .. listing.query or "The history is still being read")
  end
  vim.ui.select(listing.entries, {
    prompt = visit.tab.title,
    kind = "codecompanion-history",
    format_item = function(item)
      return (entry.line(item):gsub("%s+$", ""))
    end,
  }, function(choice)
    visit:choose(choice)
  end)
end

return M
