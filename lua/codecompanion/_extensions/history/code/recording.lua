-- Records the edits that tools, agents and commands make. The editor's thread reads only files that are named.
local buffers = require("codecompanion._extensions.history.code.buffers")
local commands = require("codecompanion._extensions.history.code.commands")
local host = require("codecompanion._extensions.history.host.edits")
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")
local saves = require("codecompanion._extensions.history.code.saves")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")
local utils = require("codecompanion._extensions.history.utils")

local M = {}

local CHANGING_KINDS = { edit = true, delete = true, move = true }

---@class CCH.AgentCall
---@field kind? string
---@field files table<string, CCH.Observed> by path
---@field diffs table<string, { old: string?, new: string }[]> by path
---@field locations string[]
---@field prompted_ms integer when the turn began in which it was made
---@field is_asking? boolean whether it waits for permission
---@field has_started? boolean whether the agent has said so
---@field is_over? boolean

---@class CCH.Recording
---@field waiting (CCH.Observed|CCH.Command)[] edits that are not in the store yet
---@field command? table the turn of a command that was not watched from its start, if that is not in the store yet
---@field commands? CCH.Commands
---@field prompted_ms integer
---@field is_between_turns? boolean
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
  assert(native.get().finish_observing(file, native.get().turn(tracked.mirror), typed))
end

---@param tracked CCH.Tracked
---@param file CCH.Observed
local function keep(tracked, file)
  table.insert(tracked.recording.waiting, file)
  assert(native.get().note_write(file))
  service.store().catch_up_with(file)
end

---Does nothing unless the command is running.
---@param tracked CCH.Tracked
---@param call any
local function end_command(tracked, call)
  local recording = tracked.recording --[[@as CCH.Recording]]
  if recording.commands and recording.commands.running[call] then
    local turn = native.get().turn(tracked.mirror)
    local command, is_late = commands.finish(recording.commands, call, turn)
    -- An agent goes straight on to the edits that it has announced. The watcher goes by these reads if it is slower.
    for _, announced in pairs(recording.calls) do
      vim.iter(vim.tbl_keys(announced.files)):each(native.get().observe)
    end
    table.insert(recording.waiting, command)
    recording.command = is_late and turn or recording.command
    flush_if_autosaved(tracked)
  end
end

---Ends the commands that are still running, as when a turn is stopped.
---@param tracked CCH.Tracked
function M.completed(tracked)
  local recording = tracked.recording --[[@as CCH.Recording]]
  local watching = tracked.mirror and recording.commands or nil
  local is_asking = vim.iter(vim.tbl_values(recording.calls)):any(function(call)
    return call.is_asking
  end)
  -- Then a command may only have been announced, while the user worked.
  if is_asking or recording.is_between_turns then
    host.safely(commands.doubt, watching)
  end
  recording.is_between_turns = true
  for _, call in ipairs(vim.tbl_keys(watching and watching.running or {})) do
    host.safely(end_command, tracked, call)
  end
end

---Stops watching the chat's project.
---@param tracked CCH.Tracked
function M.closed(tracked)
  M.completed(tracked)
  if tracked.recording.commands then
    commands.close(tracked.recording.commands)
    tracked.recording.commands = nil
  end
end

---@param tracked CCH.Tracked
---@return CCH.Commands commands of the project in which the chat's next command will run
local function commands_of(tracked)
  local recording = tracked.recording --[[@as CCH.Recording]]
  local root = host.has_agent(tracked.chat) and tracking.project_root(tracked) or utils.find_project_root()
  if not (recording.commands and recording.commands.root == root) then
    local is_between_turns = recording.is_between_turns
    M.closed(tracked)
    recording.is_between_turns = is_between_turns
    recording.commands = commands.new(root, tracked.bufnr)
  end
  return recording.commands
end

