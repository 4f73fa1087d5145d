-- Our own picker, for users who have no other: a prompt that keeps the focus, a list and a preview.
local List = require("codecompanion._extensions.history.pickers.builtin.list")
local keys = require("codecompanion._extensions.history.browser.keys")
local layout = require("codecompanion._extensions.history.pickers.builtin.layout")
local normal_mode = require("codecompanion._extensions.history.browser.normal_mode")
local preview = require("codecompanion._extensions.history.browser.preview")
local windows = require("codecompanion._extensions.history.pickers.builtin.windows")

local M = { own_actions = { preview = { description = "Enter or leave the preview" } } }

local namespace = vim.api.nvim_create_namespace("codecompanion-history.prompt")

---How long a move waits for the entries of a query that was typed just before it.
local MOVE_TIMEOUT_MS = 200

---@class CCH.Browser.BuiltinPicker
---@field controller CCH.Browser.Controller
---@field listing CCH.Browser.Listing
---@field windows CCH.Browser.BuiltinWindows
---@field list CCH.Browser.BuiltinList
---@field buf integer the prompt's
---@field origin integer the window to return to
---@field augroup integer
---@field previewed? CCH.Browser.Entry
---@field closed? boolean
local Picker = {}
Picker.__index = Picker

---@return string
function Picker:query()
  return table.concat(vim.api.nvim_buf_get_lines(self.buf, 0, -1, false), " ")
end

---@param window "prompt"|"preview"
---@return boolean
function Picker:is_in(window)
  return vim.api.nvim_get_current_win() == self.windows[window]
end

