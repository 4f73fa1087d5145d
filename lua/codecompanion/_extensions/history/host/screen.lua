-- Records in annotations how each turn was typed and drawn, so that a restored chat looks as it did. The host draws
-- much that is in no message, such as diffs, approvals and an agent's tool calls. So each message owns a "region" of
-- the buffer: all that was drawn since the previous message. Regions are read only until their turn ends.
local annotations = require("codecompanion._extensions.history.host.annotations")
local chats = require("codecompanion._extensions.history.host.chats")
local compat = require("codecompanion._extensions.history.host.compat")
local decorations = require("codecompanion._extensions.history.host.compat.decorations")
local drafts = require("codecompanion._extensions.history.host.drafts")
local log = require("codecompanion._extensions.history.log")
local tool_lines = require("codecompanion._extensions.history.host.compat.tool_lines")

local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("codecompanion-history.screen")

---An extmark at the end of the line before a region, or `false` for the top of the buffer.
---@alias CCH.Boundary integer|false

---@class CCH.Screen
---@field regions { message: table, start: CCH.Boundary, typed: string? }[] of the latest turn
---@field rest? CCH.Boundary the start of the lines that no message owns yet
---@field is_live? boolean whether a turn is under way
---@field changed? integer the first row that has changed since the last reading
---@field recheck? integer `changed` of the previous reading, since the host adds folds a moment after the text
---@field sending? { typed: string?, brought: integer, is_new_turn: boolean } set while the host's `submit` runs

---@param chat CCH.Chat
---@param boundary CCH.Boundary?
---@return integer lines above it
local function lines_above(chat, boundary)
  local row = boundary and vim.api.nvim_buf_get_extmark_by_id(chat.bufnr, NAMESPACE, boundary, {})[1]
  return row and row + 1 or 0
end

---@param chat CCH.Chat
---@param line integer
---@return CCH.Boundary
local function boundary_after(chat, line)
  local column = #vim.fn.getbufoneline(chat.bufnr, line)
  return line > 0 and vim.api.nvim_buf_set_extmark(chat.bufnr, NAMESPACE, line - 1, column, { right_gravity = false })
end

