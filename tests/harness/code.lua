-- Chats that change files, and the repositories that they do it in.

local deps = require("harness.deps")
local files = require("harness.files")

local M = {}

local edit_tools = {}

---The name that the host gives its editing tool. A Neovim is started to ask, once.
---@return string
function M.edit_tool()
  if not edit_tools[deps.default_host] then
    local t = require("harness.context").new({})
    local tools = "require('codecompanion.config').interactions.chat.tools"
    local has_newer = t:start({ history = false }):call("return " .. tools .. ".edit_file ~= nil")
    t:close()
    edit_tools[deps.default_host] = has_newer and "edit_file" or "insert_edit_into_file"
  end
  return edit_tools[deps.default_host]
end

---Runs git in `folder`, as someone with no configuration.
function M.git(folder, ...)
  local command = { "git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", ... }
  local result = vim.system(command, { cwd = folder, env = { GIT_CONFIG_GLOBAL = "/dev/null" } }):wait()
  return assert(result.code == 0 and result.stdout, result.stderr)
end

---Makes a repository with one commit, which no other has.
function M.repository(folder)
  files.write(folder .. "/name", folder)
  M.git(folder, "init", "-b", "main")
  M.git(folder, "add", ".")
  M.git(folder, "commit", "-m", "Start")
  return folder
end

---Options under which the host's file tools ask nothing.
---@param more? StartOptions
function M.unattended(more)
  local opts = { require_approval_before = false, require_confirmation_after = false, user_confirmation = false }
  local tools = {}
  for _, name in ipairs({ "create_file", "delete_file", M.edit_tool(), "run_command" }) do
    tools[name] = { opts = opts }
  end
  return vim.tbl_deep_extend("force", { host = { interactions = { chat = { tools = tools } } } }, more or {})
end

function M.edit(path, old, new)
  local name = M.edit_tool()
  if name == "edit_file" then
    return { name = name, arguments = { filepath = path, old_string = old, new_string = new, replace_all = false } }
  end
  local edits = { { oldText = old, newText = new, replaceAll = false } }
  return { name = name, arguments = { filepath = path, edits = edits, mode = "append" } }
end

function M.create(path, content)
  return { name = "create_file", arguments = { filepath = path, content = content } }
end

function M.delete(path)
  return { name = "delete_file", arguments = { filepath = path } }
end

---Has the LLM answer a prompt with these calls.
function M.turn(t, nvim, prompt, ...)
  t.llm.chat:reply({ tool_calls = { ... } }, "Done with " .. prompt)
  nvim:say(prompt)
  nvim:wait_for_screen("Done with " .. prompt)
  nvim.history.flush()
end

---The number of the message that is this prompt.
function M.index_of(nvim, id, prompt)
  return (
    assert(vim.iter(ipairs(nvim.history.load_chat(id).messages)):find(function(_, message)
      return message.role == "user" and vim.endswith(message.content or "", prompt)
    end))
  )
end

return M
