-- What one long chat costs to continue, save and restore. These do not depend on the size of the store.
local files = require("harness.files")
local store = require("store")
local timing = require("timing")

local M = {}

local SIZES_MB, TURNS = { 5, 21, 52 }, 3

---Opens a chat, and gives it these messages as if they had been said.
---@param run Run
local function chat_with(run, nvim, bytes)
  local lines = vim.tbl_map(vim.json.encode, store.messages(bytes))
  nvim:open_chat()
  nvim:call(function(path)
    for line in io.lines(path) do
      table.insert(Probe.chat().messages, vim.json.decode(line))
    end
    collectgarbage()
  end, files.write(run.t.dir .. "/messages.jsonl", table.concat(lines, "\n")))
end

---Closes the chat and takes it out of the store again.
local function discard(nvim)
  local id = nvim:save_id()
  nvim:call("Probe.chat():close() Bench.await_idle()")
  local megabytes = nvim:call("return vim.uv.resident_set_memory() / 2 ^ 20")
  nvim:call("if ... then assert(Probe.history().delete_chat(...)) end", id)
  nvim:quit()
  return megabytes
end

---@param run Run
---@param history? false without either plugin
local function tool_turns(run, megabytes, history)
  local nvim = run.start(history ~= false and { trash_days = 0 })
  chat_with(run, nvim, megabytes * 1e6)
  local function turn()
    run.t.llm.chat:reply({ tool_calls = { { name = "clock" } } }, "Noon.")
    local before = nvim:call("return Bench.cpu_seconds()")
    nvim:call(function()
      local chat = Probe.chat()
      local turns = chat.cycle
      chat:add_buf_message({ role = "user", content = "@{clock} What time is it?" })
      chat:submit()
      assert(vim.wait(600000, function()
        return chat.cycle > turns and chat.messages[#chat.messages].content == "Noon." and not chat.current_request
      end, 50))
      Bench.await_idle()
    end)
    run.t.llm.chat.requests = {}
    return nvim:call("return Bench.cpu_seconds()") - before
  end
  turn()
  local row = ("tool turn, %d MB chat%s: "):format(megabytes, history == false and ", neither plugin" or "")
  run.report(row .. "CPU of all threads, s", timing.median_of(TURNS, turn))
  run.report(row .. "peak memory, MB", nvim:call("return Bench.peak_megabytes()"))
  run.report(row .. "memory after closing, MB", discard(nvim))
end

---@param run Run
function M.tool_turn(run)
  for _, megabytes in ipairs(SIZES_MB) do
    tool_turns(run, megabytes)
    if run.is_ours then
      tool_turns(run, megabytes, false)
    end
  end
end

---@param run Run
function M.long_save(run)
  local function save()
    Probe.chat():add_message({ role = "user", content = "More " .. #Probe.chat().messages }, { visible = false })
    local milliseconds = Bench.time(Probe.history().save_chat, Probe.chat())
    Bench.await_idle()
    return milliseconds
  end
  local nvim = run.start_warm({ trash_days = 0 })
  chat_with(run, nvim, 5e6)
  run.report(
    "save_chat(), 5 MB",
    timing.median_of(9, function()
      return nvim:call(save)
    end)
  )
  discard(nvim)
end

---@param run Run
function M.context_items(run)
  for _, count in ipairs({ 1000, 5000 }) do
    local nvim = run.start_warm({ trash_days = 0 })
    nvim:open_chat()
    nvim:call(function(items)
      for number = 1, items do
        table.insert(Probe.chat().context_items, { id = ("<file>%d.lua</file>"):format(number), source = "file" })
      end
    end, count)
    run.report(
      ("autosave stall, %d context items"):format(count),
      timing.median_of(9, function()
        return nvim:call(timing.autosave, 100)
      end)
    )
    discard(nvim)
  end
end

local RESTORED = {
  ["5 MB"] = function()
    return store.messages(5e6)
  end,
  ["40,000 messages"] = function()
    return vim.tbl_map(function(number)
      return { role = number % 2 == 0 and "user" or "llm", content = "Message " .. number, opts = { visible = true } }
    end, vim.fn.range(40000))
  end,
  ["a line of 20 MB"] = function()
    return { { role = "user", content = "Say it all" }, { role = "llm", content = ("word "):rep(4e6) } }
  end,
}

---The original has no function that restores.
---@param run Run
function M.restore(run)
  for name, messages in vim.spairs(run.is_ours and RESTORED or {}) do
    local all = vim.list_extend(messages(), { { role = "llm", content = "The very end.", opts = { visible = true } } })
    run.t.store:add({ save_id = "long", messages = all })
    local nvim = run.start_warm({ trash_days = 0 })
    -- So that the file is one that we have written.
    nvim.history.pin_chat("long")
    nvim:call("Bench.await_idle()")
    nvim:open_chat()
    nvim:call("Probe.chat():close()")
    local drawn, usable = {}, {}
    for at = 1, 5 do
      local start = vim.uv.hrtime()
      local answer = nvim.rpc:send("nvim_exec_lua", "Probe.history().restore_chat('long')", {})
      nvim:wait_for_screen("The very end.")
      drawn[at] = (vim.uv.hrtime() - start) / 1e6
      nvim:await("the restore", function()
        return answer.done
      end)
      usable[at] = (vim.uv.hrtime() - start) / 1e6
      nvim:call("Probe.chat():close() vim.cmd.redraw() Bench.await_idle()")
    end
    run.report(("restore, %s: until its end is on screen"):format(name), timing.median(drawn))
    run.report(("restore, %s: until it takes keys"):format(name), timing.median(usable))
    nvim.history.delete_chat("long")
    nvim:quit()
  end
end

return M
