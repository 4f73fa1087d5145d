-- Fires one of the host's `User` events about a chat.

return function(name, chat)
  local data = { bufnr = chat.bufnr, id = chat.id }
  vim.api.nvim_exec_autocmds("User", { pattern = "CodeCompanion" .. name, data = data, modeline = false })
end
