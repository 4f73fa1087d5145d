-- The keys of the list of changes, and the popup that lists them.
local actions = require("codecompanion._extensions.history.changes.actions")
local buffer = require("codecompanion._extensions.history.reader.buffer")

local M = {}

---Each the keys, their description and their function.
---@type { [1]: string, [2]: string, [3]: fun(view: CCH.ChangesView, list: CCH.NativeChangeList) }[]
local KEYS = {
  { "<CR> gf", "Go to the line; <C-o> comes back", actions.go_to_line },
  { "= za", "Show or hide hunks; in the heading, all", actions.toggle },
  { ") ]c", "Next file or hunk", actions.step(1) },
  { "( [c", "Previous file or hunk", actions.step(-1) },
  { "dd", "Diff the file, side by side", actions.diff },
  { "Q", "Put every hunk in the quickfix list", actions.fill_quickfix },
  { "X", "Take back the hunk or the file", actions.take_back },
  { "u", "Undo the chat's last rewind", actions.undo },
  { "p", "This change's prompt, or the whole chat", actions.switch_scope },
  { "]]", "Next prompt that changed files", actions.go_to_prompt(1) },
  { "[[", "Previous prompt that changed files", actions.go_to_prompt(-1) },
  { "q", "Close", actions.close },
}

local function show_keys()
  local rows = { { "Key", "" } }
  for _, key in ipairs(KEYS) do
    table.insert(rows, { key[1], key[2] })
  end
  require("codecompanion._extensions.history.browser.help").toggle_rows(rows)
end

---@param view CCH.ChangesView
function M.map(view)
  buffer.map_menu(view.buf)
  for _, row in ipairs(KEYS) do
    for key in row[1]:gmatch("%S+") do
      vim.keymap.set("n", key, function()
        return (view.list or row[3] == actions.close) and row[3](view, view.list)
      end, { buffer = view.buf, nowait = true, desc = row[2] })
    end
  end
  vim.keymap.set("n", "g?", show_keys, { buffer = view.buf, nowait = true, desc = "Show the keys" })
end

return M
