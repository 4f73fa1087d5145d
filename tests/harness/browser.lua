-- The browser as a user meets it: keys in, the screen out. A case written with it runs once for each picker.

local case = require("harness").case
local deps = require("harness.deps")
local wait = require("harness.wait")

local PICKERS = {
  { name = "builtin", needs = {}, next_key = "<Down>" },
  -- Telescope lists from the bottom up.
  { name = "telescope", needs = { "telescope.nvim", "plenary.nvim" }, next_key = "<Up>" },
  { name = "snacks", needs = { "snacks.nvim" }, next_key = "<Down>" },
  { name = "fzf-lua", needs = { "fzf-lua", "fzf" }, next_key = "<Down>" },
}

---@class Browser
---@field picker { name: string, needs: string[], next_key: string }
---@field t Context
---@field nvim Editor
local Browser = {}
Browser.__index = Browser

---Declares a case for each picker, under each Neovim. The other pickers know nothing of the host, so only the built-in
---one also runs on each host, if the scope asks for that.
---@param name string
---@param opts { needs?: string[], scope?: Scope }|fun(t: Context, browser: Browser) May be left out.
---@param body? fun(t: Context, browser: Browser)
function Browser.case(name, opts, body)
  if not body then
    opts, body = {}, opts
  end
  for _, picker in ipairs(PICKERS) do
    local needs = vim.list_extend(vim.list_slice(picker.needs), opts.needs or {})
    local declared = case(("%s (%s)"):format(name, picker.name), { needs = needs, scope = opts.scope }, function(t)
      body(t, setmetatable({ picker = picker, t = t }, Browser))
    end)
    if declared.scope == "once" or picker.name ~= "builtin" then
      declared.scope = "neovims"
    end
  end
end

---Saves chats that list in the order given. That titled "Apple" has the id "apple" and previews as "Reply on apple".
---@param ... string|table A title, or fields for `Store:add` with a title.
function Browser:add_chats(...)
  for position, chat in ipairs({ ... }) do
    local fields = type(chat) == "string" and { title = chat } or chat
    local id = fields.save_id or fields.title:lower()
    local defaults = { save_id = id, reply = "Reply on " .. id, updated_at = os.time() - 3600 * position }
    self.t.store:add(vim.tbl_extend("force", defaults, fields))
  end
end

---Starts Neovim with this picker and its own dialogs, and waits until the saved chats are searchable.
---@param opts? StartOptions
---@return Editor
function Browser:start(opts)
  -- The fetched fzf goes first: one older than 0.46 cannot be told where to put its cursor.
  local env = { PATH = deps.folder .. "/tools/bin" .. deps.separator .. deps.search_path }
  local defaults = { history = { picker = self.picker.name }, stock_ui = true, columns = 200, env = env }
  self.nvim = self.t:start(vim.tbl_deep_extend("force", defaults, opts or {}))
  self.nvim.history.get_chats()
  self.nvim.history.flush()
  return self.nvim
end

---Starts Neovim and opens the list of chats, up to the first preview.
---@param opts? StartOptions
---@return Editor
function Browser:open(opts)
  self:start(opts):keys(":CodeCompanionHistory<CR>")
  self:wait_for_preview("")
  return self.nvim
end

---Waits until the cursor is on the chat with this id.
function Browser:wait_for_preview(id)
  return self.nvim:wait_for_screen("Reply on " .. id)
end

function Browser:wait_until_gone(text)
  return wait(("%q to leave the screen"):format(text), function()
    local screen = self.nvim.display:text()
    return not screen:find(text, 1, true) and screen
  end)
end

---Moves the cursor to the next chat, which should be `id`.
function Browser:step_to(id)
  self.nvim:keys(self.picker.next_key)
  return self:wait_for_preview(id)
end

---Waits for a question that ends with `text`, presses `key`, and waits for the question to go.
function Browser:answer(text, key)
  self.nvim:wait_for_screen(text)
  self.nvim:keys(key)
  self:wait_until_gone(text)
end

function Browser:wait_for_ids(ids)
  wait("the store to hold only " .. vim.inspect(ids), function()
    return vim.deep_equal(self.t.store:ids(), ids)
  end)
end

function Browser:wait_until_closed()
  self.nvim:wait("the picker to close", function()
    return #vim.api.nvim_list_wins() == 1 and vim.fn.mode() == "n"
  end)
end

return Browser
