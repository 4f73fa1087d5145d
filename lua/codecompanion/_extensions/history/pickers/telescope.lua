-- The adapter for telescope.nvim.
local action_set = require("telescope.actions.set")
local actions = require("telescope.actions")
local entry_format = require("codecompanion._extensions.history.browser.entry")
local keys = require("codecompanion._extensions.history.browser.keys")
local pickers = require("telescope.pickers")
local preview = require("codecompanion._extensions.history.browser.preview")
local previewers = require("telescope.previewers")
local sorters = require("telescope.sorters")

local M = {}

---Telescope draws a fixed number of results, so it is given that slice of the listing which surrounds the cursor.
local SLICE_SIZE = 250
local SLICE_MARGIN = 40
local STOCK_PREVIEW_CUTOFF = 120
local STACKED_LINES = 20

---@param item { value: CCH.Browser.Entry }
---@return string line
---@return table[] highlights
local function display(item)
  local line, spans = entry_format.line(item.value)
  return line, vim.tbl_map(function(span)
    return { { span.from, span.to }, span.group }
  end, spans)
end

---@param tab CCH.Browser.Tab
---@return table previewer
local function new_previewer(tab)
  local drawn, drawn_in
  return previewers.new_buffer_previewer({
    title = "Preview",
    -- One name for all entries: otherwise each preview keeps a buffer until the picker closes.
    get_buffer_by_name = function()
      return "preview"
    end,
    define_preview = function(self, item, status)
      local win = status.layout.preview.winid
      vim.api.nvim_win_set_buf(win, self.state.bufnr)
      if drawn ~= item.value or drawn_in ~= win then
        drawn, drawn_in = item.value, win
        preview.draw(win, tab, item.value)
      end
    end,
  })
end

---Telescope's stock layout has no preview on a narrow screen, so there it goes above the list. The user's own is kept.
---@return table opts
local function narrow_layout()
  local values = require("telescope.config").values
  local cutoff = values.layout_config.preview_cutoff
    or vim.tbl_get(values.layout_config, "horizontal", "preview_cutoff")
  local is_stock = values.layout_strategy == "horizontal" and cutoff == STOCK_PREVIEW_CUTOFF
  if not is_stock or vim.o.columns >= cutoff then
    return {}
  end
  return { layout_strategy = "vertical", layout_config = { vertical = { preview_cutoff = STACKED_LINES } } }
end

---@param controller CCH.Browser.Controller
---@param start_on? CCH.Browser.Entry
---@return CCH.Browser.View
function M.open(controller, start_on)
  local listing = controller.listing
  local picker
  local current = start_on
  local skipped = 0 -- entries before the slice
  local screen_line -- of the cursor before the results were redrawn
  local items = {} -- by name, because telescope knows a marked item by its identity

  local function find(_, _, add, finish)
    local cursor = listing:locate(current)
    skipped = math.max(0, math.min(cursor - SLICE_SIZE / 2, #listing.entries - SLICE_SIZE))
    local scrolled = cursor > vim.api.nvim_win_get_height(picker.results_win)
    screen_line = scrolled and vim.api.nvim_win_call(picker.results_win, vim.fn.winline) or nil
    for _, entry in ipairs(vim.list_slice(listing.entries, skipped + 1, skipped + SLICE_SIZE)) do
      items[entry.name] = items[entry.name] or { ordinal = entry.name, display = display }
      items[entry.name].value = entry
      add(items[entry.name])
    end
    -- Telescope would select a moment later, and a key pressed meanwhile would move from the wrong place.
    picker:set_selection(picker:get_row(cursor - skipped))
    finish()
  end
  local finder = setmetatable({ close = function() end }, { __call = find })

  -- Telescope scrolls back to the best result after each search, even when another is selected.
  local function restore_scroll()
    local line = picker:get_selection_row() + 1
    if screen_line and current then
      local topline = math.max(1, line - screen_line + 1)
      vim.api.nvim_win_call(picker.results_win, function()
        local last_topline = math.max(1, vim.fn.line("$") - vim.fn.winheight(0) + 1)
        vim.fn.winrestview({ lnum = line, topline = math.min(topline, last_topline) })
      end)
    end
  end

  local function on_cursor_moved()
    local item = picker:get_selection()
    if not item then
      return
    end
    current = item.value
    listing:on_cursor(current)
    local place = current.index - skipped
    picker.default_selection_index = place
    local near_start = skipped > 0 and place <= SLICE_MARGIN
    local near_end = skipped + SLICE_SIZE < #listing.entries and place > SLICE_SIZE - SLICE_MARGIN
    if near_start or near_end then
      picker:refresh()
    end
  end

  picker = pickers.new(narrow_layout(), {
    prompt_title = controller:title(),
    default_text = listing.query,
    finder = finder,
    sorter = sorters.empty(),
    previewer = listing.tab.preview and new_previewer(listing.tab) or false,
    selection_strategy = "reset",
    temp__scrolling_limit = SLICE_SIZE,
    cache_picker = false, -- `:Telescope resume` would bring back a picker whose controller is closed
    on_complete = { restore_scroll },
    attach_mappings = function(_, map)
      action_set.select:replace(function()
        controller:act("open")
      end)
      -- Chats are not files, which the quickfix list needs.
      map({ "i", "n" }, "<C-q>", actions.nop)
      map({ "i", "n" }, "<M-q>", actions.nop)
      return true
    end,
  })
  -- There is no event for a move of the cursor, and the previewer is not called while it is hidden.
  local set_selection = picker.set_selection
  picker.set_selection = function(...)
    set_selection(...)
    on_cursor_moved()
  end
  picker:find()

  -- Left attached, telescope would draw the old entries again at each key, before the new ones arrive.
  picker:_toggle_finder_attach()
  vim.api.nvim_create_autocmd({ "TextChanged", "TextChangedI" }, {
    buffer = picker.prompt_bufnr,
    callback = function()
      listing:search(picker:_get_prompt())
    end,
  })
  keys.map(controller, picker.prompt_bufnr)
  vim.api.nvim_create_autocmd("WinClosed", {
    pattern = tostring(picker.prompt_win),
    once = true,
    callback = function()
      controller:on_view_closed()
    end,
  })

  return {
    show = function(changed)
      if changed then
        picker:refresh()
      end
    end,
    selection = function()
      return {
        query = picker:_get_prompt(),
        current = current,
        marked = vim.tbl_map(function(item)
          return item.value
        end, picker:get_multi_selection()),
      }
    end,
    width = function()
      return vim.api.nvim_win_get_width(picker.results_win) - vim.api.nvim_strwidth(picker.selection_caret)
    end,
    set_title = function(title)
      picker.prompt_title = title
      if picker.layout.prompt.border then
        picker.layout.prompt.border:change_title(title)
      end
    end,
    clear_marks = function()
      picker:refresh(finder)
    end,
    focus = function() end, -- it closes when it loses the focus
    close = function()
      actions.close(picker.prompt_bufnr)
    end,
  }
end

return M
