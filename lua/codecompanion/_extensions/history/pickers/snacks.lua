-- The adapter for the picker of snacks.nvim.
local entry_format = require("codecompanion._extensions.history.browser.entry")
local keys = require("codecompanion._extensions.history.browser.keys")
local preview = require("codecompanion._extensions.history.browser.preview")

local M = {}

local SOURCE = "codecompanion_history"
local MARK_WIDTH = 3
---The stock layout is too tall for 24 lines, where a list that fills it would lose its first row.
local WITHOUT_PREVIEW = { preset = "select", layout = { height = 0.8 } }

---Given to snacks rather than mapped here, because it maps its keys anew whenever the layout changes.
---@param controller CCH.Browser.Controller
---@return table<string, table|false>
local function window_keys(controller)
  -- Chats are not files, which the quickfix list needs.
  local specs = { ["<c-q>"] = false }
  for _, binding in ipairs(keys.bindings(controller)) do
    local key = require("snacks").util.normkey(binding.key)
    -- Setting the key to false removes snacks' own use of it; ours needs one name for each mode.
    specs[key] = false
    specs[binding.mode .. " " .. binding.key] =
      { key, binding.run, mode = binding.mode, desc = binding.description, nowait = true }
  end
  return specs
end

---Keeps snacks from resuming this picker, whose controller is closed.
local function forget_for_resume()
  local ok, resume = pcall(require, "snacks.picker.resume")
  if ok then
    resume.state[SOURCE] = nil
  end
end

---@param controller CCH.Browser.Controller
---@param start_on? CCH.Browser.Entry
---@return CCH.Browser.View
function M.open(controller, start_on)
  local listing = controller.listing
  local function open()
    controller:act("open")
  end

  local picker = require("snacks").picker.pick({
    source = SOURCE,
    title = controller:title(),
    live = true,
    search = listing.query,
    show_empty = true,
    layout = not listing.tab.preview and WITHOUT_PREVIEW or nil,
    icons = { ui = { live = "" } },
    finder = function()
      return vim.tbl_map(function(entry)
        -- Having `positions` keeps snacks from highlighting the query as a regular expression.
        return { text = entry.name, entry = entry, positions = {} }
      end, listing.entries)
    end,
    format = function(item)
      return entry_format.chunks(item.entry)
    end,
    preview = function(context)
      context.preview:set_title("Preview")
      preview.draw(context.win, listing.tab, context.item.entry)
    end,
    actions = { confirm = open, jump = open },
    win = { input = { keys = window_keys(controller) }, list = { keys = window_keys(controller) } },
    on_change = function(_, item)
      listing:on_cursor(item and item.entry)
    end,
    on_close = function()
      controller:on_view_closed()
      vim.schedule(forget_for_resume)
    end,
  })
  picker.list:view(listing:locate(start_on))

  -- Snacks itself passes a live query on only every 200 ms.
  vim.api.nvim_create_autocmd({ "TextChanged", "TextChangedI" }, {
    buffer = picker.input.win.buf,
    callback = function()
      listing:search(picker.input:get())
    end,
  })

  local function current()
    local item = picker:current()
    return item and item.entry
  end

  return {
    show = function(changed)
      if changed then
        -- Give snacks the query now, or after its debounce it would search again and reset the cursor.
        picker.input.filter.search = picker.input:get()
        local cursor = listing:locate(current())
        picker.list:set_target(cursor, math.min(picker.list.top, cursor), { force = true })
        picker:find()
      end
    end,
    selection = function()
      return {
        query = picker.input:get(),
        current = current(),
        marked = vim.tbl_map(function(item)
          return item.entry
        end, picker:selected()),
      }
    end,
    width = function()
      return picker.list.win:valid() and vim.api.nvim_win_get_width(picker.list.win.win) - MARK_WIDTH or nil
    end,
    set_title = function(title)
      picker.title = title
      picker:update_titles()
    end,
    clear_marks = function()
      picker.list:set_selected()
    end,
    focus = function()
      if not picker:is_focused() then
        picker:focus()
      end
    end,
    close = function()
      picker:close()
      -- Snacks would close its windows later, and a search that it has delayed throws if it runs in between.
      picker.layout:close()
    end,
  }
end

return M
