-- Installs the callbacks and method wrappers on one chat that call our hooks.
local acp = require("codecompanion._extensions.history.host.acp")
local annotations = require("codecompanion._extensions.history.host.annotations")
local capture = require("codecompanion._extensions.history.host.capture")
local chats = require("codecompanion._extensions.history.host.chats")
local compat = require("codecompanion._extensions.history.host.compat")
local drafts = require("codecompanion._extensions.history.host.drafts")
local notes = require("codecompanion._extensions.history.host.notes")
local notify = require("codecompanion._extensions.history.notify")
local other_provider = require("codecompanion._extensions.history.host.other_provider")
local provenance = require("codecompanion._extensions.history.host.provenance")
local resume = require("codecompanion._extensions.history.host.acp.resume")

local M = {}

---@class CCH.Hooks
---@field changed fun(tracked: CCH.Tracked) the messages are consistent, and may be about to be removed
---@field about_to_change fun(tracked: CCH.Tracked)
---@field edited fun(tracked: CCH.Tracked) its draft, or the streaming reply, may have changed
---@field about_to_clear fun(tracked: CCH.Tracked)
---@field revived fun(chat: CCH.Chat): CCH.Tracked its buffer had been unloaded, and is in use again
---@field submitted fun(tracked: CCH.Tracked)
---@field note fun(tracked: CCH.Tracked): string? what to tell the LLM before the prompt that is being sent
---@field completed fun(tracked: CCH.Tracked)
---@field titled fun(tracked: CCH.Tracked, source: CCH.TitleSource)
---@field closed fun(tracked: CCH.Tracked)
---@field agent_server fun(chat: CCH.Chat): table? the MCP server that its agent is to get

---@type table<CCH.Chat, true>
local attached = setmetatable({}, { __mode = "k" })

---The parent chat, while the host's `/fork` is running.
---@type CCH.Chat?
M.forking = nil

---Wraps the host's `/fork` to set `M.forking`, since a fork does not record its parent.
local function patch_fork_command()
  local path = vim.tbl_get(compat.interactions().chat, "slash_commands", "fork", "path")
  local command = compat.module(tostring(path)) or {}
  local output = command.output
  if output then
    command.output = function(self, ...)
      M.forking = self.Chat
      local ok, err = pcall(output, self, ...)
      M.forking = nil
      return not ok and error(err, 0) or nil
    end
  end
end

local is_host_set_up = false

local function set_up_host()
  is_host_set_up = true
  local missing_functions, newer_notice = compat.missing_functions(), compat.newer_notice()
  if missing_functions then
    notify.warn(("%s. Chats are still saved, but other features may fail. %s"):format(missing_functions, compat.ADVICE))
  elseif newer_notice then
    notify.info(newer_notice .. ". `:checkhealth codecompanion-history` tries saving and restoring on it")
  end
  patch_fork_command()
  provenance.mask_background_requests(attached)
end

---Adds the replay of the host's `/resume` to the messages. The host only draws it.
---@param chat CCH.Chat
function M.keep_replay(chat)
  for _, message in ipairs(chat.history_replay or {}) do
    chat:add_message(message, { _meta = { sent = message.role == "user" or nil } })
  end
end

---@param chat CCH.Chat
---@param messages table[] our stored copy of the replayed messages
function M.replace_replay(chat, messages)
  chat.messages = annotations.detach(messages)
end

---Copies our state and annotations from `M.forking` to its fork.
---@param chat CCH.Chat
---@param state CCH.HostState
---@param parent CCH.HostState
---@param parent_id string
function M.inherit(chat, state, parent, parent_id)
  state.parent, state.other_provider_until = parent_id, parent.other_provider_until
  state.adapter_key = parent.adapter_key
  annotations.copy_to_fork(M.forking.messages, chat.messages)
  -- The fork must not reuse the parent's sessions, or the agent would get the prompts of both.
  for _, message in ipairs(chat.messages) do
    require("codecompanion._extensions.history.host.acp.transcript").mark(message, nil)
  end
  chat.cycle = parent.other_provider_until and M.forking.cycle or chat.cycle
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@return CCH.TitleSource source of a title that the host is setting now
local function title_source(chat, state)
  return ((state.agent_titles or {})[chat.title] or chat.history_replay) and "llm" or "user"
end

