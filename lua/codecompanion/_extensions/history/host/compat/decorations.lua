-- Reads and draws the folds and icons on a chat's lines. Line numbers start at 1 after the first `offset` lines.
local M = {}

---The namespaces of icons that the host draws only once. It redraws its other extmarks itself.
local ICONS = { "CodeCompanion-tool_fold_marks", "CodeCompanion-context_fold_marks", "CodeCompanion-tool_icons" }
local ICON_OPTIONS = { "virt_text", "virt_text_pos", "priority", "hl_group", "end_col" }

---@alias CCH.Fold { first: integer, last: integer, kind: string?, label: string? }

---@param ... string
---@return any
local function setting(...)
  return vim.tbl_get(require("codecompanion.config"), ...)
end

---@param chat CCH.Chat
---@return table<integer, { content: string, type: string }> labels of the host's folds, by row from 0
function M.labels(chat)
  local all = vim.tbl_get(chat, "ui", "folds", "fold_summaries") or {}
  all[chat.bufnr] = all[chat.bufnr] or {}
  return all[chat.bufnr]
end

---Folds belong to a window, so without one this does nothing.
---@param chat CCH.Chat
---@param run fun(): any
---@return any
function M.in_window(chat, run)
  local window = vim.fn.win_findbuf(chat.bufnr)[1]
  return window and vim.wo[window].foldmethod == "manual" and vim.api.nvim_win_call(window, run) or nil
end

---@return boolean
function M.shows_reasoning()
  return setting("display", "chat", "show_reasoning") ~= false
end

---@param chat CCH.Chat
---@param offset integer
---@param lines string[]
---@return CCH.Fold[]? folds that start in these lines; nil if no window shows the chat
function M.folds(chat, offset, lines)
  return M.in_window(chat, function()
    local folds, labels, level, number = {}, M.labels(chat), vim.fn.foldlevel, 1
    while number <= #lines do
      local last = number
      if level(offset + number) > 0 and level(offset + number - 1) == 0 then
        last = math.max(vim.fn.foldclosedend(offset + number) - offset, number)
        while level(offset + last + 1) > 0 do
          last = last + 1
        end
        local label = labels[offset + number - 1] or {}
        local text = label.content ~= lines[number] and label.type ~= "reasoning" and label.content or nil
        table.insert(folds, { first = number, last = last, kind = label.type, label = text })
      end
      number = last + 1
    end
    return folds
  end)
end

---@param chat CCH.Chat
---@param offset integer
---@param count integer
---@return table[] marks
function M.marks(chat, offset, count)
  local marks, namespaces = {}, vim.api.nvim_get_namespaces()
  for _, name in ipairs(count > 0 and ICONS or {}) do
    local from, to = { offset, 0 }, { offset + count - 1, -1 }
    local id = namespaces[name]
    for _, found in ipairs(id and vim.api.nvim_buf_get_extmarks(chat.bufnr, id, from, to, { details = true }) or {}) do
      local mark = { namespace = name, line = found[2] - offset + 1 }
      for _, option in ipairs(ICON_OPTIONS) do
        mark[option] = found[4][option]
      end
      table.insert(marks, mark)
    end
  end
  return marks
end

---@param chat CCH.Chat
---@param offset integer
---@param mark any as a file has it
local function draw_mark(chat, offset, mark)
  local options = { strict = false }
  for _, option in ipairs(ICON_OPTIONS) do
    options[option] = mark[option]
  end
  if vim.list_contains(ICONS, mark.namespace) then
    local namespace = vim.api.nvim_create_namespace(mark.namespace)
    vim.api.nvim_buf_set_extmark(chat.bufnr, namespace, offset + mark.line - 1, 0, options)
  end
end

---@param kind string?
---@return boolean
local function is_folded(kind)
  if kind == "tool" then
    return setting("interactions", "chat", "tools", "opts", "folds", "enabled") ~= false
  end
  return not kind or setting("display", "chat", "fold_" .. kind) ~= false
end

---@param chat CCH.Chat
---@param offset integer
---@param count integer the number of lines in the block
---@param block CCH.Shown
function M.draw(chat, offset, count, block)
  for _, mark in ipairs(block.marks) do
    -- A damaged stored icon is skipped.
    pcall(draw_mark, chat, offset, mark)
  end
  for _, fold in ipairs(block.folds) do
    -- A fold may include the blank line after its message.
    local first, last = offset + fold.first, offset + math.min(fold.last, count + 1)
    if fold.first > 0 and first < last and is_folded(fold.kind) then
      local dots = fold.kind == "reasoning"
        and ("  %s ..."):format(setting("display", "chat", "icons", "chat_fold") or "")
      local label = fold.label or dots or vim.fn.getbufoneline(chat.bufnr, first)
      M.labels(chat)[first - 1] = fold.kind and { content = label, type = fold.kind }
      M.in_window(chat, function()
        vim.cmd.fold({ range = { first, math.min(last, vim.fn.line("$")) } })
      end)
    end
  end
end

---Shifts the line numbers that the host keeps, after lines have been inserted or removed above them.
---@param chat CCH.Chat
---@param row integer from 0
---@param shift integer
function M.shift(chat, row, shift)
  chat.header_line = chat.header_line + shift
  local state = vim.tbl_get(chat, "builder", "state") or {}
  for _, name in ipairs({ "current_header_line", "current_section_start" }) do
    state[name] = state[name] and state[name] + shift
  end
  local labels, moved = M.labels(chat), {}
  for at, label in pairs(labels) do
    moved[at >= row and at + shift or at], labels[at] = label, nil
  end
  for at, label in pairs(moved) do
    labels[at] = label
  end
end

---@param chat CCH.Chat
---@return integer? tokens as the provider last counted them. v18 has them in its UI
function M.tokens(chat)
  local tokens = not chat.parsers and vim.tbl_get(chat, "ui", "tokens") or chat.tokens
  return type(tokens) == "number" and tokens > 0 and math.floor(tokens) or nil
end

---Shows the token count beside the header of the next prompt.
---@param chat CCH.Chat
function M.show_tokens(chat)
  local ui, parser = chat.ui, vim.tbl_get(chat, "parsers", "markdown")
  if not chat.tokens or not ui.display_tokens then
    return
  elseif parser then
    return ui:display_tokens({ parser = parser, start_row = chat.header_line, tokens = chat.tokens })
  end
  -- v18 reads the count from here.
  ui.tokens = chat.tokens
  ui:display_tokens(chat.chat_parser, chat.header_line)
end

return M
