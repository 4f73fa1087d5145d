-- What a case is given: a scratch folder, a scripted LLM, and Neovims that can reach nothing of the user's.

local Editor = require("harness.editor")
local Llm = require("llm")
local Store = require("harness.store")
local deps = require("harness.deps")
local files = require("harness.files")
local wire = require("harness.wire")

---@class StartOptions
---@field history? table|false The plugin's options; false leaves the extension out.
---@field host? table Merged over the host configuration in `profile/host_config.lua`.
---@field on? "pinned"|"watchers"|"v20"|"nothing" The host, for a case that needs "every-host"; or none at all.
---@field alone? table Options for `require("codecompanion-history").setup`, which runs before the host's.
---@field is_host_lazy? boolean Whether the host is set up only when it is first required.
---@field without_adapters? string[] Adapters to leave out of that configuration.
---@field before? fun() Runs in the child before the host's `setup`.
---@field plugin? string The folder to load the plugin from, instead of this checkout.
---@field plugins? string[] Plugins to put on the runtime path; by default those that the case needs.
---@field profile? string Neovims with the same profile share their XDG folders, and so their chats.
---@field cwd? string By default `t.project`.
---@field env? table<string, string|false> False unsets.
---@field wrapper? string[] A command to run Neovim under.
---@field args? string[] More arguments for Neovim.
---@field is_first_start? boolean Whether the plugin may show its welcome, which is otherwise marked as seen.
---@field stock_ui? boolean Keeps Neovim's own `vim.ui.select` and `vim.ui.input`.
---@field columns? integer
---@field lines? integer

---@class Context
---@field dir string The scratch folder.
---@field project string A project root inside it, where Neovim starts.
---@field store Store The default profile's chats.
---@field llm Llm
local Context = {}
Context.__index = Context

---@param needs string[]
function Context.new(needs)
  local dir = vim.fs.normalize(vim.uv.fs_realpath(assert(vim.uv.fs_mkdtemp(vim.uv.os_tmpdir() .. "/cch-XXXXXX"))))
  local self = setmetatable({ dir = dir, project = dir .. "/project", needs = needs, editors = {} }, Context)
  vim.fn.mkdir(self.project .. "/.git", "p")
  self.closers = {}
  self.store = self:store_of("default")
  self.llm = Llm.start()
  return self
end

function Context:store_of(profile)
  return Store.new(("%s/%s/data/nvim/codecompanion-history"):format(self.dir, profile))
end

---Writes a file in the project and returns its path.
function Context:write(relative_path, content)
  return files.write(self.project .. "/" .. relative_path, content)
end

---The whole environment of a program that runs in `profile`.
---@param profile? string
---@return table<string, string>
function Context:environment(profile)
  local home = self.dir .. "/" .. (profile or "default")
  vim.fn.mkdir(home, "p")
  return {
    HOME = home,
    USERPROFILE = deps.is_windows and home or nil,
    XDG_CONFIG_HOME = home .. "/config",
    XDG_DATA_HOME = home .. "/data",
    XDG_STATE_HOME = home .. "/state",
    XDG_CACHE_HOME = home .. "/cache",
    PATH = deps.search_path,
    LANG = "C.UTF-8",
    CODECOMPANION_HISTORY_LIBRARY = vim.env.CODECOMPANION_HISTORY_LIBRARY,
  }
end

---How to start a Neovim with the host and the plugin set up.
---@param opts StartOptions
---@return string[] arguments
---@return table<string, string> environment
function Context:prepare(opts)
  -- plenary gives its curl files the same names in every process, so each needs a runtime folder of its own.
  local private = assert(vim.uv.fs_mkdtemp(self.dir .. "/run-XXXXXX"))
  local plugins = vim.iter(opts.plugins or self.needs):map(deps.plugin):totable()
  local settings = vim.tbl_extend("force", opts, {
    llm_url = self.llm.url,
    on = opts.on or deps.default_host,
    runtime_path = vim
      .iter({ opts.plugin or deps.root, opts.on == "nothing" and {} or deps.host(opts.on), plugins })
      :flatten()
      :totable(),
  })
  local env = vim.tbl_extend("force", self:environment(opts.profile), {
    XDG_RUNTIME_DIR = private,
    TMPDIR = private,
    CCH_SETTINGS = files.write(private .. "/settings", wire.encode(settings)),
  })
  for name, value in pairs(opts.env or {}) do
    env[name] = value or nil
  end
  if not opts.is_first_start then
    -- A case may have made the state folder unwritable.
    pcall(files.write, env.XDG_STATE_HOME .. "/nvim/codecompanion-history/welcomed", "")
  end
  local args = { "-n", "-i", "NONE", "-u", deps.root .. "/tests/profile/init.lua", unpack(opts.args or {}) }
  if vim.env.CCH_BYTECODE then
    env.CCH_BYTECODE = vim.env.CCH_BYTECODE
    args = { "--cmd", ("lua dofile(%q)"):format(deps.root .. "/tests/harness/bytecode.lua"), unpack(args) }
  end
  return args, env
end

---Starts a Neovim. Call it again for a second one, beside the first or after it.
---@param opts? StartOptions
---@return Editor
function Context:start(opts)
  opts = opts or {}
  local args, env = self:prepare(opts)
  local command = vim.iter({ opts.wrapper or {}, vim.v.progpath, "--embed", args }):flatten():totable()
  local editor = Editor.new()
  editor.start_options = opts
  table.insert(self.editors, editor)
  editor:spawn(command, { cwd = opts.cwd or self.project, env = env, columns = opts.columns, lines = opts.lines })
  editor:wait("start-up", "return vim.v.vim_did_enter == 1")
  editor:check()
  return editor
end

---Quits `editor` and starts another with the same options, except those in `changes`.
---@param changes? StartOptions
function Context:restart(editor, changes)
  editor:quit()
  return self:start(vim.tbl_extend("force", editor.start_options, changes or {}))
end

function Context:check_editors()
  for _, editor in ipairs(self.editors) do
    editor:check()
  end
  assert(not self.llm.failure, self.llm.failure)
end

function Context:describe()
  local parts = { "" }
  for number, editor in ipairs(self.editors) do
    local description = editor.rpc and editor:describe() or ""
    if description ~= "" then
      table.insert(parts, ("Neovim %d:\n%s"):format(number, description))
    end
  end
  table.insert(parts, self.llm.failure)
  table.insert(parts, vim.env.CCH_KEEP and "kept " .. self.dir)
  return table.concat(parts, "\n")
end

---Runs `closer` when the case has ended, however it ended.
function Context:on_close(closer)
  table.insert(self.closers, closer)
end

function Context:close()
  for _, closer in ipairs(self.closers) do
    closer()
  end
  for _, editor in ipairs(self.editors) do
    if editor.rpc then
      editor:close()
    end
  end
  self.llm:stop()
  if not vim.env.CCH_KEEP then
    vim.fn.delete(self.dir, "rf")
  end
end

return Context
