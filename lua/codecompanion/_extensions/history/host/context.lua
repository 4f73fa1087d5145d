-- Context items across a restart. A buffer's number means nothing in another process, so buffers go by path.
local M = {}

---The host requires an item's `source` to send it again, and has kept those modules in a new place in each of
---v17, v18 and v19.
local SOURCE_FOLDERS = {
  { "interactions.shared.editor_context.", "interactions.chat.variables.", "strategies.chat.variables." },
  {
    "interactions.shared.slash_commands.",
    "interactions.chat.slash_commands.builtin.",
    "strategies.chat.slash_commands.",
  },
}

---@param source any
---@return string? module where this host keeps it
local function current_source(source)
  local folder, name = tostring(source):match("^codecompanion%.(.*%.)([%w_]+)$")
  local folders = vim.iter(SOURCE_FOLDERS):find(function(alike)
    return vim.list_contains(alike, folder)
  end)
  for _, other in ipairs(folders or {}) do
    if pcall(require, "codecompanion." .. other .. name) then
      return "codecompanion." .. other .. name
    end
  end
  return not folders and source or nil
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@return table[] items
---@return table<string, string[]>? watched what the LLM last saw of each watched buffer, by item id
function M.capture(chat, state)
  local items, watched = {}, nil
  state.buffer_names = state.buffer_names or setmetatable({}, { __mode = "k" })
  for _, item in ipairs(chat.context_items or chat.refs or {}) do
    local copy = vim.tbl_extend("force", item, { opts = vim.tbl_extend("force", item.opts or {}, {}) })
    -- A tool's config holds functions, and may hold its keys. The host looks it up again by name.
    copy.opts.config = nil
    if type(item.bufnr) == "number" then
      if vim.api.nvim_buf_is_valid(item.bufnr) then
        state.buffer_names[item] = vim.api.nvim_buf_get_name(item.bufnr)
      end
      copy.buffer_name = state.buffer_names[item]
      local seen = copy.opts.sync_diff and vim.tbl_get(chat, "buffer_diffs", "buffers", item.bufnr, "last_sent")
      if seen then
        watched = watched or {}
        watched[item.id] = seen
      end
    end
    table.insert(items, copy)
  end
  return items, watched
end

---The original recorded no name for a buffer, but its message or its id has the path.
---@param item table
---@param stored table
---@return string?
local function path_of(item, stored)
  local path = item.buffer_name or item.path
  for _, message in ipairs(stored.messages) do
    if not path and type(message.context) == "table" and message.context.id == item.id then
      path = message.context.path
    end
  end
  path = path or item.id:match("^<buf>(.+)</buf>$")
  if type(path) ~= "string" or path == "" then
    return nil
  end
  local is_absolute = vim.fn.isabsolutepath(path) == 1
  return is_absolute and path or stored.cwd and vim.fs.joinpath(stored.cwd, path)
end

---@param chat CCH.Chat
---@param item table
---@param stored table
local function reattach(chat, item, stored)
  local opts, had_buffer = item.opts, item.bufnr ~= nil
  local path = path_of(item, stored)
  local source = current_source(item.source)
  item.bufnr, item.buffer_name, item.source = nil, nil, source or item.source
  opts.sync_all = opts.sync_all and source ~= nil
  -- Its last content is in the messages, and stays there.
  if not path or vim.fn.filereadable(path) == 0 then
    opts.sync_all, opts.sync_diff = false, false
    return
  end
  -- From another directory, a relative path would lead to another file.
  item.path = item.path and stored.cwd ~= vim.fn.getcwd() and path or item.path
  if not had_buffer then
    return
  end
  item.bufnr = vim.fn.bufadd(path)
  if opts.sync_all or opts.sync_diff then
    -- An autocommand of the user's may fail, with the buffer loaded all the same.
    pcall(vim.fn.bufload, item.bufnr)
    vim.bo[item.bufnr].buflisted = true
  end
  if opts.sync_diff then
    chat.buffer_diffs:sync(item.bufnr)
    local seen = vim.tbl_get(stored, "history", "watched", item.id)
    if vim.islist(seen) then
      -- What has changed while the chat was closed goes out with the next prompt.
      local tracked = chat.buffer_diffs.buffers[item.bufnr]
      tracked.last_sent, tracked.changedtick = seen, -1
    end
  end
end

---@param chat CCH.Chat
---@param stored table
function M.restore(chat, stored)
  local listed = {}
  chat.context_items = {}
  for _, item in ipairs(type(stored.context_items) == "table" and stored.context_items or {}) do
    -- The original could list an item twice.
    if type(item) == "table" and type(item.id) == "string" and not listed[item.id] then
      listed[item.id] = true
      table.insert(chat.context_items, item)
      if item.bufnr or item.path or item.opts.sync_all or item.opts.sync_diff then
        reattach(chat, item, stored)
      end
    end
  end
  chat.context:render()
end

return M
