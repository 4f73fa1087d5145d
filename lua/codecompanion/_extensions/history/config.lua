-- The options: their defaults, and what each may be set to.
local M = {}

---@alias CCH.Keys table<string, string[]> keys by mode

---@alias CCH.Redact boolean|{ patterns: string[]? }

---@class CCH.Endpoint
---@field url string
---@field model string
---@field api_key_env? string
---@field timeout? number seconds

---@class CCH.Generation
---@field adapter? string|table|function
---@field model? string
---@field endpoint? CCH.Endpoint

---@class CCH.TitleOptions: CCH.Generation
---@field refresh_every_n_prompts integer
---@field max_refreshes integer
---@field format_title? fun(title: string): string
---@field prompt? string|fun(): string

---@class CCH.SummaryGeneration: CCH.Generation
---@field context_size integer
---@field include_references boolean
---@field include_tool_outputs boolean
---@field system_prompt? string|fun(): string
---@field format_summary? fun(text: string): string

---@class CCH.SummaryOptions
---@field create_summary_keymap CCH.Keys
---@field browse_summaries_keymap CCH.Keys
---@field auto false|"on_close"|integer
---@field generation_opts CCH.SummaryGeneration

---@class CCH.MemoryOptions
---@field backend "builtin"|"vectorcode"
---@field scope "project"|"all"
---@field claim_name? boolean
---@field agents boolean
---@field auto_create_memories_on_summary_generation boolean
---@field notify boolean
---@field index_on_startup boolean
---@field vectorcode_exe string
---@field tool_opts { default_num: integer }

---@class CCH.Agents
---@field [integer] { agent: string, dir: string? }
---@field exclude? string[]
---@field is_refused? boolean the option was wrong, so what `cc-history` remembers of it must stay

---@class CCH.Options
---@field keymap CCH.Keys
---@field menu_keymap CCH.Keys
---@field save_chat_keymap CCH.Keys
---@field keymap_description string
---@field menu_keymap_description string
---@field save_chat_keymap_description string
---@field generate_summary_keymap_description string
---@field browse_summaries_keymap_description string
---@field default_buf_title string
---@field icon string
---@field auto_save boolean
---@field save_filter? fun(chat: table): boolean
---@field chat_filter? fun(entry: table): boolean
---@field continue_last_chat boolean
---@field scope "project"|"all"
---@field record_edits boolean
---@field delete_on_clearing_chat boolean
---@field dir_to_save string
---@field expiration_days number
---@field max_chats integer
---@field trash_days number
---@field agents CCH.Agents
---@field open_terminal? fun(launch: CCH.Launch)
---@field redact CCH.Redact
---@field enable_logging boolean
---@field picker? string
---@field picker_keymaps table<string, CCH.Keys>
---@field attach_tokens integer
---@field auto_generate_title boolean
---@field title_generation_opts CCH.TitleOptions
---@field summary CCH.SummaryOptions
---@field memory CCH.MemoryOptions

---@class CCH.Option
---@field default any
---@field expected string|(fun(): string) what a value must be, in words
---@field refused? any what stands in for a value that is not acceptable, instead of the default
---@field read fun(value: any): any the value as the code uses it; nil if it is not acceptable

---@param default any
---@param expected string
---@param accepts fun(value: any): any
---@return CCH.Option
local function option(default, expected, accepts)
  local function read(value)
    if accepts(value) then
      return value
    end
  end
  return { default = default, expected = expected, read = read }
end

---@param default any
---@param ... string the types that it may have; the default's if none
---@return CCH.Option
local function typed(default, ...)
  local types = ... and { ... } or { type(default) }
  return option(default, "a " .. table.concat(types, " or "), function(value)
    return vim.list_contains(types, type(value))
  end)
end

---@param value any
---@return boolean
local function is_amount(value)
  return type(value) == "number" and value >= 0 and value < 2 ^ 53
end

---@param default integer
---@return CCH.Option
local function count(default)
  return option(default, "a whole number, 0 or more", function(value)
    return is_amount(value) and value % 1 == 0
  end)
end

---@param default string?
---@param ... string
---@return CCH.Option
local function one_of(default, ...)
  local choices = { ... }
  return option(default, 'one of "' .. table.concat(choices, '", "') .. '"', function(value)
    return vim.list_contains(choices, value)
  end)
end

---@param value any
---@return string[]?
local function key_list(value)
  local list = {}
  for _, key in pairs(type(value) == "table" and value or { value or nil }) do
    if type(key) ~= "string" then
      return nil
    elseif key ~= "" and key:lower() ~= "<nop>" then
      table.insert(list, key)
    end
  end
  return list
end

