-- Opens a stored chat so that its next request is the one that it would have sent had it never closed. Only the
-- messages and the adapter are essential: each later step may fail alone.
local adapters = require("codecompanion._extensions.history.host.adapters")
local calls = require("codecompanion._extensions.history.host.compat.calls")
local capture = require("codecompanion._extensions.history.host.capture")
local chats = require("codecompanion._extensions.history.host.chats")
local context = require("codecompanion._extensions.history.host.context")
local drafts = require("codecompanion._extensions.history.host.drafts")
local input = require("codecompanion._extensions.history.host.compat.input")
local names = require("codecompanion._extensions.history.host.compat.names")
local notify = require("codecompanion._extensions.history.notify")
local other_provider = require("codecompanion._extensions.history.host.other_provider")
local tool_lines = require("codecompanion._extensions.history.host.compat.tool_lines")
local tools = require("codecompanion._extensions.history.host.tools")

local M = {}

local NO_RESULT = "The chat was closed before this tool call finished."

M.tool_style = tool_lines.style

---What `Chat.new` draws. It takes a last visible message for the unsent prompt, so an empty one ends the list.
---@param shown CCH.Shown[]
---@return table[]
local function display(shown)
  local sections = {}
  for _, piece in ipairs(shown) do
    -- The host puts no blank line between two messages of one speaker.
    if #sections == 0 or sections[#sections].role ~= piece.role then
      table.insert(sections, { role = piece.role, parts = {} })
    end
    table.insert(sections[#sections].parts, piece.content or tool_lines.text(piece))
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

---Makes a chat, or leaves nothing of one.
---@param args table for `Chat.new`
---@param shown CCH.Shown[]
---@return CCH.Chat? chat
---@return string? cause
local function create(args, shown)
  local newest = vim.fn.bufnr("$")
  local ok, result = pcall(chats.with_spare_window, function()
    return calls.new_bare_chat(vim.tbl_extend("error", args, { messages = display(shown) }))
  end)
  if ok then
    return result
  end
  for bufnr = newest + 1, vim.fn.bufnr("$") do
    local half_built = chats.get(bufnr)
    if half_built then
      require("codecompanion._extensions.history.host.acp").hold(half_built)
      pcall(half_built.close, half_built)
    end
    if vim.startswith(vim.fn.bufname(bufnr), "[CodeCompanion]") then
      vim.api.nvim_buf_delete(bufnr, { force = true })
    end
  end
  return nil, notify.cause(result)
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
    local result = calls.tool_result(chat.adapter, open.call, NO_RESULT)
    result.opts, result._meta = { visible = false }, { cycle = cycle - 1 }
    table.insert(messages, open.after + 1, result)
  end
  -- This also undoes whatever the host has just done about the system prompt.
  chat.messages, chat.cycle, chat.opts.messages = messages, cycle, nil
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@param plan CCH.RestorePlan
local function restore_details(chat, state, plan)
  local stored, extras = plan.chat, plan.chat.history
  chat.tokens = plan.tokens > 0 and plan.tokens or nil
  -- OpenRouter keeps a chat with one provider, and its cache warm, by this.
  chat.session_id = chat.session_id and type(extras.request_session) == "string" and extras.request_session
    or chat.session_id
  state.other_provider_until = tonumber(extras.other_provider_until)
  if chat.adapter.type == "http" and names.has_changed_api(chat.adapter, stored.adapter, extras.host_version) then
    other_provider.mark(chat, state)
  end
  local steps = tonumber(extras.workflow_steps)
  if steps then
    notify.warn(("This chat's workflow had %d more step%s, now gone"):format(steps, steps == 1 and "" or "s"))
  end
end

---@param chat CCH.Chat
local function go_to_end(chat)
  for _, bufnr in ipairs({ chat.bufnr, input.buffer(chat) }) do
    for _, window in ipairs(vim.fn.win_findbuf(bufnr)) do
      vim.api.nvim_win_set_cursor(window, { vim.api.nvim_buf_line_count(bufnr), vim.v.maxcol - 1 })
    end
  end
end

---@param plan CCH.RestorePlan
---@param args table more arguments for `Chat.new`
---@param attach fun(chat: CCH.Chat, state: CCH.HostState) called as soon as the chat has its messages
---@return CCH.Chat? chat none if it cannot be opened at all
---@return table<string, string> failures causes by step
function M.open(plan, args, attach)
  local stored, failures = plan.chat, {}
  stored.history = type(stored.history) == "table" and stored.history or {}
  stored.cwd = type(stored.cwd) == "string" and stored.cwd or nil
  local function step(name, run, ...)
    local ok, err = pcall(run, ...)
    failures[name] = failures[name] or not ok and notify.cause(err) or nil
  end

  local extras, adapter, settings = stored.history, adapters.resolve(stored)
  local unset = settings and vim.islist(extras.unset_settings) and extras.unset_settings or {}
  step("settings", adapters.warm_up, adapter, settings, unset)
  args = vim.tbl_extend("keep", args, {
    buffer_context = args.buffer_context or current_context(),
    adapter = adapter
      or adapters.inert(tostring(stored.adapter or "unknown"), vim.tbl_get(stored, "settings", "model")),
    settings = settings,
    stop_context_insertion = true,
    ignore_system_prompt = extras.ignore_system_prompt == true or nil,
    save_id = stored.save_id,
    cwd = stored.cwd,
    title_refresh_count = tonumber(stored.title_refresh_count),
    history_meta = extras.meta,
  })
  local shown, was_showing = plan.shown, chats.get(vim.api.nvim_get_current_buf())
  local chat, cause = create(args, shown)
  if not chat then
    shown, failures.drawing = {}, cause
    chat, cause = create(args, shown)
  end
  if not chat then
    step("drawing", chats.focus, was_showing)
    return nil, { opening = cause }
  end

  ---@type CCH.HostState
  local state = { parts = capture.parts_of(stored) }
  restore_messages(chat, plan)
  for _, name in ipairs(unset) do
    chat.settings[name] = nil
  end
  attach(chat, state)
  if not adapter then
    adapters.await_choice(chat, state, stored)
  end
  if not adapter or adapter.type == "acp" then
    step("agent", require("codecompanion._extensions.history.host.acp").restore, chat, state, stored)
  end
  step("details", restore_details, chat, state, plan)
  step("context", context.restore, chat, stored)
  step("watchers", context.watch, chat, stored)
  step("tools", tools.restore, chat, stored)
  step("context", context.draw, chat)
  if type(extras.draft) == "string" then
    step("draft", drafts.restore, chat, state, extras.draft)
  end
  step("drawing", function()
    tool_lines.link(
      chat,
      vim.tbl_filter(function(piece)
        return piece.call
      end, shown)
    )
    chat:update_metadata()
    go_to_end(chat)
  end)
  return chat, failures
end

return M
