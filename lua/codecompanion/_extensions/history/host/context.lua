-- Saves and restores context items. Buffers are stored by path, since their numbers mean nothing in another process.
local chats = require("codecompanion._extensions.history.host.chats")
local input = require("codecompanion._extensions.history.host.compat.input")
local names = require("codecompanion._extensions.history.host.compat.names")
local watchers = require("codecompanion._extensions.history.host.compat.watchers")

local M = {}

---@param chat CCH.Chat
---@return integer? line of the header of the prompt that is being typed; nil if that has a buffer of its own
local function prompt_header(chat)
  local from = math.max(chat.header_line - 1, 1)
  local number = vim.iter(ipairs(vim.api.nvim_buf_get_lines(chat.bufnr, from - 1, -1, false))):find(function(_, line)
    return chats.is_user_header(line)
  end)
  return number and not input.buffer(chat) and from + number - 1 or nil
end

---Which items the user has deleted from the list above the prompt. The host drops them when that is sent.
---@param chat CCH.Chat
---@return table<string, true> ids
local function struck_out(chat)
  local header, listed, ids = input.buffer(chat) and 0 or prompt_header(chat), {}, {}
  if not header then
    return ids
  end
  for _, line in ipairs(vim.api.nvim_buf_get_lines(input.buffer(chat) or chat.bufnr, header, -1, false)) do
    listed[line:match("^> %- (.*%S)") or ""] = true
  end
  -- Match by substring too, since an icon may precede an id.
  local text = table.concat(vim.tbl_keys(listed), "\n")
  for _, item in ipairs(chat.context_items) do
    local is_listed = listed[item.id] or text:find(item.id, 1, true) or vim.tbl_get(item, "opts", "visible") == false
    ids[item.id] = not is_listed or nil
  end
  return ids
end

---The ids of deleted items, cached for when the terminal closes and the buffer can no longer be read.
---@param chat CCH.Chat
---@param state CCH.HostState
---@return table<string, true> ids
function M.struck_out(chat, state)
  if chat.current_request or state.screen and state.screen.is_live or not (chat.context_items or {})[1] then
    state.struck_out = nil
  elseif vim.api.nvim_buf_is_loaded(input.buffer(chat) or chat.bufnr) then
    state.struck_out = struck_out(chat)
  end
  return state.struck_out or {}
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@return table part the items, and what the LLM last saw of each that is watched
function M.capture(chat, state)
  local items, watched = {}, {}
  local earlier = vim.tbl_get(state.parts.context or {}, "history", "watched")
  state.buffer_names = state.buffer_names or setmetatable({}, { __mode = "k" })
  local is_struck_out = M.struck_out(chat, state)
  for _, item in ipairs(chat.context_items or chat.refs or {}) do
    local copy = vim.tbl_extend("force", item, { opts = vim.tbl_extend("force", item.opts or {}, {}) })
    -- A tool's config holds functions, and may hold its keys. The host looks it up again by name.
    copy.opts.config = nil
    copy.struck_out = is_struck_out[item.id]
    if type(item.bufnr) == "number" then
      if vim.api.nvim_buf_is_valid(item.bufnr) then
        state.buffer_names[item] = vim.api.nvim_buf_get_name(item.bufnr)
      end
      copy.buffer_name = state.buffer_names[item]
    end
    if copy.opts.sync_diff then
      -- Fall back to the stored content, since this host may be unable to watch what another version did.
      watched[item.id] = watchers.last_seen(chat, item) or type(earlier) == "table" and earlier[item.id] or nil
    end
    table.insert(items, copy)
  end
  return { context_items = items, history = { watched = next(watched) and watched } }
end

---The path of an item's file. The original plugin stored no buffer name, but the item's message or id has the path.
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

