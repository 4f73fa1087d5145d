-- The harness's end inside a child Neovim, there as the global `Probe`.

local wire = require("harness.wire")

local Probe = {}

---`--embed` makes standard input and output the first channel.
local HARNESS_CHANNEL = 1

---A copy with only what msgpack can carry.
local function plain(value, ancestors)
  local kind = type(value)
  if kind ~= "table" then
    return (kind == "function" or kind == "thread" or kind == "userdata" and value ~= vim.NIL) and kind or value
  end
  ancestors = ancestors or {}
  if ancestors[value] then
    return "cycle"
  end
  ancestors[value] = true
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = plain(item, ancestors)
  end
  ancestors[value] = nil
  return next(copy) and copy or value
end

local function report(method, value)
  pcall(vim.rpcnotify, HARNESS_CHANNEL, method, value)
end

function Probe.call(bytes)
  local call = vim.F.pack_len(wire.decode(bytes))
  return wire.encode(vim.F.unpack_len(plain(vim.F.pack_len(call[1](unpack(call, 2, call.n))))))
end

function Probe.history()
  local host = package.loaded.codecompanion
  return host and host.extensions.history or require("codecompanion-history")
end

function Probe.call_api(name, ...)
  local results = vim.F.pack_len(Probe.history()[name](...))
  local first = results[1]
  -- A chat object is too tangled to send.
  if type(first) == "table" and first.bufnr and first.ui then
    return { bufnr = first.bufnr }
  end
  return vim.F.unpack_len(results)
end

---The chat under the cursor.
function Probe.chat()
  -- Host v18 throws for a buffer that is not a chat.
  local is_chat, chat = pcall(require("codecompanion").buf_get_chat, 0)
  return vim.startswith(vim.bo.filetype, "codecompanion") and is_chat and chat or nil
end

function Probe.settle()
  local reached = false
  vim.schedule(function()
    reached = true
  end)
  vim.wait(10000, function()
    return reached
  end, 1)
end

---The message history, and the errors in chat callbacks, which the host only logs.
function Probe.printed()
  local printed = vim.api.nvim_exec2("messages", { output = true }).output
  local log = vim.fn.stdpath("log") .. "/codecompanion.log"
  for line in vim.uv.fs_stat(log) and io.lines(log) or vim.iter({}) do
    if line:find("Callback error", 1, true) then
      printed = printed .. "\nError in a chat callback: " .. line
    end
  end
  return printed
end

function Probe.choose(index)
  local selection = Probe.selection
  Probe.selection = nil
  selection.on_choice(selection.items[index], index)
end

function Probe.answer(text)
  local question = Probe.question
  Probe.question = nil
  question.on_confirm(text)
end

---Holds each dialog open until the case answers it, as a `vim.ui` plugin would.
local function replace_dialogs()
  vim.ui.select = function(items, opts, on_choice)
    local labels = vim.tbl_map(opts.format_item or tostring, items)
    Probe.selection = { items = items, labels = labels, prompt = opts.prompt, on_choice = on_choice }
  end
  vim.ui.input = function(opts, on_confirm)
    Probe.question = { prompt = opts.prompt, default = opts.default, on_confirm = on_confirm }
  end
end

function Probe.install(settings)
  -- selene: allow(global_usage)
  _G.Probe = Probe
  vim.notify = function(message, level)
    report("notified", { message = tostring(message), level = tonumber(level) or vim.log.levels.INFO })
  end
  if not settings.stock_ui then
    replace_dialogs()
  end
  vim.api.nvim_create_autocmd("User", {
    callback = function(event)
      -- The host's adapter descriptions are large and no case reads them.
      local data = type(event.data) == "table" and vim.tbl_extend("force", event.data, {}) or {}
      data.adapter = nil
      report("user_event", { name = event.match, data = plain(data) })
    end,
  })
  vim.api.nvim_create_autocmd("VimLeave", {
    callback = function()
      report("leaving", Probe.printed())
    end,
  })
end

return Probe
