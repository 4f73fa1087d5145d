-- Chooses the picker, and states what an adapter for one has to provide.
local config = require("codecompanion._extensions.history.config")
local notify = require("codecompanion._extensions.history.notify")

local M = {}

---An adapter shows `controller.listing.entries` and binds the keys of `browser.keys`. It tells the listing what is
---typed (`search`) and where the cursor is (`on_cursor`), and the controller when it has closed (`on_view_closed`).
---@class CCH.Browser.Picker
---@field static? boolean takes its entries a page at a time, and has no view
---@field page_size? fun(): integer for a static one
---@field width? fun(tab: CCH.Browser.Tab): integer the cells that an entry may take, if that is known before it opens
---@field own_actions? table<string, { description: string }> for its preview, whose keys it maps itself
---@field open fun(controller: CCH.Browser.Controller, start_on?: CCH.Browser.Entry): CCH.Browser.View?

---An open picker.
---@class CCH.Browser.View
---@field show fun(changed: boolean) the listing has an answer; the cursor goes where `locate` says
---@field selection fun(): CCH.Browser.Selection? as of the last key pressed
---@field width fun(): integer? the cells that an entry may take
---@field set_title fun(title: string)
---@field clear_marks fun()
---@field focus fun() returns the focus to the picker after a `vim.ui.input`
---@field close fun()

---@class CCH.Browser.Selection
---@field query string the text in the prompt
---@field current? CCH.Browser.Entry
---@field marked CCH.Browser.Entry[]

local ADAPTERS =
  { telescope = "telescope", ["fzf-lua"] = "fzf_lua", snacks = "snacks", builtin = "builtin", default = "select" }

---@param name string
---@return table adapter
local function adapter(name)
  return require("codecompanion._extensions.history.pickers." .. ADAPTERS[name])
end

---@param name string
---@return boolean
local function is_installed(name)
  if name == "builtin" or name == "default" then
    return true
  end
  return pcall(require, name) and (name ~= "fzf-lua" or adapter(name).find_fzf() ~= nil)
end

---@return string
local function detect()
  for _, name in ipairs({ "telescope", "fzf-lua" }) do
    if is_installed(name) then
      return name
    end
  end
  -- Many have snacks for its other parts only.
  if is_installed("snacks") and require("snacks").config.picker.enabled then
    return "snacks"
  end
  return "builtin"
end

---The name of the picker that would be used: the configured one if it is installed, else the best that is.
---@return string
function M.choose()
  local wanted = config.options.picker
  return wanted and is_installed(wanted) and wanted or detect()
end

---The adapter of the chosen picker. Warns once if that is not the configured one.
---@return CCH.Browser.Picker
function M.load()
  local wanted, chosen = config.options.picker, M.choose()
  if wanted and wanted ~= chosen then
    notify.warn_once(('Picker "%s" is not installed; using "%s"'):format(wanted, chosen))
  end
  return adapter(chosen)
end

return M
