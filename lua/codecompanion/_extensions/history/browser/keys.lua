-- Which key runs which action, from `picker_keymaps`.
local config = require("codecompanion._extensions.history.config")

local M = {}

---@class CCH.Browser.Binding
---@field mode "n"|"i"
---@field key string
---@field description string
---@field run fun()

---@param key string
---@return boolean
local function starts_with_text(key)
  local first_byte = vim.keycode(key):byte()
  local DELETE, SPECIAL_KEY = 0x7f, 0x80
  return first_byte >= 0x20 and first_byte ~= DELETE and first_byte ~= SPECIAL_KEY
end

---The keys of an action. Printable keys are not mapped in Insert mode, so that they can be typed in the prompt.
---@param action string
---@param mode "n"|"i"
---@return string[]
function M.of(action, mode)
  if action == "open" then
    return { "<CR>" }
  end
  return vim.tbl_filter(function(key)
    return mode == "n" or not starts_with_text(key)
  end, config.options.picker_keymaps[action][mode] or {})
end

---@param controller CCH.Browser.Controller
---@return CCH.Browser.Binding[]
function M.bindings(controller)
  local bindings = {}
  for name, action in pairs(controller.tab.actions) do
    local function run()
      controller:act(name)
    end
    for _, mode in ipairs({ "n", "i" }) do
      for _, key in ipairs(M.of(name, mode)) do
        table.insert(bindings, { mode = mode, key = key, description = action.description, run = run })
      end
    end
  end
  return bindings
end

---Maps the browser's keys in a picker's buffer, over any that the picker has set.
---@param controller CCH.Browser.Controller
---@param buf integer
---@param typing_mode? "i"|"t" the mode in which the query is typed; "i" unless given
function M.map(controller, buf, typing_mode)
  for _, binding in ipairs(M.bindings(controller)) do
    local mode = binding.mode == "i" and typing_mode or binding.mode
    vim.keymap.set(mode, binding.key, binding.run, { buffer = buf, nowait = true, desc = binding.description })
  end
end

return M
