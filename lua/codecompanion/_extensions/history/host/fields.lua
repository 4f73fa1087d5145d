-- The fields of a chat that code outside `host/` needs. Those under `chat.opts` are public: scripts read and set them.
local M = {}

---@class CCH.Fields
---@field save_id? any
---@field cwd? any
---@field title? any as a script has set it
---@field title_refresh_count? integer
---@field history_meta? any
---@field host_title? any as the host has it
---@field bufnr? integer nil for a plain table that a script passed as a chat
---@field number? integer
---@field is_hidden boolean

---@param chat CCH.Chat
---@return CCH.Fields
function M.of(chat)
  local opts = chat.opts or {}
  return {
    save_id = opts.save_id,
    cwd = opts.cwd,
    title = opts.title,
    title_refresh_count = opts.title_refresh_count,
    history_meta = opts.history_meta,
    host_title = chat.title,
    bufnr = chat.bufnr,
    number = chat.id,
    is_hidden = not not chat.hidden,
  }
end

---@param chat CCH.Chat
---@param name "save_id"|"cwd"|"title"|"title_refresh_count"
---@param value any
function M.set(chat, name, value)
  chat.opts = chat.opts or {}
  chat.opts[name] = value
end

---Stores a closed chat's state on the chat itself, so that both are garbage-collected together.
---@param chat CCH.Chat
---@param tracked CCH.Tracked?
---@return CCH.Tracked? earlier
function M.swap_closed(chat, tracked)
  local earlier = chat.history_tracked
  chat.history_tracked = tracked
  return earlier
end

return M
