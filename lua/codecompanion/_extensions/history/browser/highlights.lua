-- The highlight groups of the browser and the reader, and which part of a row takes which.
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

---Sets the groups that neither the user nor the colour scheme has set.
function M.define()
  for group, link in pairs(DEFAULT_LINKS) do
    vim.api.nvim_set_hl(0, group, { link = link, default = true })
  end
  -- Left empty: a link to Normal would paint its background over the picker's own.
  vim.api.nvim_set_hl(0, M.of_column.title, { default = true })
end

return M
