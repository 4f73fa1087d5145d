-- The entry point for a Neovim without CodeCompanion. With it, this and the extension are one instance.
local extension = require("codecompanion._extensions.history")

return vim.tbl_extend("error", { setup = extension.setup_alone }, extension.exports)
