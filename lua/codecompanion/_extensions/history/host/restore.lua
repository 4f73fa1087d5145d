-- Opens a stored chat so that its next request is the one that it would have sent had it never closed. Only the
-- messages and the adapter are essential: each later step may fail alone.
local adapters = require("codecompanion._extensions.history.host.adapters")
local calls = require("codecompanion._extensions.history.host.compat.calls")
local capture = require("codecompanion._extensions.history.host.capture")
local chats = require("codecompanion._extensions.history.host.chats")
local context = require("codecompanion._extensions.history.host.context")
local decorations = require("codecompanion._extensions.history.host.compat.decorations")
local drafts = require("codecompanion._extensions.history.host.drafts")
local input = require("codecompanion._extensions.history.host.compat.input")
local mirrors = require("codecompanion._extensions.history.host.mirror")
local names = require("codecompanion._extensions.history.host.compat.names")
local notify = require("codecompanion._extensions.history.notify")
local other_provider = require("codecompanion._extensions.history.host.other_provider")
local pages = require("codecompanion._extensions.history.host.pages")
local register = require("codecompanion._extensions.history.host.register")
local tools = require("codecompanion._extensions.history.host.tools")

local M = {}

local NO_RESULT = "The chat was closed before this tool call finished."

---The buffer context for a restored chat. It is never a chat buffer, whose text `#{buffer}` would then send.
---@return table
local function current_context()
  local bufnr = vim.api.nvim_get_current_buf()
  local chat = chats.get(bufnr)
  return chat and chat.buffer_context or require("codecompanion.utils.context").get(bufnr)
end

---Closes whatever chat was made after the buffer `newest`.
---@param newest integer
local function close_newer_than(newest)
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
end

---Creates a chat. On failure, removes whatever was half built.
---@param args table for `Chat.new`
---@return CCH.Chat? chat
---@return string? cause
local function create(args)
  local newest = vim.fn.bufnr("$")
  local ok, result = pcall(chats.with_spare_window, function()
    -- Two dummy messages: `Chat.new` takes a last visible one for the draft, and shows its intro if there is no other.
    local messages = { { role = "user", content = "", opts = { visible = false } }, { role = "user", content = "" } }
    return calls.new_bare_chat(vim.tbl_extend("error", args, { messages = messages }))
  end)
  if ok then
    return result
  end
  close_newer_than(newest)
  return nil, notify.cause(result)
end

---@param chat CCH.Chat
---@param plan CCH.RestorePlan
---@param messages table[]
---@param cycle number
local function restore_messages(chat, plan, messages, cycle)
  for _, message in ipairs(messages) do
    message._meta = type(message._meta) == "table" and message._meta or {}
    -- A chat saved in mid-turn has not counted that turn yet.
    if message.role == "user" and (type(message.opts) ~= "table" or message.opts.visible ~= false) then
      cycle = math.max(cycle, (tonumber(message._meta.cycle) or 0) + 1)
    end
  end
  for open in vim.iter(plan.unanswered):rev() do
    local result = calls.tool_result(chat.adapter, open.call, NO_RESULT)
    result.opts, result._meta = { visible = false }, { cycle = messages[open.after]._meta.cycle or cycle - 1 }
    table.insert(messages, open.after + 1, result)
  end
  -- Replacing the messages also drops the system prompt that the host has just added.
  chat.messages, chat.cycle, chat.opts.messages = messages, cycle, nil
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@param plan CCH.RestorePlan
---@param stored table
local function restore_details(chat, state, plan, stored)
  local extras = stored.history
  chat.tokens = plan.tokens > 0 and plan.tokens or nil
  -- OpenRouter uses the session id to keep a chat on one provider, and so its prompt cache warm.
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

---Reads a plan's messages into Lua, or goes on with that.
---@param plan CCH.RestorePlan
---@param milliseconds? number after which to stop
---@return table[]? messages once they are all read
function M.messages_of(plan, milliseconds)
  local deadline = vim.uv.hrtime() + (milliseconds or math.huge) * 1e6
  plan.loaded = plan.loaded or { mirror = plan.mirror:copy(), messages = {} }
  while mirrors.read_more(plan.loaded.mirror, plan.loaded.messages) do
    if vim.uv.hrtime() > deadline then
      return nil
    end
  end
  return plan.loaded.messages
end

---@param first CCH.RestorePlan the whole chat, or its end
---@param args table more arguments for `Chat.new`
---@param load fun(): CCH.RestorePlan, table[] the whole and its messages; called once the end is on screen
---@param attach fun(chat: CCH.Chat, state: CCH.HostState, project_root: string?) called once it has its messages
---@return CCH.Chat? chat nil if it cannot be opened at all
---@return table<string, string> failures causes by step
function M.open(first, args, load, attach)
  local stored, failures = first.mirror:fields(), {}
  stored.history = type(stored.history) == "table" and stored.history or {}
  stored.cwd = type(stored.cwd) == "string" and stored.cwd or nil
  local function step(name, run, ...)
    local ok, err = pcall(run, ...)
    failures[name] = failures[name] or not ok and notify.cause(err) or nil
  end

  local extras, adapter, settings = stored.history, adapters.resolve(stored)
  local unset = settings and vim.islist(extras.unset_settings) and extras.unset_settings or {}
  step("settings", adapters.apply_settings, adapter, settings, unset)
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
  local newest, was_showing = vim.fn.bufnr("$"), chats.get(vim.api.nvim_get_current_buf())
  local chat, cause = create(args)
  local page, row
  step("drawing", function()
    page = pages.page(first.mirror)
    row = chat and pages.draw_last(chat, page)
  end)
  if chat and not args.hidden then
    step("drawing", go_to_end, chat)
    vim.cmd.redraw()
  end
  local is_loaded, plan, messages = pcall(chat and load or error, cause)
  if not (chat and is_loaded and plan and messages) then
    close_newer_than(newest)
    step("drawing", chats.focus, was_showing)
    return nil, { opening = notify.cause(plan) }
  end

  ---@type CCH.HostState
  local state, count = { parts = capture.parts_of(stored), adapter_key = register.adapter_key(chat.adapter) }, #messages
  stored.messages = messages
  restore_messages(chat, plan, messages, tonumber(stored.cycle) or 1)
  for _, name in ipairs(unset) do
    chat.settings[name] = nil
  end
  attach(chat, state, stored.project_root)
  if not adapter then
    adapters.require_choice(chat, state)
  end
  if not adapter or adapter.type == "acp" then
    step("agent", require("codecompanion._extensions.history.host.acp").restore, chat, state, stored)
  end
  step("details", restore_details, chat, state, plan, stored)
  step("context", context.restore, chat, stored)
  step("watchers", context.watch, chat, stored)
  step("tools", tools.restore, chat, stored)
  -- Keep the context list and the draft out of undo: after `u` they would be saved as deleted.
  local options = vim.bo[input.buffer(chat) or chat.bufnr]
  local undolevels = options.undolevels
  options.undolevels = -1
  step("context", context.draw, chat)
  if type(extras.draft) == "string" then
    step("draft", drafts.restore, chat, state, extras.draft)
  end
  options.undolevels = undolevels
  step("drawing", function()
    if row then
      pages.lazy_load_rest(chat, state, plan.mirror, count, page.start, row)
    end
    chat:update_metadata()
    go_to_end(chat)
    decorations.show_tokens(chat)
  end)
  return chat, failures
end

return M
