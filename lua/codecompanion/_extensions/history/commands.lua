-- `:CodeCompanionHistory`, `:CodeCompanionSummaries` and the chat buffer's keys.
local api = require("codecompanion._extensions.history.api")
local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
local lifecycle = require("codecompanion._extensions.history.lifecycle")
local notify = require("codecompanion._extensions.history.notify")
local saving = require("codecompanion._extensions.history.saving")
local service = require("codecompanion._extensions.history.service")
local sessions = require("codecompanion._extensions.history.sessions")

local M = {}

---@param shelf CCH.Shelf
---@param query string?
local function browse(shelf, query)
  local filter = shelf == "chats" and config.options.chat_filter or nil
  require("codecompanion._extensions.history.browser").open({ shelf = shelf, query = query, filter = filter })
end

function M.browse()
  browse("chats")
end

function M.browse_summaries()
  browse("summaries")
end

---@param command { args: string }
function M.summaries(command)
  browse("summaries", command.args ~= "" and command.args or nil)
end

---@param chat? CCH.Chat
function M.save(chat)
  local session = sessions.of(chat or chats.current())
  if session then
    -- Asked by hand, a failure is worth saying again.
    session.is_failing = nil
  end
  api.save_chat(chat, function(ok, err)
    if ok then
      notify.info("Chat saved")
    elseif session and not session.is_failing then
      notify.warn("The chat was not saved: " .. err)
    end
  end)
end

---Runs `action` on the current chat.
---@param action fun(session: CCH.Session, argument: string?)
---@return fun(argument: string?)
local function on_current_chat(action)
  return function(argument)
    local chat = chats.current()
    if not chat then
      return notify.warn("There is no open chat")
    end
    action(lifecycle.attach(chat), argument)
  end
end

---Saves a chat for a command that works on its file.
---@param session CCH.Session
---@return string? id
local function save_first(session)
  local ok, err = api.save_chat(session.chat)
  if not ok and not session.is_failing then
    notify.warn("The chat was not saved: " .. err)
  end
  return ok and sessions.id(session) or nil
end

---@type table<string, fun(argument: string?)>
local SUBCOMMANDS = {
  search = function(query)
    browse("chats", query)
  end,
  trash = function(query)
    browse("trash", query)
  end,
  continue = function(id)
    id = id or lifecycle.latest()
    if not id then
      return notify.info("There is no saved chat to continue")
    end
    api.restore_chat(id)
  end,
  save = function()
    M.save()
  end,
  rename = on_current_chat(function(session, title)
    local function rename(text)
      if text then
        api.rename_chat(sessions.id(session), text)
      end
    end
    if title then
      return rename(title)
    end
    vim.ui.input({ prompt = "Title: ", default = session.title }, rename)
  end),
  fork = on_current_chat(function(session)
    local index = require("codecompanion._extensions.history.host.positions").message_under_cursor(session.chat)
    local id = save_first(session)
    local fork = id and api.fork_chat(id, index)
    if fork and api.restore_chat(fork) then
      notify.info("You are now in a fork of the chat")
    end
  end),
  export = function(argument)
    local export = require("codecompanion._extensions.history.transfer").export_command
    local path_for_all = ((argument or "") .. " "):match("^%-%-all%s+(.-)%s*$")
    if path_for_all then
      return export(nil, path_for_all)
    end
    on_current_chat(function(session)
      local id = save_first(session)
      if id then
        export(id, argument)
      end
    end)()
  end,
  import = function(path)
    require("codecompanion._extensions.history.transfer").import_command(path)
  end,
  stats = function()
    local stats = service.call("stats")
    if stats then
      notify.info(stats.report)
    end
  end,
  reindex = function()
    saving.settle()
    notify.info("Rebuilding the index…")
    service.request("reindex", function(_, err)
      (err and notify.error or notify.info)(err or "The index is rebuilt")
    end)
  end,
}

---@return string[]
local function names()
  local sorted = vim.tbl_keys(SUBCOMMANDS)
  table.sort(sorted)
  return sorted
end

---@param command { args: string }
function M.run(command)
  local name, argument = command.args:match("^%s*(%S*)%s*(.-)%s*$")
  if name == "" then
    return M.browse()
  elseif not SUBCOMMANDS[name] then
    return notify.error(("Unknown subcommand `%s`. There are: %s"):format(name, table.concat(names(), ", ")))
  end
  SUBCOMMANDS[name](argument ~= "" and argument or nil)
end

---@param lead string
---@param line string
---@param cursor integer
---@return string[]
function M.complete(lead, line, cursor)
  local name, candidates = line:sub(1, cursor):match("CodeCompanionH%w*%s+(%S+)%s"), {}
  if name == "export" and vim.startswith(lead, "-") then
    candidates = { "--all" }
  elseif name == "export" or name == "import" then
    return vim.tbl_map(vim.fn.fnameescape, vim.fn.getcompletion(lead, "file"))
  elseif name == "continue" then
    candidates = vim.tbl_keys(api.get_chats(config.options.chat_filter))
    table.sort(candidates, function(a, b)
      return a > b
    end)
  elseif name == "search" then
    candidates = { "adapter:", "after:", "before:", "has:summary", "is:pinned", "model:", "project:" }
  elseif not name then
    candidates = names()
  end
  return vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, lead)
  end, candidates)
end

return M
