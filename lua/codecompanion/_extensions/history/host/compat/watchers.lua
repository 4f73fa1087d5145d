-- How the host remembers what the LLM last saw of an attachment, to send only the changes. Up to v19.22 that is
-- `buffer_diffs`, with lines by buffer; later it is `watchers`, with text by item, and for files too.
local M = {}

---@alias CCH.Seen string|string[]

---@param chat CCH.Chat
---@param item table
---@return CCH.Seen?
function M.last_seen(chat, item)
  return vim.tbl_get(chat, "watchers", "watchers", item.id, "last_content")
    or item.bufnr and vim.tbl_get(chat, "buffer_diffs", "buffers", item.bufnr, "last_sent")
end

---Starts watching a context item. Any change since `seen` is sent with the next prompt.
---@param chat CCH.Chat
---@param item table with a `bufnr` or a `path`
---@param seen CCH.Seen?
---@return boolean is_possible false if the host cannot read it
function M.watch(chat, item, seen)
  local watchers = chat.watchers
  if not watchers then
    -- This host cannot watch files. Returning true keeps the item's `sync_diff` for a host that can.
    if item.bufnr then
      chat.buffer_diffs:sync(item.bufnr)
      local tracked = chat.buffer_diffs.buffers[item.bufnr]
      tracked.last_sent = type(seen) == "string" and vim.split(seen, "\n", { plain = true })
        or seen
        or tracked.last_sent
      tracked.changedtick = -1
    end
    return true
  end
  local sync = item.bufnr and watchers.sync_buffer or watchers.sync_file
  if not sync(watchers, { id = item.id, bufnr = item.bufnr, path = item.path }) then
    return false
  end
  local watcher = vim.tbl_get(watchers, "watchers", item.id)
  if watcher and seen then
    watcher.last_content = type(seen) == "table" and table.concat(seen, "\n") or seen
    watcher.changedtick, watcher.mtime = watcher.changedtick and -1, watcher.mtime and { sec = -1, nsec = 0 }
  end
  return true
end

return M
