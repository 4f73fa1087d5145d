-- Turns what happens in one chat into calls of ours.
local capture = require("codecompanion._extensions.history.host.capture")
local compat = require("codecompanion._extensions.history.host.compat")
local drafts = require("codecompanion._extensions.history.host.drafts")
local notify = require("codecompanion._extensions.history.notify")

local M = {}

---@class CCH.Hooks
---@field changed fun(session: CCH.Session) the messages are whole, and may be gone in a moment
---@field about_to_change fun(session: CCH.Session)
---@field about_to_clear fun(session: CCH.Session)
---@field revived fun(chat: CCH.Chat): CCH.Session its buffer had been unloaded, and is in use again
---@field submitted fun(session: CCH.Session)
---@field completed fun(session: CCH.Session)
---@field titled fun(session: CCH.Session)
---@field closed fun(session: CCH.Session)

---@type table<CCH.Chat, true>
local attached = setmetatable({}, { __mode = "k" })

---Runs `after` with the arguments of each call of a method, for this chat only.
---@param chat CCH.Chat
---@param method string
---@param after function
local function observe(chat, method, after)
  local original = chat[method]
  chat[method] = original
    and function(self, ...)
      local results = vim.F.pack_len(original(self, ...))
      after(...)
      return vim.F.unpack_len(results)
    end
end

---@param chat CCH.Chat
---@param session_of fun(chat: CCH.Chat): CCH.Session? asked each time, since `gx` starts a new session
---@param hooks CCH.Hooks
function M.attach(chat, session_of, hooks)
  if attached[chat] then
    return
  end
  attached[chat] = true
  local shortfall = compat.shortfall()
  if shortfall then
    notify.warn_once(("%s. Chats are still saved, but other features may fail. %s"):format(shortfall, compat.ADVICE))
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
  compat.on(chat, "on_submitted", function()
    local session = session_of(chat) or hooks.revived(chat)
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
  observe(chat, "set_title", with_session(hooks.titled))
  observe(
    chat,
    "add_buf_message",
    with_session(function(session, data, opts)
      local streamed = session.host.streamed
      if compat.announces_compaction(data) then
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
