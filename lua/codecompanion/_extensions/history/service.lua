-- Opens the store and handles its events. The store's functions return requests, which Rust's threads answer: `later`
-- runs a callback on the answer, and `wait` also blocks for it, though never for long on a store that hangs.
local blocking = require("codecompanion._extensions.history.store.blocking")
local config = require("codecompanion._extensions.history.config")
local log = require("codecompanion._extensions.history.log")
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")

local M = {}

M.SLOW = "the store is slow; this will be finished when it responds"

---Timeouts for a store that makes no progress: for a key or a command, for an API call, and in `flush()`.
local SHORT_MS, LONG_MS, FLUSH_MS = 150, 2000, 30000
---How long a key holds the editor for work that can be finished later.
local MOMENT_MS = 40
---When such work is said to be slow.
local OVERDUE_MS = 4000

---@type CCH.Store?
local store
---@type string?, table?
local opened_folder, applied_options
---@type table<integer, fun()> by ticket
local waiting = {}
local timeout, last_query = SHORT_MS, 0
---How many requests have timed out and are still not answered.
local late = 0
---Whether the running code is the rest of a key that has stopped waiting, and so need not wait again.
local is_continuing = false
---@type table[] events taken from Rust and not yet handled
local inbox = {}
---@type table<string, table<function, true>>
local listeners = { save = {}, redacted = {}, changed = {}, expired = {}, exit = {} }
---@type { done: integer, total: integer }?
local progress

---@param kind string
---@param ... any
local function emit(kind, ...)
  for _, listener in ipairs(vim.tbl_keys(listeners[kind])) do
    listener(...)
  end
end

---@param event table
local function handle(event)
  if event.kind == "answered" then
    local callback = waiting[event.ticket] or function() end
    waiting[event.ticket] = nil
    callback()
  elseif event.kind == "changed" then
    progress = event.progress
    emit("changed", progress)
  elseif event.kind == "warning" then
    log.write("background work failed: %s", event.error)
    notify.warn_once(event.error)
  else
    emit(event.kind, event)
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
  -- On Windows `nonblock` makes an overlapped handle, to which C's `write` must not be used.
  local ends = assert(vim.uv.pipe({ nonblock = true }, { nonblock = jit.os ~= "Windows" }))
  local reader = assert(vim.uv.new_pipe())
  reader:open(ends.read)
  reader:read_start(vim.schedule_wrap(M.drain))
  return ends.write
end

---Handles SIGXFSZ, so that a write past the file-size limit fails instead of killing Neovim.
local function survive_size_limit()
  if vim.uv.constants.SIGXFSZ then
    assert(vim.uv.new_signal()):start("sigxfsz", function() end)
  end
end

---The folder for chats that could not be written to the store, until a later start recovers them.
---@return string
function M.rescue_folder()
  local key = vim.fn.sha256(config.options.dir_to_save):sub(1, 16)
  return vim.fs.joinpath(vim.fn.stdpath("state") --[[@as string]], "codecompanion-history", "recovery", key)
end

---A request that has its answer already.
---@param value any
---@param err? string
---@return CCH.Request
function M.answered(value, err)
  return {
    ticket = function() end,
    wait = function()
      return true
    end,
    take = function()
      return value, err
    end,
  }
end

---@return string? why there can be no store
function M.problem()
  return not config.options and "The history extension is not enabled in CodeCompanion's setup"
    or select(2, native.load())
end

---@param request CCH.Request
---@param callback fun(value: any, err: string?)
function M.later(request, callback)
  local ticket = request:ticket()
  local function run()
    callback(request:take())
  end
  if ticket then
    waiting[ticket] = run
  else
    run()
  end
end

---Like `later`, but an answer that comes at once is acted on before the next key. However long the work, the editor
---goes on after a moment.
---@param request CCH.Request
---@param callback fun(value: any, err: string?)
function M.soon(request, callback)
  request:wait(is_continuing and 0 or MOMENT_MS)
  M.later(request, callback)
