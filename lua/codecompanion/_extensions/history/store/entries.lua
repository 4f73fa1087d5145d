-- The cached list behind `get_chats`. Status lines ask for it at every redraw, so it is fetched only when it has
-- changed, and the last one is used while the store is slow.
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")

local M = {}

local TIMEOUT_MS = 250

---@class CCH.Listing
---@field revision? integer|vim.NIL
---@field columns table<string, any[]> by field, in the order of `save_id`, with `vim.NIL` for a chat that has none

---@type CCH.Listing
local listing = { columns = { save_id = {} } }
local is_asking = false

---@param changed CCH.Listing?
---@param err string?
local function receive(changed, err)
  is_asking, listing = false, err and { columns = { save_id = {} } } or changed or listing
  service.report(err)
  if changed then
    service.report_damage(service.wait)
  end
end

---@param with_sessions? boolean
---@return table<string, table>
local function all(with_sessions)
  if not is_asking then
    is_asking = true
    service.wait(service.store().entries(tonumber(listing.revision)), receive, TIMEOUT_MS)
  end
  local new, absent, ids, list = require("table.new"), vim.NIL, listing.columns.save_id, {}
  local entries, left_out = new(0, #ids), not with_sessions and listing.columns.agent or {}
  for at, id in ipairs(ids) do
    list[at] = new(0, 12)
    entries[id] = (left_out[at] or absent) == absent and list[at] or nil
  end
  for name, column in pairs(listing.columns) do
    for at, value in ipairs(column) do
      if value ~= absent then
        list[at][name] = type(value) == "table" and vim.deepcopy(value) or value
      end
    end
  end
  return entries
end

---@param filter? fun(entry: table): boolean
---@param with_sessions? boolean whether the copies of agents' sessions count
---@return table<string, table> entries which the caller may change
function M.filtered(filter, with_sessions)
  local entries = all(with_sessions)
  for id, entry in pairs(filter and entries or {}) do
    local ok, keeps = pcall(filter --[[@as function]], entry)
    if not ok then
      notify.warn_once("The chat filter failed: " .. tostring(keeps))
    end
    if not (ok and keeps) then
      entries[id] = nil
    end
  end
  return entries
end

return M
