-- The three lists of saved files, and the actions that each offers. `items.lua` makes any other list.
local actions = require("codecompanion._extensions.history.browser.actions")
local service = require("codecompanion._extensions.history.service")

---@class CCH.Browser.Request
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
---@field ask fun(request: CCH.Browser.Request, callback: fun(rows: table[]?, err: string?)) a newer drops an older
---@field preview fun(entry: CCH.Browser.Entry): CCH.Request a `CCH.Browser.Preview`, or its `text` and `language`
---@field load? fun() runs at the start and after an action, before `ask`

---@param collection CCH.Collection
---@param tab table
---@return CCH.Browser.Tab
local function stored(collection, tab)
  function tab.ask(request, callback)
    service.query(vim.tbl_extend("error", request, { collection = collection, fuzzy = true }), callback)
  end
  function tab.preview(entry)
    return service.store().preview(collection, entry.name, entry.query or "", entry.near)
  end
  return tab
end

---@type table<CCH.Collection, CCH.Browser.Tab>
return {
  chats = stored("chats", {
    title = "Saved Chats",
    when_empty = "The chat history is empty",
    actions = {
      open = actions.restore,
      rename = actions.rename,
      delete = actions.delete_chats,
      undo = actions.undelete_chats,
      duplicate = actions.duplicate,
      fork = actions.fork,
      edit = actions.edit,
      tree = actions.tree,
      merge = actions.merge,
      attach = actions.attach_chats,
      pin = actions.pin,
      export = actions.export,
      scope = actions.scope,
      help = actions.help,
    },
  }),
  summaries = stored("summaries", {
    title = "Saved Summaries",
    when_empty = "There are no summaries yet",
    actions = {
      open = actions.attach_summaries,
      delete = actions.delete_summaries,
      undo = actions.undelete_summaries,
      scope = actions.scope,
      help = actions.help,
    },
  }),
  trash = stored("trash", {
    title = "Trash",
    when_empty = "The trash is empty",
    actions = {
      open = actions.bring_back,
      delete = actions.purge,
      help = actions.help,
    },
  }),
}
