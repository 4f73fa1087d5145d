-- The three things that can be browsed, and the actions that each offers.
local actions = require("codecompanion._extensions.history.browser.actions")

---@class CCH.Browser.Tab
---@field title string
---@field when_empty string
---@field actions table<string, CCH.Browser.Action> by their name in `picker_keymaps`; "open" is <CR>

---@type table<CCH.Collection, CCH.Browser.Tab>
return {
  chats = {
    title = "Saved Chats",
    when_empty = "The chat history is empty",
    actions = {
      open = actions.restore,
      rename = actions.rename,
      delete = actions.delete_chats,
      undo = actions.undelete_chats,
      duplicate = actions.duplicate,
      fork = actions.fork,
      pin = actions.pin,
      export = actions.export,
      scope = actions.scope,
      help = actions.help,
    },
  },
  summaries = {
    title = "Saved Summaries",
    when_empty = "There are no summaries yet",
    actions = {
      open = actions.attach,
      delete = actions.delete_summaries,
      undo = actions.undelete_summaries,
      scope = actions.scope,
      help = actions.help,
    },
  },
  trash = {
    title = "Trash",
    when_empty = "The trash is empty",
    actions = {
      open = actions.bring_back,
      delete = actions.purge,
      help = actions.help,
    },
  },
}
