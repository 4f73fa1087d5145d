-- The lists of saved prompts and code blocks. A row holds only a reference; its text is loaded when needed.
local actions = require("codecompanion._extensions.history.browser.actions")
local notify = require("codecompanion._extensions.history.notify")
local opening = require("codecompanion._extensions.history.browser.opening")
local reuse = require("codecompanion._extensions.history.chats.reuse")
local service = require("codecompanion._extensions.history.service")

---@param text string
---@return string[] lines as Vim's functions take them, which is with a line feed for a NUL
local function lines_of(text)
  return vim.tbl_map(function(line)
    return (line:gsub("%z", "\n"))
  end, vim.split(text, "\r?\n"))
end

---@param text string
local function yank(text)
  local lines = lines_of(text)
  -- `v:register` is the clipboard if 'clipboard' says so.
  for _, register in ipairs({ '"', vim.v.register }) do
    vim.fn.setreg(register, lines, "l")
  end
  notify.info(("Yanked %d line%s"):format(#lines, #lines == 1 and "" or "s"))
end

---@param text string
local function put(text)
  if not vim.bo.modifiable then
    notify.warn("This buffer cannot be changed")
    return yank(text)
  end
  vim.api.nvim_put(vim.split(text, "\r?\n"), "l", true, false)
end

---@param kind CCH.PromptsOrCode
---@param title string
---@param when_empty string
---@param description string of what <CR> does
---@param use fun(text: string)
---@return CCH.Browser.Tab
local function tab(kind, title, when_empty, description, use)
  local function read(entry)
    return service.store().prompt_or_code(kind, entry.save_id, entry.name)
  end
  local function with_text(run)
    return function(entries)
      service.call(read(entries[1]), function(found)
        run(found.text)
      end)
    end
  end
  return {
    title = title,
    when_empty = when_empty,
    has_filters = true,
    preview = read,
    ask = function(request, callback)
      service.query(vim.tbl_extend("error", request, { prompts_or_code = kind }), callback)
    end,
    actions = {
      open = actions.after_closing(description, "one", with_text(use)),
      yank = actions.after_closing("Yank", "one", with_text(yank)),
      source = opening.source,
      reader = opening.read,
      scope = actions.scope,
      help = actions.help,
    },
  }
end

---@type table<CCH.PromptsOrCode, CCH.Browser.Tab>
return {
  prompts = tab("prompts", "Prompts", "No prompt has been saved yet", "Put in the chat's draft", reuse.draft),
  code = tab("code", "Code", "No saved chat has any code", "Put below the cursor", put),
}
