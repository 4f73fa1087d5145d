-- Search and recall on real coding chats, which are ten times the size of the seeded ones and mostly tool output.
local deps = require("harness.deps")
local sessions = require("sessions")
local timing = require("timing")

local M = {}

local COMMON_WORD, SLIP = "function", "chekpoint rewnid"

---@param run Run
local function grep(run, folder)
  if vim.fn.executable("rg") == 1 then
    local milliseconds = timing.command({ "rg", "-li", COMMON_WORD, folder .. "/chats" })
    run.report("real chats: search() or rg -li, common word", milliseconds)
  end
end

---The time from asking for the largest chat until the reader has drawn it.
local function time_reader(nvim, folder)
  local largest, most = nil, 0
  for name in vim.fs.dir(folder .. "/chats") do
    local size = assert(vim.uv.fs_stat(folder .. "/chats/" .. name)).size
    if size > most then
      largest, most = name:gsub("%.json$", ""), size
    end
  end
  return timing.median_of(9, function()
    return nvim:call(function(id)
      local milliseconds = Bench.time(function()
        assert(Probe.history().read_chat(id))
        vim.cmd.redraw()
      end)
      vim.cmd.bwipeout()
      return milliseconds
    end, largest)
  end)
end

---@param run Run
function M.real_chats(run)
  local folder = sessions.store(deps.folder)
  if not folder then
    return run.is_ours and io.stderr:write(("Skipping the real chats: %s/sessions lacks them\n"):format(deps.folder))
  elseif not run.is_ours then
    return grep(run, folder)
  end
  local nvim = run.start({ dir_to_save = folder })
  run.report("real chats: first index, s", nvim:call("return Bench.time(Probe.history().flush)") / 1000)
  local function time(name, text, options)
    return nvim:call(function(called, ...)
      return Bench.time(function(...)
        assert(Probe.history()[called](...)[1])
      end, ...)
    end, name, text, options)
  end
  local function time_search(query, options)
    return timing.median_of(15, function()
      return time("search", query, options)
    end)
  end
  run.report("real chats: search() or rg -li, common word", time_search(COMMON_WORD, { limit = 50 }))
  run.report("real chats: search(), two slips", time_search(SLIP, { fuzzy = true }))
  local questions = sessions.questions()
  run.report(
    "real chats: recall()",
    timing.median_of(#questions, function(number)
      return time("recall", questions[number].text, { scope = "all" })
    end)
  )
  run.report("real chats: read_chat(), the largest", time_reader(nvim, folder))
  nvim:quit()
  local command = { deps.cli, "--dir", folder, "search", COMMON_WORD }
  run.report("real chats: cc-history search, from the shell", timing.command(command, run.t:environment()))
end

return M
