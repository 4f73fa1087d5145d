-- The health check's self-test: saves and restores scratch chats on the host. It sends no prompt and leaves no file.
local acp = require("codecompanion._extensions.history.host.acp")
local adapters = require("codecompanion._extensions.history.host.adapters")
local agent = require("codecompanion._extensions.history.host.compat.agent")
local calls = require("codecompanion._extensions.history.host.compat.calls")
local compat = require("codecompanion._extensions.history.host.compat")
local capture = require("codecompanion._extensions.history.host.capture")
local chats = require("codecompanion._extensions.history.host.chats")
local context = require("codecompanion._extensions.history.host.context")
local drafts = require("codecompanion._extensions.history.host.drafts")
local mock_agent = require("codecompanion._extensions.history.host.acp.mock_agent")
local mirrors = require("codecompanion._extensions.history.host.mirror")
local native = require("codecompanion._extensions.history.native")
local notify = require("codecompanion._extensions.history.notify")
local restore = require("codecompanion._extensions.history.host.restore")

local M = {}

local ADAPTER, OTHER_ADAPTER = "history_check", "history_check_2"
local CALL = { id = "call_1", type = "function", ["function"] = { name = "history_search", arguments = "{}" } }

---@param path string of a file that it watches
---@return table stored a chat that uses every part of the file
local function sample(path)
  local id = "<buf>" .. path .. "</buf>"
  return {
    adapter = ADAPTER,
    settings = { model = "none" },
    messages = {
      { role = "user", content = "Attached", context = { id = id }, opts = { visible = false } },
      { role = "user", content = "A prompt" },
      { role = "llm", tools = { calls = { CALL } }, opts = { visible = false } },
      { role = "tool", content = "A result", tools = { call_id = CALL.id } },
      { role = "llm", content = "A reply" },
    },
    context_items = { { id = id, bufnr = 0, buffer_name = path, opts = { visible = true, sync_diff = true } } },
    schemas = { ["<tool>history_search</tool>"] = { type = "function", ["function"] = { name = "history_search" } } },
    in_use = { history_search = true },
    history = { draft = "A draft", watched = { [id] = "Before" }, flags = {} },
  }
end

---@param stored table
---@return table<string, any> values that each step must restore
local function comparable(stored)
  local seen = vim.tbl_values(stored.history.watched or {})[1]
  local function field(list, name)
    return vim.tbl_map(function(item)
      return item[name] or false
    end, list or {})
  end
  return {
    adapter = stored.adapter,
    context = field(stored.context_items, "id"),
    draft = stored.history.draft or false,
    messages = field(stored.messages, "content"),
    tools = vim.tbl_keys(stored.schemas or {}),
    watchers = type(seen) == "table" and table.concat(seen, "\n") or seen or false,
  }
end

