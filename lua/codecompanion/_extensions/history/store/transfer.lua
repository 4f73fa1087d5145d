-- Export and import, for the API and the command.
local notify = require("codecompanion._extensions.history.notify")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")

local M = {}

local PROBLEMS_SHOWN = 5

---@class CCH.ExportOptions
---@field format? "markdown"|"json" by default JSON if the path ends in `.json`, else Markdown
---@field path? string a file or a folder; by default the working directory
---@field overwrite? boolean replace the file, or each chat's earlier note in the folder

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
local function place(paths)
  return #paths == 1 and paths[1] or vim.fs.dirname(paths[1])
end

---@param ids string[]
---@param opts? CCH.ExportOptions
---@return string? path the file written, or the folder of several
---@return string? err
function M.export(ids, opts)
  opts = opts or {}
  saving.catch_up()
  local request = { ids = ids, format = opts.format, path = absolute(opts.path), overwrite = opts.overwrite }
  return service.call(service.store().export(request), function(exported)
    report(exported.problems)
    return exported.paths[1] and place(exported.paths), exported.problems[1]
  end)
end

---Exports in the background, and says where to.
---@param id string? none for every chat
---@param typed_path string?
function M.export_command(id, typed_path)
  saving.catch_up()
  local request = { ids = id and { id }, path = from_command_line(typed_path) }
  service.later(service.store().export(request), function(exported, err)
    if not exported then
      return notify.error("Nothing was exported: " .. err)
    elseif exported.paths[1] then
      notify.info("Exported to " .. vim.fn.fnamemodify(place(exported.paths), ":~:."))
    end
    report(exported.problems)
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
  saving.catch_up()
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
