-- Formats a search result as a line of a picker.
local highlights = require("codecompanion._extensions.history.browser.highlights")

local M = {}

---@alias CCH.Browser.ColumnKind "title"|"mark"|"tokens"|"age"|"project"|"snippet"|"match"

---A search result, with its query and its position in the listing.
---@class CCH.Browser.Entry
---@field save_id string
---@field name string unique in its collection
---@field title string
---@field pinned boolean
---@field message_index? integer the message that matched
---@field near boolean whether it is a partial or fuzzy match
---@field snippet? string the line that matched
---@field columns [string, CCH.Browser.ColumnKind][] each a text and its kind
---@field query string the query that found it
---@field index integer

---What a search found a chat by.
---@alias CCH.Sought { query: string, near: boolean?, snippet: string?, message_index: integer? }

---@param entry CCH.Browser.Entry
---@return CCH.Sought
function M.sought(entry)
  return { query = entry.query or "", near = entry.near, snippet = entry.snippet, message_index = entry.message_index }
end

---@param entry CCH.Browser.Entry
---@return [string, string][] chunks each a text and its highlight group
function M.chunks(entry)
  return vim.tbl_map(function(column)
    return { column[1], highlights.of_column[column[2]] }
  end, entry.columns)
end

---@param entry CCH.Browser.Entry
---@return string line
---@return { from: integer, to: integer, group: string }[] spans in bytes from 0, without the end
function M.line(entry)
  local line, spans = "", {}
  for _, chunk in ipairs(M.chunks(entry)) do
    if chunk[1]:find("%S") then
      table.insert(spans, { from = #line, to = #line + #chunk[1], group = chunk[2] })
    end
    line = line .. chunk[1]
  end
  return line, spans
end

return M
