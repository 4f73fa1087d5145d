-- Delays the start of a chat's agent, which the host schedules as soon as it begins to create the chat.
local M = {}

---By buffer: the reasons to delay the agent, and the start that the host has requested meanwhile.
---@type table<integer, { reasons: table<string, true>, start: function? }>
local held = {}
local is_installed = false

local function install()
  is_installed = true
  local helpers = require("codecompanion.interactions.chat.helpers")
  local start = helpers.create_acp_connection
  helpers.create_acp_connection = function(chat, callback, ...)
    local hold = held[chat.bufnr]
    if not hold then
      return start(chat, callback, ...)
    end
    hold.start = function()
      return not chat.acp_connection and start(chat, callback)
    end
  end
end

---@param bufnr integer the chat's
---@param reason "creating"|"closing" the proxy is not attached yet, or the chat may be closed in a moment
function M.hold(bufnr, reason)
  if not is_installed then
    install()
  end
  held[bufnr] = held[bufnr] or { reasons = {} }
  held[bufnr].reasons[reason] = true
end

---Starts the agent, if the host has asked for that and no other reason is left.
---@param bufnr integer
---@param reason "creating"|"closing"
function M.release(bufnr, reason)
  local hold = held[bufnr]
  if hold then
    hold.reasons[reason] = nil
    held[bufnr] = next(hold.reasons) and hold or nil
    if not held[bufnr] and hold.start then
      hold.start()
    end
  end
end

return M