---@param chat CCH.Chat
---@param tracked_of fun(chat: CCH.Chat): CCH.Tracked? asked each time, since `gx` starts a new chat
---@param hooks CCH.Hooks
function M.attach(chat, tracked_of, hooks)
  provenance.sync(chat, assert(tracked_of(chat)).host)
  if attached[chat] then
    return
  end
  attached[chat] = true
  if not is_host_set_up then
    set_up_host()
  end
  ---@param hook fun(tracked: CCH.Tracked, ...)
  local function with_tracked(hook)
    return function(...)
      local tracked = tracked_of(chat)
      if tracked then
        hook(tracked, ...)
      end
    end
  end
  local function on(event, hook)
    compat.on(chat, event, with_tracked(hook))
  end

  ---@param tracked CCH.Tracked
  local function discard_reply(tracked)
    hooks.changed(tracked)
    tracked.host.discards = (tracked.host.discards or 0) + 1
  end

  local function watch_buffers()
    drafts.on_change(
      chat,
      with_tracked(function(tracked)
        pcall(drafts.typed, chat, tracked.host)
        pcall(require("codecompanion._extensions.history.host.context").struck_out, chat, tracked.host)
        hooks.edited(tracked)
      end)
    )
  end

  local function state_of()
    return (tracked_of(chat) or {}).host
  end
  require("codecompanion._extensions.history.host.screen").attach(chat, state_of)
  require("codecompanion._extensions.history.host.view").attach(chat, state_of)
  acp.attach(chat, state_of, function()
    return hooks.agent_server(chat)
  end)

  local has_checkpoints, is_stopping = false, false
  on("on_checkpoint", function(tracked)
    has_checkpoints = true
    hooks.changed(tracked)
  end)
  on("on_cancelled", hooks.changed)
  on("on_tool_output", hooks.about_to_change)
  on("on_closed", hooks.closed)
  compat.on(chat, "on_submitted", function(data)
    local tracked = tracked_of(chat)
    if not tracked then
      tracked = hooks.revived(chat)
      watch_buffers()
    end
    if data and data.payload then
      other_provider.adapt(chat, tracked.host, data.payload)
      if notes.can_add(chat) and notes.add(chat, data.payload, hooks.note(tracked)) then
        hooks.changed(tracked)
      end
    end
    if tracked.host.acp and chat.adapter.type == "acp" then
      resume.submitted(chat, tracked.host.acp, data and data.payload)
    end
    drafts.mark_sent(chat, tracked.host)
    tracked.host.streamed, tracked.host.prefilled = { parts = {}, after = #chat.messages, cycle = chat.cycle }, nil
    -- Before v19 there are no checkpoints.
    if not has_checkpoints then
      hooks.changed(tracked)
    end
    hooks.submitted(tracked)
  end)
  on("on_completed", function(tracked)
    if capture.partial_reply(chat, tracked.host) then
      discard_reply(tracked)
    end
    tracked.host.streamed = nil
    hooks.completed(tracked)
  end)
  compat.guard(chat, "submit", function()
    local state = state_of() or {}
    if state.lost_adapter and state.lost_adapter.placeholder ~= chat.adapter then
      state.lost_adapter = nil
      other_provider.mark(chat, state)
    end
    return provenance.can_send(chat, state) and (not state.acp or resume.can_send(chat, state.acp))
  end)
  compat.guard(chat, "regenerate", with_tracked(discard_reply))
  compat.guard(chat, "clear", function()
    if chats.is_busy(chat) and not is_stopping then
      -- The host would continue the turn in the cleared buffer, so stop it first. Stopping is asynchronous.
      is_stopping = true
      chat:stop()
      vim.schedule(function()
        if chats.is_open(chat) then
          chat:clear()
        end
        is_stopping = false
      end)
      return false
    end
    with_tracked(hooks.about_to_clear)()
  end)
  watch_buffers()
  -- `:bwipeout` and `:bdelete` tell the host nothing.
  vim.api.nvim_create_autocmd("BufUnload", {
    group = "CodeCompanionHistory",
    buffer = chat.bufnr,
    callback = with_tracked(function(tracked)
      if vim.v.exiting == vim.NIL then
        hooks.closed(tracked)
      end
    end),
  })

  -- The host has no events for a new title or for a chunk of a reply, so its methods are wrapped.
  compat.observe(
    chat,
    "set_title",
    with_tracked(function(tracked)
      hooks.titled(tracked, title_source(chat, tracked.host))
    end)
  )
  compat.observe(
    chat,
    "add_buf_message",
    with_tracked(function(tracked, data, opts)
      local streamed = tracked.host.streamed
      if chat.history_replay and type(data.content) == "string" and data.content ~= "" then
        table.insert(chat.history_replay, { role = data.role, content = data.content })
      elseif compat.announces_compaction(data) then
        hooks.changed(tracked)
        tracked.host.compactions = (tracked.host.compactions or 0) + 1
        hooks.about_to_change(tracked)
      elseif streamed and opts and opts.type == chat.MESSAGE_TYPES.LLM_MESSAGE and type(data.content) == "string" then
        table.insert(streamed.parts, data.content)
      end
    end)
  )
  require("codecompanion._extensions.history.host.tools").override_memory_tool(chat)
end

return M
