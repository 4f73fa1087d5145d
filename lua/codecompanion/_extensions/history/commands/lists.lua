-- The subcommands and keys that open one of the browser's lists. They need no open chat, and so load none of saving.
local arguments = require("codecompanion._extensions.history.arguments")
local config = require("codecompanion._extensions.history.config")

local M = {}

---@param list CCH.Collection|CCH.PromptsOrCode
---@return fun(query: string?)
local function browsing(list)
  return function(query)
    local tab = require("codecompanion._extensions.history.browser.tabs")[list]
      or require("codecompanion._extensions.history.browser.prompts_and_code")[list]
    local filter = list ~= "summaries" and list ~= "trash" and config.options.chat_filter or nil
    require("codecompanion._extensions.history.browser").open({ tab = tab, query = query, filter = filter })
  end
end

function M.browse()
  browsing("chats")()
end

function M.browse_summaries()
  browsing("summaries")()
end

---@param query? string
---@param command CCH.CommandLine
function M.search(query, command)
  if command.range > 0 then
    query = vim.trim((query or "") .. " " .. arguments.selection_query(command))
  end
  browsing("chats")(query)
end

function M.last()
  if not require("codecompanion._extensions.history.browser").reopen() then
    M.browse()
  end
end

M.trash = browsing("trash")

M.prompts = browsing("prompts")

M.code = browsing("code")

M.summaries = browsing("summaries")

return M
