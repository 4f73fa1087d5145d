-- A stand-in for CodeCompanion, for machines that cannot get it. It has what the plugin and the cases use, and keeps
-- the host's order of events and those of its habits that make an exact restore hard.

local config = require("codecompanion.config")

local M = { extensions = {} }

local function chats()
  return require("codecompanion.interactions.chat")
end

function M.buf_get_chat(bufnr)
  return chats().buf_get_chat(bufnr)
end

function M.last_chat()
  return chats().last_chat()
end

function M.chat(args)
  args = args or {}
  local params, prompt = args.params or {}, args.user_prompt ~= "" and args.user_prompt or nil
  return chats().new({
    adapter = params.adapter and require("codecompanion.adapters").resolve(params.adapter, params),
    buffer_context = require("codecompanion.utils.context").get(vim.api.nvim_get_current_buf(), args),
    messages = prompt and { { role = "user", content = prompt } },
    auto_submit = prompt ~= nil,
    hidden = args.hidden,
  })
end

function M.toggle()
  local chat = M.last_chat()
  if not chat then
    return M.chat()
  end
  return chat.ui:is_visible() and chat.ui:hide() or chat.ui:open()
end

local function chat_command(command)
  if command.args == "Toggle" then
    return M.toggle()
  end
  local params = {}
  local prompt = command.args:gsub("(%a+)=(%S+)", function(key, value)
    params[key] = value
    return ""
  end)
  M.chat(vim.tbl_extend("force", command, { params = params, user_prompt = vim.trim(prompt) }))
end

function M.setup(opts)
  config.setup(opts)
  vim.api.nvim_create_user_command("CodeCompanionChat", chat_command, { nargs = "*", range = true })
  for name, entry in pairs(config.extensions) do
    if entry.enabled ~= false then
      local extension = require("codecompanion._extensions." .. name)
      extension.setup(entry.opts or {})
      M.extensions[name] = extension.exports
    end
  end
end

return M
