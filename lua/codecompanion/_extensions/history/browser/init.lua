-- The browser of saved chats, summaries and the trash. Its logic is in this folder; `pickers/` only draw it.
local Controller = require("codecompanion._extensions.history.browser.controller")
local highlights = require("codecompanion._extensions.history.browser.highlights")
local pickers = require("codecompanion._extensions.history.pickers")
local service = require("codecompanion._extensions.history.service")

local M = {}

---@class CCH.Browser.Options
---@field tab CCH.Browser.Tab the list to show, from `tabs.lua` or `items.lua`
---@field query? string what the prompt starts with
---@field filter? fun(chat: table): boolean given each chat's index entry; says whether to list it

---@type CCH.Browser.Controller?
local latest
---What `reopen` opens.
---@type { options: CCH.Browser.Options, listing: CCH.Browser.Listing }?
local last

---@param options CCH.Browser.Options
---@param earlier? CCH.Browser.Listing of an earlier browser, whose scope and position to restore
function M.open(options, earlier)
  -- The store answers only its newest query, so two open browsers would cancel each other's.
  if latest then
    latest:close()
  end
  highlights.define()
  service.store().check_agents()
  latest = Controller.new(pickers.load(), options)
  if not options.tab.is_menu then
    last = { options = options, listing = latest.listing }
  end
  latest:start(earlier)
end

---Opens the last browser again, with its query and its position.
---@return boolean was_there_one
function M.reopen()
  if last then
    M.open(vim.tbl_extend("force", last.options, { query = last.listing.query }), last.listing)
  end
  return last ~= nil
end

return M