---The other operations that we perform on an open chat. Each returns whether it worked.
---@type table<string, fun(chat: CCH.Chat): any>
local OPERATIONS = {
  ["attaching a summary"] = function(chat)
    context.add(chat, "<chat_summary>check</chat_summary>", "A summary", "summary")
    return chat.messages[#chat.messages].content == "A summary"
  end,
  ["changing the adapter"] = function(chat)
    local problem = adapters.switch(chat, OTHER_ADAPTER)
    return not problem or error(problem, 0)
  end,
  drawing = function(chat)
    return vim.list_contains(vim.api.nvim_buf_get_lines(chat.bufnr, 0, -1, false), "A reply")
  end,
  ["tool results"] = function(chat)
    local call = vim.tbl_extend("force", CALL, { id = "call_2" })
    -- The host would fold the output a moment later, when the buffer is gone.
    chat.add_buf_message = function() end
    calls.add_tool_output(chat, { name = "history_search", function_call = call }, "Found", "Searched")
    return chat.messages[#chat.messages].content == "Found"
  end,
}

---@param stored table
---@param folder string for a store of its own
---@return CCH.RestorePlan
local function saved_and_read(stored, folder)
  local mirror = assert(native.get().mirror())
  assert(mirrors.update(mirror, stored))
  return assert(native.get().round_trip(mirror, folder))
end

---@param plan CCH.RestorePlan
---@return CCH.Chat? chat
---@return CCH.HostState? state
---@return table<string, string> failures
local function open(plan)
  local state
  local chat, failures = restore.open(plan, { hidden = true }, function()
    return plan, assert(restore.messages_of(plan))
  end, function(_, made)
    state = made
  end)
  return chat, state, failures
end

---@param folder string
---@param failures table<string, string>
local function round_trip(folder, failures)
  local path = vim.fs.joinpath(folder, "watched.txt")
  vim.fn.writefile({ "After" }, path)
  local stored, chat, state = sample(path), nil, nil
  local expected = comparable(stored)
  -- The second round restores what was read from the first.
  for round = 1, 2 do
    failures.saving = "not tried"
    local plan = saved_and_read(stored, vim.fs.joinpath(folder, tostring(round)))
    failures.saving = nil
    local not_restored, not_read
    chat, state, not_restored = open(plan)
    if chat and state then
      -- Drop the fallback parts, so that everything has to be read from the chat itself.
      state.parts = {}
      stored, not_read = capture.chat(chat, state)
      stored.history.draft = drafts.typed(chat, state)
    end
    for step, cause in pairs(vim.tbl_extend("keep", not_restored, not_read or {})) do
      failures[step] = failures[step] or cause
    end
    if not chat then
      return
    end
    for step, value in pairs(comparable(stored)) do
      failures[step] = failures[step] or not vim.deep_equal(value, expected[step]) and "it did not come back" or nil
    end
  end
  for step, use in vim.spairs(OPERATIONS) do
    local ok, result = pcall(use, chat)
    failures[step] = failures[step] or not ok and notify.cause(result) or not result and "it had no effect" or nil
  end
end

---@param name string
---@return fun(): table
local function adapter_entry(name)
  return function()
    local adapter = adapters.inert(name, "none")
    adapter.handlers.tools = {
      output_response = function(_, call, output)
        return { role = "tool", content = output, tools = { call_id = call.id } }
      end,
    }
    return adapter
  end
end

---Runs `work` with autocommands and default MCP servers off, and keeps v18 from closing the user's chat to show ours.
---@param work function
---@return boolean ok
---@return any result
local function isolated(work, ...)
  local config, module = require("codecompanion.config"), require("codecompanion.interactions.chat")
  local mcp = vim.tbl_get(config, "mcp", "opts") or {}
  local window, last = vim.api.nvim_get_current_win(), require("codecompanion").last_chat()
  local ignored, servers, close_last = vim.o.eventignore, mcp.default_servers, module.close_last_chat
  vim.o.eventignore, mcp.default_servers, module.close_last_chat = "all", nil, function() end
  local ok, result = pcall(work, ...)
  vim.api.nvim_set_current_win(window)
  vim.o.eventignore, mcp.default_servers, module.close_last_chat = ignored, servers, close_last
  if last and chats.is_open(last) and require("codecompanion").last_chat() ~= last then
    vim.api.nvim_exec_autocmds("BufEnter", { group = last.aug, buffer = last.bufnr })
  end
  return ok, result
end

---@return table<string, string> failures causes by step
function M.run()
  local http = require("codecompanion.config").adapters.http
  local newest, folder, failures = vim.fn.bufnr("$"), vim.fn.tempname(), {}
  http[ADAPTER], http[OTHER_ADAPTER] = adapter_entry(ADAPTER), adapter_entry(OTHER_ADAPTER)
  vim.fn.mkdir(folder, "p")
  isolated(function()
    local ok, err = pcall(round_trip, folder, failures)
    if not ok then
      failures[failures.saving and "saving" or "restoring"] = notify.cause(err)
    end
    for bufnr = newest + 1, vim.fn.bufnr("$") do
      local chat = chats.get(bufnr)
      pcall(chat and chat.close or vim.api.nvim_buf_delete, chat or bufnr, { force = true })
    end
  end)
  vim.fn.delete(folder, "rf")
  http[ADAPTER], http[OTHER_ADAPTER] = nil, nil
  return failures
end

---@param chat CCH.Chat whose agent the host is about to start
---@param state CCH.HostState
local function await_agent(chat, state)
  acp.attach(chat, function()
    return state
  end, function()
    return { name = mock_agent.SERVER, command = "none", args = {}, env = {} }
  end)
  -- Suppress the warning, since the caller reports a failure.
  state.acp.has_warned = true
  if not acp.is_resumed(chat, state) then
    error(vim.tbl_get(chat, "acp_connection", "session_id") and "it got a new one" or "it got none", 0)
  end
  local model = (agent.options(chat.acp_connection)[1] or {}).value
  assert(model == "large", "its model was not set")
end

---@return boolean
function M.has_agents()
  return require("codecompanion.config").adapters.acp ~= nil and compat.module("acp") ~= nil
end

---Restores a chat with `acp/mock_agent.lua` as its agent. No prompt is sent.
---@return string? cause if the session was not resumed
function M.resume()
  local entries, folder, chat, state = require("codecompanion.config").adapters.acp, vim.fn.tempname(), nil, nil
  entries[ADAPTER] = function()
    return mock_agent.adapter(ADAPTER)
  end
  local ok, err = isolated(function()
    local history = { acp_session = mock_agent.SESSION, acp_options = { { category = "model", value = "large" } } }
    local stored = { adapter = ADAPTER, messages = { { role = "user", content = "A prompt" } }, history = history }
    local failures
    chat, state, failures = open(saved_and_read(stored, folder))
    assert(chat and not failures.agent, failures.opening or failures.agent)
  end)
  -- Not isolated: the event loop runs during the wait, and other chats need their autocommands.
  if ok and chat and state then
    ok, err = pcall(await_agent, chat, state)
  end
  if chat then
    local connection = chat.acp_connection
    chat.acp_connection = nil
    acp.hold(chat)
    pcall(connection and connection.disconnect, connection)
    isolated(chat.close, chat)
  end
  vim.fn.delete(folder, "rf")
  entries[ADAPTER] = nil
  return not ok and notify.cause(err) or nil
end

return M
