-- Controls one open browser: connects a listing to the picker that shows it, and runs actions on the selection.
local Listing = require("codecompanion._extensions.history.browser.listing")
local config = require("codecompanion._extensions.history.config")
local help = require("codecompanion._extensions.history.browser.help")
local keys = require("codecompanion._extensions.history.browser.keys")
local native = require("codecompanion._extensions.history.native")
local normal_mode = require("codecompanion._extensions.history.browser.normal_mode")
local notify = require("codecompanion._extensions.history.notify")
local saved_entries = require("codecompanion._extensions.history.store.entries")
local service = require("codecompanion._extensions.history.service")
local utils = require("codecompanion._extensions.history.utils")

local FRAME_MS = 16
local TIMEOUT_MS = 5000

---The picker's last width. The first query uses it, which usually saves repeating that query once the picker is open.
---@type integer?
local last_width

---@class CCH.Browser.Controller
---@field tab CCH.Browser.Tab
---@field listing CCH.Browser.Listing
---@field is_prompting boolean whether our `vim.ui.input` has the focus
---@field private picker CCH.Browser.Picker
---@field private view? CCH.Browser.View
---@field private filter? fun(chat: table): boolean
---@field private progress? { done: integer, total: integer }
---@field private hint? string a problem with the query, shown instead of the title
---@field private advice? string what to try, shown in the title while nothing matches
---@field private answered boolean
---@field private cleanups fun()[] what to undo on closing
local Controller = {}
Controller.__index = Controller

---@param picker CCH.Browser.Picker
---@param options CCH.Browser.Options
---@return CCH.Browser.Controller
function Controller.new(picker, options)
  local tab = options.tab
  local self = setmetatable({ picker = picker, tab = tab, cleanups = {} }, Controller)
  self.is_prompting, self.answered, self.filter = false, false, options.filter
  self.progress = service.progress()
  self.listing = Listing.new(tab, options.query or "", function(changed)
    self:on_answer(changed)
  end)
  if tab.actions.scope and config.options.scope == "project" then
    self.listing.project_root = utils.find_project_root()
  end
  return self
end

---Opens the picker before it returns, so that keys typed ahead land in its prompt.
---@param earlier? CCH.Browser.Listing whose scope and position to restore
function Controller:start(earlier)
  local listing, starts_on = self.listing, not earlier and self.tab.starts_on
  listing.width = self.picker.width and self.picker.width(self.tab) or last_width or listing.width
  listing.limit = self.picker.static and self.picker.page_size() + 1 or (earlier or listing).limit
  listing.project_root = (earlier or listing).project_root
  self:reload()
  local answered = listing:wait((self.picker.static or earlier or starts_on) and TIMEOUT_MS or FRAME_MS)
  if answered and (self.listing.failure or self:is_tab_empty() and not self:awaits_sessions()) then
    return
  end
  if self.picker.static then
    self.picker.open(self)
    return
  end
  -- The entry to start on may be past the first page.
  while
    starts_on
    and listing:wait(TIMEOUT_MS)
    and listing:has_more()
    and not vim.iter(listing.entries):any(starts_on)
  do
    listing.limit = listing.limit * 4
    listing:reload()
  end
  self:open_view(starts_on and vim.iter(listing.entries):find(starts_on) or earlier and earlier.cursor_entry)
  if self.view then
    self:watch()
    self:hide_mode()
  end
end

---@private
---@param start_on? CCH.Browser.Entry
function Controller:open_view(start_on)
  self.view = self.picker.open(self, start_on)
  if self:fit_width() then
    self.listing:wait(FRAME_MS)
  end
end

---@private
function Controller:watch()
  local unsubscribe = service.on("changed", function(progress)
    self.progress = progress
    self:update_title()
    -- Indexing text changes nothing that a filter sees.
    if not progress then
      self:apply_filter()
    end
    self.listing:refresh()
  end)
  local resize_autocmd = vim.api.nvim_create_autocmd({ "VimResized", "WinResized" }, {
    -- Scheduled, so that the picker has laid itself out first.
    callback = vim.schedule_wrap(function()
      self:fit_width()
    end),
  })
  table.insert(self.cleanups, function()
    unsubscribe()
    vim.api.nvim_del_autocmd(resize_autocmd)
  end)
end

---"-- INSERT --" would overwrite each of our messages as soon as it is shown.
---@private
function Controller:hide_mode()
  local showmode = vim.o.showmode
  vim.o.showmode = false
  table.insert(self.cleanups, function()
    vim.o.showmode = showmode
  end)
end

---@private
---@return boolean changed
function Controller:fit_width()
  local width = self.view and self.view.width()
  if not width or width == self.listing.width then
    return false
  end
  self.listing.width, last_width = width, width
  self.listing:reload()
  return true
end

---@private
---@return boolean
function Controller:is_tab_empty()
  local listing = self.listing
  return #listing.entries == 0 and listing.query == "" and not listing.failure and not listing.project_root
end

---Whether an empty list may be about to fill, as it does in the first seconds of following an agent.
---@private
---@return boolean
function Controller:awaits_sessions()
  return self.tab.lists_sessions == true and config.options.agents[1] ~= nil and not self.picker.static
end