end

---Whether the running code has been called by a function of the API, and not by a key or a command.
---@return boolean
function M.is_result_needed()
  return timeout > SHORT_MS
end

---@param request CCH.Request
---@param apply fun(value: any, err: string?): any, any
---@param milliseconds integer
---@param can_go_on boolean whether the caller does nothing with the result
---@return any value
---@return string? err
local function wait_for(request, apply, milliseconds, can_go_on)
  local is_short = milliseconds <= SHORT_MS
  -- While a request is overdue, skip short waits: a key that acts on a hundred chats must not wait a hundred times.
  local is_answered, is_at_work = blocking.wait(
    request,
    late > 0 and is_short and 0 or milliseconds,
    is_short and can_go_on and (is_continuing and 0 or MOMENT_MS) or nil
  )
  if is_answered then
    return apply(request:take())
  end
  local is_late = false
  local function become_late()
    is_late, late = true, late + 1
    if late == 1 then
      -- Scheduled, because status lines call this and nothing may be shown while one is drawn.
      vim.schedule(function()
        if late > 0 then
          notify.warn(
            ("The store, %s, is slow. What you asked for will be done when it responds"):format(opened_folder)
          )
        end
      end)
    end
  end
  if is_at_work and is_short and can_go_on then
    vim.defer_fn(function()
      return not is_answered and become_late()
    end, OVERDUE_MS)
  else
    become_late()
  end
  M.later(request, function(...)
    is_answered, late = true, late - (is_late and 1 or 0)
    is_continuing = true
    local ok, err = pcall(apply, ...)
    is_continuing = false
    if not ok then
      error(err, 0)
    end
  end)
  return nil, M.SLOW
end

---Waits for an answer, and returns what `apply` makes of it. If it is late, `apply` runs when it comes.
---@param request CCH.Request
---@param apply? fun(value: any, err: string?): any, any
---@param milliseconds? integer instead of the default timeout
---@return any value
---@return string? err `M.SLOW` if it is late
function M.wait(request, apply, milliseconds)
  return wait_for(request, apply or function(...)
    return ...
  end, milliseconds or timeout, false)
end

---Like `wait`, for work that may be large. A key then waits only a moment, so all that follows must be in `apply`.
---@param request CCH.Request
---@param apply fun(value: any, err: string?): any, any
---@return any value
---@return string? err
function M.wait_briefly(request, apply)
  return wait_for(request, apply, timeout, true)
end

---Shows an error. Without the library it is shown only once, since status lines would repeat it at every redraw.
---@param err string?
function M.report(err)
  if err then
    (store and notify.error or notify.warn_once)((err:gsub("^%l", string.upper)))
  end
end

---@param apply? fun(value: any): any, any
---@return fun(value: any, err: string?): any, any
local function reporting(apply)
  return function(value, err)
    -- Handle earlier events first, so that messages appear in order.
    M.drain()
    M.report(err)
    if apply and not err then
      return apply(value)
    end
    return value, err
  end
end

---Like `wait`, but shows a failure to the user instead of passing it to `apply`.
---@param request CCH.Request
---@param apply? fun(value: any): any, any
---@return any value
---@return string? err
function M.call(request, apply)
  return M.wait(request, reporting(apply))
end

---Is to `wait_briefly` as `call` is to `wait`.
---@param request CCH.Request
---@param apply? fun(value: any): any, any
---@return any value
---@return string? err
function M.call_briefly(request, apply)
  return M.wait_briefly(request, reporting(apply))
end

---Runs a function with the timeout for API calls, whose callers need the result and so wait longer than a key does.
---@param run function
---@return any ...
function M.with_long_timeout(run, ...)
  local before = timeout
  timeout = LONG_MS
  local results = vim.F.pack_len(pcall(run, ...))
  timeout = before
  if not results[1] then
    error(results[2], 0)
  end
  return unpack(results, 2, results.n)