---Splits `text` into literals and references to the message's own fields, so that those are not stored twice.
---@param text string
---@param message table
---@return table[]
local function parts_of(text, message)
  local typed, reasoning, parts, at = (annotations.of[message] or {}).typed, message.reasoning, {}, 1
  for _, field in ipairs({
    { "reasoning", type(reasoning) == "table" and reasoning.content or reasoning },
    typed and { "typed", typed } or { "content", message.content },
  }) do
    local first = type(field[2]) == "string" and field[2] ~= "" and text:find(field[2], at, true)
    if first then
      vim.list_extend(parts, { text:sub(at, first - 1), { from = field[1] } })
      at = first + #field[2]
    end
  end
  parts[#parts + 1] = at <= #text and text:sub(at) or nil
  return parts
end

---How many screen lines a message has, according to its annotation.
---@param message table
---@return integer
local function lines_of(message)
  local parts, reasoning = (annotations.of[message] or {}).screen, message.reasoning
  local fields =
    { reasoning = type(reasoning) == "table" and reasoning.content or reasoning, content = message.content }
  local count = parts and parts[1] and 1 or 0
  for _, part in ipairs(parts or {}) do
    local text = type(part) == "table" and fields[part.from] or part
    count = count + (type(text) == "string" and select(2, text:gsub("\n", "")) or 0)
  end
  return count
end

---@param chat CCH.Chat
---@param message table
---@param offset integer lines above its region
---@param last integer
local function read_region(chat, message, offset, last)
  local lines = vim.api.nvim_buf_get_lines(chat.bufnr, offset, math.max(offset, last), false)
  local function if_any(list)
    return list and list[1] and list or false
  end
  -- A message that a script added without drawing it gets no screen lines, so that a restore draws it as usual.
  local is_unseen = #lines == 0 and message.role ~= "tool" and (message.content or "") ~= ""
  annotations.set(message, {
    screen = not is_unseen and parts_of(table.concat(lines, "\n"), message),
    folds = if_any(decorations.folds(chat, offset, lines) or (annotations.of[message] or {}).folds),
    marks = if_any(decorations.marks(chat, offset, #lines)),
    calls = if_any(tool_lines.read(chat, offset, #lines)),
  })
end

---Updates the annotations of the turn in progress.
---@param chat CCH.Chat
---@param state CCH.HostState
---@param partial? table the streaming reply
function M.read(chat, state, partial)
  local screen = state.screen
  if not (screen and screen.is_live and vim.api.nvim_buf_is_loaded(chat.bufnr)) then
    return
  end
  local rest, changed = lines_above(chat, screen.rest), screen.changed
  local last, from = chats.conversation_end(chat, rest), math.min(changed or math.huge, screen.recheck or math.huge)
  screen.changed, screen.recheck = nil, nil
  if changed then
    vim.schedule(function()
      screen.recheck = math.min(changed, screen.recheck or changed)
    end)
  end
  if partial then
    read_region(chat, partial, rest, last)
    last = rest
  end
  for number = #screen.regions, 1, -1 do
    local region = screen.regions[number]
    local offset = lines_above(chat, region.start)
    -- Stop at the first unchanged region. The last message is always read, since it owns any trailing lines.
    if last + 1 < from and number < #screen.regions then
      break
    end
    -- The typed text is compared here and not when the prompt is added, since v18 expands the prompt afterwards.
    if region.typed then
      annotations.set(region.message, { typed = region.typed ~= region.message.content and region.typed })
    end
    read_region(chat, region.message, offset, last)
    last = offset
  end
end

---@param chat CCH.Chat
---@param screen CCH.Screen
local function begin(chat, screen)
  if screen.rest == nil then
    screen.rest = boundary_after(chat, chats.conversation_end(chat, 0))
  end
end

---Assigns to the last message the lines drawn since the previous one.
---@param chat CCH.Chat
---@param screen CCH.Screen
---@param fields table for its annotation
---@param typed? string for a prompt
local function assign_region(chat, screen, fields, typed)
  local message = chat.messages[#chat.messages]
  if message and not annotations.of[message] then
    begin(chat, screen)
    annotations.set(message, vim.tbl_extend("error", fields, { at = os.time() }))
    table.insert(screen.regions, { message = message, start = screen.rest, typed = typed })
    local rest = lines_above(chat, screen.rest)
    screen.rest = boundary_after(chat, math.max(chats.last_nonblank(chat), rest))
    screen.is_live, screen.changed = true, math.min(rest, screen.changed or rest)
  end
end

---@param chat CCH.Chat
---@param state CCH.HostState
local function end_turn(chat, state)
  local screen = state.screen
  if screen and screen.is_live and not chat.current_request and vim.api.nvim_buf_is_loaded(chat.bufnr) then
    M.read(chat, state)
    screen.rest = boundary_after(chat, chats.conversation_end(chat, lines_above(chat, screen.rest)))
    screen.is_live = false
  end
end

---Hooks that run before or after the chat's method of the same name, with its arguments.
---@type table<string, fun(chat: CCH.Chat, state: CCH.HostState, screen: CCH.Screen, first: table?, second: table?)>
local BEFORE = {}
---@type table<string, fun(chat: CCH.Chat, state: CCH.HostState, screen: CCH.Screen, first: table, second: table?)>
local AFTER = {}

function BEFORE.submit(chat, state, screen, opts)
  if opts and (opts.auto_submit or opts.regenerate) then
    screen.sending = { typed = chat._btw, brought = 0, is_new_turn = false }
  else
    end_turn(chat, state)
    screen.sending = { typed = drafts.typed(chat, state), brought = 0, is_new_turn = true }
  end
end

function AFTER.submit(_, _, screen)
  screen.sending = nil
end

function BEFORE.regenerate(chat, state, screen)
  local last, message = screen.regions[#screen.regions], chat.messages[#chat.messages] or {}
  if message.role == "llm" and not chat.current_request then
    end_turn(chat, state)
    begin(chat, screen)
    -- The host drops the old reply but leaves its lines, which become part of the next reply's region.
    if last and last.message == message then
      screen.rest = table.remove(screen.regions).start
    elseif not last then
      screen.rest = boundary_after(chat, math.max(lines_above(chat, screen.rest) - lines_of(message), 0))
    end
    screen.is_live = true
  end
end

function AFTER.add_message(chat, _, screen, data, opts)
  local sending, is_hidden = screen.sending, opts and opts.visible == false
  if data.role == "llm" and screen.is_live then
    assign_region(chat, screen, { tokens = decorations.tokens(chat) })
  elseif data.role == "user" and sending and is_hidden then
    sending.brought = sending.brought + 1
  elseif data.role == "user" and sending then
    screen.regions, screen.sending = sending.is_new_turn and {} or screen.regions, nil
    assign_region(
      chat,
      screen,
      { brought = sending.brought > 0 and sending.brought },
      sending.typed and vim.trim(sending.typed)
    )
  end
end

function AFTER.add_tool_output(chat, _, screen)
  if screen.is_live then
    assign_region(chat, screen, {})
  end
end

function AFTER.add_buf_message(chat, _, screen, data)
  local last = chat.messages[#chat.messages] or {}
  if
    data.role == "user"
    and data.content == last.content
    and vim.tbl_get(last, "_meta", "tag") == "compact_summary"
  then
    assign_region(chat, screen, {})
  end
end

---@param chat CCH.Chat
---@param state_of fun(): CCH.HostState? asked each time, since `gx` starts a new chat
function M.attach(chat, state_of)
  ---Errors are only logged, so that recording the screen never breaks the host's call.
  local function safely(step)
    return function(...)
      local state = state_of()
      if state then
        state.screen = state.screen or { regions = {} }
        local ok, err = pcall(step, chat, state, state.screen, ...)
        if not ok then
          log.write("reading the screen failed: %s", err)
        end
      end
    end
  end
  for method, step in pairs(BEFORE) do
    compat.guard(chat, method, safely(step))
  end
  for method, step in pairs(AFTER) do
    compat.observe(chat, method, safely(step))
  end
  for _, event in ipairs({ "on_ready", "on_completed" }) do
    compat.on(chat, event, vim.schedule_wrap(safely(end_turn)))
  end
  vim.api.nvim_buf_attach(chat.bufnr, false, {
    on_lines = function(_, _, _, first)
      local screen = (state_of() or {}).screen
      if screen and screen.is_live then
        screen.changed = math.min(first, screen.changed or first)
      end
    end,
  })
end

return M
