-- Turns what happens in one chat into calls of ours.
local capture = require("codecompanion._extensions.history.host.capture")
local compat = require("codecompanion._extensions.history.host.compat")
local drafts = require("codecompanion._extensions.history.host.drafts")
local notify = require("codecompanion._extensions.history.notify")
local other_provider = require("codecompanion._extensions.history.host.other_provider")

local M = {}

---@class CCH.Hooks
---@field changed fun(session: CCH.Session) the messages are whole, and may be gone in a moment
---@field about_to_change fun(session: CCH.Session)
---@field about_to_clear fun(session: CCH.Session)
---@field revived fun(chat: CCH.Chat): CCH.Session its buffer had been unloaded, and is in use again
---@field submitted fun(session: CCH.Session)
---@field completed fun(session: CCH.Session)
---@field titled fun(session: CCH.Session, source: CCH.TitleSource)
---@field closed fun(session: CCH.Session)

---@type table<CCH.Chat, true>
local attached = setmetatable({}, { __mode = "k" })

---The chat whose `/fork` is making another at this moment.
---@type CCH.Chat?
M.forking = nil

---The host's `/fork` leaves no sign in a chat of where it came from.
local function follow_forks()
  local path = vim.tbl_get(compat.interactions().chat, "slash_commands", "fork", "path")
  local exists, command = pcall(require, "codecompanion." .. tostring(path))
  local output = exists and command.output
  if output then
    command.output = function(self, ...)
      M.forking = self.Chat
      local ok, err = pcall(output, self, ...)
      M.forking = nil
      return not ok and error(err, 0) or nil
    end
  end
end

local has_met_host = false

local function meet_host()
  has_met_host = true
  local shortfall, novelty = compat.shortfall(), compat.novelty()
  if shortfall then
    notify.warn(("%s. Chats are still saved, but other features may fail. %s"):format(shortfall, compat.ADVICE))
  elseif novelty then
    notify.info(novelty .. ". `:checkhealth codecompanion-history` tries saving and restoring on it")
  end
  follow_forks()
end

---Takes what the host's `/resume` has drawn into the messages, where it puts nothing itself.
---@param chat CCH.Chat
function M.keep_replay(chat)
  for _, message in ipairs(chat.history_replay or {}) do
    chat:add_message(message, { _meta = { sent = message.role == "user" or nil } })
  end
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@return CCH.TitleSource source of a title that the host is setting now
local function title_source(chat, state)
  return (state.is_agent_speaking or chat.history_replay) and "llm" or "user"
end

---@param chat CCH.Chat
---@param session_of fun(chat: CCH.Chat): CCH.Session? asked each time, since `gx` starts a new session
---@param hooks CCH.Hooks
function M.attach(chat, session_of, hooks)
  if attached[chat] then
    return
  end
  attached[chat] = true
  if not has_met_host then
    meet_host()
  end
  ---@param hook fun(session: CCH.Session, ...)
  local function with_session(hook)
    return function(...)
      local session = session_of(chat)
      if session then
        hook(session, ...)
      end
    end
  end
  local function on(event, hook)
    compat.on(chat, event, with_session(hook))
  end

  ---@param session CCH.Session
  local function discard_reply(session)
    hooks.changed(session)
    session.host.discards = (session.host.discards or 0) + 1
  end

  local has_checkpoints = false
  on("on_checkpoint", function(session)
    has_checkpoints = true
    hooks.changed(session)
  end)
  on("on_cancelled", hooks.changed)
  on("on_tool_output", hooks.about_to_change)
  on("on_closed", hooks.closed)
  compat.on(chat, "on_submitted", function(data)
    local session = session_of(chat) or hooks.revived(chat)
    if data and data.payload then
      other_provider.adapt(chat, session.host, data.payload)
    end
    drafts.mark_sent(chat, session.host)
    session.host.streamed, session.host.prefilled = { parts = {}, after = #chat.messages, cycle = chat.cycle }, nil
    -- Before v19 there are no checkpoints.
    if not has_checkpoints then
      hooks.changed(session)
    end
    hooks.submitted(session)
  end)
  on("on_completed", function(session)
    if capture.partial_reply(chat, session.host) then
      discard_reply(session)
    end
    session.host.streamed = nil
    hooks.completed(session)
  end)
  compat.guard(
    chat,
    "submit",
    with_session(function(session)
      local lost = session.host.lost_adapter
      if lost and lost.stand_in ~= chat.adapter then
        session.host.lost_adapter = nil
        other_provider.mark(chat, session.host)
      end
      if session.host.acp then
        require("codecompanion._extensions.history.host.acp").before_prompt(chat, session.host)
      end
    end)
  )
  compat.guard(chat, "regenerate", with_session(discard_reply))
  compat.guard(chat, "clear", with_session(hooks.about_to_clear))
  -- `:bwipeout` and `:bdelete` tell the host nothing.
  vim.api.nvim_create_autocmd("BufUnload", {
    group = "CodeCompanionHistory",
    buffer = chat.bufnr,
    callback = with_session(function(session)
      if vim.v.exiting == vim.NIL then
        hooks.closed(session)
      end
    end),
  })

  -- The host fires nothing for a title, and keeps a reply to itself until it is complete.
  compat.observe(
    chat,
    "set_title",
    with_session(function(session)
      hooks.titled(session, title_source(chat, session.host))
    end)
  )
  compat.observe(
    chat,
    "add_buf_message",
    with_session(function(session, data, opts)
      local streamed = session.host.streamed
      if chat.history_replay and type(data.content) == "string" and data.content ~= "" then
        table.insert(chat.history_replay, { role = data.role, content = data.content })
      elseif compat.announces_compaction(data) then
        hooks.changed(session)
        session.host.compactions = (session.host.compactions or 0) + 1
        hooks.about_to_change(session)
      elseif streamed and opts and opts.type == chat.MESSAGE_TYPES.LLM_MESSAGE and type(data.content) == "string" then
        table.insert(streamed.parts, data.content)
      end
    end)
  )
  require("codecompanion._extensions.history.host.tools").keep_memory_ours(chat)
end

return M
