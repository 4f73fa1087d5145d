-- Everything else starts from a setup. With these commands in place, using one without that explains itself.
for _, name in ipairs({ "CodeCompanionHistory", "CodeCompanionSummaries" }) do
  if vim.fn.exists(":" .. name) ~= 2 then
    vim.api.nvim_create_user_command(name, function()
      local needs = vim.fn.has("nvim-0.11") == 0 and "Neovim 0.11 or newer"
        or "`extensions = { history = { enabled = true } }` in CodeCompanion's setup, "
          .. 'or else `require("codecompanion-history").setup()`'
      vim.notify("codecompanion-history needs " .. needs, vim.log.levels.ERROR)
    end, { nargs = "*", range = true, desc = "Browse saved CodeCompanion chats" })
  end
end
