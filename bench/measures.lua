-- What is measured. Each function starts its own Neovims, and reports milliseconds unless it says otherwise.
local deps = require("harness.deps")
local files = require("harness.files")
local store = require("store")
local timing = require("timing")

---@class Run
---@field t Context
---@field is_ours boolean
---@field start fun(history?: table|false, plugins?: string[]): Editor
---@field start_warm fun(history?: table, plugins?: string[]): Editor also waits for background work to end
---@field report fun(row: string, value: number)

local M = {}

local autosave, median, median_of = timing.autosave, timing.median, timing.median_of

---The median over fresh Neovims.
local function in_fresh_editors(start, measure, ...)
  local args = { ... }
  return median_of(5, function()
    local nvim = start()
    local value = nvim:call(measure, unpack(args))
    nvim:quit()
    return value
  end)
end

---@param run Run
function M.first_start(run)
  if not run.is_ours then
    return
  end
  local nvim = run.start({ picker = "builtin" })
  local rows, stall, seconds = nvim:call(function()
    local start, stop = vim.uv.hrtime(), Bench.watch_event_loop()
    Probe.history().browse_chats()
    Bench.await_rows()
    local listed = vim.uv.hrtime()
    local indexed = require("codecompanion._extensions.history.service").store().flush(false)
    vim.wait(3600000, function()
      return indexed:wait(0)
    end, 20)
    return (listed - start) / 1e6, stop(), (vim.uv.hrtime() - start) / 1e9
  end)
  run.report("first start: until the list shows", rows)
  run.report("first start: longest stall", stall)
  run.report("first start: until the text is indexed, s", seconds)
  run.report("first start: peak memory, MB", nvim:call("return Bench.peak_megabytes()"))
  nvim:quit()
  local bytes = 0
  for _, path in ipairs(vim.fn.glob(run.t:environment().XDG_CACHE_HOME .. "/**/*.db*", false, true)) do
    bytes = bytes + vim.uv.fs_stat(path).size
  end
  run.report("size of the index, MB", bytes / 1e6)
end

---@param run Run
function M.setup(run)
  for row, days in vim.spairs({ ["setup()"] = 0, ["setup() with expiry"] = 36500 }) do
    run.report(
      row,
      in_fresh_editors(function()
        return run.start(false)
      end, function(expiration_days)
        return Bench.time(function()
          require("codecompanion._extensions.history").setup({ expiration_days = expiration_days })
        end)
      end, days)
    )
  end
end

---@param run Run
function M.get_chats(run)
  local measure = "return Bench.time(Probe.history().get_chats)"
  run.report("get_chats(), first call", in_fresh_editors(run.start, measure))
  local nvim = run.start_warm()
  run.report(
    "get_chats(), later calls",
    median_of(15, function()
      return nvim:call(measure)
    end)
  )
  nvim:quit()
end

---Opens the browser, and returns the time until its first rows are drawn.
local function open_browser(picker)
  vim.ui.select = function(items, opts)
    vim.tbl_map(opts.format_item, items)
  end
  return Bench.time(function()
    Probe.history().browse_chats()
    if picker ~= "default" then
      Bench.await_rows()
    end
  end)
end

---@param run Run
function M.browser(run)
  local own = run.is_ours and "builtin" or "default"
  run.report(
    "browser open, as the first call in a new editor",
    in_fresh_editors(function()
      return run.start({ picker = own })
    end, open_browser, own)
  )
  for _, picker in ipairs({ own, deps.plugin("snacks.nvim") and "snacks" }) do
    local nvim = run.start_warm({ picker = picker }, { "snacks.nvim" })
    nvim:call("if ... == 'snacks' then require('snacks').setup({ picker = { enabled = true } }) end", picker)
    local row, values = "browser open, " .. (picker == "snacks" and "snacks" or "built-in or vim.ui.select"), {}
    for index = 1, 8 do
      values[index] = nvim:call(open_browser, picker)
      nvim:call("vim.wait(200)")
      nvim:keys("<Esc><Esc>")
      nvim:wait("the picker to close", "return #vim.api.nvim_list_wins() == 1")
    end
    table.remove(values, 1)
    run.report(row, median(values))
    nvim:quit()
  end