---@param item table
---@param stored table
local function reattach(item, stored)
  local opts, had_buffer = item.opts, item.bufnr ~= nil
  local path = path_of(item, stored)
  local source = names.source(item.source)
  item.bufnr, item.buffer_name, item.source = nil, nil, source or item.source
  opts.sync_all = opts.sync_all and source ~= nil
  -- The file is gone: stop syncing it. Its last content stays in the messages.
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
    -- A user's autocommand may throw even though the buffer was loaded.
    pcall(vim.fn.bufload, item.bufnr)
    vim.bo[item.bufnr].buflisted = true
  end
end

---@param chat CCH.Chat
---@param stored table
function M.restore(chat, stored)
  local listed, failure = {}, nil
  chat.context_items = {}
  for _, item in ipairs(type(stored.context_items) == "table" and stored.context_items or {}) do
    -- The original could list an item twice.
    if type(item) == "table" and type(item.id) == "string" and not listed[item.id] then
      listed[item.id] = true
      table.insert(chat.context_items, item)
      if item.bufnr or item.path or item.opts.sync_all or item.opts.sync_diff then
        -- Go on after an error, or later items would keep buffer numbers that now mean other files.
        local ok, err = pcall(reattach, item, stored)
        item.bufnr, failure = ok and item.bufnr or nil, failure or err
      end
    end
  end
  return failure and error(failure, 0)
end

---@param chat CCH.Chat
---@param stored table
function M.watch(chat, stored)
  for _, item in ipairs(chat.context_items) do
    if item.opts.sync_diff and (item.bufnr or item.path) then
      local seen = vim.tbl_get(stored.history, "watched", item.id)
      item.opts.sync_diff = watchers.watch(chat, item, (type(seen) == "string" or vim.islist(seen)) and seen or nil)
    end
  end
end

---Rewrites the paths of attachments under the folder `old` to be under `new`.
---@param chat CCH.Chat
---@param old string
---@param new string
function M.move(chat, old, new)
  local attached = vim.tbl_map(function(message)
    return message.context or {}
  end, chat.messages)
  for _, item in ipairs(vim.list_extend(attached, chat.context_items)) do
    local rest = type(item.path) == "string"
      and vim.fn.isabsolutepath(item.path) == 1
      and vim.fs.relpath(old, item.path)
    item.path = rest and vim.fs.joinpath(new, rest) or item.path
  end
end

---@param chat CCH.Chat
function M.draw(chat)
  -- The host takes an item that is not listed above the prompt as removed, and drops its messages.
  local check, items = chat.check_context, chat.context_items
  chat.check_context = function() end
  chat.context_items = vim.tbl_filter(function(item)
    return not item.struck_out
  end, items)
  local ok, err = pcall(chat.context.render, chat.context)
  chat.check_context, chat.context_items = check, items
  return not ok and error(err, 0)
end

---@param chat CCH.Chat
---@param id string
---@param content string
---@param kind "summary"|"past_chat"
---@return boolean is_new
function M.add(chat, id, content, kind)
  if not chat.current_request and struck_out(chat)[id] then
    chat.messages = vim.tbl_filter(function(message)
      return (message.context or {}).id ~= id
    end, chat.messages)
    chat.context_items = vim.tbl_filter(function(item)
      return item.id ~= id
    end, chat.context_items)
  end
  for _, message in ipairs(chat.messages) do
    if message.context and message.context.id == id then
      return false
    end
  end
  -- Does what the host's `add_context` does, whose arguments differ between versions.
  chat.context:add({ source = kind, id = id })
  local header = vim.bo[chat.bufnr].modifiable and struck_out(chat)[id] and prompt_header(chat)
  -- The host mistakes a heading in the draft for a role header and then lists nothing, so we add the line.
  if header then
    local has_list = vim.fn.getbufoneline(chat.bufnr, header + 2) == "> Context:"
    local lines = has_list and { "> - " .. id } or { "", "> Context:", "> - " .. id }
    local row = has_list and header + 2 or header
    vim.api.nvim_buf_set_lines(chat.bufnr, row, row, false, lines)
  end
  local opts = { visible = false, context = { id = id }, _meta = { tag = kind } }
  chat:add_message({ role = "user", content = content }, opts)
  return true
end

return M