---@package
---@param changed boolean
function Controller:on_answer(changed)
  if not self.answered then
    self.answered = true
    -- Damaged files are only known once a first listing has synced the index.
    service.report_damage(service.later)
    self:update_title()
    if self:is_tab_empty() and not self:awaits_sessions() then
      local filtered_out = self.filter and next(saved_entries.filtered(nil, true))
      notify.info(filtered_out and "No saved chat passes the filter" or self.tab.when_empty)
    end
  end
  local hint, advice = self.listing:hint(), self:advise()
  if hint ~= self.hint or advice ~= self.advice then
    self.hint, self.advice = hint, advice
    self:update_title()
  end
  if self.view then
    self.view.show(changed)
  end
end

---@private
---@return string? advice if nothing matches
function Controller:advise()
  if self:is_tab_empty() and self:awaits_sessions() then
    return "No chats yet"
  end
  local scope_key = self.listing.project_root and self.listing:is_empty() and keys.of("scope", "i")[1]
  return scope_key and ("No match: %s for all projects"):format(scope_key) or self.listing:advice()
end

---@return string
function Controller:title()
  if self.hint then
    return vim.fn.strcharpart(self.hint, 0, self.listing.width)
  end
  -- While indexing, that is the likelier cause.
  local is_advising = self.advice and not self.progress
  local parts = { self.tab.title }
  if self.listing.project_root and not is_advising then
    table.insert(parts, "this project")
  end
  if is_advising then
    table.insert(parts, self.advice)
  elseif not self.answered then
    table.insert(parts, "loading")
  elseif self.progress and not self.tab.is_menu then
    table.insert(parts, ("indexing %d/%d"):format(self.progress.done, self.progress.total))
  end
  local help_key = keys.of("help", "i")[1]
  if help_key then
    table.insert(parts, help_key .. " help")
  end
  return table.concat(parts, " · ")
end

---@private
function Controller:update_title()
  if self.view then
    self.view.set_title(self:title())
  end
end

---Turns the user's filter into ids, which the service applies before its limit.
---@private
function Controller:apply_filter()
  self.listing.allowed = self.filter and native.get().id_set(vim.tbl_keys(saved_entries.filtered(self.filter, true)))
end

---Lists again after an action.
---@param new? string the name of an entry that the action has made, to which the cursor goes
function Controller:reload(new)
  self.listing.wanted, self.listing.resting_on = new, nil
  if self.tab.load then
    self.tab.load()
  end
  self:apply_filter()
  self:update_title()
  self.listing:reload()
end

---Runs an action on the selection. It first waits for the typed query's results, so that keys typed ahead act on those.
---@param name string
function Controller:act(name)
  local selection = self.view and self.view.selection()
  if not selection then
    return
  end
  self.listing:search(selection.query)
  local action = self.tab.actions[name]
  if action.takes == "nothing" then
    return action.run(self, {})
  end
  -- The selection is from before the wait, in which the cursor may reach a new entry.
  local wanted = self.listing.wanted
  if not self.listing:wait(TIMEOUT_MS) then
    return notify.warn("The search has not finished yet")
  end
  local entries = { self.listing.entries[self.listing:index_of(wanted) or self.listing:locate(selection.current)] }
  if action.takes == "several" and #selection.marked > 0 then
    entries = selection.marked
  end
  if #entries > 0 then
    action.run(self, entries)
  end
end

---Runs the <CR> action, for a picker that closes itself when an entry is chosen.
---@param entry CCH.Browser.Entry?
function Controller:choose(entry)
  if entry then
    self.tab.actions.open.run(self, { entry })
  end
end

---@return table<string, { description: string }> the actions that have keys, by their name in `picker_keymaps`
function Controller:keyed_actions()
  return vim.tbl_extend("keep", self.tab.actions, self.tab.preview and self.picker.own_actions or {})
end

function Controller:clear_marks()
  if self.view then
    self.view.clear_marks()
  end
end

---Asks for a line of text about an entry, then returns to the picker. Some pickers close when a floating
---`vim.ui.input` takes the focus; those are opened again as they were.
---@param entry CCH.Browser.Entry
---@param options { prompt: string, default: string }
---@param on_text fun(text: string) not called for a blank or cancelled answer
function Controller:ask(entry, options, on_text)
  local was_typing = vim.api.nvim_get_mode().mode:match("^[it]") ~= nil
  local function on_confirm(text)
    local still_wanted = self.is_prompting
    self.is_prompting = false
    -- Clears the stock prompt, which would stay on the command line as if it were still asking.
    vim.cmd.mode()
    if text and vim.trim(text) ~= "" then
      on_text(vim.trim(text))
    end
    if still_wanted and not self.view then
      self:open_view(entry)
    elseif still_wanted then
      self.view.focus()
      if was_typing then
        vim.cmd.startinsert({ bang = true })
      end
    end
  end

  self.is_prompting = true
  normal_mode.run(function()
    vim.ui.input(options, on_confirm)
  end)
end

---For the picker to call when it has closed, for whatever reason.
function Controller:on_view_closed()
  self.view = nil
  if not self.is_prompting then
    self:close()
  end
end

function Controller:close()
  local view, cleanups = self.view, self.cleanups
  self.view, self.cleanups, self.is_prompting = nil, {}, false
  help.close()
  for _, cleanup in ipairs(cleanups) do
    cleanup()
  end
  if view then
    view.close()
  end
end

return Controller
