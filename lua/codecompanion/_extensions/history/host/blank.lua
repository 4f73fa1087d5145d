-- Detects and replaces a blank chat: one opened without a prompt, a selection or other content.
local chats = require("codecompanion._extensions.history.host.chats")
local drafts = require("codecompanion._extensions.history.host.drafts")

local M = {}

---The arguments of `Chat.new` that set only look and behaviour, which the replacement inherits.
local INHERITED_ARGS = { "approval_mode", "buffer_context", "callbacks", "intro_message", "window_opts", "yolo_mode" }
---The arguments that this plugin adds to every chat.
local OUR_ARGS = { "cwd", "save_id" }

---@param callbacks any
---@return boolean whether one runs on creation, other than the host's own, which only add rules files
local function prepares_chat(callbacks)
  local on_created = type(callbacks) == "table" and callbacks.on_created or {}
  return vim.iter(type(on_created) == "table" and on_created or { on_created }):any(function(callback)
    return not debug.getinfo(callback, "S").source:find("codecompanion/interactions/", 1, true)
  end)
end

---@param chat CCH.Chat
---@return any[] fingerprint that changes with the chat's content, adapter, settings or title
local function contents(chat)
  local steps = #(vim.tbl_get(chat, "subscribers", "queue") or {})
  return { #chat.messages, #chat.context_items, steps, tostring(chat.adapter), vim.deepcopy(chat.settings), chat.title }
end

---@param chat CCH.Chat just created
---@return (fun(): boolean)? is_still_blank nil if the chat was not blank to begin with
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

---@param chat CCH.Chat
---@return table args for the chat that takes its place
function M.close_to_replace(chat)
  local args = {}
  for _, name in ipairs(INHERITED_ARGS) do
    args[name] = chat.opts[name]
  end
  if type(args.callbacks) == "table" then
    args.callbacks = vim.tbl_extend("force", args.callbacks, {})
    -- A saved chat has its rules already, and the caller's `on_closed` belongs to the replacement.
    args.callbacks.on_created, chat.callbacks.on_closed = nil, {}
  end
  chat:close()
  return args
end

return M
