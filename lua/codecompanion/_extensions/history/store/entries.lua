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
  local columns, absent, list = listing.columns, vim.NIL, {}
  local entries, left_out = require("table.new")(0, #columns.save_id), not with_sessions and columns.agent or {}
  for at, id in ipairs(columns.save_id) do
    -- A constructor is several times quicker than setting fields.
    list[at] = {
      save_id = id,
      title = columns.title[at],
      updated_at = columns.updated_at[at],
      model = columns.model[at],
      adapter = columns.adapter[at],
      message_count = columns.message_count[at],
      token_estimate = columns.token_estimate[at],
      cwd = columns.cwd[at] ~= absent and columns.cwd[at] or nil,
      project_root = columns.project_root[at] ~= absent and columns.project_root[at] or nil,
    }
    entries[id] = (left_out[at] or absent) == absent and list[at] or nil
  end
  for name, column in pairs(columns) do
    local is_set = list[1] and list[1][name] ~= nil
    for at, value in ipairs(is_set and {} or column) do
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
