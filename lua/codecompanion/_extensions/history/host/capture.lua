-- Reads a live chat into the shape of its file. The result shares the chat's tables: Rust makes the copy.
local adapters = require("codecompanion._extensions.history.host.adapters")
local context = require("codecompanion._extensions.history.host.context")
local drafts = require("codecompanion._extensions.history.host.drafts")

local M = {}

---As much of a reply as has come in, while the host has not added it to the messages.
---@param chat CCH.Chat
---@param state CCH.HostState
---@return table?
function M.partial_reply(chat, state)
  local streamed = state.streamed
  if not streamed or streamed.after ~= #(chat.messages or {}) then
    return nil
  end
  local reply = vim.trim(table.concat(streamed.parts))
  if reply == "" then
    return nil
  end
  return { role = "llm", content = reply, opts = { visible = true }, _meta = { cycle = streamed.cycle } }
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@return table[]
local function messages(chat, state)
  local all, partial = chat.messages or {}, M.partial_reply(chat, state)
  return partial and vim.list_extend(vim.list_slice(all), { partial }) or all
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@return table
function M.chat(chat, state)
  local registry, draft = chat.tool_registry or {}, drafts.read(chat, state)
  local items, watched = context.capture(chat, state)
  local stored = {
    messages = messages(chat, state),
    context_items = items,
    schemas = registry.schemas or {},
    in_use = registry.in_use or {},
    cycle = chat.cycle or 1,
    history = {
      groups = registry.groups,
      flags = registry.flags,
      watched = watched,
      draft = draft ~= state.prefilled and draft or nil,
    },
  }
  adapters.capture(chat, state, stored)
  return stored
end

---See `Epoch` in `crates/core/src/history/session.rs`.
---@param chat CCH.Chat
---@param state CCH.HostState
---@return { compaction: string, discards: integer }
function M.epoch(chat, state)
  local cleared, summary = state.compactions or 0, ""
  for _, message in ipairs(chat.messages or {}) do
    local meta = type(message) == "table" and message._meta
    if type(meta) == "table" then
      cleared = cleared + (meta.context_management and 1 or 0)
      summary = meta.tag == "compact_summary" and tostring(message) or summary
    end
  end
  return { compaction = cleared .. summary, discards = state.discards or 0 }
end

return M
