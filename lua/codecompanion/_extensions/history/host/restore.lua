-- Opens a stored chat so that its next request is the one that it would have sent had it never closed.
local adapters = require("codecompanion._extensions.history.host.adapters")
local chats = require("codecompanion._extensions.history.host.chats")
local compat = require("codecompanion._extensions.history.host.compat")
local context = require("codecompanion._extensions.history.host.context")
local tools = require("codecompanion._extensions.history.host.tools")

local M = {}

local NO_RESULT = "The chat was closed before this tool call finished."

---What `Chat.new` draws. It takes a last visible message for the unsent prompt, so an empty one ends the list.
---@param shown { role: string, content: string }[]
---@return table[]
local function display(shown)
  local sections = {}
  for _, message in ipairs(shown) do
    -- The host puts no blank line between two messages of one speaker.
    if #sections == 0 or sections[#sections].role ~= message.role then
      table.insert(sections, { role = message.role, parts = {} })
    end
    table.insert(sections[#sections].parts, message.content)
  end
  for _, section in ipairs(sections) do
    section.content, section.parts = table.concat(section.parts, "\n\n"), nil
  end
  return vim.list_extend(sections, { { role = "user", content = "" } })
end

---Where the user is working: never a chat buffer, whose text `#{buffer}` would then send.
---@return table
local function current_context()
  local bufnr = vim.api.nvim_get_current_buf()
  local chat = chats.get(bufnr)
  return chat and chat.buffer_context or require("codecompanion.utils.context").get(bufnr)
end

---@param chat CCH.Chat
---@param plan CCH.RestorePlan
local function restore_messages(chat, plan)
  local messages, cycle = plan.chat.messages, tonumber(plan.chat.cycle) or 1
  for _, message in ipairs(messages) do
    message._meta = type(message._meta) == "table" and message._meta or {}
    -- A chat saved in mid-turn has not counted that turn yet.
    if message.role == "user" and vim.tbl_get(message, "opts", "visible") ~= false then
      cycle = math.max(cycle, (tonumber(message._meta.cycle) or 0) + 1)
    end
  end
  for open in vim.iter(plan.unanswered):rev() do
    local result = tools.result(chat, open.call, NO_RESULT)
    result.opts, result._meta = { visible = false }, { cycle = cycle - 1 }
    table.insert(messages, open.after + 1, result)
  end
  -- This also undoes whatever the host has just done about the system prompt.
  chat.messages, chat.cycle, chat.opts.messages = messages, cycle, nil
end

---@param chat CCH.Chat
---@param draft string
local function restore_draft(chat, draft)
  vim.api.nvim_buf_set_lines(chat.bufnr, -2, -1, false, vim.split(draft, "\n", { plain = true }))
end

---@param plan CCH.RestorePlan
---@param buffer_context? table
---@return CCH.Chat
---@return CCH.HostState
function M.open(plan, buffer_context)
  local stored, state = plan.chat, {}
  stored.history = type(stored.history) == "table" and stored.history or {}
  stored.cwd = type(stored.cwd) == "string" and stored.cwd or nil
  local extras, adapter, settings = stored.history, adapters.resolve(stored)
  -- The chat's own tools and context are in its messages; the defaults would be added a second time.
  local chat = compat.new_bare_chat({
    buffer_context = buffer_context or current_context(),
    messages = display(plan.shown),
    adapter = adapter,
    settings = settings,
    stop_context_insertion = true,
    save_id = stored.save_id,
    cwd = stored.cwd,
    title_refresh_count = tonumber(stored.title_refresh_count),
    history_meta = extras.meta,
  })

  restore_messages(chat, plan)
  for _, name in ipairs(settings and extras.unset_settings or {}) do
    chat.settings[name] = nil
  end
  context.restore(chat, stored)
  tools.restore(chat, stored)
  if type(extras.draft) == "string" then
    restore_draft(chat, extras.draft)
  end
  if not adapter or adapter.type == "acp" then
    require("codecompanion._extensions.history.host.acp").resume(chat, state, stored, adapter ~= nil)
  end
  if not adapter then
    adapters.await_choice(chat, state, stored)
  end
  chat:update_metadata()
  for _, window in ipairs(vim.fn.win_findbuf(chat.bufnr)) do
    vim.api.nvim_win_set_cursor(window, { vim.api.nvim_buf_line_count(chat.bufnr), vim.v.maxcol - 1 })
  end
  return chat, state
end

return M
