-- The menu of the subcommands that apply in the current buffer, each with its name and its key.
local actions = require("codecompanion._extensions.history.browser.actions")
local blame = require("codecompanion._extensions.history.code.blame")
local changes = require("codecompanion._extensions.history.changes")
local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
local items = require("codecompanion._extensions.history.browser.items")
local mappings = require("codecompanion._extensions.history.commands.mappings")
local presence = require("codecompanion._extensions.history.host.presence")
local reader = require("codecompanion._extensions.history.reader")
local service = require("codecompanion._extensions.history.service")

local M = {}

---@return CCH.BufferKind
local function buffer_kind()
  if reader.current() then
    return "reader"
  elseif changes.current() then
    return "changes"
  elseif chats.get(vim.api.nvim_get_current_buf()) then
    return "chat"
  end
  return blame.shown_file() and "file" or "other"
end

---@param subcommand CCH.Subcommand
---@param kind CCH.BufferKind
---@param has_range boolean
---@return string? description nil if it does not apply
local function describe(subcommand, kind, has_range)
  local where = has_range and subcommand.range_where or subcommand.where
  if where and not vim.list_contains(where, kind) then
    return nil
  elseif has_range then
    return subcommand.on_range
  elseif not subcommand.needs_host or presence.is_available() then
    return (kind == "reader" or kind == "changes") and subcommand.in_reader or subcommand.description
  end
end

---@param subcommand CCH.Subcommand
---@param kind CCH.BufferKind
---@return string? key that the plugin has mapped in such a buffer
local function own_key(subcommand, kind)
  if kind == "chat" and subcommand.chat_key then
    local keys = vim.tbl_get(config.options, unpack(vim.split(subcommand.chat_key, ".", { plain = true })))
    return keys.n and keys.n[1]
  end
  return kind == "reader" and subcommand.reader_key or nil
end

---@param subcommands CCH.Subcommand[]
---@param command CCH.CommandLine whose range the chosen one gets
function M.open(subcommands, command)
  local kind, has_range, offered = buffer_kind(), command.range > 0, {}
  local user_key = mappings.user_keys(has_range and "x" or "n")
  for _, subcommand in ipairs(subcommands) do
    local description = describe(subcommand, kind, has_range)
    local key = not has_range and own_key(subcommand, kind) or user_key(subcommand)
    if description then
      local details = { { subcommand.name, "project" }, key and { key, "mark" } }
      table.insert(offered, { name = subcommand.name, title = description, details = details, run = subcommand.run })
    end
  end
  items.browse({
    title = ":CodeCompanionHistory …",
    when_empty = "Nothing can be done here",
    is_menu = true,
    items = function()
      return service.answered(offered)
    end,
    actions = {
      open = actions.after_closing("Run", "one", function(entries)
        entries[1]["run"](nil, command)
      end),
    },
  })
end

return M
