-- Feature detection for the host, since a fork can have any version number. This folder handles how versions differ.
local M = {}

---The functions without which some feature fails, by module. Saving needs none of them.
local NEEDS = {
  ["adapters"] = { "call_handler", "get_handler", "resolve", "set_model" },
  ["interactions.background"] = { "new" },
  ["interactions.chat"] = {
    "add_callback",
    "add_message",
    "add_tool_output",
    "change_adapter",
    "close_last_chat",
    "new",
    "update_metadata",
  },
  ["utils.context"] = { "get" },
}

---The major version of the newest release that the plugin has been adapted to, 20.7.
local NEWEST_KNOWN = 20

M.ADVICE = ("Use a CodeCompanion from 18.7 to %d, or update codecompanion-history"):format(NEWEST_KNOWN)

---@param name? string of one of the host's modules, less `codecompanion.`; its main module if nil
---@return table? module nil if this host lacks it
function M.module(name)
  local exists, module = pcall(require, name and "codecompanion." .. name or "codecompanion")
  return exists and module or nil
end

---The host's settings for chats and background requests, which v17 calls strategies.
---@return table
function M.interactions()
  local config = require("codecompanion.config")
  return config.interactions or config.strategies
end

---@return string? such as "19.22.0"
function M.version()
  local version = require("codecompanion").version
  return version and (version())
end

---@param version any
---@return integer? its first number
function M.major(version)
  return type(version) == "string" and tonumber(version:match("%d+")) or nil
end

---@return string such as "CodeCompanion 19.22.0"
function M.name()
  return vim.trim("CodeCompanion " .. (M.version() or ""))
end

---@return string? notice if this host is newer than any that the plugin has been adapted to
function M.newer_notice()
  if (M.major(M.version()) or 0) > NEWEST_KNOWN then
    return ("%s is newer than codecompanion-history knows"):format(M.name())
  end
end

---@return string folder in which the host saves sessions of its own
function M.sessions_folder()
  local folder = vim.tbl_get(M.interactions().chat, "sessions", "save_dir")
  return type(folder) == "string" and vim.fs.normalize(folder)
    or vim.fs.joinpath(vim.fn.stdpath("data") --[[@as string]], "codecompanion", "sessions")
end

---@param name string of a module
---@return string[]
local function missing_in(name)
  local module, missing = M.module(name), {}
  if not module then
    return { name }
  end
  for _, wanted in ipairs(NEEDS[name] or {}) do
    if not module[wanted] then
      table.insert(missing, name .. "." .. wanted)
    end
  end
  return missing
end

---@return string? text that names whatever the host lacks
function M.missing_functions()
  local missing = {}
  for name in vim.spairs(NEEDS) do
    vim.list_extend(missing, missing_in(name))
  end
  return missing[1] and ("%s lacks `%s`"):format(M.name(), table.concat(missing, "`, `"))
end

---Whether the host can send a request for a title or a summary.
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

---Adds a callback to a chat. There is no way to ask whether the host supports a callback's name, so the nearest `User`
---event is the fallback until the host has called it once.
---@param chat CCH.Chat
---@param name string
---@param callback fun(data: table?)
function M.on(chat, name, callback)
  local bufnr, is_known = chat.bufnr, false
  if chat.add_callback then
    chat:add_callback(name, function(_, data)
      is_known = true
      callback(data)
    end)
  end
  if not EVENTS[name] then
    return
  end
  local fallback = vim.api.nvim_create_autocmd("User", {
    group = "CodeCompanionHistory",
    pattern = "CodeCompanion" .. EVENTS[name],
    callback = function(args)
      if not is_known and args.data and args.data.bufnr == bufnr then
        callback()
      end
    end,
  })
  -- The autocommand would keep the chat and all its messages in memory.
  vim.api.nvim_create_autocmd("BufWipeout", {
    group = "CodeCompanionHistory",
    buffer = bufnr,
    callback = function()
      pcall(vim.api.nvim_del_autocmd, fallback)
    end,
  })
end

---Runs `guard` before each call of a chat's method, and skips the call if it returns false. The latest guard runs
---first. `on_before_submit` would not do: v18 lacks it, and v19 skips it for automatic requests.
---@param chat CCH.Chat
---@param method string
---@param guard fun(...): boolean? given the call's arguments
function M.guard(chat, method, guard)
  local original = chat[method]
  chat[method] = original
    and function(self, ...)
      if guard(...) ~= false then
        return original(self, ...)
      end
    end
end

---Runs `after` with the arguments of each call of a method, for this object only.
---@param object table
---@param method string
---@param after function
function M.observe(object, method, after)
  local original = object[method]
  object[method] = original
    and function(self, ...)
      local results = vim.F.pack_len(original(self, ...))
      after(...)
      return vim.F.unpack_len(results)
    end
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
