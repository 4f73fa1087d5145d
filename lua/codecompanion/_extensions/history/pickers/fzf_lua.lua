-- The adapter for fzf-lua.
--
-- The query and the cursor live in the fzf process. The browser's keys are still Neovim mappings, so that any key
-- works and typed-ahead keys stay in order. To read fzf's state or make it reload, we send it an unused function key.
local Marks = require("codecompanion._extensions.history.pickers.fzf_marks")
local entry_format = require("codecompanion._extensions.history.browser.entry")
local keys = require("codecompanion._extensions.history.browser.keys")
local preview = require("codecompanion._extensions.history.browser.preview")
local shell = require("fzf-lua.shell")
local utils = require("fzf-lua.utils")

local M = {}

local RELOAD_KEY = { name = "f11", bytes = "\27[23~" }
local REPORT_KEY = { name = "f12", bytes = "\27[24~" }
local REPORT_TIMEOUT_MS = 5000
---The query, and the ids of the current line and the marked ones. A variable here would not be expanded on Windows.
local STATE_FIELDS = "{q} {1} {+1}"
---The cells that fzf's pointer, marker and scroll bar take.
local GUTTER_WIDTH = 4

---Finds fzf itself. Skim and fzf-tmux, which fzf-lua can also drive, cannot be sent keys.
---@return string? program
function M.find_fzf()
  local configured = vim.fs.normalize(require("fzf-lua.config").globals.fzf_bin or "fzf")
  local program = vim.list_contains({ "fzf", "fzf.exe" }, vim.fs.basename(configured)) and configured or "fzf"
  return vim.fn.executable(program) == 1 and program or nil
end

---Lines for fzf. Each starts with a hidden number that leads back to its entry, so no title ever reaches a shell.
---@class CCH.Browser.FzfLines
---@field private entries CCH.Browser.Entry[]
---@field private batches CCH.Browser.Entry[][] for each line, all that were sent with it
local Lines = {}
Lines.__index = Lines

---@param entry CCH.Browser.Entry
---@param batch CCH.Browser.Entry[]
---@return string
function Lines:add(entry, batch)
  table.insert(self.entries, entry)
  table.insert(self.batches, batch)
  local coloured = vim.tbl_map(function(chunk)
    return (utils.ansi_from_hl(chunk[2], chunk[1]))
  end, entry_format.chunks(entry))
  return #self.entries .. "\t" .. table.concat(coloured)
end

---@param line string? or only its number
---@return CCH.Browser.Entry? entry
---@return CCH.Browser.Entry[]? batch
function Lines:entry(line)
  local number = tonumber((line or ""):match("^%d+"))
  return self.entries[number], self.batches[number]
end

