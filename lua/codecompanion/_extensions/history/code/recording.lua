-- Records the edits that tools and agents make. The editor's thread only reads each file before and after.
local buffers = require("codecompanion._extensions.history.code.buffers")
local host = require("codecompanion._extensions.history.host.edits")
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

local CHANGING_KINDS = { edit = true, delete = true, move = true }

---@class CCH.AgentCall
---@field kind? string
---@field files table<string, CCH.Observed> by path
---@field diffs table<string, { old: string?, new: string }[]> by path
---@field locations string[]
---@field prompted_ms integer when the turn began in which it was made
---@field is_over? boolean

---@class CCH.Recording
---@field waiting CCH.Observed[] edits that are not in the store yet
---@field command? table the turn of a shell command that is not in the store yet
---@field prompted_ms integer
---@field calls table<string, CCH.AgentCall> this turn's calls and earlier unfinished ones, by id
---@field written table<string, CCH.Observed> by path, what the host last wrote for those calls

---@param chat CCH.Chat
---@return CCH.Tracked? tracked if its edits are recorded
local function recorded(chat)
  local tracked = tracking.of(chat)
  return tracked and tracked.recording and tracked.mirror and tracked or nil
end

---Sends the pending edits to the store. Those of an unsaved chat stay pending until it is saved.
---@param tracked CCH.Tracked
local function flush(tracked)
  local recording = tracked.recording
  if not (recording and (recording.waiting[1] or recording.command)) then
    return
  end
  local edits, command = recording.waiting, recording.command
  recording.waiting, recording.command = {}, nil
  local id, root = tracking.id(tracked), tracking.project_root(tracked)
  service.later(service.store().record_edits(id, root, vim.fn.getcwd(), edits, command), function(is_kept, err)
    if not is_kept then
      recording.waiting, recording.command = vim.list_extend(edits, recording.waiting), recording.command or command
    end
    if err then
      notify.warn_once("An edit could not be recorded: " .. err)
    end
  end)
end

---@param tracked CCH.Tracked
local function flush_if_autosaved(tracked)
  if require("codecompanion._extensions.history.chats.saving").is_autosaved(tracked) then
    flush(tracked)
  end
end

---@param tracked CCH.Tracked
---@param file CCH.Observed
---@param typed? string
local function finish(tracked, file, typed)
  assert(native.get().finish_observing(file, native.get().turn(tracked.mirror.copy), typed))
end

---@param value any as an agent has sent it
---@return table[]
local function tables_in(value)
  return vim.tbl_filter(function(item)
    return type(item) == "table"
  end, vim.islist(value) and value or {})
end

---Merges an ACP update into a call. New diffs replace the old, but an update without diffs keeps them.
---@param call CCH.AgentCall
---@param update table
---@param cwd string
local function apply_update(call, update, cwd)
  local function absolute(path)
    return vim.fn.isabsolutepath(path) == 1 and path or vim.fs.joinpath(cwd, path)
  end
  local diffs = {}
  for _, item in ipairs(tables_in(update.content)) do
    if item.type == "diff" and type(item.path) == "string" and type(item.newText) == "string" then
      local path, old = absolute(item.path), type(item.oldText) == "string" and item.oldText ~= "" and item.oldText
      diffs[path] = vim.list_extend(diffs[path] or {}, { { old = old or nil, new = item.newText } })
    end
  end
  call.kind, call.diffs =
    type(update.kind) == "string" and update.kind or call.kind, next(diffs) and diffs or call.diffs
  for _, location in ipairs(tables_in(update.locations)) do
    table.insert(call.locations, type(location.path) == "string" and absolute(location.path) or nil)
  end
  for _, path in ipairs(vim.list_extend(vim.tbl_keys(call.diffs), CHANGING_KINDS[call.kind] and call.locations or {})) do
    call.files[path] = call.files[path] or native.get().observe(path)
  end
end

---@type CCH.EditListener
local LISTENER = {
  writing = function(chat, path)
    local tracked = recorded(chat)
    if not tracked then
      return nil
    end
    local file, bufnr = assert(native.get().observe(path)), buffers.unsaved_for(path)
    local typed = bufnr and buffers.bytes(bufnr)
    return function()
      if tracked.mirror then
        local has_saved_buffer = bufnr and vim.api.nvim_buf_is_loaded(bufnr) and not vim.bo[bufnr].modified
        finish(tracked, file, has_saved_buffer and typed or nil)
        tracked.recording.written[path] = host.has_agent(chat) and file or nil
        table.insert(tracked.recording.waiting, file)
        flush_if_autosaved(tracked)
      end
    end
  end,

  agent_call = function(chat, id, update)
    local tracked = recorded(chat)
    if not tracked then
      return
    end
    local recording = tracked.recording --[[@as CCH.Recording]]
    local call = recording.calls[id]
    -- Some agents reuse call ids in every turn.
    if not call or update.sessionUpdate == "tool_call" and call.prompted_ms ~= recording.prompted_ms then
      call = { files = {}, diffs = {}, locations = {}, prompted_ms = recording.prompted_ms }
    end
    recording.calls[id] = call
    if call.is_over then
      return
    end
    apply_update(call, update, tracked.project.cwd or vim.fn.getcwd())
    call.is_over = update.status == "completed" or update.status == "failed"
    if call.is_over and call.kind == "execute" then
      recording.command = native.get().turn(tracked.mirror.copy)
    end
    for path, file in vim.spairs(update.status == "completed" and call.files or {}) do
      finish(tracked, file)
      -- A write made through the host's `fs/write_text_file` has already been recorded exactly.
      if not (recording.written[path] and native.get().have_same_result(file, recording.written[path])) then
        assert(native.get().apply_reported_diffs(file, call.diffs[path] or {}, call.prompted_ms))
        table.insert(recording.waiting, file)
      end
    end
    if call.is_over then
      call.files, call.diffs = {}, {}
      flush_if_autosaved(tracked)
    end
  end,

  agent_answered = function(chat, id, is_allowed)
    local tracked = recorded(chat)
    local call = tracked and tracked.recording.calls[id]
    if call then
      call.is_over = call.is_over or not is_allowed
      -- Read the files again, so that the user's own edits during the permission prompt are not taken for the agent's.
      for path in pairs(call.files) do
        call.files[path] = is_allowed and native.get().observe(path) or nil
      end
    end
  end,
}

local is_watching_tools = false

---Forgets the calls that are over. One that runs in the background may end in a later turn.
---@param recording CCH.Recording
local function keep_unfinished(recording)
  local calls, written = {}, {}
  for id, call in pairs(recording.calls) do
    calls[id] = not call.is_over and call or nil
    for path in pairs(call.files) do
      written[path] = recording.written[path]
    end
  end
  recording.calls, recording.written = calls, written
end

---Call this as each request of a chat is sent.
---@param tracked CCH.Tracked
function M.prompted(tracked)
  local recording = tracked.recording or { waiting = {}, calls = {}, written = {} }
  local seconds, microseconds = vim.uv.gettimeofday()
  tracked.recording, recording.prompted_ms = recording, seconds * 1000 + math.floor(microseconds / 1000)
  keep_unfinished(recording)
  if host.has_agent(tracked.chat) then
    host.watch_agent(tracked.chat, LISTENER)
  elseif not is_watching_tools then
    is_watching_tools = true
    host.watch_tools(LISTENER)
  end
end

service.on("save", function(event)
  for _, tracked in ipairs(tracking.all()) do
    -- A fork's id is not known to its buffer yet, so its edits wait for the next save.
    if tracked.key == event.buffer and event.result and not event.result.forked then
      flush(tracked)
    end
  end
end)

return M
