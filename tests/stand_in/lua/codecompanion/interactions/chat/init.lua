-- A chat: how it is made, what it holds, and how it ends.

local Context = require("codecompanion.interactions.chat.context")
local Tools = require("codecompanion.interactions.chat.tools")
local UI = require("codecompanion.interactions.chat.ui")
local adapters = require("codecompanion.adapters")
local config = require("codecompanion.config")
local fire = require("codecompanion.fire")

local SYSTEM_PROMPT = "system_prompt_from_config"

local Chat = setmetatable({}, { __index = require("codecompanion.interactions.chat.turn") })
Chat.__index = Chat
Chat.MESSAGE_TYPES = { LLM_MESSAGE = "llm_message" }

local open_chats, last = {}, nil

local function map_keys(chat)
  for _, keymap in pairs(config.interactions.chat.keymaps) do
    for mode, keys in pairs(keymap.modes) do
      for _, key in ipairs(type(keys) == "table" and keys or { keys }) do
        vim.keymap.set(mode, key, function()
          keymap.callback(chat)
        end, { buffer = chat.bufnr, desc = keymap.description, nowait = true })
      end
    end
  end
end

function Chat.new(args)
  local self = setmetatable({ opts = args, callbacks = {}, context_items = {}, cycle = 1 }, Chat)
  self.id, self.bufnr = math.random(10000000), vim.api.nvim_create_buf(false, true)
  self.buffer_context, self.hidden, self.title = args.buffer_context, args.hidden or false, args.title
  self.messages, self.adapter = args.messages or {}, adapters.resolve(args.adapter)
  self.settings = adapters.settings(self.adapter, args.settings)
  self.ui, self.context, self.tools = UI.new(self), Context.new(self), Tools.new(self)
  open_chats[self.bufnr] = self
  vim.api.nvim_buf_set_name(self.bufnr, "[CodeCompanion] " .. self.bufnr)

  if not self.hidden then
    Chat.close_last_chat()
    self.ui:open()
    last = self
  end
  self.ui:render(self.messages)
  if not args.stop_context_insertion then
    self.ui:write("user", table.concat(self.buffer_context.lines, "\n"))
  end
  map_keys(self)
  vim.api.nvim_create_autocmd("BufEnter", {
    buffer = self.bufnr,
    callback = function()
      last = self
    end,
  })
  self:set_system_prompt()
  for _, name in ipairs(args.tools ~= "none" and config.interactions.chat.tools.opts.default_tools or {}) do
    self.tools:add(name)
  end
  fire("ChatCreated", self)
  if args.auto_submit then
    self:submit()
  end
  return self
end

function Chat.buf_get_chat(bufnr)
  if bufnr then
    return open_chats[bufnr == 0 and vim.api.nvim_get_current_buf() or bufnr]
  end
  return vim.tbl_map(function(chat)
    return { chat = chat }
  end, vim.tbl_values(open_chats))
end

function Chat.last_chat()
  return last and vim.api.nvim_buf_is_loaded(last.bufnr) and last or nil
end

function Chat.close_last_chat()
  if Chat.last_chat() and last.ui:is_visible() then
    last.ui:hide()
  end
end

function Chat:add_callback(event, callback)
  self.callbacks[event] = vim.list_extend(self.callbacks[event] or {}, { callback })
end

function Chat:dispatch(event, data)
  for _, callback in ipairs(self.callbacks[event] or {}) do
    callback(self, data)
  end
end

function Chat:add_message(data, opts, index)
  opts = opts or {}
  local message = vim.tbl_extend("force", data, {
    opts = { visible = opts.visible ~= false },
    context = opts.context,
    _meta = vim.tbl_extend("force", { cycle = self.cycle }, opts._meta or {}),
  })
  table.insert(self.messages, math.min(index or math.huge, #self.messages + 1), message)
end

function Chat:add_buf_message(data)
  if vim.api.nvim_buf_is_valid(self.bufnr) then
    self.ui:write(data.role, data.content)
  end
end

function Chat:add_context(data, source, id)
  self.context:add({ id = id, source = source })
  data = { role = data.role or "user", content = data.content }
  self:add_message(data, { visible = false, context = { id = id }, _meta = { tag = source } })
end

---@return boolean removed
function Chat:remove_tagged_message(tag)
  local count = #self.messages
  self.messages = vim.tbl_filter(function(message)
    return vim.tbl_get(message, "_meta", "tag") ~= tag
  end, self.messages)
  return #self.messages < count
end

function Chat:put_system_message(tag, content, index)
  self:remove_tagged_message(tag)
  self:add_message({ role = "system", content = content }, { visible = false, _meta = { tag = tag } }, index)
end

function Chat:set_system_prompt()
  self:put_system_message(SYSTEM_PROMPT, config.interactions.chat.opts.system_prompt, 1)
end

function Chat:toggle_system_prompt()
  if not self:remove_tagged_message(SYSTEM_PROMPT) then
    self:set_system_prompt()
  end
end

function Chat:change_adapter(name, opts)
  self.adapter = adapters.resolve(name, opts)
  self.settings = adapters.settings(self.adapter)
  self:set_system_prompt()
end

function Chat:change_model(args)
  self:change_adapter(self.adapter.name, args)
end

function Chat:set_title(title)
  self.title = title
  pcall(vim.api.nvim_buf_set_name, self.bufnr, title)
end

function Chat.update_metadata() end

function Chat:clear()
  self.cycle, self.messages, self.context_items = 1, {}, {}
  self.tool_registry = { schemas = {}, in_use = {}, groups = {}, flags = {} }
  self.ui:render(self.messages)
  self:set_system_prompt()
  fire("ChatCleared", self)
end

function Chat:close()
  self:stop()
  self:dispatch("on_closed")
  fire("ChatClosed", self)
  open_chats[self.bufnr] = nil
  vim.api.nvim_buf_delete(self.bufnr, { force = true })
end

return Chat
