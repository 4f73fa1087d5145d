-- The reader's keys, and the popup that lists them.
local actions = require("codecompanion._extensions.history.reader.actions")
local buffer = require("codecompanion._extensions.history.reader.buffer")

local M = {}

---Each a key, its description and its function. One without a function is Neovim's own.
---@type { [1]: string, [2]: string, [3]: fun(reader: CCH.Reader)? }[]
local KEYS = {
  { "]]", "Next prompt", actions.go_to_prompt(1) },
  { "[[", "Previous prompt", actions.go_to_prompt(-1) },
  { "G", "The end, which follows the session" },
  { "za", "Show or hide a call's output" },
  { "gf", "Go to the file; <C-o> comes back", actions.go_to_file },
  { "<CR>", "Go to the file, or else as za", actions.go_to_file_or_unfold },
  { "C", "Continue in a chat", actions.continue },
  { "R", "Resume in the agent's terminal", actions.resume },
  { "F", "Fork after this turn", actions.fork },
  { "D", "List this turn's changes, or else all", actions.changes },
  { "U", "Rewind to before this turn", actions.rewind },
  { "q", "Close", actions.close },
}

local function show_keys()
  local rows = { { "Key", "" } }
  for _, key in ipairs(KEYS) do
    table.insert(rows, { key[1], key[2] })
  end
  require("codecompanion._extensions.history.browser.help").toggle_rows(rows)
end

---@param reader CCH.Reader
function M.map(reader)
  buffer.map_menu(reader.buf)
  for _, key in ipairs(KEYS) do
    local run = key[3]
    if run then
      vim.keymap.set("n", key[1], function()
        return (reader.reading or run == actions.close) and run(reader)
      end, { buffer = reader.buf, nowait = true, desc = key[2] })
    end
  end
  vim.keymap.set("n", "g?", show_keys, { buffer = reader.buf, nowait = true, desc = "Show the keys" })
end

return M
