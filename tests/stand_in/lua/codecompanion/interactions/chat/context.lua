-- Context items: their list in the buffer, images, and buffers that are sent again when they change.

local Context = {}
Context.__index = Context

local function lines_of(bufnr)
  return vim.api.nvim_buf_get_lines(bufnr, 0, -1, false)
end

local function joined(lines)
  return table.concat(lines, "\n") .. "\n"
end

function Context.new(chat)
  chat.buffer_diffs = {
    buffers = {},
    sync = function(self, bufnr)
      self.buffers[bufnr] = self.buffers[bufnr] or { last_sent = lines_of(bufnr) }
    end,
  }
  return setmetatable({ chat = chat }, Context)
end

function Context:list(items)
  local lines, row = {}, self.chat.header_line + 1
  for _, item in ipairs(items) do
    if item.opts.visible ~= false then
      table.insert(lines, "> - " .. item.id)
    end
  end
  if vim.fn.getbufoneline(self.chat.bufnr, row + 1) == "> Context:" then
    self.chat.ui:set_lines(row + 1, row + 1, lines)
  elseif lines[1] then
    self.chat.ui:set_lines(row, row, vim.iter({ "> Context:", lines, "" }):flatten():totable())
  end
end

function Context:render()
  self:list(self.chat.context_items)
end

function Context:add(item)
  item.opts = vim.tbl_extend("keep", item.opts or {}, { visible = true, sync_all = false, sync_diff = false })
  for _, existing in ipairs(self.chat.context_items) do
    if existing.id == item.id then
      return
    end
  end
  table.insert(self.chat.context_items, item)
  self:list({ item })
end

---Like the host, it forgets an item that is no longer listed above the prompt, with its messages and its tool.
function Context:drop_unlisted()
  local chat, dropped = self.chat, {}
  local _, listed = chat.ui:prompt()
  chat.context_items = vim.tbl_filter(function(item)
    dropped[item.id] = item.opts.visible ~= false and not listed[item.id]
    if dropped[item.id] then
      chat.tool_registry.schemas[item.id] = nil
    end
    return not dropped[item.id]
  end, chat.context_items)
  chat.messages = vim.tbl_filter(function(message)
    return not (message.context and dropped[message.context.id])
  end, chat.messages)
end

function Context:attach(item, text)
  local path = vim.api.nvim_buf_get_name(item.bufnr)
  local content = ('<attachment filepath="%s" buffer_number="%d">\n%s</attachment>'):format(path, item.bufnr, text)
  self.chat:add_message(
    { role = "user", content = content },
    { visible = false, context = { id = item.id, path = path } }
  )
end

---Like the host, it trusts each item's buffer number.
function Context:send_synced_buffers()
  for _, item in ipairs(self.chat.context_items) do
    local watched = item.opts.sync_diff and self.chat.buffer_diffs.buffers[item.bufnr]
    if item.opts.sync_all then
      require(item.source)(self, item)
    elseif watched and not vim.deep_equal(watched.last_sent, lines_of(item.bufnr)) then
      self:attach(item, (vim.text.diff or vim.diff)(joined(watched.last_sent), joined(lines_of(item.bufnr))))
      watched.last_sent = lines_of(item.bufnr)
    end
  end
end

function Context:add_buffer(sync)
  local bufnr = self.chat.buffer_context.bufnr
  local name = vim.fn.fnamemodify(vim.api.nvim_buf_get_name(bufnr), ":.")
  local opts = { sync_all = sync == "all", sync_diff = sync ~= "all" }
  local item = { id = "<buf>" .. name .. "</buf>", bufnr = bufnr, params = sync, opts = opts }
  item.source = "codecompanion.interactions.shared.editor_context.buffer"
  self:attach(item, joined(lines_of(bufnr)))
  self:add(item)
  self.chat.buffer_diffs:sync(bufnr)
  return "file `" .. name .. "`"
end

function Context:add_image(path)
  local id = "<image>" .. path .. "</image>"
  self.chat:add_message(
    { role = "user", content = vim.base64.encode(vim.fn.readblob(path)) },
    { visible = false, context = { id = id, path = path, mimetype = "image/png" }, _meta = { tag = "image" } }
  )
  self:add({ id = id, path = path })
  return "image"
end

---Attaches what the prompt refers to, and returns the prompt as the LLM gets it.
function Context:expand(prompt)
  prompt = prompt:gsub("#{buffer}{?(%a*)}?", function(sync)
    return self:add_buffer(sync)
  end)
  return (prompt:gsub("%[Image%]%((.-)%)", function(path)
    return self:add_image(path)
  end))
end

return Context
