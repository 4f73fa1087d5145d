-- `:CodeCompanionHistory`, `:CodeCompanionSummaries` and the chat buffer's keys.
local api = require("codecompanion._extensions.history.api")
local arguments = require("codecompanion._extensions.history.arguments")
local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
local entries = require("codecompanion._extensions.history.store.entries")
local lifecycle = require("codecompanion._extensions.history.chats.lifecycle")
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")
local presence = require("codecompanion._extensions.history.host.presence")
local reader = require("codecompanion._extensions.history.reader")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local targets = require("codecompanion._extensions.history.chats.targets")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

---@param list CCH.Collection|CCH.PromptsOrCode
---@return fun(query: string?)
local function browsing(list)
  return function(query)
    local tab = require("codecompanion._extensions.history.browser.tabs")[list]
      or require("codecompanion._extensions.history.browser.prompts_and_code")[list]
    local filter = list ~= "summaries" and list ~= "trash" and config.options.chat_filter or nil
    require("codecompanion._extensions.history.browser").open({ tab = tab, query = query, filter = filter })
  end
end

function M.browse()
  browsing("chats")()
end

---Browses the other chats, with <CR> attaching them to this one.
---@param chat CCH.Chat
function M.browse_to_attach(chat)
  local own, chat_filter = tracking.id(lifecycle.attach(chat)), config.options.chat_filter
  local function filter(entry)
    return entry.save_id ~= own and (not chat_filter or chat_filter(entry))
  end
  local tab = require("codecompanion._extensions.history.browser.tabs").chats
  local actions = { open = tab.actions.attach, scope = tab.actions.scope, help = tab.actions.help }
  tab = vim.tbl_extend("force", tab, { title = "Attach Chats", actions = actions })
  require("codecompanion._extensions.history.browser").open({ tab = tab, filter = filter })
end

function M.browse_summaries()
  browsing("summaries")()
end

---@param command { args: string }
function M.summaries(command)
  browsing("summaries")(command.args ~= "" and command.args or nil)
end

---@param chat? CCH.Chat
function M.save(chat)
  local tracked = tracking.of(chat or chats.current())
  if tracked then
    -- A manual save reports a failure even if it has been reported before.
    tracked.is_failing = nil
  end
  api.save_chat(chat, function(ok, err)
    if ok then
      notify.info("Chat saved")
    elseif tracked and not tracked.is_failing then
      notify.warn("The chat was not saved: " .. err)
    end
  end)
end

---Runs `action` on the current chat.
---@param action fun(tracked: CCH.Tracked, argument: string?)
---@return fun(argument: string?)
local function on_current_chat(action)
  return function(argument)
    local chat = chats.current()
    if not chat then
      if not presence.refuse("That command") then
        notify.warn("There is no open chat")
      end
      return
    end
    action(lifecycle.attach(chat), argument)
  end
end

---Runs `action` on the chat that the reader shows, or else on the current chat.
---@param action fun(target: CCH.ChatTarget, title: string?, message_index: integer?) with the message under the cursor
---@return fun()
local function on_current_target(action)
  return function()
    local shown = reader.current()
    if shown then
      return action({ id = shown.id }, shown.title, shown.reading and shown.reading:turn_end(vim.fn.line(".")))
    end
    local is_list = vim.bo.filetype == "codecompanion-history-changes"
    local listed = is_list and require("codecompanion._extensions.history.changes").current()
    if listed then
      return action(listed)
    end
    on_current_chat(function(tracked)
      local index = require("codecompanion._extensions.history.host.positions").message_under_cursor(tracked.chat)
      targets.of(tracked, function(target)
        action(target, tracked.title, index)
      end)
    end)()
  end
end

---Runs `action` on the chat that is named, or else on that of the current buffer, or else on one that is picked.
---@param action fun(id: string)
---@param title string of the picker
---@param key string the browser's action that does the same
---@return fun(id: string?)
local function on_named_chat(action, title, key)
  return function(id)
    local tracked = tracking.of(chats.get(vim.api.nvim_get_current_buf()))
    id = id or tracked and tracking.id(tracked) or (reader.current() or {}).id
    if id then
      return action(id)
    end
    local tab = require("codecompanion._extensions.history.browser.tabs").chats
    local actions = vim.tbl_extend("force", tab.actions, { open = tab.actions[key] })
    tab = vim.tbl_extend("force", tab, { title = title, actions = actions })
    require("codecompanion._extensions.history.browser").open({ tab = tab, filter = config.options.chat_filter })
  end
end

---@param kind "after"|"edit" "edit" makes the prompt under the cursor the fork's draft
---@return fun()
local function fork_at_cursor(kind)
  return on_current_target(function(parent, _, index)
    require("codecompanion._extensions.history.chats.forking").open(parent, { kind = kind, message = index }, function()
      notify.info("You are now in a fork of the chat")
    end)
  end)
end

