-- What the subcommands and the chat buffer's keys do, and to which chat.
local api = require("codecompanion._extensions.history.api")
local changes = require("codecompanion._extensions.history.changes")
local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
local lifecycle = require("codecompanion._extensions.history.chats.lifecycle")
local notify = require("codecompanion._extensions.history.notify")
local presence = require("codecompanion._extensions.history.host.presence")
local reader = require("codecompanion._extensions.history.reader")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local targets = require("codecompanion._extensions.history.chats.targets")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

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

function M.menu()
  vim.cmd.CodeCompanionHistory("help")
end

---@param chat? CCH.Chat
function M.save_chat(chat)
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

---@return (CCH.Reader|CCH.ListedChat)? chat of the reader or the list of changes in the current buffer
local function shown_chat()
  return reader.current() or changes.current()
end

---Runs `action` on the chat that the reader or a list of changes shows, or else on the current chat.
---@param action fun(target: CCH.ChatTarget, title: string?, message_index: integer?) with the message under the cursor
---@return fun()
local function on_current_target(action)
  return function()
    local shown = reader.current()
    if shown then
      return action({ id = shown.id }, shown.title, shown.reading and shown.reading:turn_end(vim.fn.line(".")))
    end
    local listed = changes.current()
    if listed then
      return action(listed, listed.title)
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
    id = id or tracked and tracking.id(tracked) or (shown_chat() or {}).id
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

---@param id? string
function M.continue(id)
  id = id or (shown_chat() or {}).id
  if id then
    return api.restore_chat(id)
  end
  require("codecompanion._extensions.history.chats.restoring").latest(function(latest)
    (latest and api.restore_chat or notify.info)(latest or "There is no saved chat to continue")
  end)
end

M.read = on_named_chat(api.read_chat, "Read a Chat", "reader")

M.resume = on_named_chat(api.resume_chat, "Resume", "resume")

---@param title? string
function M.rename(title)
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
  local shown = shown_chat()
  if shown then
    return rename(shown.id, shown.title)
  end
  -- No target is asked for, since a chat can be named before it has anything to save.
  on_current_chat(function(tracked)
    rename(tracking.id(tracked), tracked.title)
  end)()
end

M.fork = fork_at_cursor("after")

M.edit = fork_at_cursor("edit")

---@param adapter? string
function M.handoff(adapter)
  if shown_chat() then
    local way = reader.current() and "press C" or "use `continue`"
    return notify.warn(("A handoff starts from a chat's own buffer: %s first"):format(way))
  end
  on_current_chat(require("codecompanion._extensions.history.chats.handoff").command)(adapter)
end

---@param id? string
function M.tree(id)
  local open = require("codecompanion._extensions.history.browser.tabs").open_tree
  id = id or (shown_chat() or {}).id
  if id then
    return open(require("codecompanion._extensions.history.chats.ids").resolve(id))
  end
  on_current_chat(function(tracked)
    saving.flush_deferred()
    open(tracking.id(tracked))
  end)()
end

M.changes = on_current_target(function(target)
  changes.open(target)
end)

---@param argument? string
function M.rewind(argument)
  if argument == "undo" then
    return require("codecompanion._extensions.history.code.rewind_menus").undo()
  elseif argument then
    return notify.error("`rewind` takes nothing, or `undo`")
  end
  on_current_target(require("codecompanion._extensions.history.code.rewind_list").browse)()
end

---@param argument? string
---@param command CCH.CommandLine
function M.export(argument, command)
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
end

---@param argument? string
---@param command CCH.CommandLine
function M.redact(argument, command)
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
end

function M.stats()
  service.call(service.store().stats(), function(stats)
    notify.info(stats.report)
  end)
end

function M.reindex()
  saving.flush_deferred()
  notify.info("Rebuilding the index…")
  service.later(service.store().flush(true), function(_, err)
    (err and notify.error or notify.info)(err or "The index is rebuilt")
  end)
end

function M.save()
  M.save_chat()
end

function M.summarize()
  api.generate_summary()
end

M.attach = on_current_chat(function(tracked)
  M.browse_to_attach(tracked.chat)
end)

return M
