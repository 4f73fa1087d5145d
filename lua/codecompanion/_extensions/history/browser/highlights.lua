-- The highlight groups of the browser, the reader and blame, and which part of a row takes which.
local M = {}

local DEFAULT_LINKS = {
  CodeCompanionHistoryMark = "Special",
  CodeCompanionHistoryTokens = "Number",
  CodeCompanionHistoryAge = "Comment",
  CodeCompanionHistoryProject = "Directory",
  CodeCompanionHistorySnippet = "Comment",
  CodeCompanionHistoryMatch = "Search",
  CodeCompanionHistoryKey = "Special",
  CodeCompanionHistoryPrompt = "Special",
  CodeCompanionHistoryCount = "Comment",
  CodeCompanionHistoryCursorLine = "Visual",
  CodeCompanionHistorySelected = "Special",
  CodeCompanionHistoryHeading = "Title",
  CodeCompanionHistoryMe = "Question",
  CodeCompanionHistoryStrong = "@markup.strong",
  CodeCompanionHistoryCode = "@markup.raw",
  CodeCompanionHistoryDetail = "Comment",
  CodeCompanionHistoryFolded = "Comment",
  CodeCompanionHistoryFailed = "DiagnosticError",
  CodeCompanionHistoryAdded = "Added",
  CodeCompanionHistoryRemoved = "Removed",
}

---@type table<CCH.Browser.ColumnKind, string>
M.of_column = {
  title = "CodeCompanionHistoryTitle",
  mark = "CodeCompanionHistoryMark",
  tokens = "CodeCompanionHistoryTokens",
  age = "CodeCompanionHistoryAge",
  project = "CodeCompanionHistoryProject",
  snippet = "CodeCompanionHistorySnippet",
  match = "CodeCompanionHistoryMatch",
}

---By `Style` in `crates/core/src/render/reader/lines.rs`.
M.of_style = {
  heading = "CodeCompanionHistoryHeading",
  me = "CodeCompanionHistoryMe",
  strong = "CodeCompanionHistoryStrong",
  code = "CodeCompanionHistoryCode",
  detail = "CodeCompanionHistoryDetail",
  failed = "CodeCompanionHistoryFailed",
  added = "CodeCompanionHistoryAdded",
  removed = "CodeCompanionHistoryRemoved",
}

-- stylua: ignore
---Colours that are easy to tell apart, as numbers of the 256 in a terminal and as the same in RGB.
local BLAME_COLOURS = {
  dark = {
    { 75, "#5fafff" }, { 215, "#ffaf5f" }, { 114, "#87d787" }, { 212, "#ff87d7" }, { 80, "#5fd7d7" }, { 185, "#d7d75f" },
    { 141, "#af87ff" }, { 210, "#ff8787" }, { 152, "#afd7d7" }, { 180, "#d7af87" }, { 148, "#afd700" }, { 183, "#d7afff" },
  },
  light = {
    { 25, "#005faf" }, { 130, "#af5f00" }, { 28, "#008700" }, { 162, "#d70087" }, { 30, "#008787" }, { 58, "#5f5f00" },
    { 92, "#8700d7" }, { 160, "#d70000" }, { 60, "#5f5f87" }, { 95, "#875f5f" }, { 22, "#005f00" }, { 90, "#870087" },
  },
}

---@param number integer of a prompt in the blame column
---@return string group
function M.of_blame(number)
  return "CodeCompanionHistoryBlame" .. (number - 1) % #BLAME_COLOURS.dark + 1
end

---Sets the blame column's groups, for the present background.
function M.define_blame()
  for number, colour in ipairs(BLAME_COLOURS[vim.o.background]) do
    -- Through a link, since a default cannot be set again when the background has changed.
    vim.api.nvim_set_hl(0, M.of_blame(number) .. "Default", { ctermfg = colour[1], fg = colour[2] })
    vim.api.nvim_set_hl(0, M.of_blame(number), { link = M.of_blame(number) .. "Default", default = true })
  end
end

---Sets the groups that neither the user nor the colour scheme has set.
function M.define()
  for group, link in pairs(DEFAULT_LINKS) do
    vim.api.nvim_set_hl(0, group, { link = link, default = true })
  end
  -- Left empty: a link to Normal would paint its background over the picker's own.
  vim.api.nvim_set_hl(0, M.of_column.title, { default = true })
end

return M
