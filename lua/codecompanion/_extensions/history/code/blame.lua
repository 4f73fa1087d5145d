-- Asks which chats wrote a file's lines, and lists those that read or edited the file.
local buffers = require("codecompanion._extensions.history.code.buffers")
local notify = require("codecompanion._extensions.history.notify")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")

local M = {}

---@class CCH.BlamedTurn
---@field save_id string
---@field message_index? integer of the prompt
---@field lines integer[]

---@param path string
---@param lines? [integer, integer] the first and the last; all if nil
---@return CCH.Request turns
function M.turns(path, lines)
  saving.flush_deferred()
  path = vim.fs.abspath(vim.fs.normalize(path, { expand_env = false }))
  -- The line numbers refer to the buffer, so any unsaved text is passed instead of the file's.
  local bufnr = buffers.unsaved_for(path)
  return service.store().blame({ path = path, lines = lines }, bufnr and buffers.bytes(bufnr))
end

---Asks about the text that a buffer shows, whatever its file holds.
---@param request "explain"|"blame_column"
---@param bufnr integer
---@param question { lines: [integer, integer]?, size: [integer, integer], skipped: integer? }
---@return CCH.Request
function M.ask(request, bufnr, question)
  saving.flush_deferred()
  question = vim.tbl_extend("error", question, { path = vim.api.nvim_buf_get_name(bufnr) })
  return service.store()[request](question, buffers.bytes(bufnr))
end

---@return integer? bufnr of the current buffer's file, or in a blame column of the file beside it
function M.shown_file()
  local is_file = vim.bo.buftype == "" and vim.api.nvim_buf_get_name(0) ~= ""
  return is_file and vim.api.nvim_get_current_buf() or vim.b.codecompanion_history_blamed
end

---@return integer? bufnr as `shown_file`, but warns if there is none
function M.current_file()
  return M.shown_file() or notify.warn("This buffer shows no file")
end

---Says that nothing was found, and why that may change.
---@param text string
function M.say_none(text)
  local progress = service.progress()
  notify.info(progress and ("No answer yet: %d of %d chats are indexed"):format(progress.done, progress.total) or text)
end

---@param turn CCH.BlamedTurn
function M.read(turn)
  require("codecompanion._extensions.history.reader").open(turn.save_id, { message_index = turn.message_index })
end

---Browses the chats of the current file. Often there are none, so the browser opens only once there is a result.
function M.file()
  local bufnr = M.current_file()
  if not bufnr then
    return
  end
  local path, chats = vim.api.nvim_buf_get_name(bufnr), require("codecompanion._extensions.history.browser.tabs").chats
  local list = {
    title = "Chats on " .. vim.fs.basename(path),
    when_empty = "No chat has read or edited this file",
    preview = chats.preview,
    actions = vim.tbl_extend("force", chats.actions, {}),
    item = function(chat)
      chat.name, chat.time = chat.save_id, chat.updated_at
      chat.details = { chat.edited and { "edited", "mark" } or { "read", "snippet" } }
      return chat
    end,
  }
  list.actions.scope = nil
  local function ask()
    saving.flush_deferred()
    return service.store().chats_of_file(path)
  end
  service.later(ask(), function(found, err)
    if err then
      return service.report(err)
    elseif not found[1] then
      return M.say_none(list.when_empty)
    end
    function list.items()
      list.items = ask
      return service.answered(found)
    end
    require("codecompanion._extensions.history.browser.items").browse(list)
  end)
end

return M