---An option that takes a key, a list of keys or a table by mode. A mode left out keeps its default.
---@param normal string
---@param insert? string
---@return CCH.Option
local function keys(normal, insert)
  local default = { n = { normal }, i = insert and { insert } }
  local function read(value)
    local by_mode = type(value) == "table" and not vim.islist(value) and next(value) ~= nil
    local result = by_mode and insert and vim.deepcopy(default) or {}
    for mode, given in pairs(by_mode and value or { n = value }) do
      local list = key_list(given)
      if not list or not tostring(mode):match("^[nivxsot]$") then
        return nil
      end
      result[mode] = list[1] and list
    end
    -- A key with a modifier is also mapped in Insert mode, where it cannot clash with typing.
    if insert and not by_mode and result.n then
      result.i = result.n[1]:match("^<%a%-.+>$") and result.n or default.i
    end
    return result
  end
  return { default = default, expected = "a key, a table of keys by mode, or false", read = read }
end

local endpoint = option(
  nil,
  "a table with a `url` and a `model`, and perhaps `api_key_env` and `timeout`",
  function(value)
    local types = { url = "string", model = "string", api_key_env = "string", timeout = "number" }
    return type(value) == "table"
      and value.url
      and value.model
      and vim.iter(pairs(value)):all(function(name, field)
        return type(field) == types[name]
      end)
  end
)

---@param folder string
---@return string
local function absolute(folder)
  -- Only `~/` is the home folder: `~notes` is a name like any other.
  folder = folder:match("^~[^/\\]") and vim.fs.joinpath(vim.fn.getcwd(), folder) or folder
  return vim.fs.normalize(vim.fs.abspath(vim.fs.normalize(folder)))
end

---@return string[]? names nil if the native library is missing, in which case no agent is followed anyway
local function agent_names()
  return require("codecompanion._extensions.history.native").get().agent_names()
end

---@param value any
---@return boolean
local function is_path(value)
  return type(value) == "string" and value ~= ""
end

---@type CCH.Option
local agents = {
  default = {},
  -- A slip in the option must not pass for a wish to exclude nothing.
  refused = { is_refused = true },
  expected = function()
    local names = table.concat(agent_names() or { "claude" }, '", "')
    local entries = ('a list of "%s", each alone or as in `{ "codex", dir = "~/codex" }`'):format(names)
    return entries .. ', and perhaps `exclude = { "~/folder" }`'
  end,
  read = function(value)
    if type(value) ~= "table" then
      return nil
    end
    local followed, exclude = {}, value.exclude
    if exclude ~= nil then
      if not (vim.islist(exclude) and vim.iter(exclude):all(is_path)) then
        return nil
      end
      followed.exclude = vim.tbl_map(absolute, exclude)
    end
    for at, given in ipairs(value) do
      local entry = type(given) == "table" and given or { given }
      local has_dir = is_path(entry.dir)
      local is_known = type(entry[1]) == "string" and vim.list_contains(agent_names() or { entry[1] }, entry[1])
      if not is_known or vim.tbl_count(entry) ~= (has_dir and 2 or 1) then
        return nil
      end
      followed[at] = { agent = entry[1], dir = has_dir and absolute(entry.dir) or nil }
    end
    return vim.tbl_count(followed) == vim.tbl_count(value) and followed or nil
  end,
}

