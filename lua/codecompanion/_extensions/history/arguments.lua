-- Parses and completes the arguments of subcommands: chat ids, and ranges.
local M = {}

---Separates an id from the title that completion appends to it.
local BEFORE_TITLE = "  # "
local TITLE_CHARS, QUERY_CHARS = 60, 1000

---The chats whose id or session starts with `lead` or whose title holds it, newest first, each as its id and title.
---@param entries table<string, table>
---@param lead string
---@return string[]
function M.complete_id(entries, lead)
  local lower = vim.fn.tolower(lead)
  local fitting = vim.tbl_filter(function(entry)
    local is_named = vim.startswith(entry.save_id, lead) or entry.save_id:find("@" .. lead, 1, true) ~= nil
    return is_named or vim.fn.tolower(entry.title):find(lower, 1, true) ~= nil
  end, vim.tbl_values(entries))
  table.sort(fitting, function(a, b)
    return a.updated_at > b.updated_at or a.updated_at == b.updated_at and a.save_id > b.save_id
  end)
  return vim.tbl_map(function(entry)
    return entry.save_id .. BEFORE_TITLE .. vim.fn.strcharpart((entry.title:gsub("[%s%c]+", " ")), 0, TITLE_CHARS)
  end, fitting)
end

---@param argument string an id, perhaps as `complete_id` gave it
---@return string id
function M.without_title(argument)
  return vim.split(argument, BEFORE_TITLE, { plain = true })[1]
end

---The text in a command's range: the last visual selection if the range matches it, else whole lines.
---@param command { line1: integer, line2: integer }
---@return string[] lines
---@return boolean is_block
function M.selected(command)
  local from, to, mode = vim.fn.getpos("'<"), vim.fn.getpos("'>"), vim.fn.visualmode()
  if from[2] == command.line1 and to[2] == command.line2 and mode ~= "" then
    return vim.fn.getregion(from, to, { type = mode }), mode == "\22"
  end
  return vim.api.nvim_buf_get_lines(0, command.line1 - 1, command.line2, false), false
end

---A query for the words in a command's range. Nothing in them is taken for a phrase, an exclusion or a filter.
---@param command { line1: integer, line2: integer }
---@return string
function M.selection_query(command)
  local lines = M.selected(command)
  local text = (" " .. table.concat(lines, " ")):gsub('[%s%c"]+', " "):gsub(" %-([^%-%s])", " %1")
  return vim.fn.strcharpart(vim.trim((text:gsub(" (%a+):%f[^:]", " %1 "):gsub("  +", " "))), 0, QUERY_CHARS)
end

return M
