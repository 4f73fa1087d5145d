-- Our state for each open chat. A cleared buffer gets new state, so the old chat's pending work cannot affect it.
local fields = require("codecompanion._extensions.history.host.fields")
local native = require("codecompanion._extensions.history.native")
local utils = require("codecompanion._extensions.history.utils")

local M = {}

---@alias CCH.TitleSource "local"|"llm"|"user"

---@class CCH.Tracked
---@field key integer identifies the buffer to Rust
---@field chat CCH.Chat
---@field bufnr? integer nil for a plain table that a script passed as a chat
---@field mirror? CCH.Mirror made by its first save
---@field host CCH.HostState
---@field id string its `save_id` when last read
---@field title? string
---@field title_source CCH.TitleSource
---@field host_title? string what we last wrote to `chat.title`
---@field renames integer counts the user's renames, so that a title generated before one can be dropped
---@field project { cwd: string?, root: string? }
---@field lost_root? string its project's folder, if that was gone when it was restored
---@field recording? CCH.Recording
---@field rewind_note? string for the LLM, if the store gave it too late for the last prompt
---@field is_stored? boolean whether it has ever had a file
---@field is_private? boolean whether it inherits its parent's refusal by `save_filter`
---@field has_summary? boolean
---@field unsent? string its draft and its unfinished reply, when it was last saved
---@field is_closed? boolean
---@field is_failing? boolean whether the user has been told that it cannot be saved
---@field has_prompted? boolean whether a prompt has been sent from this buffer
---@field titling? { prompts: integer?, is_asking: boolean?, failures: integer }
---@field status? string shown at the end of the buffer's name

---@type table<CCH.Chat, CCH.Tracked>
local by_chat = {}
local last_key = 0

---@return integer
function M.new_key()
  last_key = last_key + 1
  return last_key
end

---@return string
local function new_id()
  return native.get().new_id() or require("codecompanion._extensions.history.store.recovery").new_id()
end

---@param chat CCH.Chat
---@param key? integer
---@return CCH.Tracked
function M.start(chat, key)
  local given = fields.of(chat)
  fields.set(chat, "save_id", given.save_id or new_id())
  fields.set(chat, "cwd", given.cwd or vim.fn.getcwd())
  -- A chat can be used after its close: `:edit` unloads its buffer, and a script may save it as it closes.
  local id, closed = tostring(fields.of(chat).save_id), fields.swap_closed(chat, nil)
  local earlier = closed and closed.id == id and closed or {}
  by_chat[chat] = {
    key = key or M.new_key(),
    chat = chat,
    bufnr = given.bufnr,
    host = earlier.host or { parts = {} },
    id = id,
    title = earlier.title,
    title_source = earlier.title_source or "local",
    host_title = earlier.host_title,
    is_private = earlier.is_private,
    renames = 0,
    project = earlier.project or {},
  }
  return by_chat[chat]
end

---@param tracked CCH.Tracked
function M.finish(tracked)
  tracked.is_closed = true
  by_chat[tracked.chat] = nil
  fields.swap_closed(tracked.chat, tracked)
end

---The chat's id, which the user may have changed.
---@param tracked CCH.Tracked
---@return string
function M.id(tracked)
  if not tracked.is_closed then
    local id = fields.of(tracked.chat).save_id or new_id()
    fields.set(tracked.chat, "save_id", id)
    tracked.id = tostring(id)
  end
  return tracked.id
end

---The root of the chat's project. It comes from `chat.opts.cwd`, not from the editor's working directory.
---@param tracked CCH.Tracked
---@return string
function M.project_root(tracked)
  local cwd = fields.of(tracked.chat).cwd
  cwd = type(cwd) == "string" and cwd or vim.fn.getcwd()
  if tracked.project.cwd ~= cwd or not tracked.project.root then
    tracked.project = { cwd = cwd, root = utils.find_project_root(cwd) }
  end
  return tracked.project.root
end

---@param chat CCH.Chat?
---@return CCH.Tracked?
function M.of(chat)
  return by_chat[chat]
end

---@return CCH.Tracked[]
function M.all()
  return vim.tbl_values(by_chat)
end

---The ids of the chats that are open in buffers.
---@return string[]
function M.open_ids()
  local open = vim.tbl_filter(function(tracked)
    return tracked.bufnr ~= nil
  end, M.all())
  return vim.tbl_map(M.id, open)
end

---The chat with this id, if it is open in a buffer.
---@param id string
---@return CCH.Tracked?
function M.showing(id)
  return vim.iter(M.all()):find(function(tracked)
    return tracked.bufnr ~= nil and M.id(tracked) == id
  end)
end

return M