end

---@param run Run
function M.search(run)
  local words = { ["rare word"] = store.RARE_WORD, ["common word"] = store.COMMON_WORD }
  if not run.is_ours then
    for kind, word in vim.spairs(vim.fn.executable("rg") == 1 and words or {}) do
      run.report(
        ("search() or rg -l, %s"):format(kind),
        timing.command({ "rg", "-l", word, run.t.store.dir .. "/chats" })
      )
    end
    return
  end
  local nvim = run.start_warm()
  for kind, word in vim.spairs(words) do
    run.report(
      ("search() or rg -l, %s"):format(kind),
      median_of(15, function()
        return nvim:call(
          "return Bench.time(function(word) assert(Probe.history().search(word, { limit = 20 })[1]) end, ...)",
          word
        )
      end)
    )
  end
  run.report(
    "recall()",
    median_of(7, function()
      local question = ("Why does the function return an error value with %s?"):format(store.RARE_WORD)
      return nvim:call("return Bench.time(Probe.history().recall, ..., { scope = 'all' })", question)
    end)
  )
  nvim:quit()
  run.report(
    "cc-history search, from the shell",
    timing.command({ deps.cli, "search", store.RARE_WORD }, run.t:environment())
  )
end

---The first hundred rows of each list, as the browser asks for them.
---@param run Run
function M.lists(run)
  local nvim = run.is_ours and run.start_warm()
  local queries = { ["no query"] = "", ["rare word"] = store.RARE_WORD, ["common word"] = store.COMMON_WORD }
  for _, list in ipairs(nvim and { "chats", "prompts", "code" } or {}) do
    for kind, query in vim.spairs(queries) do
      local request = { query = query, limit = 100, width = 100, prompts_or_code = list ~= "chats" and list or nil }
      local function ask()
        return nvim:call(function(asked)
          local service = require("codecompanion._extensions.history.service")
          return Bench.time(function()
            assert(service.wait(service.store().query(asked), nil, 60000))
          end)
        end, request)
      end
      run.report(("list of %s, %s"):format(list, kind), median_of(9, ask))
    end
  end
  return nvim and nvim:quit()
end

