-- The list behind `get_chats`. Status lines ask for it at every redraw, so it is fetched only when it has changed.
local service = require("codecompanion._extensions.history.service")

local M = {}

---See `push_entries` in `crates/nvim/src/to_lua.rs`.
local FIELDS = 12

---@type { revision: integer?, count: integer, fields: any[] }
local listing = { count = 0, fields = {} }

---@return table<string, table> entries which the caller may change
function M.all()
  local changed, err = service.call("entries", listing.revision)
  if err then
    return {}
  elseif changed then
    listing = changed
    service.report_damage()
  end
  local entries, fields = require("table.new")(0, listing.count), listing.fields
  for at = 0, listing.count * FIELDS - 1, FIELDS do
    entries[fields[at + 1]] = {
      save_id = fields[at + 1],
      title = fields[at + 2],
      updated_at = fields[at + 3],
      model = fields[at + 4],
      adapter = fields[at + 5],
      message_count = fields[at + 6],
      token_estimate = fields[at + 7],
      cwd = fields[at + 8],
      project_root = fields[at + 9],
      pinned = fields[at + 10],
      parent = fields[at + 11],
      meta = fields[at + 12] and vim.deepcopy(fields[at + 12]),
    }
  end
  return entries
end

return M
