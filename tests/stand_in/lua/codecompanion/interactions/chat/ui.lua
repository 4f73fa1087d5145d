-- A chat's buffer and window. `chat.header_line` is the line of the header above the prompt being written.

local UI = {}
UI.__index = UI

local HEADERS = { user = "## Me", llm = "## CodeCompanion" }

function UI.new(chat)
  return setmetatable({ chat = chat, roles = { user = "user", llm = "llm" } }, UI)
end

function UI.set_header(_, lines, role)
  vim.list_extend(lines, { HEADERS[role], "" })
end

function UI.render_headers() end

function UI:is_visible()
  return vim.fn.win_findbuf(self.chat.bufnr)[1] ~= nil
end

function UI:open()
  vim.api.nvim_open_win(self.chat.bufnr, true, { split = "right" })
  vim.bo.filetype = "codecompanion"
  return self
end

function UI:hide()
  if not pcall(vim.api.nvim_win_hide, vim.fn.win_findbuf(self.chat.bufnr)[1]) then
    vim.cmd.enew()
  end
  return self
end

function UI:set_lines(first, last, lines)
  local bufnr = self.chat.bufnr
  vim.bo[bufnr].modifiable = true
  vim.api.nvim_buf_set_lines(bufnr, first, last, false, lines)
  vim.bo[bufnr].modifiable = not self.chat.current_request
  for _, window in ipairs(vim.fn.win_findbuf(bufnr)) do
    vim.api.nvim_win_set_cursor(window, { vim.api.nvim_buf_line_count(bufnr), 0 })
  end
end

---Adds text to the last line, after a new header if the speaker has changed.
function UI:write(role, text)
  if role ~= self.role then
    self:set_lines(self.role and -1 or 0, -1, vim.list_extend(self.role and { "" } or {}, { HEADERS[role], "", "" }))
    self.role = role
    if role == "user" then
      self.chat.header_line = vim.api.nvim_buf_line_count(self.chat.bufnr) - 2
    end
  end
  self:set_lines(-2, -1, vim.split(vim.fn.getbufoneline(self.chat.bufnr, "$") .. text, "\n"))
end

---Like the host, it takes a last visible message out of the list, as the prompt still to be sent.
function UI:render(messages)
  self.role = nil
  for index, message in ipairs(messages) do
    if message.role ~= "system" and vim.tbl_get(message, "opts", "visible") ~= false then
      local role = message.role == "user" and "user" or "llm"
      self:write(role, (role == self.role and "\n" or "") .. (message.content or ""))
      if index == #messages then
        messages[index] = nil
      end
    end
  end
  self:write("user", "")
end

---@return string text
---@return table<string, true> listed The ids under "> Context:".
function UI:prompt()
  local lines, listed = {}, {}
  for _, line in ipairs(vim.fn.getbufline(self.chat.bufnr, self.chat.header_line + 1, "$")) do
    local id = line:match("^> %- (.*)")
    if id then
      listed[id] = true
    elseif line ~= "> Context:" then
      table.insert(lines, line)
    end
  end
  return vim.trim(table.concat(lines, "\n")), listed
end

return UI
