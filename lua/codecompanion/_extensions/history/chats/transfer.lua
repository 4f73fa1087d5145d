-- Export and import, for the API and the command.
local config = require("codecompanion._extensions.history.config")
local notify = require("codecompanion._extensions.history.notify")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local targets = require("codecompanion._extensions.history.chats.targets")

local M = {}

local PROBLEMS_SHOWN = 5

---The last answer to where to export.
---@type string?
local last_answer

---@class CCH.ExportOptions
---@field format? "markdown"|"html"|"json" by default what the path ends in, else Markdown
---@field path? string a file or a folder; by default the working directory
---@field overwrite? boolean replace the file, or each chat's earlier note in the folder
---@field clipboard? boolean instead of a file
---@field tools? boolean `false` leaves out tool calls, their output, attachments and reasoning
---@field messages? [integer, integer] the numbers of the first and the last
---@field redact? CCH.Redact instead of the option

---What each of the command's flags does to the options.
local FLAGS = {
  ["--all"] = { all = true },
  ["--clipboard"] = { clipboard = true },
  ["--force"] = { overwrite = true },
  ["--format=html"] = { format = "html" },
  ["--format=json"] = { format = "json" },
  ["--format=markdown"] = { format = "markdown" },
  ["--no-redact"] = { redact = false },
  ["--no-tools"] = { tools = false },
}
M.flags = vim.fn.sort(vim.tbl_keys(FLAGS))

---Only a leading `~/` is expanded: `expand()` would run backticks, and take `%` and `#` for buffer names.
---@param path string?
---@return string
local function absolute(path)
  path = (path == nil or path == "") and "." or path --[[@as string]]
  return path:match("^~[^/\\]") and vim.fs.joinpath(vim.fn.getcwd(), path) or vim.fs.abspath(path)
end

---A path from the command line, where completion has escaped its spaces and other special characters.
---@param typed string?
---@return string
local function from_command_line(typed)
  return absolute(typed and vim.fn.has("win32") == 0 and typed:gsub("\\(.)", "%1") or typed)
end

