-- A chat that has just been opened for nothing in particular, and may give way to a saved one.
local chats = require("codecompanion._extensions.history.host.chats")
local drafts = require("codecompanion._extensions.history.host.drafts")

local M = {}

---The arguments of `Chat.new` that say how a chat is to look and behave, and suit any chat.
local INHERITED_ARGS = { "approval_mode", "buffer_context", "callbacks", "intro_message", "window_opts", "yolo_mode" }
---Those that we add ourselves.
local OUR_ARGS = { "cwd", "save_id" }

---@param callbacks any
---@return boolean whether the opener has one that prepares the chat. The host's own add rules files.
local function prepares_chat(callbacks)
  local on_created = type(callbacks) == "table" and callbacks.on_created or {}
  return vim.iter(type(on_created) == "table" and on_created or { on_created }):any(function(callback)
    return not debug.getinfo(callback, "S").source:find("codecompanion/interactions/", 1, true)
  end)
end

---@param chat CCH.Chat
---@return any[] which changes with whatever is put in the chat or chosen for it
local function contents(chat)
  local steps = #(vim.tbl_get(chat, "subscribers", "queue") or {})
  return { #chat.messages, #chat.context_items, steps, tostring(chat.adapter), vim.deepcopy(chat.settings), chat.title }
end

---@param chat CCH.Chat just created
---@return (fun(): boolean)? is_still_blank none if it was opened for a purpose
function M.watch(chat)
  local has_purpose = vim.iter(pairs(chat.opts)):any(function(name, value)
    return value and not vim.list_contains(INHERITED_ARGS, name) and not vim.list_contains(OUR_ARGS, name)
  end)
  if has_purpose or chat.buffer_context.is_visual or prepares_chat(chat.opts.callbacks) then
    return nil
  end
  local at_first = contents(chat)
  return function()
    return chats.is_open(chat)
      and not chat.current_request
      and vim.deep_equal(contents(chat), at_first)
      and not drafts.typed(chat, { parts = {} })
  end
end

---Closes the chat.
---@param chat CCH.Chat
---@return table args for the chat that takes its place
function M.close_to_replace(chat)
  local args = {}
  for _, name in ipairs(INHERITED_ARGS) do
    args[name] = chat.opts[name]
  end
  if type(args.callbacks) == "table" then
    args.callbacks = vim.tbl_extend("force", args.callbacks, {})
    -- A saved chat has its rules already, and this chat's end is no news to whoever opened it.
    args.callbacks.on_created, chat.callbacks.on_closed = nil, {}
  end
  chat:close()
  return args
end

return M
