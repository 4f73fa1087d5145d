-- A child Neovim with the host and the plugin loaded, driven as a user would drive it.

local Process = require("harness.process")
local wait = require("harness.wait")

---@class Editor: Process
---@field history table<string, function> The plugin's Lua API: `nvim.history.get_chats()`.
local Editor = setmetatable({}, Process)
Editor.__index = Editor

function Editor.new()
  local self = setmetatable({}, Editor)
  self.history = setmetatable({}, {
    __index = function(_, name)
      return function(...)
        return self:call("return Probe.call_api(...)", name, ...)
      end
    end,
  })
  return self
end

---Opens a new chat with `:CodeCompanionChat`.
---@param args? string Such as "adapter=other".
function Editor:open_chat(args)
  self:command("CodeCompanionChat " .. (args or ""))
  self:settle()
end

---Writes a prompt at the end of the current chat and sends it, without waiting for the reply.
function Editor:submit(prompt)
  self:wait("a chat that takes input", "return Probe.chat() ~= nil and vim.bo.modifiable")
  self:keys("<C-\\><C-n>Go")
  self:request("nvim_paste", prompt, false, -1)
  self:keys("<C-\\><C-n><CR>")
end

---Writes at the end of the current chat, and sends nothing.
function Editor:draft(text)
  self:wait("a chat that takes input", "return vim.bo.modifiable")
  self:keys("Go" .. text .. "<Esc>")
  self:settle()
end

---Adds context to the current chat, as another plugin would.
function Editor:attach(id, content)
  self:call(function(context_id, text)
    Probe.chat().context:add({ source = "file", id = context_id })
    Probe.chat():add_message({ role = "user", content = text }, { visible = false, context = { id = context_id } })
  end, id, content)
end

---Sends a prompt and waits for the end of the turn, tool calls included.
function Editor:say(prompt)
  local turns = #self:events("CodeCompanionChatDone")
  self:submit(prompt)
  self:wait_for_event("CodeCompanionChatDone", turns + 1)
end

---Sends a prompt whose reply does not come until the returned request is released.
---@param llm Llm
---@return Request
function Editor:submit_unanswered(llm, prompt)
  local nth = #llm.chat.requests + 1
  llm.chat:reply({ text = "A late reply.", hold = true })
  self:submit(prompt)
  return llm.chat:wait_for(nth)
end

---Opens a new chat, says each prompt, and waits for the plugin's queue.
---@return string save_id
function Editor:chat(...)
  self:open_chat()
  for _, prompt in ipairs({ ... }) do
    self:say(prompt)
  end
  self.history.flush()
  return self:save_id()
end

---Reopens a saved chat through the API, and expects to land in it.
function Editor:restore(id)
  assert(self.history.restore_chat(id), "restore_chat returned nothing for " .. id)
  self:wait_for_chat(id)
end

function Editor:wait_for_chat(id)
  wait("the cursor to be in chat " .. id, function()
    return self:save_id() == id
  end)
end

---@return string? save_id Of the chat under the cursor.
function Editor:save_id()
  return self:call("return Probe.chat() and Probe.chat().opts.save_id")
end

---@return string[] ids Of the chats that the plugin lists once its queue is empty, sorted.
function Editor:listed_ids()
  self.history.flush()
  local ids = vim.tbl_keys(self.history.get_chats())
  table.sort(ids)
  return ids
end

---Waits until a search finds something, without asking the plugin to flush.
function Editor:wait_until_found(query)
  wait(("%q to be found"):format(query), function()
    return self.history.search(query)[1]
  end)
end

---@return integer count Of the chats that the host has open.
function Editor:open_chats()
  return self:call("return #require('codecompanion').buf_get_chat()")
end

function Editor:bufnr()
  return self:request("nvim_get_current_buf")
end

function Editor:buffer_text()
  return table.concat(self:request("nvim_buf_get_lines", 0, 0, -1, true), "\n")
end

---The name without the working directory, which Neovim puts before every name.
function Editor:buffer_name()
  return self:call("return vim.fn.fnamemodify(vim.api.nvim_buf_get_name(0), ':.')")
end

---Waits for a `vim.ui.select`.
---@return string[] labels
function Editor:choices()
  return self:wait("a vim.ui.select", "return Probe.selection and Probe.selection.labels")
end

---Answers the open `vim.ui.select` with the first item whose label holds `text`; nil cancels.
function Editor:choose(text)
  local labels = self:choices()
  local index = text
    and vim.iter(ipairs(labels)):find(function(_, label)
      return label:find(text, 1, true) ~= nil
    end)
  assert(index or not text, ("no choice holds %q: %s"):format(text, vim.inspect(labels)))
  self:call("Probe.choose(...)", index)
  self:settle()
end

---Answers the open `vim.ui.input`; nil cancels.
function Editor:answer(text)
  self:wait("a vim.ui.input", "return Probe.question ~= nil")
  self:call("Probe.answer(...)", text)
  self:settle()
end

return Editor