function Picker:on_typed()
  if vim.api.nvim_buf_line_count(self.buf) > 1 then
    local pasted = self:query()
    vim.api.nvim_buf_set_lines(self.buf, 0, -1, false, { pasted })
    vim.api.nvim_win_set_cursor(self.windows.prompt, { 1, #pasted })
  end
  vim.bo[self.buf].modified = false
  self.listing:search(self:query())
end

function Picker:draw_count()
  local list = self.list
  local count = ("%d/%d"):format(math.min(list.cursor, #list.entries), #list.entries)
  local more = (self.listing:has_more() or not self.listing.is_current) and "+" or ""
  local marks = #list.marked > 0 and ("(%d) "):format(#list.marked) or ""
  vim.api.nvim_buf_set_extmark(self.buf, namespace, 0, 0, {
    id = 1,
    virt_text = { { marks .. count .. more .. " ", "CodeCompanionHistoryCount" } },
    virt_text_pos = "right_align",
  })
end

---@param index integer
function Picker:go_to(index)
  self.list:go_to(index)
  self.listing:on_cursor(self.list:current())
  self:draw_count()
  -- Scheduled, so that a burst of keys previews only the entry that it ends on.
  vim.schedule(function()
    self:draw_preview()
  end)
end

function Picker:draw_preview()
  -- A list that changes by itself must not replace what the user is reading.
  if not self.closed and self.previewed ~= self.list:current() and not self:is_in("preview") then
    self.previewed = self.list:current()
    preview.draw(self.windows.preview, self.listing.tab, self.previewed)
  end
end

---@param previous CCH.Browser.Entry?
function Picker:show(previous)
  self.list.entries = self.listing.entries
  self:go_to(self.listing:locate(previous))
end

function Picker:sync_query()
  self.listing:search(self:query())
  self.listing:wait(MOVE_TIMEOUT_MS)
end

---@param step integer
function Picker:move(step)
  self:sync_query()
  self:go_to(self.list.cursor + step)
end

---@param step integer
function Picker:mark_and_move(step)
  self:sync_query()
  self.list:toggle_mark()
  self:move(step)
end

---@param key string a Normal mode key that scrolls
function Picker:scroll_preview(key)
  vim.api.nvim_win_call(self.windows.preview, function()
    vim.cmd.normal({ vim.keycode(key), bang = true })
  end)
end

function Picker:enter_preview()
  if not self.listing.tab.preview then
    return
  end
  self:sync_query()
  normal_mode.run(function()
    if not self.closed then
      self:draw_preview()
      vim.api.nvim_set_current_win(self.windows.preview)
    end
  end)
end

function Picker:leave_preview()
  vim.api.nvim_set_current_win(self.windows.prompt)
  self:draw_preview()
  vim.cmd.startinsert({ bang = true })
end

---@param step integer
function Picker:turn_wheel(step)
  if vim.fn.getmousepos().winid == self.windows.preview then
    self:scroll_preview(step > 0 and "3<C-e>" or "3<C-y>")
  else
    self:move(step)
  end
end

---@param opens boolean
function Picker:click(opens)
  local mouse = vim.fn.getmousepos()
  if mouse.winid == self.windows.list and mouse.line > 0 then
    self:go_to(self.list.top + mouse.line - 1)
    if opens then
      self.controller:act("open")
    end
  elseif mouse.winid == self.windows.preview then
    self:enter_preview()
  elseif not vim.tbl_contains(self.windows, mouse.winid) then
    self:close()
  end
end

function Picker:close()
  if self.closed then
    return
  end
  self.closed = true
  vim.api.nvim_del_augroup_by_id(self.augroup)
  if self:is_in("prompt") or self:is_in("preview") then
    vim.cmd.stopinsert()
    if vim.api.nvim_win_is_valid(self.origin) then
      vim.api.nvim_set_current_win(self.origin)
    end
  end
  windows.close(self.windows)
  self.controller:on_view_closed()
end

---@param direction 1|-1
function Picker:turn_page(direction)
  self:move(direction * self.list:height())
end

---Each row is the keys, their modes, a method and its argument.
---@type [string[], string|string[], function, any][]
local KEYS = {
  { { "<Down>", "<C-n>", "<C-j>" }, { "i", "n" }, Picker.move, 1 },
  { { "<Up>", "<C-p>", "<C-k>" }, { "i", "n" }, Picker.move, -1 },
  { { "j" }, "n", Picker.move, 1 },
  { { "k" }, "n", Picker.move, -1 },
  { { "G" }, "n", Picker.move, math.huge },
  { { "gg" }, "n", Picker.move, -math.huge },
  { { "<PageDown>" }, { "i", "n" }, Picker.turn_page, 1 },
  { { "<PageUp>" }, { "i", "n" }, Picker.turn_page, -1 },
  { { "<Tab>" }, { "i", "n" }, Picker.mark_and_move, 1 },
  { { "<S-Tab>" }, { "i", "n" }, Picker.mark_and_move, -1 },
  { { "<C-f>" }, { "i", "n" }, Picker.scroll_preview, "<C-d>" },
  { { "<C-b>" }, { "i", "n" }, Picker.scroll_preview, "<C-u>" },
  { { "<ScrollWheelDown>" }, { "i", "n" }, Picker.turn_wheel, 1 },
  { { "<ScrollWheelUp>" }, { "i", "n" }, Picker.turn_wheel, -1 },
  { { "<LeftMouse>" }, { "i", "n" }, Picker.click, false },
  { { "<2-LeftMouse>" }, { "i", "n" }, Picker.click, true },
  { { "<C-c>" }, { "i", "n" }, Picker.close },
  { { "<Esc>", "q" }, "n", Picker.close },
}

---@param buf integer
---@param specs [string[], string|string[], function, any][]
function Picker:map(buf, specs)
  for _, spec in ipairs(specs) do
    local names, modes, method, argument = spec[1], spec[2], spec[3], spec[4]
    for _, name in ipairs(names) do
      vim.keymap.set(modes, name, function()
        method(self, argument)
      end, { buffer = buf, nowait = true })
    end
  end
end

function Picker:map_keys()
  self:map(self.buf, KEYS)
  for _, mode in ipairs({ "n", "i" }) do
    self:map(self.buf, { { keys.of("preview", mode), mode, Picker.enter_preview } })
  end
  -- In the preview, all other keys keep their usual meaning, including `v`.
  self:map(vim.api.nvim_win_get_buf(self.windows.preview), {
    { vim.list_extend({ "<Esc>", "q", "i" }, keys.of("preview", "i")), "n", Picker.leave_preview },
    { { "<C-c>" }, "n", Picker.close },
  })
  -- In a prompt buffer, <C-w> would start a window command.
  vim.keymap.set("i", "<C-w>", "<C-S-w>", { buffer = self.buf })
  keys.map(self.controller, self.buf)
end

function Picker:watch()
  local function on(events, options, callback)
    vim.api.nvim_create_autocmd(events, vim.tbl_extend("error", options, { group = self.augroup, callback = callback }))
  end
  local close_if_left = vim.schedule_wrap(function()
    if not self:is_in("prompt") and not self:is_in("preview") then
      self:close()
    end
  end)

  on({ "TextChanged", "TextChangedI" }, { buffer = self.buf }, function()
    self:on_typed()
  end)
  on("VimResized", {}, function()
    windows.fit_screen(self.windows, self.listing.tab.preview ~= nil)
    self:go_to(self.list.cursor)
  end)
  for _, buf in ipairs({ self.buf, vim.api.nvim_win_get_buf(self.windows.preview) }) do
    on("BufLeave", { buffer = buf }, function()
      if not self.controller.is_prompting then
        close_if_left()
      end
    end)
  end
  on("WinClosed", { pattern = vim.tbl_map(tostring, vim.tbl_values(self.windows)) }, function()
    self:close()
  end)
end

---@param tab CCH.Browser.Tab
---@return integer
function M.width(tab)
  return List.width_in(layout.compute(tab.preview ~= nil).list.width)
end

---@param controller CCH.Browser.Controller
---@param start_on? CCH.Browser.Entry
---@return CCH.Browser.View
function M.open(controller, start_on)
  local origin = vim.api.nvim_get_current_win()
  local opened = windows.open(controller.listing.query, controller.tab.preview ~= nil)
  local picker = setmetatable({
    controller = controller,
    listing = controller.listing,
    windows = opened,
    list = List.new(opened.list),
    buf = vim.api.nvim_win_get_buf(opened.prompt),
    origin = origin,
    augroup = vim.api.nvim_create_augroup("CodeCompanionHistoryPicker", {}),
  }, Picker)
  windows.set_title(opened.prompt, controller:title())
  picker:map_keys()
  picker:watch()
  picker:show(start_on)
  vim.cmd.startinsert({ bang = true })

  return {
    show = function()
      picker:show(picker.list:current())
    end,
    selection = function()
      return { query = picker:query(), current = picker.list:current(), marked = picker.list.marked }
    end,
    width = function()
      return picker.list:width()
    end,
    set_title = function(title)
      windows.set_title(opened.prompt, title)
    end,
    clear_marks = function()
      picker.list.marked = {}
    end,
    focus = function()
      vim.api.nvim_set_current_win(opened.prompt)
    end,
    close = function()
      picker:close()
    end,
  }
end

return M
