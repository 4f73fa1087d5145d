-- What we know about each open chat. A cleared buffer holds a new chat, and so a new session; whatever is still
-- under way for the old one keeps the old session, and cannot reach the new.
local native = require("codecompanion._extensions.history.native")
local utils = require("codecompanion._extensions.history.utils")

local M = {}

---@alias CCH.TitleSource "local"|"llm"|"user"

---@class CCH.Session
---@field key integer by which Rust knows it
---@field chat CCH.Chat
---@field host CCH.HostState
---@field id string its `save_id` when last looked at
---@field title? string
---@field title_source CCH.TitleSource
---@field host_title? string what we last left in `chat.title`
---@field renames integer how often the user has set its title, by which a late answer knows that it is late
---@field project { cwd: string?, root: string? }
---@field is_stored? boolean whether it has ever had a file
---@field is_closed? boolean
---@field is_failing? boolean whether the user has been told that it cannot be saved
---@field has_spoken? boolean whether a prompt has been sent from this buffer
---@field titling? { prompts: integer?, is_asking: boolean?, failures: integer }
---@field status? string shown at the end of the buffer's name

---@type table<CCH.Chat, CCH.Session>
local by_chat = {}
local last_key = 0

---@return integer
function M.new_key()
  last_key = last_key + 1
  return last_key
end

---@return string
local function new_id()
  return (native.load() or require("codecompanion._extensions.history.recovery")).new_id()
end

---@param chat CCH.Chat
---@param key? integer
---@return CCH.Session
function M.start(chat, key)
  chat.opts = chat.opts or {}
  chat.opts.save_id = chat.opts.save_id or new_id()
  chat.opts.cwd = chat.opts.cwd or vim.fn.getcwd()
  local id = tostring(chat.opts.save_id)
  -- A chat can outlive its session: `:edit` unloads its buffer, and a script may save it as it closes.
  local earlier = chat.history_session and chat.history_session.id == id and chat.history_session or {}
  by_chat[chat] = {
    key = key or M.new_key(),
    chat = chat,
    host = earlier.host or { parts = {} },
    id = id,
    title = earlier.title,
    title_source = earlier.title_source or "local",
    host_title = earlier.host_title,
    renames = 0,
    project = earlier.project or {},
  }
  return by_chat[chat]
end

---@param session CCH.Session
function M.finish(session)
  session.is_closed = true
  by_chat[session.chat], session.chat.history_session = nil, session
end

---The session's id, which the user may have changed.
---@param session CCH.Session
---@return string
function M.id(session)
  if not session.is_closed then
    session.chat.opts.save_id = session.chat.opts.save_id or new_id()
    session.id = tostring(session.chat.opts.save_id)
  end
  return session.id
end

---The root of the session's project. It follows `chat.opts.cwd`, never the editor's working directory.
---@param session CCH.Session
---@return string
function M.project_root(session)
  local cwd = session.chat.opts.cwd
  cwd = type(cwd) == "string" and cwd or vim.fn.getcwd()
  if session.project.cwd ~= cwd or not session.project.root then
    session.project = { cwd = cwd, root = utils.find_project_root(cwd) }
  end
  return session.project.root
end

---@param chat CCH.Chat?
---@return CCH.Session?
function M.of(chat)
  return by_chat[chat]
end

---@return CCH.Session[]
function M.all()
  return vim.tbl_values(by_chat)
end

---The session of the buffer that shows this chat.
---@param id string
---@return CCH.Session?
function M.showing(id)
  return vim.iter(M.all()):find(function(session)
    return session.chat.bufnr ~= nil and M.id(session) == id
  end)
end

return M