---Follows an agent's call that runs a command.
---@param tracked CCH.Tracked
---@param call CCH.AgentCall
local function follow_command(tracked, call)
  local watching = commands_of(tracked)
  if not (watching.running[call] or call.is_asking) then
    commands.begin(watching, call)
  end
  -- An agent may ask for more rights after a first try.
  if call.is_over or call.is_asking and call.has_started then
    end_command(tracked, call)
  elseif call.is_asking then
    commands.withdraw(watching, call)
  end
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
        keep(tracked, file)
        flush_if_autosaved(tracked)
      end
    end
  end,

  running = function(chat, call, start)
    local tracked = recorded(chat)
    if not tracked then
      return nil
    end
    commands.begin(commands_of(tracked), call, start)
    return function()
      end_command(tracked, call)
    end
  end,

  agent_prompted = function(chat, release)
    local tracked = recorded(chat)
    if tracked then
      -- An update that came after a stop can leave a command open that never ran.
      commands.doubt(tracked.recording.commands)
      commands.take_baseline(commands_of(tracked), release)
    end
    return tracked ~= nil
  end,

  agent_call = function(chat, id, update, is_asking)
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
    call.is_asking = (is_asking or call.is_asking) and not call.is_over
    call.has_started = call.has_started or update.status == "in_progress" and not call.is_asking
    if call.kind == "execute" then
      follow_command(tracked, call)
    end
    for path, file in vim.spairs(update.status == "completed" and call.files or {}) do
      finish(tracked, file)
      -- A write made through the host's `fs/write_text_file` has already been recorded exactly.
      if not (recording.written[path] and native.get().have_same_result(file, recording.written[path])) then
        assert(native.get().apply_reported_diffs(file, call.diffs[path] or {}, call.prompted_ms))
        keep(tracked, file)
      end
    end
    if call.is_over then
      call.files, call.diffs = {}, {}
      flush_if_autosaved(tracked)
    end
  end,

  agent_answered = function(chat, id, is_allowed, release)
    local tracked = recorded(chat)
    local call = tracked and tracked.recording.calls[id]
    if tracked and call then
      call.is_over, call.is_asking = call.is_over or not is_allowed, false
      commands.doubt(tracked.recording.commands)
      -- Read the files again, so that the user's own edits during the permission prompt are not taken for the agent's.
      for path in pairs(call.files) do
        call.files[path] = is_allowed and native.get().observe(path) or nil
      end
      if call.kind == "execute" and not (call.is_over or commands_of(tracked).running[call]) then
        commands.begin(commands_of(tracked), call, release)
        return true
      end
    end
    return false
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
  recording.is_between_turns = false
  if host.has_agent(tracked.chat) then
    host.watch_agent(tracked.chat, LISTENER)
  elseif not is_watching_tools then
    is_watching_tools = true
    host.watch_tools(LISTENER)
  end
  -- The first read takes the longest, so it is begun while the LLM thinks.
  host.safely(function()
    if not recording.commands and host.may_run_commands(tracked.chat) then
      commands.take_baseline(commands_of(tracked))
    end
  end)
end

---@return CCH.Tracked[]
local function with_watchers()
  return vim.tbl_filter(function(tracked)
    return tracked.recording ~= nil and tracked.recording.commands ~= nil
  end, tracking.all())
end

saves.watch(function()
  return with_watchers()[1] ~= nil
end, function(save)
  for _, tracked in ipairs(with_watchers()) do
    for _, call in pairs(tracked.recording.calls) do
      for _, file in pairs(call.files) do
        assert(native.get().exclude_save(file, save))
      end
    end
  end
end)

service.on("exit", function()
  vim.iter(with_watchers()):each(M.completed)
end)

service.on("save", function(event)
  for _, tracked in ipairs(tracking.all()) do
    -- A fork's id is not known to its buffer yet, so its edits wait for the next save.
    if tracked.key == event.buffer and event.result and not event.result.forked then
      flush(tracked)
    end
  end
end)

return M
