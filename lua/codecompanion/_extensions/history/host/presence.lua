-- Whether CodeCompanion is there, with this plugin as its extension. The plugin also works without it.
local M = {}

---Whether the host has set the extension up. Until then it has no chats, and nothing may load it to ask for them.
M.is_set_up = false

---Whether chats can be opened. Loads the host, if a plugin manager has put that off.
---@return boolean
function M.is_available()
  return M.is_set_up or pcall(require, "codecompanion") and M.is_set_up
end

---Tells the user if something cannot be done for lack of the host.
---@param what string such as "Continuing a chat"
---@return string? err
function M.refuse(what)
  if M.is_available() then
    return nil
  end
  local how = package.loaded.codecompanion and ", with `extensions = { history = { enabled = true } }`" or ""
  local err = ("%s needs CodeCompanion%s"):format(what, how)
  require("codecompanion._extensions.history.notify").warn(err)
  return err
end

return M
