-- A popup that lists the browser's or the reader's keys, and the search filters. It floats, unfocused, until the next key.
local keys = require("codecompanion._extensions.history.browser.keys")
local native = require("codecompanion._extensions.history.native")

local M = {}

---The order of actions in the popup. Those not listed follow alphabetically.
local ORDER =
  { "open", "reader", "rename", "delete", "undo", "duplicate", "fork", "edit", "tree", "pin", "export", "scope" }
local ABOVE_PICKERS = 200
local BORDER = 2

local namespace = vim.api.nvim_create_namespace("codecompanion-history.help")

---@type integer?
local popup
---Restores the picker's own <Esc> mapping.
---@type fun()?
local restore_escape

---@param actions table<string, CCH.Browser.Action>
---@return [string, string, string][] rows the keys while typing, the keys in Normal mode, and what they do
local function describe(actions)
  local rows = { { "Insert", "Normal", "" } }
  local names = vim.tbl_keys(actions)
  local function rank(name)
    return name == "help" and math.huge or vim.fn.index(ORDER, name) % (#ORDER + 1)
  end
  table.sort(names, function(a, b)
    return rank(a) < rank(b) or rank(a) == rank(b) and a < b
  end)
  for _, name in ipairs(names) do
    local insert, normal = table.concat(keys.of(name, "i"), " "), table.concat(keys.of(name, "n"), " ")
    if insert .. normal ~= "" then
      table.insert(rows, { insert, normal, actions[name].description })
    end
  end
  local takes_several = vim.iter(pairs(actions)):any(function(_, action)
    return action.takes == "several"
  end)
  rows[#rows + 1] = takes_several and { "<Tab>", "<Tab>", "Mark several" } or nil
  return rows
end

---@alias CCH.HelpLine [string, string?][] chunks each a text and its highlight group

---@param rows string[][] a row of headings, then others: each one or more keys, and what they do
---@return CCH.HelpLine[] lines all of one width
---@return integer width
local function lay_out(rows)
  local widths = {}
  for _, row in ipairs(rows) do
    for at, text in ipairs(row) do
      widths[at] = math.max(widths[at] or 0, vim.api.nvim_strwidth(text))
    end
  end
  local lines, width = {}, 0
  for index, row in ipairs(rows) do
    lines[index], width = {}, 0
    for at, text in ipairs(row) do
      local group = index == 1 and "Title" or at < #row and "CodeCompanionHistoryKey" or nil
      lines[index][at] = { " " .. text .. (" "):rep(widths[at] + 1 - vim.api.nvim_strwidth(text)), group }
      width = width + widths[at] + 2
    end
  end
  return lines, width
end

---Puts a second table beside the first, or below it if there is room only there.
---@param rows string[][]
---@param more_rows? string[][]
---@return CCH.HelpLine[] lines
---@return integer width
local function arrange(rows, more_rows)
  local lines, width = lay_out(rows)
  local more, more_width = lay_out(more_rows or {})
  if width + more_width + BORDER > vim.o.columns and #lines + #more + BORDER < vim.o.lines then
    return vim.list_extend(lines, more), math.max(width, more_width)
  end
  for index, line in ipairs(more) do
    lines[index] = vim.list_extend(lines[index] or { { (" "):rep(width) } }, line)
  end
  return lines, width + more_width
end

---@param lines CCH.HelpLine[]
---@return integer buf
local function draw(lines)
  local buf = vim.api.nvim_create_buf(false, true)
  vim.bo[buf].bufhidden = "wipe"
  vim.api.nvim_buf_set_lines(buf, 0, -1, false, vim.fn["repeat"]({ "" }, #lines))
  for index, line in ipairs(lines) do
    vim.api.nvim_buf_set_extmark(buf, namespace, index - 1, 0, { virt_text = line, virt_text_pos = "overlay" })
  end
  return buf
end

---Makes <Esc> in the current buffer close the popup, and nothing else.
---@return fun() undo
local function map_escape()
  local buf, modes = vim.api.nvim_get_current_buf(), { "n", "i", "t" }
  local earlier = vim.tbl_map(function(mode)
    return vim.fn.maparg("<Esc>", mode, false, true)
  end, modes)
  vim.keymap.set(modes, "<Esc>", M.close, { buffer = buf, nowait = true })
  return function()
    if vim.api.nvim_buf_is_valid(buf) then
      vim.api.nvim_buf_call(buf, function()
        for at, mode in ipairs(modes) do
          pcall(vim.keymap.del, mode, "<Esc>", { buffer = buf })
          if earlier[at].buffer == 1 then
            vim.fn.mapset(mode, false, earlier[at])
          end
        end
      end)
    end
  end
end

function M.close()
  vim.on_key(nil, namespace)
  if restore_escape then
    restore_escape()
  end
  if popup and vim.api.nvim_win_is_valid(popup) then
    vim.api.nvim_win_close(popup, true)
  end
  popup, restore_escape = nil, nil
end

---@param actions table<string, CCH.Browser.Action>
---@param has_filters? boolean whether to list the search filters too
function M.toggle(actions, has_filters)
  local filters = has_filters and vim.list_extend({ { "Search for", "" } }, native.get().filter_examples() or {})
  M.toggle_rows(describe(actions), filters or nil)
end

---@param rows string[][] a row of headings, then those of the keys
---@param more_rows? string[][] a second such table
function M.toggle_rows(rows, more_rows)
  if popup then
    return M.close()
  end
  local lines, width = arrange(rows, more_rows)
  popup = vim.api.nvim_open_win(draw(lines), false, {
    relative = "editor",
    row = math.max(0, math.floor((vim.o.lines - #lines) / 2) - 2),
    col = math.max(0, math.floor((vim.o.columns - width) / 2) - 1),
    width = width,
    height = #lines,
    style = "minimal",
    border = "rounded",
    title = " Keys ",
    title_pos = "center",
    focusable = false,
    noautocmd = true,
    zindex = ABOVE_PICKERS,
  })
  restore_escape = map_escape()
  vim.on_key(function(_, typed)
    -- Scheduled, so that the help key still finds the popup open and does not open another.
    if typed ~= "" then
      vim.schedule(M.close)
    end
  end, namespace)
end

return M
