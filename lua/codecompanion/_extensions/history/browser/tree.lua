-- The list of a chat's family: its parent, its forks, and theirs.
local items = require("codecompanion._extensions.history.browser.items")
local service = require("codecompanion._extensions.history.service")
local tabs = require("codecompanion._extensions.history.browser.tabs")

local M = {}

---@param id string
function M.open(id)
  local actions = vim.tbl_extend("force", tabs.chats.actions, {})
  actions.scope, actions.tree = nil, nil
  local tab = items.tab({
    title = "Forks",
    when_empty = "This chat has not been saved",
    items = function()
      return service.store().family(id)
    end,
    item = function(chat)
      chat.name, chat.time = chat.save_id, chat.updated_at
      chat.details = { { chat.save_id == id and "●" or "", "mark" }, { chat.parted_at, "snippet" } }
      return chat
    end,
    preview = tabs.chats.preview,
    actions = actions,
  })
  require("codecompanion._extensions.history.browser").open({ tab = tab })
end

return M