---@param problems string[]
local function report(problems)
  if #problems > 0 then
    local lines = vim.list_slice(problems, 1, PROBLEMS_SHOWN)
    table.insert(lines, #problems > PROBLEMS_SHOWN and ("and %d more"):format(#problems - PROBLEMS_SHOWN) or nil)
    notify.warn("Left out: " .. table.concat(lines, "\n"))
  end
end

---@param paths string[]
---@return string the file, or the folder of several
local function destination(paths)
  return #paths == 1 and paths[1] or vim.fs.dirname(paths[1])
end

---@param ids string[]? nil for every chat
---@param opts CCH.ExportOptions
---@param open? CCH.ChatTarget an open chat among `ids`, which may have to be read from its buffer
---@return CCH.Request
local function request_export(ids, opts, open)
  saving.flush_deferred()
  local request = {
    ids = ids,
    format = opts.format,
    path = opts.clipboard and "the clipboard" or absolute(opts.path),
    overwrite = opts.overwrite,
    tools = opts.tools ~= false,
    messages = opts.messages,
  }
  local store, redact = service.store(), opts.redact
  if redact == nil then
    redact = config.options.redact
  end
  return (opts.clipboard and store.export_text or store.export)(request, redact, open and targets.native(open))
end

---Puts an export's text in the clipboard, if it has not gone to files.
---@param exported { text: string?, paths: string[], problems: string[] }
---@return string? where the register, the file, or the folder of several
local function deliver(exported)
  report(exported.problems)
  if not exported.text then
    return exported.paths[1] and destination(exported.paths)
  end
  local register = vim.fn.has("clipboard") == 1 and "+" or '"'
  -- Vim would take a string with a NUL for a blob.
  vim.fn.setreg(register, (exported.text:gsub("%z", "\u{fffd}")))
  return register
end

---@param ids string[]
---@param opts? CCH.ExportOptions
---@return string? where the file written, the folder of several, or the register
---@return string? err
---@return integer? masked how many different secrets
function M.export(ids, opts)
  local masked
  local where, err = service.call(request_export(ids, opts or {}), function(exported)
    masked = exported.masked
    return deliver(exported), exported.problems[1]
  end)
  return where, err, masked
end

---Exports in the background, and says where to.
---@param ids string[]? nil for every chat
---@param opts CCH.ExportOptions whose path is as it was typed
---@param open? CCH.ChatTarget
function M.export_command(ids, opts, open)
  service.later(
    request_export(ids, vim.tbl_extend("force", opts, { path = from_command_line(opts.path) }), open),
    function(exported, err)
      if not exported then
        return notify.error("Nothing was exported: " .. err)
      end
      local where, count = deliver(exported), exported.masked
      if where then
        local registers = { ["+"] = "the clipboard", ['"'] = "the unnamed register, since there is no clipboard" }
        local masked = count > 0 and (", with %d secret%s masked"):format(count, count == 1 and "" or "s") or ""
        notify.info("Exported to " .. (registers[where] or vim.fn.fnamemodify(where, ":~:.")) .. masked)
      end
    end
  )
end

---Reads flags, and then a path.
---@param typed string
---@return table? opts `CCH.ExportOptions` and `all`; nil on an error, which has been shown
function M.read_options(typed)
  local opts = {}
  while vim.startswith(typed, "--") do
    local flag, rest = typed:gsub("^%-%-format%s+", "--format="):match("^(%S+)%s*(.*)$")
    if not FLAGS[flag] then
      return notify.error(("Unknown flag `%s`. There are: %s"):format(flag, table.concat(M.flags, ", ")))
    end
    opts, typed = vim.tbl_extend("force", opts, FLAGS[flag]), rest
  end
  local late = typed:match("%s(%-%-%l%S*)")
  if late and (FLAGS[late] or late == "--format") then
    return notify.error(("Put `%s` before the path"):format(late))
  elseif opts.clipboard and typed ~= "" then
    return notify.error("`--clipboard` takes no path")
  end
  opts.path, opts.clipboard = typed, opts.clipboard or typed == "+"
  return opts
end

---A folder outside the project, so that an export is not committed by accident.
---@return string
local function default_folder()
  local project = vim.fs.root(vim.fn.getcwd(), ".git")
  for _, folder in ipairs({ "~/Downloads/", "~/" }) do
    local real = vim.uv.fs_realpath(absolute(folder))
    if real and not (project and vim.fs.relpath(project, real)) then
      return folder
    end
  end
  return vim.fs.normalize(vim.uv.os_tmpdir() or "/tmp") .. "/"
end

---Asks where to export. The answer may start with flags.
---@param ask fun(question: table, on_answer: fun(typed: string?)) such as `vim.ui.input`
---@param on_options fun(opts: table) not called without an answer
function M.ask_where(ask, on_options)
  local prompt = "Export to (a folder, .md, .html, .json, or + for the clipboard): "
  ask({ prompt = prompt, default = last_answer or default_folder(), completion = "file" }, function(typed)
    local opts = typed and typed:find("%S") and M.read_options(vim.trim(typed))
    if opts and opts.path == "" and not opts.clipboard then
      notify.error("Nothing was exported: name a file or a folder")
    elseif opts then
      last_answer = typed
      on_options(opts)
    end
  end)
end

---Calls `export`, after asking for a path if `opts` has none.
---@param opts CCH.ExportOptions
---@param export fun(opts: CCH.ExportOptions)
function M.with_path(opts, export)
  if opts.clipboard or opts.path ~= "" then
    return export(opts)
  end
  M.ask_where(vim.ui.input, function(answered)
    export(vim.tbl_extend("force", opts, answered))
  end)
end

---Imports in the background. Without a path it asks for one, and offers the host's own sessions.
---@param typed_path string?
function M.import_command(typed_path)
  if not typed_path then
    local sessions = require("codecompanion._extensions.history.host.compat").sessions_folder()
    local question = { prompt = "Import from: ", default = vim.uv.fs_stat(sessions) and sessions, completion = "file" }
    return vim.ui.input(question, function(answer)
      if answer and answer:find("%S") then
        M.import_command(answer)
      end
    end)
  end
  saving.flush_deferred()
  service.later(service.store().import(from_command_line(typed_path)), function(imported, err)
    if not imported then
      return notify.error("The import failed: " .. err)
    elseif imported.report then
      notify.info(imported.report)
    end
    report(imported.problems)
  end)
end

return M
