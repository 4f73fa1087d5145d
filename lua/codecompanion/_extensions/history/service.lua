-- The open store: calls into Rust, and what its threads report back.
local config = require("codecompanion._extensions.history.config")
local log = require("codecompanion._extensions.history.log")
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")

local M = {}

---@type CCH.Store?
local store
---@type string?
local opened_folder
---@type table<integer, fun(value: any, err: string?)>
local waiting = {}
local last_ticket, last_query = 0, 0
---@type table[] events taken from Rust and not yet handled
local inbox = {}
---@type table<string, table<function, true>>
local listeners = { save = {}, changed = {}, expired = {}, leaving = {} }
---@type { done: integer, total: integer }?
local progress

---@param kind string
---@param ... any
local function tell(kind, ...)
  for _, listener in ipairs(vim.tbl_keys(listeners[kind])) do
    listener(...)
  end
end

---@param event table
local function handle(event)
  if event.kind == "answer" then
    M.answer(event.ticket, event.value, event.error)
  elseif event.kind == "changed" then
    progress = event.progress
    tell("changed", progress)
  elseif event.kind == "trouble" then
    log.write("background work failed: %s", event.error)
    notify.warn_once(event.error)
  else
    tell(event.kind, event)
  end
end

---Handles what the threads have reported. A handler may call this again, and the order still holds.
function M.drain()
  vim.list_extend(inbox, store and store.events() or {})
  while inbox[1] do
    local ok, err = pcall(handle, table.remove(inbox, 1))
    if not ok then
      notify.error(tostring(err))
    end
  end
end

---@return integer descriptor to which a thread writes in order to have `drain` run
local function wake_pipe()
  local ends = assert(vim.uv.pipe({ nonblock = true }, { nonblock = true }))
  local reader = assert(vim.uv.new_pipe())
  reader:open(ends.read)
  reader:read_start(vim.schedule_wrap(M.drain))
  return ends.write
end

---Past a file-size limit the system ends a process that does not listen for this. With it, the write only fails.
local function survive_size_limit()
  if vim.uv.constants.SIGXFSZ then
    assert(vim.uv.new_signal()):start("sigxfsz", function() end)
  end
end

---Where chats wait when the store could not take them at exit.
---@return string
function M.rescue_folder()
  local key = vim.fn.sha256(config.options.dir_to_save):sub(1, 16)
  return vim.fs.joinpath(vim.fn.stdpath("state") --[[@as string]], "codecompanion-history", "recovery", key)
end

---@param library CCH.Native
---@param options CCH.Options
---@return CCH.Store?, string?
local function open(library, options)
  survive_size_limit()
  return library.open({
    root = options.dir_to_save,
    cache = vim.fn.stdpath("cache"),
    recovery = { vim.fs.joinpath(options.dir_to_save, "recovery"), M.rescue_folder() },
    wake_fd = wake_pipe(),
    retention = {
      expiration_days = options.expiration_days,
      max_chats = options.max_chats,
      trash_days = options.trash_days,
    },
  })
end

local function leave()
  tell("leaving")
  if store then
    M.request("shut_down", function(rescued, err)
      if err then
        notify.error("Chats could not be saved: " .. err)
      elseif rescued > 0 then
        notify.warn(("Unsaved chats wait in %s, and are taken in at the next start"):format(M.rescue_folder()))
      end
    end, M.rescue_folder())
    M.drain()
  end
end

vim.api.nvim_create_autocmd("VimLeavePre", {
  group = vim.api.nvim_create_augroup("CodeCompanionHistory", { clear = false }),
  desc = "Save open chats",
  callback = leave,
})

---The store, opened on first use.
---@return CCH.Store? store
---@return string? problem
function M.store()
  local options = config.options
  if not options then
    return nil, "The history extension is not enabled in CodeCompanion's setup"
  elseif opened_folder == options.dir_to_save then
    return store
  end
  local library, problem = native.load()
  if library then
    M.drain()
    store, problem = open(library, options)
  end
  if not store then
    return nil, problem
  end
  opened_folder = options.dir_to_save
  require("codecompanion._extensions.history.watcher").start(opened_folder, store.file_changed)
  log.write("opened %s", opened_folder)
  return store
end

---Calls a function of the store.
---@param name string
---@param ... any
---@return any value
---@return string? err
function M.try(name, ...)
  local opened, problem = M.store()
  if not opened then
    return nil, problem
  end
  return opened[name](...)
end

---Like `try`, and tells the user if it fails. Without the library that is said once, for status lines' sake.
---@param name string
---@param ... any
---@return any value
---@return string? err
function M.call(name, ...)
  local value, err = M.try(name, ...)
  if err then
    (store and notify.error or notify.warn_once)((err:gsub("^%l", string.upper)))
  end
  return value, err
end

---@param callback fun(value: any, err: string?)
---@return integer
function M.ticket(callback)
  last_ticket = last_ticket + 1
  waiting[last_ticket] = callback
  return last_ticket
end

---@param ticket integer
---@param value any
---@param err string?
function M.answer(ticket, value, err)
  local callback = waiting[ticket]
  waiting[ticket] = nil
  if callback then
    callback(value, err)
  end
end

---Calls a function of the store that answers later.
---@param name string
---@param callback fun(value: any, err: string?)
---@param ... any
---@return integer ticket
function M.request(name, callback, ...)
  local ticket, count = M.ticket(callback), select("#", ...) + 1
  local args = { ... }
  args[count] = ticket
  local _, err = M.try(name, unpack(args, 1, count))
  if err then
    M.answer(ticket, nil, err)
  end
  return ticket
end

---@param kind "save"|"changed"|"expired"|"leaving"
---@param listener function
---@return function unsubscribe
function M.on(kind, listener)
  listeners[kind][listener] = true
  return function()
    listeners[kind][listener] = nil
  end
end

---@param listener fun(progress: { done: integer, total: integer }?) runs when listings may have changed
---@return function unsubscribe
function M.on_change(listener)
  return M.on("changed", listener)
end

---@return { done: integer, total: integer }? progress while the text index is being built
function M.progress()
  return progress
end

---Asks for a picker's rows. A newer query drops an older one, whose callback is then never called.
---@param request table
---@param callback fun(rows: table[]?, err: string?)
function M.query(request, callback)
  waiting[last_query] = nil
  last_query = M.request("query", callback, request)
end

---@param shelf CCH.Shelf
---@param name string
---@param query string?
---@return table? preview
---@return string? err
function M.preview(shelf, name, query)
  return M.try("preview", shelf, name, query or "")
end

---Names each file that cannot be read, once.
function M.report_damage()
  for _, message in ipairs(M.try("damage") or {}) do
    notify.warn_once("Skipping a file: " .. message)
  end
end

---Returns when queued saves and indexing are done.
function M.flush()
  local opened = M.store()
  if opened then
    opened.start_flush()
    -- The pauses let progress show, and CTRL-C end the wait.
    repeat
      local is_done = opened.await_index(100)
    until is_done or select(2, vim.wait(1)) == -2
    M.drain()
  end
end

M.on("expired", function(event)
  log.write("expired: %s", table.concat(event.ids, ", "))
  notify.info(("Moved %d old chat%s to the trash"):format(#event.ids, #event.ids == 1 and "" or "s"))
  for _, id in ipairs(event.ids) do
    notify.event("ChatDeleted", { save_id = id })
  end
end)

return M
