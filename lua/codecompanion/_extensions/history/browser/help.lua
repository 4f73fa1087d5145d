-- A popup that lists the browser's or the reader's keys. It floats without taking the focus, until the next key.
local keys = require("codecompanion._extensions.history.browser.keys")

local M = {}

---The order of actions in the popup. Those not listed follow alphabetically.
local ORDER =
  { "open", "reader", "rename", "delete", "undo", "duplicate", "fork", "edit", "tree", "pin", "export", "scope" }
local ABOVE_PICKERS = 200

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
  table.insert(rows, { "<Tab>", "<Tab>", "Mark several" })
  return rows
end

---@param texts string[]
---@return integer
local function widest(texts)
  return math.max(unpack(vim.tbl_map(vim.api.nvim_strwidth, texts)))
end

---@param rows string[][] each one or more keys, then what they do
---@return integer buf
---@return integer width
local function draw(rows)
  local key_width = 0
  for _, row in ipairs(rows) do
    key_width = math.max(key_width, widest(vim.list_slice(row, 1, #row - 1)))
  end
  local function pad(text)
    return text .. (" "):rep(key_width + 2 - vim.api.nvim_strwidth(text))
  end
  local lines = vim.tbl_map(function(row)
    return " " .. table.concat(vim.tbl_map(pad, vim.list_slice(row, 1, #row - 1))) .. row[#row] .. " "
  end, rows)

  local buf = vim.api.nvim_create_buf(false, true)
  vim.bo[buf].bufhidden = "wipe"
  vim.api.nvim_buf_set_lines(buf, 0, -1, false, lines)
  for index, row in ipairs(rows) do
    vim.api.nvim_buf_set_extmark(buf, namespace, index - 1, 0, {
      end_col = #lines[index] - #row[#row] - 1,
      hl_group = index == 1 and "Title" or "CodeCompanionHistoryKey",
    })
  end
  return buf, widest(lines)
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
function M.toggle(actions)
  M.toggle_rows(describe(actions))
end

---@param rows string[][] a row of headings, then those of the keys
function M.toggle_rows(rows)
  if popup then
    return M.close()
  end
  local buf, width = draw(rows)
  popup = vim.api.nvim_open_win(buf, false, {
    relative = "editor",
    row = math.max(0, math.floor((vim.o.lines - #rows) / 2) - 2),
    col = math.max(0, math.floor((vim.o.columns - width) / 2) - 1),
    width = width,
    height = #rows,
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