---@type table<string, fun(argument: string?, command: { range: integer, line1: integer, line2: integer })>
local SUBCOMMANDS = {
  search = browsing("chats"),
  last = function()
    if not require("codecompanion._extensions.history.browser").reopen() then
      M.browse()
    end
  end,
  trash = browsing("trash"),
  prompts = browsing("prompts"),
  code = browsing("code"),
  continue = function(id)
    id = id or (reader.current() or {}).id
    if id then
      return api.restore_chat(id)
    end
    require("codecompanion._extensions.history.chats.restoring").latest(function(latest)
      (latest and api.restore_chat or notify.info)(latest or "There is no saved chat to continue")
    end)
  end,
  read = on_named_chat(api.read_chat, "Read a Chat", "reader"),
  resume = on_named_chat(api.resume_chat, "Resume", "resume"),
  save = function()
    M.save()
  end,
  rename = function(title)
    local function rename(id, old_title)
      local function finish(text)
        if text then
          api.rename_chat(id, text)
        end
      end
      if title then
        return finish(title)
      end
      vim.ui.input({ prompt = "Title: ", default = old_title }, finish)
    end
    local shown = reader.current()
    if shown then
      return rename(shown.id, shown.title)
    end
    -- No target is asked for, since a chat can be named before it has anything to save.
    on_current_chat(function(tracked)
      rename(tracking.id(tracked), tracked.title)
    end)()
  end,
  fork = fork_at_cursor("after"),
  edit = fork_at_cursor("edit"),
  handoff = function(adapter)
    if reader.current() then
      return notify.warn("A handoff starts from a chat's own buffer: press C first")
    end
    on_current_chat(require("codecompanion._extensions.history.chats.handoff").command)(adapter)
  end,
  tree = function(id)
    local open = require("codecompanion._extensions.history.browser.tabs").open_tree
    id = id or (reader.current() or {}).id
    if id then
      return open(require("codecompanion._extensions.history.chats.ids").resolve(id))
    end
    on_current_chat(function(tracked)
      saving.flush_deferred()
      open(tracking.id(tracked))
    end)()
  end,
  file = function()
    require("codecompanion._extensions.history.code.blame").file()
  end,
  blame = function(_, command)
    require("codecompanion._extensions.history.code.blame_float").open(command.line1, command.line2)
  end,
  ["blame!"] = function()
    require("codecompanion._extensions.history.code.blame_column").toggle()
  end,
  changes = on_current_target(function(target)
    require("codecompanion._extensions.history.changes").open(target)
  end),
  rewind = function(argument)
    if argument == "undo" then
      return require("codecompanion._extensions.history.code.rewind_menus").undo()
    elseif argument then
      return notify.error("`rewind` takes nothing, or `undo`")
    end
    on_current_target(require("codecompanion._extensions.history.code.rewind_list").browse)()
  end,
  export = function(argument, command)
    local transfer = require("codecompanion._extensions.history.chats.transfer")
    local opts = transfer.read_options(argument or "")
    if not opts then
      return
    elseif command.range > 0 then
      local chat = not opts.all and chats.get(vim.api.nvim_get_current_buf())
      local positions = require("codecompanion._extensions.history.host.positions")
      opts.messages = chat and positions.messages_between(chat, command.line1, command.line2)
      if not opts.messages then
        return notify.error("A range must be over messages in a chat's buffer, and without `--all`")
      end
    elseif opts.all then
      return transfer.with_path(opts, function(chosen)
        transfer.export_command(nil, chosen)
      end)
    end
    on_current_target(function(target)
      transfer.with_path(opts, function(chosen)
        transfer.export_command({ target.id }, chosen, target)
      end)
    end)()
  end,
  redact = function(argument, command)
    local redacting = require("codecompanion._extensions.history.chats.redacting")
    local texts = redacting.selection(command)
    if argument == "--all" then
      return redacting.run(nil, texts)
    elseif argument then
      return notify.error("`redact` takes nothing, or `--all`")
    end
    on_current_target(function(target)
      if target.unsaved and not target.unsaved.is_stored then
        return notify.info("This chat is not saved")
      end
      redacting.run({ target.id }, texts)
    end)()
  end,
  import = function(path)
    require("codecompanion._extensions.history.chats.transfer").import_command(path)
  end,
  stats = function()
    service.call(service.store().stats(), function(stats)
      notify.info(stats.report)
    end)
  end,
  reindex = function()
    saving.flush_deferred()
    notify.info("Rebuilding the index…")
    service.later(service.store().flush(true), function(_, err)
      (err and notify.error or notify.info)(err or "The index is rebuilt")
    end)
  end,
}

local NAMES = vim.fn.sort(vim.tbl_keys(SUBCOMMANDS))
---The subcommands that take a chat's id.
local TAKES_ID = { continue = true, read = true, resume = true, tree = true }

---@param command { args: string, range: integer, line1: integer, line2: integer }
function M.run(command)
  local name, argument = command.args:match("^%s*(%S*)%s*(.-)%s*$")
  if command.range > 0 and (name == "" or name == "search") then
    name, argument = "search", vim.trim(argument .. " " .. arguments.selection_query(command))
  elseif TAKES_ID[name] then
    argument = arguments.without_title(argument)
  end
  if name == "" then
    return M.browse()
  elseif not SUBCOMMANDS[name] then
    return notify.error(("Unknown subcommand `%s`. There are: %s"):format(name, table.concat(NAMES, ", ")))
  end
  SUBCOMMANDS[name](argument ~= "" and argument or nil, command)
end

---@param lead string
---@param line string
---@param cursor integer
---@return string[]
function M.complete(lead, line, cursor)
  local name, candidates = line:sub(1, cursor):match("CodeCompanionH%w*%s+(%S+)%s"), {}
  if name == "export" and vim.startswith(lead, "-") then
    candidates = require("codecompanion._extensions.history.chats.transfer").flags
  elseif name == "redact" then
    candidates = { "--all" }
  elseif name == "export" or name == "import" then
    return vim.tbl_map(vim.fn.fnameescape, vim.fn.getcompletion(lead, "file"))
  elseif name == "rewind" then
    candidates = { "undo" }
  elseif TAKES_ID[name] then
    return arguments.complete_id(entries.filtered(config.options.chat_filter, true), lead)
  elseif vim.list_contains({ "search", "trash", "prompts", "code" }, name) then
    candidates = native.get().filters() or {}
  elseif name == "handoff" and presence.is_set_up then
    candidates = require("codecompanion._extensions.history.host.adapters").choices()
  elseif not name then
    candidates = NAMES
  end
  return vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, lead)
  end, candidates)
end

return M
