-- v20's split layout: the prompt is typed in a second buffer, and the chat's own stays locked. The real host still
-- reads a prompt from the end of its buffer, so one is put there as it is sent.

local set_lines = require("later_host.drawing").set_lines

local M = {}

local Input = {}

---@return string[] block The list of context at the top, with the blank line below it.
---@return string[] rest
function Input:parts()
  local lines, count = vim.api.nvim_buf_get_lines(self.bufnr, 0, -1, false), 0
  while lines[1] == "> Context:" and vim.startswith(lines[count + 1] or "", ">") do
    count = count + 1
  end
  count = count > 0 and lines[count + 1] == "" and count + 1 or count
  return vim.list_slice(lines, 1, count), vim.list_slice(lines, count + 1)
end

function Input:get_prompt()
  return vim.trim(table.concat(select(2, self:parts()), "\n"))
end

function Input:set(text)
  vim.api.nvim_buf_set_lines(self.bufnr, #self:parts(), -1, false, vim.split(text, "\n"))
end

---@return string[] ids
function Input:listed()
  return vim
    .iter((self:parts()))
    :map(function(line)
      return line:match("^> %- (.*)")
    end)
    :totable()
end

function Input:list(ids)
  local block, prompt = { ids[1] and "> Context:" }, self:get_prompt()
  for _, id in ipairs(ids) do
    table.insert(block, "> - " .. id)
  end
  vim.list_extend(block, { ids[1] and "" })
  vim.api.nvim_buf_set_lines(self.bufnr, 0, -1, false, vim.list_extend(block, vim.split(prompt, "\n")))
end

---Has the context listed in the input, and nowhere in the chat's buffer.
local function list_context_in(input, chat)
  local context, add = chat.context, chat.context.add
  function context.render()
    local ids = vim.iter(chat.context_items):map(function(item)
      return item.opts.visible ~= false and item.id or nil
    end)
    input:list(ids:totable())
  end
  function context.add(_, item)
    local count, is_visible = #chat.context_items, vim.tbl_get(item, "opts", "visible") ~= false
    item.opts = vim.tbl_extend("force", item.opts or {}, { visible = false })
    add(context, item)
    item.opts.visible = is_visible
    if is_visible and #chat.context_items > count then
      input:list(vim.list_extend(input:listed(), { item.id }))
    end
  end
  function context.get_from_chat()
    return input:listed()
  end
  context.render()
end

---Takes the section for the next prompt out of the chat's buffer, and locks that.
local function end_without_prompt(chat)
  local lines = vim.api.nvim_buf_get_lines(chat.bufnr, 0, -1, false)
  local header = vim.iter(lines):enumerate():fold(0, function(found, number, line)
    return line == "## Me" and number or found
  end)
  set_lines(chat.bufnr, math.max(header - 2, 1), -1, false, {})
  chat.header_line = vim.api.nvim_buf_line_count(chat.bufnr)
  chat.ui:lock_buf()
end

local function add_input(chat)
  local input = setmetatable({ bufnr = vim.api.nvim_create_buf(false, true) }, { __index = Input })
  vim.api.nvim_buf_set_name(input.bufnr, ("[CodeCompanion] %d input"):format(chat.bufnr))
  vim.bo[input.bufnr].filetype = "codecompanion_chat_input"
  chat.ui.input = input
  chat.prompt = {
    add = function(_, args)
      input:set(vim.trim(input:get_prompt() .. "\n" .. args.content))
    end,
  }
  list_context_in(input, chat)
  end_without_prompt(chat)
  local keymaps = require("codecompanion.config").interactions.chat.keymaps
  local callbacks = require("codecompanion.interactions.chat.keymaps")
  require("codecompanion.utils.keymaps")
    .new({ bufnr = input.bufnr, callbacks = callbacks, data = chat, keymaps = keymaps })
    :set()
  if chat.ui:is_visible() then
    vim.api.nvim_open_win(input.bufnr, true, { split = "below", win = chat.ui.winnr, height = 5 })
  end
end

local function write_prompt(chat)
  local lines = vim.list_extend({ "", "## Me", "" }, vim.split(chat.ui.input:get_prompt(), "\n"))
  chat.header_line = vim.api.nvim_buf_line_count(chat.bufnr) + 2
  set_lines(chat.bufnr, -1, -1, false, lines)
  chat.ui.input:set("")
end

function M.install(Chat)
  local original = vim.tbl_extend("force", Chat, {})
  function Chat:dispatch(event, ...)
    if event == "on_created" then
      add_input(self)
    elseif event == "on_completed" then
      end_without_prompt(self)
    end
    return original.dispatch(self, event, ...)
  end
  function Chat:submit(opts)
    if opts and (opts.auto_submit or opts.regenerate) then
      return original.submit(self, opts)
    elseif self.current_request then
      self:btw(self.ui.input:get_prompt())
      return self.ui.input:set("")
    end
    write_prompt(self)
    return original.submit(self, opts)
  end
  function Chat:close()
    original.close(self)
    vim.api.nvim_buf_delete(self.ui.input.bufnr, { force = true })
  end
  function Chat.buf_get_chat(bufnr)
    bufnr = bufnr == 0 and vim.api.nvim_get_current_buf() or bufnr
    local owner = bufnr and vim.fn.bufname(bufnr):match("^%[CodeCompanion%] (%d+) input$")
    return original.buf_get_chat(tonumber(owner) or bufnr)
  end
  vim.api.nvim_create_autocmd("User", {
    pattern = "CodeCompanionChatHidden",
    callback = function(event)
      local input = Chat.buf_get_chat(event.data.bufnr).ui.input
      pcall(vim.api.nvim_win_close, vim.fn.bufwinid(input.bufnr), true)
    end,
  })
end

return M
