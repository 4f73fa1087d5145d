-- Installs the native library and `cc-history`. lazy.nvim runs this after each update; by hand, `nvim -l build.lua`.
if vim.fn.has("nvim-0.11") == 0 then
  error("codecompanion-history needs Neovim 0.11 or newer", 0)
end
vim.opt.runtimepath:prepend(vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h"))
-- After an update, the editor still holds the modules of the version before.
for name in pairs(package.loaded) do
  if vim.startswith(name, "codecompanion-history.") then
    package.loaded[name] = nil
  end
end
require("codecompanion-history.build").run()
