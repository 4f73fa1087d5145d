-- The public API. A function that fails tells the user why, and returns nil or false with the message.
local config = require("codecompanion._extensions.history.config")
local notify = require("codecompanion._extensions.history.notify")
local presence = require("codecompanion._extensions.history.host.presence")
local service = require("codecompanion._extensions.history.service")

local M = {}

-- These load on first use, since listing and browsing need none of them.
local function chats()
  return require("codecompanion._extensions.history.host.chats")
end

local function lifecycle()
  return require("codecompanion._extensions.history.chats.lifecycle")
end

local function operations()
  return require("codecompanion._extensions.history.chats.operations")
end

local function saving()
  return require("codecompanion._extensions.history.chats.saving")
end

local function trash()
  return require("codecompanion._extensions.history.chats.trash")
end

local SEARCH_LIMIT, RECALL_LIMIT = 50, 10
local SAVE_TIMEOUT_MS = 10000

---@param given any
---@return string
local function as_id(given)
  return require("codecompanion._extensions.history.chats.ids").resolve(given)
end

---@param chat? CCH.Chat the current chat if nil
---@return CCH.Tracked? tracked
---@return string? err
local function tracked_of(chat)
  chat = chat or chats().current()
  if type(chat) ~= "table" then
    local refusal = presence.refuse("That")
    if refusal then
      return nil, refusal
    end
    notify.warn("There is no open chat")
    return nil, "there is no open chat"
  end
  return lifecycle().attach(chat)
end

---@return string?
function M.get_location()
  return config.options and config.options.dir_to_save
end

---@param chat? CCH.Chat
---@param callback? fun(ok: boolean, err: string?) makes the call asynchronous
---@return boolean? ok
---@return string? err
function M.save_chat(chat, callback)
  local tracked, problem = tracked_of(chat)
  local request = tracked and saving().save(tracked, "manual") or service.answered(nil, problem)
  if callback then
    return service.later(request, function(ok, err)
      callback(ok == true, err)
    end)
  end
  local ok, err = service.wait(request, nil, SAVE_TIMEOUT_MS)
  service.drain()
  return ok == true, err
end

---@param filter? fun(entry: table): boolean
function M.browse_chats(filter)
  local tab = require("codecompanion._extensions.history.browser.tabs").chats
  require("codecompanion._extensions.history.browser").open({ tab = tab, filter = filter })
end

---@param filter? fun(entry: table): boolean
---@return table<string, table>
function M.get_chats(filter)
  return require("codecompanion._extensions.history.store.entries").filtered(filter)
end

---@param id string
---@return table? chat
---@return string? err
function M.load_chat(id)
  id = as_id(id)
  local chat, err = service.call(service.store().load(id))
  if chat then
    -- A sync tool's conflict copy still holds the id of the file that it was copied from.
    chat.save_id = id
  end
  return chat, err
end

---@param id string
---@param opts? { message_index: integer? } where to put the cursor
---@return CCH.Chat?
function M.restore_chat(id, opts)
  local restoring = require("codecompanion._extensions.history.chats.restoring")
  return restoring.restore(as_id(id), { message_index = opts and opts.message_index })
end

---@param id string
---@param opts? { message_index: integer? } where to put the cursor
---@return integer? bufnr
---@return string? err
function M.read_chat(id, opts)
  saving().flush_deferred()
  local focus = { message_index = type(opts) == "table" and opts.message_index or nil }
  return require("codecompanion._extensions.history.reader").open(as_id(id), focus)
end

---@param id string
---@return boolean ok
---@return string? err
function M.resume_chat(id)
  return require("codecompanion._extensions.history.chats.terminal").resume(as_id(id))
end

---@param id string
---@return boolean
function M.delete_chat(id)
  return trash().delete_chat(as_id(id)) == true
end

---@param id string
---@return string? id a new one if another chat has taken the old
function M.undelete_chat(id)
  return trash().undelete("chats", as_id(id))
end

---@param id string
---@param title? string
---@return string? id
---@return string? err
function M.duplicate_chat(id, title)
  return operations().duplicate(as_id(id), title)
end

---@param id string
---@param message_index? integer
---@param opts? { edit: boolean? } to open a fork that has that turn's prompt as its draft
---@return string? id
---@return string? err
function M.fork_chat(id, message_index, opts)
  return operations().fork(as_id(id), message_index, type(opts) == "table" and opts.edit == true)
end

---@param ids string[]
---@param title? string
---@return string? id
---@return string? err
function M.merge_chats(ids, title)
  return operations().merge(vim.tbl_map(as_id, type(ids) == "table" and ids or { ids or "" }), title)
