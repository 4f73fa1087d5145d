-- Parses and completes the command line of `:CodeCompanionHistory` and `:CodeCompanionSummaries`.
local SUBCOMMANDS = require("codecompanion._extensions.history.commands.subcommands")
local arguments = require("codecompanion._extensions.history.arguments")
local config = require("codecompanion._extensions.history.config")
local entries = require("codecompanion._extensions.history.store.entries")
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")
local presence = require("codecompanion._extensions.history.host.presence")

local M = {}

---@type table<string, CCH.Subcommand>
local by_name = {}
for _, subcommand in ipairs(SUBCOMMANDS) do
  by_name[subcommand.name] = subcommand
end

---@param command CCH.CommandLine
function M.run(command)
  local name, argument = command.args:match("^%s*(%S*)%s*(.-)%s*$")
  local subcommand = by_name[name == "" and "search" or name]
  if not subcommand then
    return notify.error(("Unknown subcommand `%s`. Try `:CodeCompanionHistory help`"):format(name))
  elseif subcommand.takes == "id" then
    argument = arguments.without_title(argument)
  end
  subcommand.run(argument ~= "" and argument or nil, command)
end

---@param command CCH.CommandLine
function M.summaries(command)
  by_name.summaries.run(command.args ~= "" and command.args or nil, command)
end

---@param lead string
---@param line string
---@param cursor integer
---@return string[]
function M.complete(lead, line, cursor)
  local name, candidates = line:sub(1, cursor):match("CodeCompanionH%w*%s+(%S+)%s"), {}
  local takes = by_name[name] and by_name[name].takes
  if not name then
    candidates = vim.fn.sort(vim.tbl_keys(by_name))
  elseif type(takes) == "table" then
    candidates = takes
  elseif takes == "export" and vim.startswith(lead, "-") then
    candidates = require("codecompanion._extensions.history.chats.transfer").flags
  elseif takes == "export" or takes == "path" then
    return vim.tbl_map(vim.fn.fnameescape, vim.fn.getcompletion(lead, "file"))
  elseif takes == "id" then
    return arguments.complete_id(entries.filtered(config.options.chat_filter, true), lead)
  elseif takes == "query" then
    candidates = native.get().filters() or {}
  elseif takes == "adapter" and presence.is_set_up then
    candidates = require("codecompanion._extensions.history.host.adapters").choices()
  end
  return vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, lead)
  end, candidates)
end

return M