---@param run Run
function M.keystrokes(run)
  local plugins = { builtin = false, telescope = "telescope.nvim", snacks = "snacks.nvim", ["fzf-lua"] = "fzf-lua" }
  for picker, plugin in vim.spairs(run.is_ours and plugins or {}) do
    if not plugin or deps.plugin(plugin) then
      local nvim = run.start_warm({ picker = picker }, { plugin or nil })
      nvim:call(function()
        local service = require("codecompanion._extensions.history.service")
        local query = service.query
        Bench.answers = {}
        service.query = function(request, callback)
          local start = vim.uv.hrtime()
          query(request, function(...)
            callback(...)
            Bench.answers[request.query] = (vim.uv.hrtime() - start) / 1e6
          end)
        end
        Probe.history().browse_chats()
      end)
      nvim:call("Bench.await_rows()")
      nvim:call("vim.wait(500) Bench.stop = Bench.watch_event_loop()")
      local typed, times = "", {}
      for key in ("function return " .. store.RARE_WORD):gmatch(" ?.") do
        typed = typed .. key
        nvim:type(key)
        table.insert(times, nvim:wait("rows", "return Bench.answers[...]", typed))
        vim.wait(100)
      end
      run.report(("keystroke to rows, %s"):format(picker), median(times))
      run.report(("keystroke to rows, %s, slowest"):format(picker), times[#times])
      run.report(("typing, %s, longest stall"):format(picker), nvim:call("return Bench.stop()"))
      nvim:kill()
    end
  end
end

---@param run Run
function M.autosave(run)
  for _, size in ipairs({ { "50 KB", 5e4, 40 }, { "5 MB", 5e6, 250 } }) do
    local name, bytes, pause = unpack(size)
    local nvim, path = run.start_warm(), files.write_json(run.t.dir .. "/messages.json", store.messages(bytes))
    nvim:open_chat()
    nvim:call("Probe.chat().messages = vim.json.decode(require('harness.files').read(...)) vim.wait(200)", path)
    local stalls = {}
    for index = 1, 21 do
      stalls[index] = nvim:call(autosave, pause)
    end
    run.report(("autosave stall, %s chat"):format(name), median(stalls))
    run.report(("autosave stall, %s chat, worst"):format(name), stalls[#stalls])
    local id = nvim:save_id()
    if bytes > 1e6 and run.is_ours then
      run.report(
        "preview of a match at the end of a 5 MB chat",
        median_of(9, function()
          return nvim:call(function(previewed)
            local service = require("codecompanion._extensions.history.service")
            return Bench.time(function()
              assert(service.wait(service.store().preview("chats", previewed, { query = "one more turn" }), nil, 60000))
            end)
          end, id)
        end)
      )
    end
    if bytes > 1e6 then
      run.report(
        "load_chat(), 5 MB",
        median_of(9, function()
          return nvim:call("return Bench.time(function(id) assert(Probe.history().load_chat(id)) end, ...)", id)
        end)
      )
    end
    nvim:call("Probe.chat():close() vim.wait(300) assert(Probe.history().delete_chat(...))", id)
    nvim:quit()
  end
end

---@param run Run
function M.memory(run)
  local nvim = run.start_warm({ picker = run.is_ours and "builtin" or "default" })
  nvim:open_chat()
  nvim:call("Probe.chat():add_message({ role = 'user', content = 'Hello' })")
  for _ = 1, 10 do
    nvim:call(autosave, 100)
  end
  nvim:call("Probe.history().get_chats()")
  nvim:call(open_browser, run.is_ours and "builtin" or "default")
  nvim:call("vim.wait(3000)")
  run.report("peak memory of Neovim, MB", nvim:call("return Bench.peak_megabytes()"))
  nvim:kill()
end

---@param run Run
function M.idle(run)
  local nvim = run.start_warm()
  nvim:open_chat()
  vim.wait(3000)
  local measure = "local usage = vim.uv.getrusage() return usage.nvcsw"
  local before = nvim:call(measure)
  vim.wait(3000)
  run.report("wake-ups in 3 idle seconds, 1 being the question", nvim:call(measure) - before)
  nvim:quit()
end

---@param run Run
function M.masking(run)
  for _, redact in ipairs(run.is_ours and { true, false } or {}) do
    local nvim, state = run.start_warm({ redact = redact }), redact and "masked" or "not masked"
    local ids = vim.list_slice(run.t.store:ids(), 1, 100)
    run.report(
      "export of 100 chats, " .. state,
      median_of(7, function()
        return nvim:call("return Bench.time(Probe.history().export_chat, ..., { clipboard = true })", ids)
      end)
    )
    nvim:quit()
  end
end

---The chats are put back afterwards, for the other plugin.
---@param run Run
function M.delete(run)
  local nvim = run.start_warm()
  local ids = vim.list_slice(run.t.store:ids(), 1, 100)
  local kept = vim.tbl_map(function(id)
    return files.read(run.t.store:path(id))
  end, ids)
  local index = files.read(run.t.store.dir .. "/index.json")
  run.report(
    "delete 100 chats",
    nvim:call(function(doomed)
      return Bench.time(function()
        for _, id in ipairs(doomed) do
          assert(Probe.history().delete_chat(id))
        end
      end)
    end, ids)
  )
  nvim:quit()
  for number, id in ipairs(ids) do
    files.write(run.t.store:path(id), kept[number])
  end
  files.write(run.t.store.dir .. "/index.json", index)
end

return M
