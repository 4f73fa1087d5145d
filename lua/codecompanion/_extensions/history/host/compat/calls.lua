-- Calls the host's functions whose arguments differ between versions. v20 moved most arguments into a table but kept
-- the names, so an old-style call misbehaves instead of failing.
local compat = require("codecompanion._extensions.history.host.compat")

local M = {}

---@return table
local function chat_module()
  return require("codecompanion.interactions.chat")
end

---Detects the calling convention from the arity of `add_tool_output`, `self` included: four until v20. The arity of
---`change_adapter` would not do, since it is two both from v20 and up to v19.9.
---@return integer
local function arity()
  local info = debug.getinfo(chat_module().add_tool_output, "u")
  if not info.isvararg then
    return info.nparams
  end
  -- Another plugin has wrapped the method. `call_handler` was added together with the new arguments.
  return (compat.module("adapters.http") or {}).call_handler and 3 or 4
end

---@param chat CCH.Chat
---@param tool table
---@param for_llm string
---@param for_user string
function M.add_tool_output(chat, tool, for_llm, for_user)
  local count = arity()
  if count == 2 then
    return chat:add_tool_output({ tool = tool, for_llm = for_llm, for_user = for_user })
  elseif count == 3 then
    return chat:add_tool_output(tool, { content = for_llm, display = for_user })
  end
  chat:add_tool_output(tool, for_llm, for_user)
end

---Normalises the arguments that a tool's `output.success` and `output.error` get after the tool.
---@param ... any in v18 the tools, the command and the results; later the results and `{ tools }`
---@return CCH.Chat chat
---@return any result
function M.tool_outcome(...)
  local first, second, third = ...
  local results, tools = third or first, third and first or second.tools
  return tools.chat, results[#results]
end

---A message that answers a tool call, in the adapter's own format.
---@param adapter table
---@param call table
---@param text string
---@return table
function M.tool_result(adapter, call, text)
  -- The arguments suit both conventions: `(call, text)` and `{ tool_call, output }`.
  local either = vim.tbl_extend("force", call, { tool_call = call, output = text })
  local ok, result = pcall(require("codecompanion.adapters").call_handler, adapter, "format_response", either, text)
  return ok and result or { role = "tool", content = text, tools = { call_id = call.call_id or call.id } }
end

---@param response any what an adapter's `parse_chat` is given
---@return any response as it should be given: v18 passes the body alone, which its own Anthropic adapter cannot read
---@return string? body
function M.response(response)
  response = type(response) == "string" and { body = response } or response
  local body = type(response) == "table" and (response.body or vim.tbl_get(response, "data", "body"))
  return response, type(body) == "string" and body or nil
end

---@param chat CCH.Chat
---@param name string
function M.change_adapter(chat, name)
  chat:change_adapter(arity() < 4 and { adapter = name } or name)
end

---Opens a chat without the default tools, skills and MCP servers.
---@param args table for `Chat.new`
---@return CCH.Chat?
function M.new_bare_chat(args)
  -- v18 does not support `tools = "none"`.
  local tool_options = compat.interactions().chat.tools.opts
  local defaults = tool_options.default_tools
  tool_options.default_tools = {}
  local ok, chat =
    pcall(chat_module().new, vim.tbl_extend("error", args, { tools = "none", mcp_servers = "none", skills = "none" }))
  tool_options.default_tools = defaults
  return ok and chat or error(chat or "CodeCompanion did not open a chat", 0)
end

---Shows a chat in place of the one that is showing.
---@param chat CCH.Chat
function M.show(chat)
  if chat_module().open then
    return chat_module().open({ ui = chat.ui })
  end
  chat_module().close_last_chat()
  chat.ui:open()
end

---Has the host draw `chat.title` wherever it shows one: its list of chats, and in v20 a heading, winbar or border.
---@param chat CCH.Chat
function M.show_title(chat)
  local registry = compat.module("interactions.shared.registry")
  if registry and chat.title then
    registry.update(chat.bufnr, { description = chat.title })
  end
  if vim.tbl_get(require("codecompanion.config"), "display", "chat", "title") ~= nil then
    chat:update_metadata()
    if chat.title then
      require("codecompanion.utils").fire("ChatTitle", { bufnr = chat.bufnr, id = chat.id, title = chat.title })
    end
  end
end

return M
