-- What the host has renamed or moved, in both directions: a chat saved on one version opens on any other.
local compat = require("codecompanion._extensions.history.host.compat")

local M = {}

---v20 gave `openai` and `gemini` to those providers' newer APIs. These presets are the same API under another name.
local ADAPTERS_SINCE_V20 = { openai_responses = "openai", gemini_interactions = "gemini" }
local ADAPTERS_BEFORE_V20 = { openai_legacy = "openai", gemini_legacy = "gemini" }

---@type table<string, string>
M.TOOLS = { insert_edit_into_file = "edit_file", edit_file = "insert_edit_into_file" }

---Presets that search or fetch pages, and cannot chat.
local NOT_FOR_CHATS = { "duckduckgo", "jina", "markitdown", "serply", "tavily" }

---The folders of the modules that a context item's `source` names, which moved in v18 and again in v19.
local SOURCE_FOLDERS = {
  { "interactions.shared.editor_context.", "interactions.chat.variables.", "strategies.chat.variables." },
  {
    "interactions.shared.slash_commands.",
    "interactions.chat.slash_commands.builtin.",
    "strategies.chat.slash_commands.",
  },
}

---@return boolean
local function has_newer_apis()
  return compat.module("adapters.http.openai_legacy") ~= nil
end

---This host's name for a renamed preset. An entry that the user has changed is never picked: it may be another server.
---@param name any
---@return string?
function M.adapter(name)
  local http = require("codecompanion.config").adapters.http
  local renamed = (has_newer_apis() and ADAPTERS_SINCE_V20 or ADAPTERS_BEFORE_V20)[name]
  return renamed and http[renamed] == renamed and not vim.tbl_get(http, "extend", renamed) and renamed or nil
end

---Whether the adapter's name meant another API when the chat was saved, one with incompatible tool calls.
---@param adapter table
---@param name string as saved
---@param host_version string? as saved
---@return boolean
function M.has_changed_api(adapter, name, host_version)
  local had_newer_apis = (compat.major(host_version) or 0) >= 20
  -- The newer `openai` converts the older's calls itself.
  if not (name == "gemini" or name == "openai" and had_newer_apis) or had_newer_apis == has_newer_apis() then
    return false
  end
  local get_handler, own = require("codecompanion.adapters").get_handler, compat.module("adapters.http." .. name)
  return own ~= nil and get_handler(own, "build_messages") == get_handler(adapter, "build_messages")
end

---@param name string of an adapter
---@return boolean
function M.can_chat(name)
  local hidden = vim.tbl_get(require("codecompanion.config").adapters.http, "opts", "hidden") or {}
  return not (hidden[name] or vim.list_contains(hidden, name) or vim.list_contains(NOT_FOR_CHATS, name))
end

---@param source any of a context item
---@return string? module where this host keeps it
function M.source(source)
  local folder, name = tostring(source):match("^codecompanion%.(.*%.)([%w_]+)$")
  local folders = vim.iter(SOURCE_FOLDERS):find(function(alike)
    return vim.list_contains(alike, folder)
  end)
  for _, other in ipairs(folders or {}) do
    if compat.module(other .. name) then
      return "codecompanion." .. other .. name
    end
  end
  return not folders and source or nil
end

return M
