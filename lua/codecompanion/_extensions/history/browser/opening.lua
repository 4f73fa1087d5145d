-- The actions that open a chat. They are not in `actions.lua`, which the reader's own lists need.
local actions = require("codecompanion._extensions.history.browser.actions")
local native = require("codecompanion._extensions.history.native")
local presence = require("codecompanion._extensions.history.host.presence")

local M = {}

---@param entry CCH.Browser.Entry
---@return { message_index: integer?, sought: CCH.Sought }
local function match_of(entry)
  local sought = require("codecompanion._extensions.history.browser.entry").sought(entry)
  return { message_index = entry.message_index, sought = sought }
end

---@param entries CCH.Browser.Entry[]
local function read(entries)
  require("codecompanion._extensions.history.reader").open(entries[1].save_id, match_of(entries[1]))
end

---Restoring an agent's session would start the agent, which is for the user to ask.
---@param entries CCH.Browser.Entry[]
local function open(entries)
  local id = entries[1].save_id
  if native.get().agent_of(id) or not presence.is_available() then
    return read(entries)
  end
  require("codecompanion._extensions.history.chats.restoring").restore(id, match_of(entries[1]))
end

M.open = actions.after_closing("Open", "one", open)
M.source = actions.after_closing("Open its chat", "one", open)
M.read = actions.after_closing("Read", "one", read)

return M
