-- `:checkhealth codecompanion-history`. It works without the library, and without the extension set up.
local library = require("codecompanion-history.library")

local health = vim.health
local PREFIX = "codecompanion._extensions.history."

local M = {}

---@return boolean is_ours whether CodeCompanion loads this plugin as its history extension
local function check_copies()
  local entry = "lua/codecompanion/_extensions/history/init.lua"
  local copies = vim.api.nvim_get_runtime_file(entry, true)
  local function is_ours(path)
    return vim.uv.fs_realpath(path) == vim.uv.fs_realpath(vim.fs.joinpath(library.root, entry))
  end
  for _, path in ipairs(copies) do
    if not is_ours(path) then
      local advice = "Remove it from your plugins: both are the `history` extension, and only the first is loaded"
      health.error("Another history plugin is installed in " .. path:sub(1, -#entry - 2), advice)
    end
  end
  return copies[1] ~= nil and is_ours(copies[1])
end

---@return boolean
local function check_host()
  local compat = require(PREFIX .. "host.compat")
  if not compat.module() then
    health.info("CodeCompanion is not installed. Continuing a chat in Neovim, and titles and summaries, need it")
    return false
  end
  local missing_functions, newer_notice = compat.missing_functions(), compat.newer_notice()
  if missing_functions then
    health.warn(missing_functions, compat.ADVICE)
  elseif newer_notice then
    health.info(newer_notice)
  else
    health.ok(compat.name())
  end
  return true
end

---@return boolean
local function check_library()
  local native, problem = require(PREFIX .. "native").load()
  if native then
    health.ok("Native library " .. native.version)
  else
    health.error(problem --[[@as string]], "Saved chats cannot be browsed until it is installed")
  end
  return native ~= nil
end

local function check_restoring()
  local failures = require(PREFIX .. "host.self_test").run()
  for step, cause in vim.spairs(failures) do
    health.error(
      ("With a scratch chat, the step `%s` failed: %s"):format(step, cause),
      require(PREFIX .. "host.compat").ADVICE
    )
  end
  if not next(failures) then
    health.ok("A scratch chat was saved and restored, with its adapter, tools, context, watchers and draft")
  end
end

local function check_resuming()
  local self_test = require(PREFIX .. "host.self_test")
  if not self_test.has_agents() then
    return health.info("This CodeCompanion has no ACP agents")
  end
  local cause = self_test.resume()
  if cause then
    local advice = require(PREFIX .. "host.compat").ADVICE
    health.error("With a scripted agent, a chat did not return to its session: " .. cause, advice)
  else
    health.ok("A scripted agent returned to its session, with its model and an MCP server")
  end
end

---@param folder string
local function check_store(folder)
  local service = require(PREFIX .. "service")
  local stats, err = service.with_long_timeout(service.wait, service.store().stats())
  if err == service.SLOW then
    return health.error(folder .. " does not respond", "Check the disk or the mount that holds it")
  end
  if vim.fn.filewritable(folder) == 2 and vim.fn.filewritable(folder .. "/chats") == 2 then
    health.ok(folder .. " is writable")
  else
    health.error(folder .. " cannot be written", "Mend its permissions, or set `dir_to_save` to another folder")
  end
  if not stats then
    return health.error("The store cannot be listed: " .. err, "Mend that, and run `:CodeCompanionHistory reindex`")
  end
  health.ok(("%d chats, %d summaries"):format(stats.figures.chats, stats.figures.summaries))
  for _, damage in ipairs(service.wait(service.store().damage()) or {}) do
    health.warn(damage, "Repair the file, restore it from a backup or remove it; the plugin never touches it")
  end
  local index, progress = stats.index, service.progress()
  if progress then
    health.info(("The index is being built: %d of %d"):format(progress.done, progress.total))
  elseif index.bytes == 0 then
    health.warn("The index cannot be kept in " .. index.folder, "Make that writable, or each start builds it anew")
  else
    health.ok(("Index of %.1f MB in %s"):format(index.bytes / 1e6, index.folder))
  end
end

---@param wanted string?
local function check_picker(wanted)
  local chosen = require(PREFIX .. "pickers").choose()
  if wanted and wanted ~= chosen then
    health.warn(("Picker %s is not installed, so %s is used"):format(wanted, chosen), "Install it, or change `picker`")
  else
    health.ok("Picker: " .. chosen)
  end
end

---@param what string
---@param path string of its options
---@param options CCH.Generation
local function check_generation(what, path, options)
  local endpoint = options.endpoint
  if endpoint and endpoint.api_key_env and (vim.env[endpoint.api_key_env] or "") == "" then
    local advice = ("Set it, or change `%s.endpoint.api_key_env`"):format(path)
    return health.error(("%s: the environment variable %s is not set"):format(what, endpoint.api_key_env), advice)
  elseif endpoint then
    return health.ok(("%s: %s at an endpoint"):format(what, endpoint.model))
  end
  local name, problem = require(PREFIX .. "host.ask").describe(options)
  if problem then
    health.warn(
      ("%s: %s"):format(what, problem),
      ("Set `%s.adapter` to an HTTP adapter, or set `.endpoint`"):format(path)
    )
  else
    health.ok(("%s: %s"):format(what, name))
  end
end

---@param memory CCH.MemoryOptions
local function check_memory(memory)
  if memory.agents and not library.find_program() then
    health.warn("Memory: agents get none, since `cc-history` is not installed", "Install it, or unset `memory.agents`")
  end
  local is_installed = vim.fn.executable(memory.vectorcode_exe) == 1
  if memory.backend == "builtin" then
    health.ok("Memory: built in" .. (is_installed and " (VectorCode is installed, and not used)" or ""))
  elseif is_installed then
    health.ok("Memory: " .. vim.fn.exepath(memory.vectorcode_exe))
  else
    local advice = 'Install VectorCode, or set `memory.backend = "builtin"`'
    health.warn(("Memory: `%s` is not on PATH, so the built-in search answers"):format(memory.vectorcode_exe), advice)
  end
end

---@param followed { agent: string, dir: string? }[]
local function check_agents(followed)
  local service, is_followed = require(PREFIX .. "service"), {}
  for _, entry in ipairs(followed) do
    is_followed[entry.agent] = true
    if entry.dir and not vim.uv.fs_stat(entry.dir) then
      health.warn(("The folder given for %s, %s, does not exist"):format(entry.agent, entry.dir), "Mend it in `agents`")
    else
      health.ok(("The sessions of %s are followed"):format(entry.agent))
    end
  end
  local seen = service.with_long_timeout(service.wait, service.store().agents())
  if not seen then
    return
  end
  for _, home in ipairs(seen.connected) do
    is_followed[home.agent] = true
    health.ok(("The sessions of %s are followed, by `cc-history connect`"):format(home.agent))
  end
  for _, home in ipairs(seen.used) do
    if not is_followed[home.agent] then
      health.info(
        ('%s has sessions that are not followed. Add "%s" to `agents` to keep them'):format(home.path, home.agent)
      )
    end
  end
  local refused, empty = #seen.sessions.refused, #seen.sessions.empty
  if refused > 0 then
    health.warn(("%d of the agents' sessions could not be taken in"):format(refused), "`cc-history doctor` says why")
  end
  if empty > 0 then
    health.info(("%d of the agents' sessions have no message. `cc-history doctor` names them"):format(empty))
  end
  for _, line in ipairs(seen.sessions.unknown) do
    health.warn(line, "They were skipped. If a session lacks something, the format has changed: please report it")
  end
end

---@param store string
local function check_program(store)
  local on_path = vim.fn.exepath("cc-history")
  local program = library.find_program()
  local folder = vim.fs.dirname(library.program)
  if not program then
    return health.info(("`cc-history` is not installed. `%s` installs it"):format(library.build_command()))
  elseif on_path == "" then
    health.info("To run `cc-history` from a shell, add this folder to PATH: " .. folder)
  elseif vim.uv.fs_realpath(on_path) == vim.uv.fs_realpath(program) then
    health.ok("`cc-history` is on PATH")
  else
    health.info(
      ("The `cc-history` on PATH is %s. The one that updates with the plugin is in %s"):format(on_path, folder)
    )
  end
  -- An MCP client may have neither the shell's PATH nor its XDG variables, so both paths are in full.
  local line = '{ "mcpServers": { "history": { "command": %s, "args": ["mcp", "--dir", %s, "--project", "."] } } }'
  health.info("For an MCP client: " .. line:format(vim.json.encode(program), vim.json.encode(store)))
end

function M.check()
  health.start("Installation")
  local neovim = ("Neovim %d.%d.%d"):format(vim.version().major, vim.version().minor, vim.version().patch)
  if vim.fn.has("nvim-0.11") == 0 then
    return health.error(neovim .. " is too old", "Install Neovim 0.11 or newer")
  end
  health.ok(neovim)
  if not check_copies() then
    return
  end
  local has_host, has_library = check_host(), check_library()

  health.start("Configuration")
  local config = require(PREFIX .. "config")
  local options = config.options
  if not options then
    return health.error(
      "The extension is not set up",
      'Pass `extensions = { history = { enabled = true } }` to CodeCompanion, or call `require("codecompanion-history").setup()`'
    )
  end
  local is_extension = require(PREFIX .. "host.presence").is_set_up
  if has_host and not is_extension then
    health.warn("CodeCompanion's chats are not saved", "Pass `extensions = { history = { enabled = true } }` to it")
  end
  for _, problem in ipairs(config.problems) do
    health.warn(problem, "See :help codecompanion-history-options")
  end
  check_picker(options.picker)
  if is_extension then
    if options.auto_generate_title then
      check_generation("Titles", "title_generation_opts", options.title_generation_opts)
    end
    check_generation("Summaries", "summary.generation_opts", options.summary.generation_opts)
    check_memory(options.memory)
  end
  if options.enable_logging then
    health.info("Log: " .. require(PREFIX .. "log").path())
  end

  if has_library then
    health.start("Store")
    check_store(options.dir_to_save)
    check_agents(options.agents)
    if is_extension then
      health.start("Saving and restoring")
      check_restoring()
      check_resuming()
    end
    health.start("Command line")
    check_program(options.dir_to_save)
  end
end

return M
