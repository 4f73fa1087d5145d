-- What it costs to follow Claude Code's folder. The sessions are seeded, unless `CCH_SESSIONS` names a real folder,
-- which is only read. `CCH_QUESTIONS` then names a file of questions about them: after a heading, lines with a kind, a
-- question and the ids of the sessions that answer it, between tabs.
local files = require("harness.files")
local store = require("store")
local timing = require("timing")

local M = {}

local SESSIONS, SESSION_BYTES, LONG_MB = 440, 2e5, { 2, 20 }
---As many as fast-resume lists at first.
local NEWEST = 50

---Messages as Claude Code's records, which hold each tool's output twice.
local function records(messages, prefix)
  local lines = {}
  for at, message in ipairs(messages) do
    local record = { type = message.role == "llm" and "assistant" or "user", parentUuid = prefix .. at, cwd = "/code" }
    local block, tools = { type = "text", text = message.content }, message.tools or {}
    if tools.calls then
      block = { type = "tool_use", id = prefix .. tools.calls[1].id, name = "Read", input = { file_path = "a.rs" } }
    elseif tools.call_id then
      block = { type = "tool_result", tool_use_id = prefix .. tools.call_id, content = message.content }
      record.toolUseResult = message.content
    end
    record.message = { content = { block } }
    lines[at] = vim.json.encode(record) .. "\n"
  end
  return table.concat(lines)
end

local function write_sessions(folder)
  local messages = store.messages(SESSIONS * SESSION_BYTES / 2)
  local each = math.floor(#messages / SESSIONS)
  for number = 1, SESSIONS do
    local own = vim.list_slice(messages, (number - 1) * each + 1, number * each)
    files.write(("%s/projects/code/%d.jsonl"):format(folder, number), records(own, ""))
  end
  return folder
end

local function megabytes_in(folder)
  return vim.iter(files.list(folder)):fold(0, function(sum, path)
    return sum + vim.uv.fs_stat(folder .. "/" .. path).size / 1e6
  end)
end

---One round over a folder, and the indexing after it. It runs in the measured Neovim.
local function follow(folder)
  local history = require("codecompanion._extensions.history.service").store()
  local function finish(request)
    assert(vim.wait(3600000, function()
      return request:wait(0)
    end, 5))
    return assert(request:take())
  end
  local start, cpu = vim.uv.hrtime(), Bench.cpu_seconds()
  local report = finish(history.import(folder)).report
  local taken_in = vim.uv.hrtime()
  finish(history.flush(false))
  return {
    added = tonumber(report:match("%d+")),
    ms = (taken_in - start) / 1e6,
    indexed_s = (vim.uv.hrtime() - start) / 1e9,
    cpu_s = Bench.cpu_seconds() - cpu,
  }
end

---@param run Run
local function recall(run, nvim, path)
  local questions, first, among_five = vim.list_slice(vim.fn.readfile(path), 2), 0, 0
  for _, line in ipairs(questions) do
    local _, question, ids = unpack(vim.split(line, "\t"))
    local place = vim.iter(ipairs(nvim.history.recall(question, { limit = 5, scope = "all" }))):find(function(_, hit)
      return ids:find(hit.save_id:match("@(.*)"), 1, true) ~= nil
    end)
    first, among_five = first + (place == 1 and 1 or 0), among_five + (place and 1 or 0)
  end
  run.report("agents: recall has the session first, %", 100 * first / #questions)
  run.report("agents: recall has it among five, %", 100 * among_five / #questions)
end

---Follows a folder from nothing, as an editor's first start does. It runs in the measured Neovim.
local function follow_first(options, count, newest)
  local start, cpu, result = vim.uv.hrtime(), Bench.cpu_seconds(), {}
  require("codecompanion._extensions.history").setup(options)
  local service = require("codecompanion._extensions.history.service")
  local function await(limit)
    assert(vim.wait(3600000, function()
      -- Nearly every session has this word in its talk, and a hit has come from the text index.
      local hits = service.wait(service.store().search({ query = "the", limit = limit }), nil, 60000)
      return #hits >= limit
    end, 50))
    return (vim.uv.hrtime() - start) / 1e9
  end
  result.newest_s = await(math.min(newest, count))
  for _, request in ipairs({ "welcome", "flush" }) do
    service.wait(service.store()[request](request == "welcome" and 80 or false), nil, 3600000)
  end
  result.indexed_s, result.cpu_s = (vim.uv.hrtime() - start) / 1e9, Bench.cpu_seconds() - cpu
  return result
end

---@param run Run
---@param folder string
local function fast_resume(run, folder)
  if vim.fn.executable("fr") == 1 then
    local environment = run.t:environment("fast-resume")
    assert(vim.uv.fs_symlink(folder, environment.HOME .. "/.claude"))
    run.report(
      "agents: fast-resume, s",
      timing.command({ vim.fn.exepath("fr"), "--list", "--rebuild" }, environment) / 1000
    )
  end
end

---@param run Run
local function many_sessions(run)
  local folder = vim.env.CCH_SESSIONS or write_sessions(run.t.dir .. "/many")
  local options, nvim, runs = {}, nil, {}
  fast_resume(run, folder)
  for number = 1, 3 do
    _ = nvim and nvim:quit()
    options.dir_to_save = ("%s/copies%d"):format(run.t.dir, number)
    nvim = run.start(false)
    runs[number] = nvim:call(
      follow_first,
      { dir_to_save = options.dir_to_save, agents = { { "claude", dir = folder } } },
      SESSIONS,
      NEWEST
    )
  end
  table.sort(runs, function(a, b)
    return a.indexed_s < b.indexed_s
  end)
  local first = vim.tbl_extend("error", runs[2], { added = #files.list(options.dir_to_save .. "/agents") })
  run.report(("agents: until the newest %d are listed and found, s"):format(NEWEST), first.newest_s)
  run.report("agents: sessions", first.added)
  run.report("agents: their size, MB", megabytes_in(folder))
  run.report("agents: size of our copies, MB", megabytes_in(options.dir_to_save))
  run.report("agents: until all are taken in and indexed, s", first.indexed_s)
  run.report("agents: CPU of all threads for that, s", first.cpu_s)
  run.report("agents: peak memory, MB", nvim:call("return Bench.peak_megabytes()"))
  nvim:quit()
  nvim = run.start(options)
  local again = nvim:call(follow, folder)
  run.report("agents: a start with nothing new, in the background", again.ms)
  run.report("agents: sessions that it adds", again.added)
  if vim.env.CCH_QUESTIONS then
    recall(run, nvim, vim.env.CCH_QUESTIONS)
  end
  nvim:quit()
end

---@param run Run
local function long_session(run, megabytes)
  local folder = ("%s/long%d"):format(run.t.dir, megabytes)
  local nvim, row = run.start({ dir_to_save = folder .. "-copy" }), ("agents: a session of %d MB, "):format(megabytes)
  local path = files.write(folder .. "/projects/code/1.jsonl", records(store.messages(megabytes * 0.71e6), ""))
  run.report(row .. "taken in and indexed", nvim:call(follow, folder).indexed_s * 1000)
  local messages = store.messages(1)
  run.report(
    row .. "one more turn",
    timing.median_of(5, function(turn)
      vim.fn.writefile(vim.split(records(messages, "more" .. turn), "\n", { trimempty = true }), path, "a")
      return nvim:call(follow, folder).indexed_s * 1000
    end)
  )
  nvim:quit()
end

---@param run Run
function M.agents(run)
  if run.is_ours then
    many_sessions(run)
    for _, megabytes in ipairs(LONG_MB) do
      long_session(run, megabytes)
    end
  end
end

return M
