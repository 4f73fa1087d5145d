-- The adapter for `vim.ui.select`, which can only list and open.
local entry = require("codecompanion._extensions.history.browser.entry")
local notify = require("codecompanion._extensions.history.notify")

local M = { static = true }

---@param session CCH.Browser.Session
function M.open(session)
  local listing = session.listing
  if #listing.entries == 0 then
    return notify.info(listing.settled and "Nothing matches " .. listing.query or "The history is still being read")
  end
  vim.ui.select(listing.entries, {
    prompt = session.shelf.title,
    kind = "codecompanion-history",
    format_item = function(item)
      return (entry.line(item):gsub("%s+$", ""))
    end,
  }, function(choice)
    session:choose(choice)
  end)
end

return M
