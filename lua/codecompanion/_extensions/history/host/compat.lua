-- What differs between versions of the host, and what this one lacks.
local M = {}

---The functions without which some feature fails, by module. Saving needs none of them.
local NEEDS = {
  ["adapters"] = { "call_handler", "get_handler", "resolve", "set_model" },
  ["interactions.background"] = { "new" },
  ["interactions.chat"] = {
    "add_callback",
    "add_context",
    "change_adapter",
    "close_last_chat",
    "new",
    "update_metadata",
  },
  ["utils.context"] = { "get" },
}

M.ADVICE = "Use a CodeCompanion from 18.7 to 19.22, or update codecompanion-history"

---The host's settings for chats and background requests, which v17 calls strategies.
---@return table
function M.interactions()
  local config = require("codecompanion.config")
  return config.interactions or config.strategies
end

---@return string such as "CodeCompanion 19.22.0"
function M.name()
  local version = require("codecompanion").version
  return vim.trim("CodeCompanion " .. (version and version() or ""))
end

---@param name string of a module
---@return string[]
local function missing_in(name)
  local is_there, module = pcall(require, "codecompanion." .. name)
  local missing = not is_there and { name } or {}
  for _, wanted in ipairs(is_there and NEEDS[name] or {}) do
    if not module[wanted] then
      table.insert(missing, name .. "." .. wanted)
    end
  end
  return missing
end

---@return string? text that names whatever the host lacks
function M.shortfall()
  local missing = {}
  for name in vim.spairs(NEEDS) do
    vim.list_extend(missing, missing_in(name))
  end
  return missing[1] and ("%s lacks `%s`"):format(M.name(), table.concat(missing, "`, `"))
end

---Whether the host can carry a request for a title or a summary.
---@return boolean
function M.can_ask()
  return #missing_in("adapters") + #missing_in("interactions.background") == 0
end

---The `User` event that comes nearest to each per-chat callback.
local EVENTS = {
  on_cancelled = "ChatStopped",
  on_closed = "ChatClosed",
  on_completed = "ChatDone",
  on_submitted = "ChatSubmitted",
}

---Adds a callback to a chat. Until the host has called it once, the event that would follow it stands in, since
---nothing tells whether a host knows a callback's name.
---@param chat CCH.Chat
---@param name string
---@param callback fun()
function M.on(chat, name, callback)
  local bufnr, is_known = chat.bufnr, false
  if chat.add_callback then
    chat:add_callback(name, function()
      is_known = true
      callback()
    end)
  end
  if EVENTS[name] then
    vim.api.nvim_create_autocmd("User", {
      group = "CodeCompanionHistory",
      pattern = "CodeCompanion" .. EVENTS[name],
      callback = function(args)
        if not is_known and args.data and args.data.bufnr == bufnr then
          callback()
        end
        return is_known or not vim.api.nvim_buf_is_valid(bufnr)
      end,
    })
  end
end

---Runs `guard` before each call of a chat's method, which is not made if that returns false. The latest guard runs
---first. v18 has no `on_before_submit`, and v19 skips it for a request that it makes by itself.
---@param chat CCH.Chat
---@param method "submit"|"regenerate"|"clear"
---@param guard fun(): boolean?
function M.guard(chat, method, guard)
  local original = chat[method]
  chat[method] = original and function(...)
    if guard() ~= false then
      return original(...)
    end
  end
end

---Opens a chat with no tools or servers of its own accord.
---@param args table for `Chat.new`
---@return CCH.Chat
function M.new_bare_chat(args)
  local new = require("codecompanion.interactions.chat").new
  -- v18 knows no "none".
  local tool_options = M.interactions().chat.tools.opts
  local defaults = tool_options.default_tools
  tool_options.default_tools = {}
  local ok, chat = pcall(new, vim.tbl_extend("error", args, { tools = "none", mcp_servers = "none" }))
  tool_options.default_tools = defaults
  if not ok or not chat then
    error(chat or "CodeCompanion did not open a chat", 0)
  end
  return chat
end

---Whether this text, on its way into a chat buffer, is v18's only sign that `/compact` is about to drop messages.
---@param data { role: string?, content: any }
---@return boolean
function M.announces_compaction(data)
  return data.role == "user"
    and type(data.content) == "string"
    and vim.startswith(data.content, "Below is a summary of a conversation we've previously had:")
end

return M