---Every option, nested as in the user's config. A table without `read` is a group.
M.schema = {
  keymap = keys("gh"),
  menu_keymap = keys("gH"),
  save_chat_keymap = keys("sc"),
  keymap_description = typed("Browse saved chats"),
  menu_keymap_description = typed("History menu: fork, rewind, export and more"),
  save_chat_keymap_description = typed("Save current chat"),
  generate_summary_keymap_description = typed("Summarise current chat"),
  browse_summaries_keymap_description = typed("Browse summaries"),
  default_buf_title = typed("[CodeCompanion] \u{f019} "),
  icon = typed("✨ "),
  auto_save = typed(true),
  save_filter = typed(nil, "function"),
  chat_filter = typed(nil, "function"),
  continue_last_chat = typed(false),
  scope = one_of("all", "project", "all"),
  record_edits = typed(true),
  delete_on_clearing_chat = typed(false),
  dir_to_save = option(nil, "a path", is_path),
  expiration_days = option(0, "a number, 0 or more", is_amount),
  max_chats = count(0),
  trash_days = option(30, "a number, 0 or more", is_amount),
  agents = agents,
  open_terminal = typed(nil, "function"),
  redact = option(true, "true, false or a table with a list of `patterns`", function(value)
    local patterns = type(value) == "table"
      and vim.tbl_count(value) == (value.patterns and 1 or 0)
      and (value.patterns or {})
    return type(value) == "boolean"
      or vim.islist(patterns)
        and vim.iter(patterns):all(function(pattern)
          return type(pattern) == "string"
        end)
  end),
  enable_logging = typed(false),
  picker = one_of(nil, "telescope", "fzf-lua", "snacks", "builtin", "default"),
  picker_keymaps = {
    reader = keys("l", "<M-l>"),
    rename = keys("r", "<M-r>"),
    delete = keys("d", "<M-d>"),
    duplicate = keys("<C-y>", "<C-y>"),
    pin = keys("p", "<M-p>"),
    fork = keys("f", "<M-f>"),
    edit = keys("c", "<M-c>"),
    tree = keys("t", "<M-t>"),
    changes = keys("w", "<M-w>"),
    rewind = keys("b", "<M-b>"),
    resume = keys("x", "<M-x>"),
    merge = keys("m", "<M-m>"),
    attach = keys("a", "<M-a>"),
    yank = keys("y", "<M-y>"),
    source = keys("o", "<M-o>"),
    preview = keys("v", "<M-v>"),
    export = keys("e", "<M-e>"),
    scope = keys("s", "<M-s>"),
    undo = keys("u", "<M-u>"),
    help = keys("?", "<M-h>"),
  },
  attach_tokens = count(16000),
  auto_generate_title = typed(true),
  title_generation_opts = {
    adapter = typed(nil, "string", "table", "function"),
    model = typed(nil, "string"),
    endpoint = endpoint,
    refresh_every_n_prompts = count(0),
    max_refreshes = count(3),
    format_title = typed(nil, "function"),
    prompt = typed(nil, "string", "function"),
  },
  summary = {
    create_summary_keymap = keys("gcs"),
    browse_summaries_keymap = keys("gbs"),
    auto = option(false, 'false, "on_close" or a number of prompts', function(value)
      return value == false or value == "on_close" or (is_amount(value) and value % 1 == 0)
    end),
    generation_opts = {
      adapter = typed(nil, "string", "table", "function"),
      model = typed(nil, "string"),
      endpoint = endpoint,
      context_size = count(90000),
      include_references = typed(true),
      include_tool_outputs = typed(true),
      system_prompt = typed(nil, "string", "function"),
      format_summary = typed(nil, "function"),
    },
  },
  memory = {
    backend = one_of("builtin", "builtin", "vectorcode"),
    scope = one_of("project", "project", "all"),
    claim_name = typed(nil, "boolean"),
    agents = typed(false),
    auto_create_memories_on_summary_generation = typed(true),
    notify = typed(true),
    index_on_startup = typed(false),
    vectorcode_exe = typed("vectorcode"),
    tool_opts = { default_num = count(10) },
  },
}

---What was wrong with the options given to setup, for the health check.
---@type string[]
M.problems = {}

---@param group table part of the schema
---@param given any
---@param path string of the group, with a dot at its end unless it is the top
---@return table
local function merge(group, given, path)
  if type(given) ~= "table" then
    if given ~= nil then
      table.insert(M.problems, ("Option `%s` must be a table"):format(path == "" and "opts" or path:sub(1, -2)))
    end
    given = {}
  end
  local merged = {}
  for name, spec in pairs(group) do
    if not spec.read then
      merged[name] = merge(spec, given[name], path .. name .. ".")
    elseif given[name] ~= nil then
      merged[name] = spec.read(given[name])
      if merged[name] == nil then
        local expected = type(spec.expected) == "function" and spec.expected() or spec.expected
        table.insert(M.problems, ("Option `%s%s` must be %s; using the default"):format(path, name, expected))
        merged[name] = spec.refused
      end
    end
    if merged[name] == nil then
      merged[name] = spec.default
    end
  end
  for name in pairs(given) do
    if not group[name] then
      table.insert(M.problems, ("Unknown option `%s%s`"):format(path, tostring(name)))
    end
  end
  return merged
end

---Set once the extension has been set up.
---@type CCH.Options
M.options = nil

---@param opts any
---@return CCH.Options
function M.setup(opts)
  local told = M.problems
  M.problems = {}
  M.options = merge(M.schema, opts, "")
  local folder = M.options.dir_to_save
    or (vim.env.CODECOMPANION_HISTORY_DIR ~= "" and vim.env.CODECOMPANION_HISTORY_DIR)
    or vim.fn.stdpath("data") .. "/codecompanion-history"
  M.options.dir_to_save = absolute(folder)
  for _, problem in ipairs(M.problems) do
    -- Both entry points may be set up, one after the other.
    if not vim.list_contains(told, problem) then
      require("codecompanion._extensions.history.notify").warn(problem)
    end
  end
  return M.options
end

return M
