-- A folder of saved chats, seen from outside the plugin.

local deps = require("harness.deps")
local files = require("harness.files")
local wait = require("harness.wait")

---@class Store
---@field dir string
local Store = {}
Store.__index = Store

function Store.new(dir)
  return setmetatable({ dir = dir }, Store)
end

function Store:path(id)
  return ("%s/chats/%s.json"):format(self.dir, id)
end

---@return string[] ids Sorted.
function Store:ids()
  return vim
    .iter(files.list(self.dir .. "/chats"))
    :map(function(name)
      return name:match("^([^./][^/]*)%.json$")
    end)
    :totable()
end

function Store:read(id)
  return files.read_json(self:path(id))
end

function Store:index()
  return files.read_json(self.dir .. "/index.json")
end

---Waits until some chat file holds `text`, without asking the plugin to flush.
---@return table chat
function Store:wait_for(text)
  return wait(("a saved chat with %q"):format(text), function()
    for _, id in ipairs(self:ids()) do
      local readable, content = pcall(files.read, self:path(id))
      if readable and content:find(text, 1, true) then
        return vim.json.decode(content)
      end
    end
  end)
end

---Writes a chat file as the original plugin would. `prompt` and `reply` are shorthand for `messages`.
---@param fields table At least `save_id`.
function Store:add(fields)
  local function message(role, content)
    return { role = role, content = content, opts = { visible = true }, _meta = { cycle = 1 } }
  end
  local chat = vim.tbl_extend("force", {
    title = "Chat " .. fields.save_id,
    messages = { message("user", fields.prompt or "A question"), message("llm", fields.reply or "An answer") },
    adapter = "mock",
    settings = { model = "mock-small", temperature = 1 },
    updated_at = os.time() - 3600,
    context_items = {},
    schemas = {},
    in_use = {},
    cycle = 2,
    title_refresh_count = 0,
    cwd = "/home/user/project",
    project_root = "/home/user/project",
  }, fields)
  chat.prompt, chat.reply = nil, nil
  files.write_json(self:path(chat.save_id), chat)
  return chat
end

---@param name "v17"|"v19"|"format1"
function Store:copy_fixture(name)
  for path, content in pairs(files.snapshot(deps.root .. "/tests/fixtures/" .. name)) do
    files.write(self.dir .. "/" .. path, content)
  end
end

return Store
