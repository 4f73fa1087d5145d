-- Registers our keys, tools and listeners with the host. It runs during setup, so it must load almost nothing.
local compat = require("codecompanion._extensions.history.host.compat")

local M = {}

local MENU = "History Menu"

---@class CCH.Handlers
---@field browse fun()
---@field menu fun()
---@field save fun(chat: CCH.Chat)
---@field summarize fun(chat: CCH.Chat)
---@field browse_summaries fun()
---@field browse_to_attach fun(chat: CCH.Chat)
---@field memory_tool fun(name: string): table
---@field adapter_chosen fun(bufnr: integer, data: { adapter: table? })
---@field created fun(bufnr: integer)
---@field cleared fun(bufnr: integer)
---@field changed fun(bufnr: integer)
---@field agent_connected fun(bufnr: integer)
---@field resumed fun(bufnr: integer, data: { stem: string? })

---The name in the user's config of each adapter that the host has resolved. An adapter's own `name` can be that
---of the preset it extends, which on restore would be another provider.
---@type table<table, string>
local adapter_keys = setmetatable({}, { __mode = "k" })

---The name under which the user's config has this adapter.
---@param adapter table
---@return string
function M.adapter_key(adapter)
  return adapter_keys[adapter] or adapter.name
end

---The config entry of our search under the original plugin's name, and whether `@{memory}` means it in every chat.
---@type table?, boolean?
M.memory_tool, M.claims_memory = nil, nil

local is_tracking = false

---@param config table
local function track_adapter_keys(config)
  local adapters = require("codecompanion.adapters")
  local resolve = adapters.resolve
  ---@diagnostic disable-next-line: duplicate-set-field
  adapters.resolve = function(wanted, ...)
    local adapter = resolve(wanted, ...)
    if type(adapter) == "table" and adapter ~= wanted then
      wanted = wanted or compat.interactions().chat.adapter
      local name = type(wanted) == "table" and not wanted.schema and wanted.name or wanted
      for key, entry in pairs(config.adapters[adapter.type or "http"] or {}) do
        if key == name or (entry == wanted and not adapter_keys[adapter]) then
          adapter_keys[adapter] = key
        end
      end
    end
    return adapter
  end
end

---@param by_mode CCH.Keys
---@param description string
---@param callback function
---@return table? keymap in the host's form
local function keymap(by_mode, description, callback)
  local modes = vim.tbl_map(function(keys)
    return keys[2] and keys or keys[1]
  end, by_mode)
  return next(modes) and { modes = modes, description = description, callback = callback } or nil
end

---@param by_mode CCH.Keys
---@param keymaps table
---@return CCH.Keys by_mode without the keys that the user has given to something else
local function unused(by_mode, keymaps)
  local left = {}
  for mode, keys in pairs(by_mode) do
    local taken = {}
    for _, map in pairs(keymaps) do
      local used = type(map) == "table" and type(map.modes) == "table" and map.modes[mode]
      vim.list_extend(taken, type(used) == "table" and used or { used })
    end
    left[mode] = vim.tbl_filter(function(key)
      return not vim.list_contains(taken, key)
    end, keys)
  end
  return left
end

---@param keymaps table
---@param options CCH.Options
---@param handlers CCH.Handlers
local function add_keys(keymaps, options, handlers)
  local summary = options.summary
  -- The names are the original plugin's, which users' configs may refer to.
  for name, key in pairs({
    ["Saved Chats"] = { options.keymap, options.keymap_description, handlers.browse },
    ["Save Current Chat"] = { options.save_chat_keymap, options.save_chat_keymap_description, handlers.save },
    ["Generate Summary"] = {
      summary.create_summary_keymap,
      options.generate_summary_keymap_description,
      handlers.summarize,
    },
    ["Browse Summaries"] = {
      summary.browse_summaries_keymap,
      options.browse_summaries_keymap_description,
      handlers.browse_summaries,
    },
  }) do
    keymaps[name] = keymap(key[1], key[2], key[3])
  end
  keymaps[MENU] = nil
  keymaps[MENU] = keymap(unused(options.menu_keymap, keymaps), options.menu_keymap_description, handlers.menu)
end

---@param tools table
---@param memory CCH.MemoryOptions
---@param define fun(name: string): table
local function add_tools(tools, memory, define)
  local function entry(name, description)
    return {
      description = description,
      callback = function()
        return define(name)
      end,
    }
  end
  tools.history_search = entry("history_search", "Search your earlier chats")
  tools.history_read = entry("history_read", "Read one of your earlier chats")
  tools.groups = tools.groups or {}
  tools.groups.history = {
    description = "Search and read your earlier chats",
    prompt = "the history_search and history_read tools",
    tools = { "history_search", "history_read" },
  }
  M.memory_tool, M.claims_memory = entry("memory", "Search your earlier chats"), memory.claim_name
  if memory.claim_name == nil then
    M.claims_memory = vim.fn.executable(memory.vectorcode_exe) == 1
  end
  if M.claims_memory then
    tools.memory = M.memory_tool
  end
end

---@param options CCH.Options
---@param handlers CCH.Handlers
function M.all(options, handlers)
  local group = vim.api.nvim_create_augroup("CodeCompanionHistory", { clear = false })
  vim.api.nvim_clear_autocmds({ group = group, event = "User" })
  for event, handler in pairs({
    ChatAdapter = handlers.adapter_chosen,
    ChatCreated = handlers.created,
    ChatCleared = handlers.cleared,
    -- No checkpoint comes before a compaction that the user asks for, nor between a tool call and its result.
    ChatCompacting = handlers.changed,
    ToolsStarted = handlers.changed,
    ACPConnected = handlers.agent_connected,
    -- The host's `/resume`, of an agent's session or of one of its own.
    ACPChatRestored = handlers.resumed,
    ChatSessionRestored = handlers.resumed,
  }) do
    vim.api.nvim_create_autocmd("User", {
      group = group,
      pattern = "CodeCompanion" .. event,
      callback = function(args)
        if args.data and args.data.bufnr then
          handler(args.data.bufnr, args.data)
        end
      end,
    })
  end

  local chat = compat.interactions().chat
  add_keys(chat.keymaps, options, handlers)
  add_tools(chat.tools, options.memory, handlers.memory_tool)
  chat.slash_commands = chat.slash_commands or {}
  chat.slash_commands.history = chat.slash_commands.history
    or { description = "Attach earlier chats", callback = handlers.browse_to_attach }
  if not is_tracking then
    is_tracking = true
    track_adapter_keys(require("codecompanion.config"))
  end
end

return M
