-- The lists of chats, summaries and the trash, with the actions that each offers. `items.lua` makes any other list.
local actions = require("codecompanion._extensions.history.browser.actions")
local items = require("codecompanion._extensions.history.browser.items")
local opening = require("codecompanion._extensions.history.browser.opening")
local sought = require("codecompanion._extensions.history.browser.entry").sought
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")

---@class CCH.Browser.SearchParams
---@field query string
---@field limit integer
---@field width integer
---@field project_root? string
---@field allowed? userdata ids, from `id_set`

---A list that the browser can show.
---@class CCH.Browser.Tab
---@field title string
---@field when_empty string
---@field actions table<string, CCH.Browser.Action> by their name in `picker_keymaps`; "open" is <CR>
---@field ask fun(request: CCH.Browser.SearchParams, callback: fun(rows: table[]?, err: string?)) cancels earlier calls
---@field preview? fun(entry: CCH.Browser.Entry): CCH.Request a `CCH.Browser.Preview`, or its `text` and `language`
---@field has_filters? boolean whether its query takes the search filters
---@field lists_sessions? boolean whether the sessions of agents that are followed come into it
---@field is_menu? boolean whether it lists commands, so that `last` passes over it
---@field starts_on? fun(entry: CCH.Browser.Entry): boolean the cursor starts on the first entry that passes
---@field load? fun() runs at the start and after an action, before `ask`

---@param collection CCH.Collection
---@param tab table
---@return CCH.Browser.Tab
local function stored(collection, tab)
  tab.has_filters = true
  function tab.ask(request, callback)
    local open = tracking.open_ids()
    local own = { collection = collection, fuzzy = true, open = open[1] and open }
    service.query(vim.tbl_extend("error", request, own), callback)
  end
  function tab.preview(entry)
    return service.store().preview(collection, entry.name, sought(entry))
  end
  return tab
end

local M = {}

---Browses a chat's fork tree: its ancestors and their forks.
---@param id string
function M.open_tree(id)
  local offered = vim.tbl_extend("force", M.chats.actions, {})
  offered.scope, offered.tree = nil, nil
  items.browse({
    title = "Forks",
    when_empty = "This chat has not been saved",
    items = function()
      return service.store().family(id)
    end,
    item = function(chat)
      chat.name, chat.time = chat.save_id, chat.updated_at
      chat.details = { { chat.save_id == id and "●" or "", "mark" }, { chat.first_own_prompt, "snippet" } }
      return chat
    end,
    preview = M.chats.preview,
    actions = offered,
  })
end

M.chats = stored("chats", {
  title = "Saved Chats",
  when_empty = "The chat history is empty",
  lists_sessions = true,
  actions = {
    open = opening.open,
    reader = opening.read,
    rename = actions.rename,
    delete = actions.delete_chats,
    undo = actions.undelete_chats,
    duplicate = actions.duplicate,
    fork = actions.fork,
    edit = actions.edit,
    tree = actions.after_closing("Show its forks", "one", function(entries)
      M.open_tree(entries[1].save_id)
    end),
    changes = actions.after_closing("List what it changed", "one", function(entries)
      require("codecompanion._extensions.history.changes").open({ id = entries[1].save_id })
    end),
    rewind = actions.after_closing("Rewind", "one", function(entries)
      local chat = entries[1]
      local list = require("codecompanion._extensions.history.code.rewind_list")
      list.browse({ id = chat.save_id }, chat.title, chat.message_index)
    end),
    resume = actions.after_closing("Resume in a terminal", "one", function(entries)
      require("codecompanion._extensions.history.chats.terminal").resume(entries[1].save_id)
    end),
    merge = actions.merge,
    attach = actions.attach_chats,
    pin = actions.pin,
    export = actions.export,
    scope = actions.scope,
    help = actions.help,
  },
})

M.summaries = stored("summaries", {
  title = "Saved Summaries",
  when_empty = "There are no summaries yet",
  actions = {
    open = actions.attach_summaries,
    delete = actions.delete_summaries,
    undo = actions.undelete_summaries,
    scope = actions.scope,
    help = actions.help,
  },
})

M.trash = stored("trash", {
  title = "Trash",
  when_empty = "The trash is empty",
  actions = {
    open = actions.undelete,
    delete = actions.purge,
    help = actions.help,
  },
})

return M
