-- The entry point that CodeCompanion loads, and that `require("codecompanion-history")` builds on. Setup only
-- registers; the rest loads when it is first needed.
local PREFIX = "codecompanion._extensions.history."

---The functions of `require("codecompanion").extensions.history`, all of which `api.lua` defines.
local EXPORTS = {
  "attach_chat",
  "blame",
  "blame_file",
  "browse_chats",
  "delete_chat",
  "delete_summary",
  "duplicate_chat",
  "export_chat",
  "find_project_root",
  "flush",
  "fork_chat",
  "generate_summary",
  "get_chats",
  "get_location",
  "get_stats",
  "get_summaries",
  "load_chat",
  "load_summary",
  "merge_chats",
  "pin_chat",
  "read_chat",
  "recall",
  "regenerate_title",
  "rename_chat",
  "restore_chat",
  "resume_chat",
  "rewind_chat",
  "save_chat",
  "search",
  "undelete_chat",
  "undo_rewind",
}

local M = {}

---@param module string
---@param name string
---@return function
local function lazily(module, name)
  return function(...)
    return require(PREFIX .. module)[name](...)
  end
end

---@type table<string, function>
M.exports = {}
for _, name in ipairs(EXPORTS) do
  M.exports[name] = function(...)
    return require(PREFIX .. "service").with_long_timeout(require(PREFIX .. "api")[name], ...)
  end
end

---@param options CCH.Options
local function register(options)
  require("codecompanion._extensions.history.host.register").all(options, {
    browse = lazily("commands.lists", "browse"),
    menu = lazily("commands.handlers", "menu"),
    save = lazily("commands.handlers", "save_chat"),
    summarize = lazily("api", "generate_summary"),
    browse_summaries = lazily("commands.lists", "browse_summaries"),
    browse_to_attach = lazily("commands.handlers", "browse_to_attach"),
    memory_tool = lazily("llm.memory", "tool"),
    adapter_chosen = lazily("chats.events", "adapter_chosen"),
    created = lazily("chats.events", "created"),
    cleared = lazily("chats.events", "cleared"),
    changed = lazily("chats.events", "changed"),
    agent_connected = lazily("chats.events", "agent_connected"),
    resumed = lazily("chats.events", "resumed"),
  })
end

---The options that each entry point was last given.
---@type { alone: any, extension: any }
local given = {}

---@return any opts of both entry points. The extension's win
local function combined()
  local are_tables = type(given.alone) == "table" and type(given.extension) == "table"
  return are_tables and vim.tbl_extend("force", given.alone, given.extension) or given.extension or given.alone
end

local function set_up()
  if vim.fn.has("nvim-0.11") == 0 then
    return vim.notify("codecompanion-history needs Neovim 0.11 or newer", vim.log.levels.ERROR)
  end
  local options = require("codecompanion._extensions.history.config").setup(combined())

  vim.api.nvim_create_user_command("CodeCompanionHistory", lazily("commands", "run"), {
    nargs = "*",
    range = true,
    complete = lazily("commands", "complete"),
    desc = "Browse saved chats",
  })
  vim.api.nvim_create_user_command("CodeCompanionSummaries", lazily("commands", "summaries"), {
    nargs = "*",
    desc = "Browse summaries of chats",
  })
  require(PREFIX .. "commands.mappings").define(require(PREFIX .. "commands.subcommands"))

  if require("codecompanion._extensions.history.host.presence").is_set_up then
    register(options)
  end

  local has_agents = options.agents[1] or options.agents.exclude
  local state = vim.fn.stdpath("state") .. "/codecompanion-history"
  local following, welcomed = state .. "/following", state .. "/welcomed"
  if not (has_agents or options.agents.is_refused) and vim.uv.fs_stat(following) then
    require("codecompanion._extensions.history.store.following").withdraw(following, options)
  end
  if not vim.uv.fs_stat(welcomed) then
    require("codecompanion._extensions.history.welcome").when_seen(welcomed)
  end
  if options.expiration_days > 0 or options.max_chats > 0 or has_agents then
    vim.schedule(lazily("service", "store"))
  end
  if options.memory.backend == "vectorcode" and options.memory.index_on_startup then
    vim.schedule(lazily("llm.vectorcode", "index_all"))
  end
end

---@param opts? table see `:help codecompanion-history-options`
function M.setup(opts)
  given.extension, require("codecompanion._extensions.history.host.presence").is_set_up = opts, true
  set_up()
end

---@param opts? table the same options
function M.setup_alone(opts)
  given.alone = opts
  set_up()
end

return M