end

local function on_exit()
  emit("exit")
  if not store then
    return
  end
  store.stop_waking()
  local is_responding = blocking.wait(store.retry(), LONG_MS)
  local rescue = store.rescue()
  ---@type integer?, string?
  local count, err = nil, "neither the store nor " .. M.rescue_folder() .. " responds"
  if blocking.wait(rescue, 2 * LONG_MS) then
    count, err = rescue:take()
  end
  if is_responding then
    store.stop_indexing():wait(LONG_MS)
  end
  M.drain()
  if err then
    notify.error("Chats could not be saved: " .. err)
  elseif count > 0 then
    notify.warn(("Unsaved chats wait in %s, and are taken in at the next start"):format(M.rescue_folder()))
  end
end

vim.api.nvim_create_autocmd("VimLeavePre", {
  group = vim.api.nvim_create_augroup("CodeCompanionHistory", { clear = false }),
  desc = "Save open chats",
  callback = on_exit,
})

---@param options CCH.Options
local function open(options)
  M.drain()
  survive_size_limit()
  local root, cache, state = options.dir_to_save, vim.fn.stdpath("cache"), vim.fn.stdpath("state")
  local retention =
    { expiration_days = options.expiration_days, max_chats = options.max_chats, trash_days = options.trash_days }
  local settings = { root = root, cache = cache, state = state, rescue = M.rescue_folder(), retention = retention }
  local opened = assert(native.get().open(settings, wake_pipe()))
  if store then
    store.stop_following()
  end
  store, opened_folder, applied_options, waiting, late = opened, root, nil, {}, 0
  log.write("opened %s", root)
end

---@param opened CCH.Store
---@param options CCH.Options
local function follow_agents(opened, options)
  if options.agents.is_refused then
    return opened.stop_following()
  end
  local intake = { exclude = options.agents.exclude or {}, record_edits = options.record_edits }
  opened.follow_agents(vim.list_slice(options.agents), intake)
end

---A stub for a store that cannot be opened. Each of its functions answers with the reason.
local no_store = setmetatable({}, {
  __index = function()
    return function()
      return M.answered(nil, M.problem())
    end
  end,
})

---The store, opened on first use.
---@return CCH.Store
function M.store()
  if M.problem() then
    return no_store
  elseif opened_folder ~= config.options.dir_to_save then
    open(config.options)
  end
  ---@cast store CCH.Store
  if applied_options ~= config.options then
    applied_options = config.options
    follow_agents(store, config.options)
  end
  return store
end

---@param kind "save"|"redacted"|"changed"|"expired"|"exit"
---@param listener function that of "changed" runs when listings may have changed, and gets `progress()`
---@return function unsubscribe
function M.on(kind, listener)
  listeners[kind][listener] = true
  return function()
    listeners[kind][listener] = nil
  end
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
  local asked = M.store().query(request, request.allowed)
  last_query = asked:ticket() or 0
  M.later(asked, callback)
end

---Warns once about each file that cannot be read.
---@param await fun(request: CCH.Request, callback: fun(messages: string[]?)) `later` or `wait`
function M.report_damage(await)
  await(M.store().damage(), function(messages)
    for _, message in ipairs(messages or {}) do
      notify.warn_once("Skipping a file: " .. message)
    end
  end)
end

---Returns when queued saves and indexing are done, or the store has not responded for a long time.
function M.flush()
  local request = M.store().flush(false)
  blocking.wait(request, FLUSH_MS, math.huge)
  M.wait(request, nil, 0)
  M.drain()
end

M.on("expired", function(event)
  log.write("expired: %s", table.concat(event.ids, ", "))
  notify.info(("Moved %d old chat%s to the trash"):format(#event.ids, #event.ids == 1 and "" or "s"))
  for _, id in ipairs(event.ids) do
    notify.event("ChatDeleted", { save_id = id })
  end
end)

return M