---@param fields string[] as `STATE_FIELDS` lists them
---@param context? { env: table<string, string> } what fzf-lua knows of the process that fzf started
---@return CCH.Browser.Selection
function Lines:selection(fields, context)
  local marked = {}
  -- With no marks fzf gives the current line instead. Only its count, which came with 0.46, tells the two apart.
  local count = tonumber(vim.tbl_get(context or {}, "env", "FZF_SELECT_COUNT")) or 0
  if count > 0 or #fields > 3 or fields[3] ~= fields[2] then
    for index = 3, #fields do
      marked[#marked + 1] = self:entry(fields[index])
    end
  end
  return { query = fields[1], current = self:entry(fields[2]), marked = marked }
end

---@param listing CCH.Browser.Listing
---@param lines CCH.Browser.FzfLines
---@return table spec
local function new_previewer(listing, lines)
  local base = require("fzf-lua.previewer.builtin").base
  local Previewer = base:extend()

  -- Called for each move of the cursor, also while the preview is hidden.
  function Previewer:display_entry(line)
    listing:on_cursor((lines:entry(line)))
    base.display_entry(self, line)
  end

  function Previewer:populate_preview_buf(line)
    self:set_preview_buf(self:get_tmp_buffer())
    preview.draw(self.win.preview_winid, listing.tab, (lines:entry(line)))
    self.win:update_preview_title(" Preview ")
    self.win:update_preview_scrollbar()
  end

  return {
    _ctor = function()
      return Previewer
    end,
  }
end

---The fzf actions that put the cursor and the marks back after a reload, which keeps only the cursor's line number.
---@param marks CCH.Browser.FzfMarks
---@param shown CCH.Browser.Entry[] the lines that fzf has loaded
---@param current CCH.Browser.Entry? the one that its cursor is on
---@param cursor integer? where that is to go, if it must move
---@return string
local function restoring_actions(marks, shown, current, cursor)
  local actions = {}
  for _, index in ipairs(marks:restore(shown)) do
    table.insert(actions, ("pos(%d)+select"):format(index))
  end
  cursor = cursor or actions[1] and current and current.index
  actions[#actions + 1] = cursor and ("pos(%d)"):format(cursor) or nil
  -- Each `load` costs a process, so it stays bound only while there are marks to put back.
  actions[#actions + 1] = not marks.entries[1] and "unbind(load)" or nil
  return table.concat(actions, "+")
end

---@param controller CCH.Browser.Controller
---@param start_on? CCH.Browser.Entry
---@return CCH.Browser.View?
function M.open(controller, start_on)
  local listing = controller.listing
  local lines = setmetatable({ entries = {}, batches = {} }, Lines)
  local window, buf
  local waiting_reader -- takes lines for a reload that fzf has begun
  local started, is_load_bound = false, true
  local reported
  local before_reload = start_on -- the entry that the cursor was on
  local can_restore = utils.has({ __FZF_VERSION = utils.fzf_version({ fzf_bin = M.find_fzf() }) }, "fzf", { 0, 46 })
  local marks, shows_cleared_marks = Marks.new(can_restore), false

  local function draw_title()
    local hidden = marks:count_missing_from(listing)
    window:update_main_title((hidden > 0 and " %s · %d more marked " or " %s "):format(controller:title(), hidden))
  end

  ---@return CCH.Browser.Selection
  local function read_state(fields, context)
    local selection = lines:selection(fields, context)
    marks:update(select(2, lines:entry(fields[2])), selection.marked)
    selection.marked = marks.entries
    return selection
  end

  local function press(key)
    pcall(vim.api.nvim_chan_send, vim.bo[buf].channel, key.bytes)
  end

  local function send_lines()
    local write = waiting_reader
    waiting_reader, shows_cleared_marks = nil, false
    if #listing.entries > 0 then
      local batch = vim.list_slice(listing.entries)
      write(table.concat(
        vim.tbl_map(function(entry)
          return lines:add(entry, batch)
        end, batch),
        "\n"
      ))
    end
    write(nil)
    vim.schedule(function()
      if vim.api.nvim_buf_is_valid(buf) then
        draw_title()
      end
    end)
  end

  local function on_read(query, write)
    if waiting_reader then
      waiting_reader(nil)
    end
    started, waiting_reader = true, write
    listing:search(query)
    if waiting_reader and listing.is_current then
      send_lines()
    end
  end

  local reload = shell.stringify(function(write, _, fields, _, _, context)
    before_reload, start_on = read_state(fields, context).current, nil
    on_read(fields[1], write)
  end, {}, STATE_FIELDS)
  local report = shell.stringify_data(function(fields, _, _, context)
    reported = read_state(fields, context)
    return {}
  end, {}, STATE_FIELDS)
  local restore = shell.stringify_data(function(fields)
    local current, shown = lines:entry(fields[2])
    local cursor = listing:locate(before_reload)
    -- A needless move would undo any that the user made during the reload.
    local must_move = before_reload and (start_on or cursor ~= before_reload.index)
    if must_move then
      listing:on_cursor(listing.entries[cursor])
    end
    is_load_bound = marks.entries[1] ~= nil
    return restoring_actions(marks, shown or {}, current, must_move and cursor or nil)
  end, {}, "{q} {1}")

  local binds = { change = "first", [REPORT_KEY.name] = "execute-silent:" .. report }
  binds[RELOAD_KEY.name] = "reload-sync:" .. reload
  if can_restore then
    binds[RELOAD_KEY.name] = "rebind(load)+" .. binds[RELOAD_KEY.name]
    binds.load = "transform:" .. restore
  end

  local function on_query(write, _, fields, _, _, context)
    if started then
      read_state(fields, context)
      before_reload, start_on = nil, nil
    end
    on_read(fields[1] or "", write)
    if marks.entries[1] and not is_load_bound then
      press(RELOAD_KEY)
    end
  end

  require("fzf-lua").fzf_live(function()
    return on_query
  end, {
    field_index = STATE_FIELDS,
    fzf_bin = M.find_fzf(),
    prompt = "> ",
    query = listing.query,
    exec_empty_query = true,
    no_resume = true, -- a resumed picker would have no controller
    no_hide = true,
    previewer = listing.tab.preview and new_previewer(listing, lines) or false,
    fzf_opts = {
      ["--multi"] = true,
      ["--delimiter"] = "\t",
      ["--with-nth"] = "2..",
      ["--no-hscroll"] = true,
      ["--tmux"] = false,
    },
    keymap = { fzf = binds },
    actions = {
      -- Reached by a double click, or by a key of the user's that accepts.
      enter = function(selected)
        controller:choose((lines:entry(selected[1])))
      end,
    },
    winopts = {
      title = " " .. controller:title() .. " ",
      on_create = function(event)
        window, buf = utils.fzf_winobj(), event.bufnr
      end,
      on_close = function()
        controller:on_view_closed()
      end,
    },
  })
  if not window then
    return nil
  end
  keys.map(controller, buf, "t")

  return {
    show = function(changed)
      if waiting_reader then
        send_lines()
      elseif (changed or shows_cleared_marks) and started then
        press(RELOAD_KEY)
      end
    end,
    selection = function()
      reported = nil
      press(REPORT_KEY)
      vim.wait(REPORT_TIMEOUT_MS, function()
        return reported ~= nil or not vim.api.nvim_buf_is_valid(buf)
      end, 1)
      return reported
    end,
    width = function()
      return vim.api.nvim_win_get_width(window.fzf_winid) - GUTTER_WIDTH
    end,
    set_title = draw_title,
    clear_marks = function()
      shows_cleared_marks = marks.entries[1] ~= nil
      marks:clear()
    end,
    focus = function()
      vim.api.nvim_set_current_win(window.fzf_winid)
    end,
    close = function()
      -- If a terminal is deleted while a key is still being written to it, Neovim spins for ever in the next `vim.wait`.
      vim.wait(1, nil, 1, true)
      window:close()
    end,
  }
end

return M
