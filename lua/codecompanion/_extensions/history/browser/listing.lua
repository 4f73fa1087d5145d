-- The results of the browser's query. Loads them from a tab, a page at a time, and keeps the newest.
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")

local PAGE_SIZE = 100
local NEAR_END = 30
---A cursor that was left on the first entry follows it only this far down. Any further, the list is still filling.
local NEAR_TOP = 3

---@class CCH.Browser.Listing
---@field tab CCH.Browser.Tab
---@field query string the newest query, which `entries` may not answer yet
---@field width integer
---@field limit integer
---@field project_root? string
---@field allowed? userdata the ids that pass the user's filter
---@field entries CCH.Browser.Entry[]
---@field cursor_entry? CCH.Browser.Entry the entry that the cursor was last on
---@field wanted? string the name of an entry for the cursor to go to, as soon as it is listed
---@field resting_on? string the name of the entry that was first, until the user moves the cursor or acts
---@field is_current boolean whether `entries` reflects everything that the user has done
---@field failure? string why the last request failed
---@field private on_answer fun(changed: boolean)
---@field private in_flight boolean
---@field private outdated boolean whether to ask again once the request in flight is answered
local Listing = {}
Listing.__index = Listing

---@param tab CCH.Browser.Tab
---@param query string
---@param on_answer fun(changed: boolean)
---@return CCH.Browser.Listing
function Listing.new(tab, query, on_answer)
  return setmetatable({
    tab = tab,
    query = query,
    width = vim.o.columns,
    limit = PAGE_SIZE,
    entries = {},
    is_current = false,
    on_answer = on_answer,
    in_flight = false,
    outdated = false,
  }, Listing)
end

---@private
function Listing:request()
  local query = self.query
  self.in_flight, self.outdated = true, false
  self.tab.ask({
    query = query,
    limit = self.limit,
    width = self.width,
    project_root = self.project_root,
    allowed = self.allowed,
  }, function(rows, err)
    self:receive(query, rows or {}, err)
  end)
end

---@private
---@param query string
---@param rows table[]
---@param err string?
function Listing:receive(query, rows, err)
  if err and err ~= self.failure then
    notify.error(err)
  end
  for index, row in ipairs(rows) do
    row.query, row.index = query, index
  end
  local changed = not vim.deep_equal(rows, self.entries)
  if changed then
    self.entries = rows
  end
  self.failure, self.in_flight, self.is_current = err, false, true
  if self.outdated then
    self:request()
  end
  self.on_answer(changed)
end

---Repeats the query after a user's action. The results count as stale until it is answered.
function Listing:reload()
  self.is_current = false
  self:request()
end

---Repeats the query in the background, after any request in flight: else frequent index updates would cancel them all.
function Listing:refresh()
  if self.in_flight then
    self.outdated = true
  else
    self:request()
  end
end

---@param query string
function Listing:search(query)
  if query ~= self.query then
    self.query, self.limit, self.wanted = query, PAGE_SIZE, nil
    self:reload()
  end
end

---Records the cursor's entry, and loads more results when it is near the end.
---@param entry CCH.Browser.Entry? the one under the cursor
function Listing:on_cursor(entry)
  local before = self.cursor_entry
  local has_moved = before and entry ~= before and self.entries[before.index] == before
  if entry and self.entries[entry.index] == entry and (has_moved or entry.name == self.wanted) then
    self.wanted = nil
  end
  if entry and entry.index == 1 then
    self.resting_on = entry.name
  elseif has_moved then
    self.resting_on = nil
  end
  self.cursor_entry = entry or before
  if entry and entry.query == self.query and self:has_more() and entry.index > self.limit - NEAR_END then
    self.limit = self.limit * 2
    self:refresh()
  end
end

---@return string? hint what is wrong with a filter in the query, if that has found nothing
function Listing:hint()
  local first = self.entries[1]
  if self.is_current and (not first or first.near) then
    return (native.get().query_hint(self.query))
  end
end

---@return boolean
function Listing:is_empty()
  return self.is_current and not self.entries[1] and not self.failure
end

---@return string? advice what to try, if the query has found nothing
function Listing:advice()
  local advice = self:is_empty() and native.get().query_advice(self.query)
  return advice and "No match: " .. advice or nil
end

---@param name string?
---@return integer? index
function Listing:index_of(name)
  for index, entry in ipairs(name and self.entries or {}) do
    if entry.name == name then
      return index
    end
  end
end

---@return boolean
function Listing:has_more()
  return #self.entries >= self.limit
end

---@param milliseconds integer
---@return boolean is_current
function Listing:wait(milliseconds)
  return self.is_current or vim.wait(milliseconds, function()
    return self.is_current
  end, 1)
end

---The cursor's new index: the wanted entry, else the same one or its position if it is gone, or the top for a new query.
---@param previous CCH.Browser.Entry? the entry that the cursor was on
---@return integer index
function Listing:locate(previous)
  local first, wanted = self.entries[1], self:index_of(self.wanted)
  if wanted then
    return wanted
  elseif not (previous and first and previous.query == first.query) then
    return 1
  end
  local index = self:index_of(previous.name)
  local is_resting = previous.name == self.resting_on and previous.index <= NEAR_TOP
  if is_resting and index and index > NEAR_TOP then
    return 1
  end
  return index or math.min(previous.index, #self.entries)
end

return Listing
