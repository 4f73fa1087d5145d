-- Reads a live chat into the shape of its file. The result shares the chat's tables: Rust makes the copy.
local adapters = require("codecompanion._extensions.history.host.adapters")
local compat = require("codecompanion._extensions.history.host.compat")
local context = require("codecompanion._extensions.history.host.context")
local decorations = require("codecompanion._extensions.history.host.compat.decorations")
local drafts = require("codecompanion._extensions.history.host.drafts")
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")
local provenance = require("codecompanion._extensions.history.host.provenance")
local screen = require("codecompanion._extensions.history.host.screen")
local tools = require("codecompanion._extensions.history.host.tools")

local M = {}

---The part of a streaming reply received so far, until the host adds the reply to the messages.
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
---@param failures table<string, string>
---@return table[]
local function messages(chat, state, failures)
  pcall(provenance.sync, chat, state)
  local all, partial = chat.messages or {}, M.partial_reply(chat, state)
  local ok, err = pcall(screen.read, chat, state, partial)
  if not ok then
    failures.screen = notify.cause(err)
  end
  return partial and vim.list_extend(vim.list_slice(all), { partial }) or all
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@return table part
local function details(chat, state)
  local steps = #(vim.tbl_get(chat, "subscribers", "queue") or {})
  return {
    history = {
      host_version = compat.version(),
      ignore_system_prompt = chat.opts.ignore_system_prompt or nil,
      other_provider_until = state.other_provider_until,
      parent = state.parent,
      request_session = chat.session_id,
      tokens = decorations.tokens(chat),
      workflow_steps = steps > 0 and steps or nil,
    },
  }
end

---Readers for the parts of a chat's file. One may fail without affecting the others.
---@type table<string, fun(chat: CCH.Chat, state: CCH.HostState): table>
local PARTS = {
  adapter = adapters.capture,
  context = context.capture,
  details = details,
  draft = drafts.capture,
  tools = tools.capture,
}

---Splits a stored chat into parts, which are the fallback if reading one from the restored chat fails.
---@param stored table
---@return table<string, table>
function M.parts_of(stored)
  local parts = {}
  for name, fields in pairs(assert(native.get().fields_by_part())) do
    local part = { history = {} }
    for _, field in ipairs(fields) do
      if field.level == "top" then
        part[field.name] = stored[field.name]
      else
        part.history[field.name] = stored.history[field.name]
      end
    end
    parts[name] = PARTS[name] and part
  end
  return parts
end

---@param chat CCH.Chat
---@param state CCH.HostState
---@return table stored
---@return table<string, string> failures by part, for which the previous value is stored
function M.chat(chat, state)
  local failures = {}
  local stored = { messages = messages(chat, state, failures), cycle = chat.cycle or 1, history = {} }
  for name, read in pairs(PARTS) do
    local ok, part = pcall(read, chat, state)
    if ok then
      state.parts[name] = part
    else
      failures[name] = notify.cause(part)
    end
    part = state.parts[name] or {}
    stored.history = vim.tbl_extend("force", stored.history, part.history or {})
    stored = vim.tbl_extend("keep", stored, part)
  end
  return stored, failures
end

---A fingerprint of what is not in the messages yet: the draft, deleted context items and a streaming reply.
---@param chat CCH.Chat
---@param state CCH.HostState
---@return string
function M.unsent(chat, state)
  local ok, part = pcall(drafts.capture, chat, state)
  local struck_out = table.concat(vim.fn.sort(vim.tbl_keys(state.struck_out or {})))
  return (ok and part.history.draft or "") .. struck_out .. ((M.partial_reply(chat, state) or {}).content or "")
end

---See `Epoch` in `crates/core/src/ops/save/mod.rs`.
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