end

---@param ids string|string[]
---@param chat? CCH.Chat
---@return boolean ok
---@return string? err
function M.attach_chat(ids, chat)
  local wanted = vim.tbl_map(function(id)
    return { id = as_id(id) }
  end, type(ids) == "table" and ids[1] and ids or { ids or "" })
  return require("codecompanion._extensions.history.chats.reuse").attach(wanted, chat)
end

---@param id string
---@param message_index integer of the prompt to go back to
---@param opts? CCH.RewindOptions
---@return CCH.RewindReport? report
---@return string? err
function M.rewind_chat(id, message_index, opts)
  return require("codecompanion._extensions.history.code.rewind").rewind({ id = as_id(id) }, message_index, opts or {})
end

---@param id? string the chat that was rewound last if left out
---@param opts? { dry_run: boolean?, outside: boolean?, conflicts: CCH.Conflicts? }
---@return CCH.RewindReport? report
---@return string? err
function M.undo_rewind(id, opts)
  return require("codecompanion._extensions.history.code.rewind").undo(id and as_id(id), opts or {})
end

---@param id string
---@param title string
---@return boolean ok
---@return string? err
function M.rename_chat(id, title)
  return operations().rename(as_id(id), title)
end

---@param id string
---@param pinned? boolean true if left out
---@return boolean ok
---@return string? err
function M.pin_chat(id, pinned)
  return operations().pin(as_id(id), pinned ~= false)
end

---@param chat? CCH.Chat
function M.regenerate_title(chat)
  local tracked = tracked_of(chat)
  if tracked then
    require("codecompanion._extensions.history.llm.titles").regenerate(tracked)
  end
end

---@param chat? CCH.Chat
function M.generate_summary(chat)
  local tracked = tracked_of(chat)
  if tracked then
    require("codecompanion._extensions.history.llm.summaries").generate(tracked)
  end
end

---@return table<string, table>
function M.get_summaries()
  return service.call(service.store().summaries()) or {}
end

---@param id string
---@return string? summary
---@return string? err
function M.load_summary(id)
  return service.call(service.store().summary(as_id(id)))
end

---@param id string
---@return boolean
function M.delete_summary(id)
  return trash().delete_summary(as_id(id)) == true
end

---@param query string
---@param opts? { limit: integer?, fuzzy: boolean? }
---@return table[] hits
---@return string? hint what is wrong with a filter, if nothing matches exactly
function M.search(query, opts)
  opts = opts or {}
  local request = { query = query, limit = math.min(opts.limit or SEARCH_LIMIT, 2 ^ 31), fuzzy = opts.fuzzy }
  local hits = service.call(service.store().search(request)) or {}
  local is_exact = hits[1] and not hits[1].near
  local hint = not is_exact and require("codecompanion._extensions.history.native").get().query_hint(query)
  if hint then
    return hits, hint
  end
  return hits
end

---@param question string
---@param opts? { limit: integer?, scope: "project"|"all"|nil }
---@return table[] hits
function M.recall(question, opts)
  opts = opts or {}
  local project_root = (opts.scope or config.options.memory.scope) ~= "all" and M.find_project_root() or nil
  local limit = math.min(opts.limit or RECALL_LIMIT, 2 ^ 31)
  return service.call(service.store().recall(question, limit, { project_root = project_root })) or {}
end

---@param path string
---@param line integer
---@return table[] hits
function M.blame(path, line)
  return service.call(require("codecompanion._extensions.history.code.blame").turns(path, { line, line })) or {}
end

---@param path string
---@param callback? fun(hits: table[]?, err: string?) makes the call asynchronous, and its failures silent
---@return table[]? hits
function M.blame_file(path, callback)
  local request = require("codecompanion._extensions.history.code.blame").turns(path)
  if callback then
    return service.later(request, callback)
  end
  return service.call(request) or {}
end

---@param id string|string[]
---@param opts? CCH.ExportOptions
---@return string? where the file written, the folder of several, or the register
---@return string? err
---@return integer? masked how many different secrets
function M.export_chat(id, opts)
  local ids = vim.tbl_map(as_id, type(id) == "table" and id or { id or "" })
  return require("codecompanion._extensions.history.chats.transfer").export(ids, opts)
end

---@return table? stats
function M.get_stats()
  return (service.call(service.store().stats()) or {}).figures
end

M.find_project_root = require("codecompanion._extensions.history.utils").find_project_root

---Returns when queued saves and indexing are done.
function M.flush()
  saving().flush_deferred()
  service.flush()
end

return M
