-- The marks of the fzf-lua picker. fzf drops its own whenever it loads a new batch of lines, so they are kept here.

---@class CCH.Browser.FzfMarks
---@field entries CCH.Browser.Entry[] in the order in which they were marked
---@field private can_restore boolean whether this fzf can be told what to mark
---@field private restored? CCH.Browser.Entry[] the batch in which fzf shows every mark
---@field private reported? CCH.Browser.Entry[] the batch of the last report
---@field private cleared? CCH.Browser.Entry[] a batch in which fzf shows marks that no longer count
local Marks = {}
Marks.__index = Marks

---@param entries CCH.Browser.Entry[]
---@return table<string, integer> indices by name
local function by_name(entries)
  local indices = {}
  for index, entry in ipairs(entries) do
    indices[entry.name] = index
  end
  return indices
end

---@param can_restore boolean
---@return CCH.Browser.FzfMarks
function Marks.new(can_restore)
  return setmetatable({ entries = {}, can_restore = can_restore }, Marks)
end

---Takes in what fzf reports. A missing mark has been removed only if fzf had it in this batch.
---@param batch CCH.Browser.Entry[]? the lines that fzf shows, if any
---@param marked CCH.Browser.Entry[]
function Marks:update(batch, marked)
  if batch and batch == self.cleared then
    return
  elseif batch and not self.entries[1] then
    self.restored = batch
  end
  local shown, kept = by_name(batch == self.restored and batch or {}), by_name(marked)
  self.entries = vim.tbl_filter(function(entry)
    return kept[entry.name] ~= nil or self.can_restore and not shown[entry.name]
  end, self.entries)
  local known = by_name(self.entries)
  for _, entry in ipairs(marked) do
    self.entries[known[entry.name] or #self.entries + 1] = entry
  end
  self.reported = batch
end

---@param batch CCH.Browser.Entry[] the lines that fzf has just loaded
---@return integer[] indices of those that it is now to mark
function Marks:restore(batch)
  local shown, indices = by_name(batch), {}
  for _, entry in ipairs(self.entries) do
    indices[#indices + 1] = shown[entry.name]
  end
  self.restored = batch
  return indices
end

---@param listing CCH.Browser.Listing
---@return integer
function Marks:count_missing_from(listing)
  local listed = by_name(listing.entries)
  return #vim.tbl_filter(function(entry)
    return not listed[entry.name]
  end, self.entries)
end

function Marks:clear()
  self.entries, self.cleared = {}, self.entries[1] and self.reported
end

return Marks
