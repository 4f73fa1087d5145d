-- What one long chat costs to continue, save and restore. These do not depend on the size of the store.
local files = require("harness.files")
local store = require("store")
local timing = require("timing")

local M = {}

local SIZES_MB, TURNS = { 5, 21, 52 }, 5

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
      -- A long chat's file is written up to a second later.
      vim.wait(1000)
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
  -- The store's first index is no cost of a turn.
  run.start_warm():quit()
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

---Each command's keys, and what the screen shows when each step is done. They run in this order.
local COMMANDS = {
  { "attach", { ":CodeCompanionHistory attach<CR>", "Long chat" }, { "<CR>", "<past_chat>" } },
  { "merge", { ":CodeCompanionHistory search chat<CR>", "Short chat" }, { "<Tab><Tab><M-m>", "Merged" } },
  { "continue", { "<Esc><Esc>:CodeCompanionHistory continue long<CR>", "The very end." } },
  { "changes", { ":CodeCompanionHistory changes<CR>", "The whole chat" }, { "q", "The very end." } },
  { "rewind", { ":CodeCompanionHistory rewind<CR>", "to before" }, { "<CR>", "Rewind" } },
  { "handoff", { "<Esc>:CodeCompanionHistory handoff other<CR>", "in a fork" } },
}

---The longest that each command on a chat of 56 MB keeps the editor from its keys, the host's drawing included.
---@param run Run
function M.held(run)
  if not run.is_ours then
    return
  end
  local given = vim.json.encode({ filepath = "new.txt", content = "New" })
  local call = { id = "last", type = "function", ["function"] = { name = "create_file", arguments = given } }
  local ending = {
    { role = "llm", tools = { calls = { call } } },
    { role = "tool", content = "Created file `new.txt`", tools = { call_id = "last" } },
    { role = "llm", content = "The very end.", opts = { visible = true } },
  }
  local own = require("harness.store").new(run.t.dir .. "/held")
  own:add({ save_id = "long", title = "Long chat", messages = vim.list_extend(store.messages(52e6), ending) })
  own:add({ save_id = "short", title = "Short chat", updated_at = 1 })
  local nvim = run.start_warm({ dir_to_save = own.dir, picker = "builtin" })
  nvim.history.pin_chat("long")
  nvim:open_chat()
  nvim:call(function()
    -- Timers run in `vim.wait`, but keys do not.
    Bench.pause = vim.wait
    -- selene: allow(incorrect_standard_library_use)
    vim.wait = function(...)
      local start, results = vim.uv.hrtime(), { Bench.pause(...) }
      Bench.waited = math.max(Bench.waited or 0, (vim.uv.hrtime() - start) / 1e6)
      return unpack(results)
    end
    -- selene: allow(incorrect_standard_library_use)
    vim.notify = vim.schedule_wrap(function(text)
      vim.api.nvim_echo({ { text:sub(1, 60) } }, false, {})
    end)
  end)
  for _, command in ipairs(COMMANDS) do
    nvim:call("Bench.await_idle() Bench.waited = 0 Bench.stop = Bench.watch_event_loop()")
    for _, step in ipairs(vim.list_slice(command, 2)) do
      nvim:keys(step[1])
      nvim:wait_for_screen(step[2])
    end
    run.report(
      ("editor held by %s, 56 MB chat"):format(command[1]),
      nvim:call("Bench.pause(300) return math.max(Bench.stop(), Bench.waited)")
    )
  end
  nvim:kill()
end

return M
