-- What the browser's keys do. The functions called here report their own failures.
local config = require("codecompanion._extensions.history.config")
local help = require("codecompanion._extensions.history.browser.help")
local normal_mode = require("codecompanion._extensions.history.browser.normal_mode")
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")
local utils = require("codecompanion._extensions.history.utils")

---@class CCH.Browser.Action
---@field description string
---@field takes "nothing"|"one"|"several" which entries it needs: "several" are the marked ones, if any are
---@field run fun(controller: CCH.Browser.Controller, entries: CCH.Browser.Entry[])

local M = {}

-- These two bring in all of saving, which the browser needs only when it changes a chat.
local function operations()
  return require("codecompanion._extensions.history.chats.operations")
end

local function trash()
  return require("codecompanion._extensions.history.chats.trash")
end

local TITLE_CHARS = 40

---The undo stack: the ids that each delete removed, newest last. It outlives the picker.
---@type table<string, string[][]>
local deleted = { chats = {}, summaries = {} }

---@param title string
---@param chars integer
---@return string
function M.quoted(title, chars)
  local shown = vim.fn.strcharpart(title, 0, chars)
  return ('"%s%s"'):format(shown:gsub("%c", " "), shown == title and "" or "…")
end

---@param entries CCH.Browser.Entry[]
---@param plural string
---@return string
local function describe(entries, plural)
  if #entries > 1 then
    return ("%d %s"):format(#entries, plural)
  end
  return M.quoted(entries[1].title, TITLE_CHARS)
end

---A summary keeps its chat's title, which is often the very prompt that the user wants gone.
---@param purged CCH.Browser.Entry[] chats that have just been deleted for good
local function offer_to_purge_summaries(purged)
  local left = vim.tbl_filter(function(entry)
    return service.wait(service.store().leaves_summary(entry.save_id))
  end, purged)
  local question = #left == 1 and "The summary of %s keeps its title. Delete that for good too?"
    or "The summaries of %s keep their titles. Delete those for good too?"
  if #left > 0 and notify.confirm(question:format(describe(left, "chats"))) then
    for _, entry in ipairs(left) do
      trash().purge_summaries(entry.save_id)
    end
  end
end

---@param collection "chats"|"summaries"
---@return CCH.Browser.Action
local function delete_from(collection)
  return {
    description = "Delete",
    takes = "several",
    run = function(controller, entries)
      local for_good = config.options.trash_days == 0
      if not notify.confirm(("Delete %s%s?"):format(describe(entries, collection), for_good and " for good" or "")) then
        return
      end
      local ids, delete = {}, collection == "chats" and trash().delete_chat or trash().delete_summary
      for _, entry in ipairs(entries) do
        local is_deleted, err = delete(entry.save_id)
        if is_deleted or err == service.SLOW then
          table.insert(ids, entry.save_id)
        end
      end
      if #ids > 0 and not for_good then
        table.insert(deleted[collection], ids)
      elseif for_good and collection == "chats" then
        offer_to_purge_summaries(entries)
      end
      controller:clear_marks()
      controller:reload()
    end,
  }
end

---@param collection "chats"|"summaries"
---@return CCH.Browser.Action
local function undo_in(collection)
  return {
    description = "Undo the last delete",
    takes = "nothing",
    run = function(controller)
      local ids = table.remove(deleted[collection])
      if not ids then
        return notify.info("Nothing to undo")
      end
      for _, id in ipairs(ids) do
        trash().undelete(collection, id)
      end
      controller:reload()
    end,
  }
end

M.delete_chats = delete_from("chats")
M.delete_summaries = delete_from("summaries")
M.undelete_chats = undo_in("chats")
M.undelete_summaries = undo_in("summaries")

---An action that closes the picker first.
---@param description string
---@param takes "one"|"several"
---@param run fun(entries: CCH.Browser.Entry[])
---@return CCH.Browser.Action
function M.after_closing(description, takes, run)
  return {
    description = description,
    takes = takes,
    run = function(controller, entries)
      controller:close()
      normal_mode.run(function()
        run(entries)
      end)
    end,
  }
end

M.attach_chats = M.after_closing("Attach to the current chat", "several", function(entries)
  require("codecompanion._extensions.history.chats.reuse").attach(vim.tbl_map(function(entry)
    return { id = entry.save_id, query = entry.query }
  end, entries))
end)

M.attach_summaries = M.after_closing("Add to the chat", "several", function(entries)
  for _, entry in ipairs(entries) do
    require("codecompanion._extensions.history.llm.summaries").attach(entry.save_id)
  end
end)

M.edit = M.after_closing("Edit the prompt, in a fork", "one", function(entries)
  operations().fork(entries[1].save_id, entries[1].message_index, true)
end)

M.rename = {
  description = "Rename",
  takes = "one",
  run = function(controller, entries)
    local entry = entries[1]
    controller:ask(entry, { prompt = "Rename to: ", default = entry.title }, function(title)
      operations().rename(entry.save_id, title)
      controller:reload()
    end)
  end,
}

M.duplicate = {
  description = "Duplicate",
  takes = "one",
  run = function(controller, entries)
    local entry = entries[1]
    controller:ask(entry, { prompt = "Duplicate as: ", default = entry.title .. " (1)" }, function(title)
      controller:reload((operations().duplicate(entry.save_id, title)))
    end)
  end,
}

M.pin = {
  description = "Pin or unpin",
  takes = "one",
  run = function(controller, entries)
    operations().pin(entries[1].save_id, not entries[1].pinned)
    controller:reload()
  end,
}

M.fork = {
  description = "Fork, up to the match",
  takes = "one",
  run = function(controller, entries)
    local fork = operations().fork(entries[1].save_id, entries[1].message_index)
    if fork then
      notify.info("Forked " .. describe(entries, "chats"))
      controller:reload(fork)
    end
  end,
}

M.merge = {
  description = "Merge the marked into one",
  takes = "several",
  run = function(controller, entries)
    if #entries < 2 then
      return notify.info("Mark the chats to merge with <Tab> first")
    end
    local ids = vim.tbl_map(function(entry)
      return entry.save_id
    end, entries)
    operations().merge(ids, nil, function(merged)
      notify.info("Merged " .. describe(entries, "chats"))
      controller:clear_marks()
      controller:reload(merged)
    end)
  end,
}

M.export = {
  description = "Export",
  takes = "several",
  run = function(controller, entries)
    local transfer = require("codecompanion._extensions.history.chats.transfer")
    local ids = vim.tbl_map(function(entry)
      return entry.save_id
    end, entries)
    transfer.ask_where(function(question, on_answer)
      controller:ask(entries[1], question, on_answer)
    end, function(opts)
      transfer.export_command(ids, opts)
    end)
  end,
}

M.scope = {
  description = "This project or all",
  takes = "nothing",
  run = function(controller)
    local listing = controller.listing
    listing.project_root = not listing.project_root and utils.find_project_root() or nil
    controller:reload()
  end,
}

M.undelete = {
  description = "Bring back",
  takes = "several",
  run = function(controller, entries)
    local back = vim.tbl_filter(function(entry)
      return trash().undelete_item(entry.name) and true or false
    end, entries)
    if #back > 0 then
      notify.info("Brought back " .. describe(back, "items"))
    end
    controller:clear_marks()
    controller:reload()
  end,
}

M.purge = {
  description = "Delete for good",
  takes = "several",
  run = function(controller, entries)
    if not notify.confirm(("Delete %s for good?"):format(describe(entries, "items"))) then
      return
    end
    offer_to_purge_summaries(vim.tbl_filter(function(entry)
      local was_chat = service.call(service.store().purge(entry.name))
      return was_chat == true
    end, entries))
    controller:clear_marks()
    controller:reload()
  end,
}

M.help = {
  description = "Show these keys",
  takes = "nothing",
  run = function(controller)
    help.toggle(controller:keyed_actions(), controller.tab.has_filters)
  end,
}

return M
