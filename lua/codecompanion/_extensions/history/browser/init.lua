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
---@type CCH.Browser.Options
local latest_options

---@param options CCH.Browser.Options
---@param earlier? CCH.Browser.Listing of an earlier browser, whose scope and position to restore
function M.open(options, earlier)
  -- The store answers only its newest query, so two open browsers would cancel each other's.
  if latest then
    latest:close()
  end
  highlights.define()
  service.store().check_agents()
  latest_options = options
  latest = Controller.new(pickers.load(), latest_options)
  latest:start(earlier)
end

---Opens the last browser again, with its query and its position.
---@return boolean was_there_one
function M.reopen()
  if latest then
    M.open(vim.tbl_extend("force", latest_options, { query = latest.listing.query }), latest.listing)
  end
  return latest ~= nil
end

return M
