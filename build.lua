-- lazy.nvim runs this after each install and update. By hand: `nvim -l build.lua`.
local root = vim.fs.dirname(vim.fs.normalize(vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p")))
vim.opt.runtimepath:prepend(root)
require("codecompanion-history.build").run()
