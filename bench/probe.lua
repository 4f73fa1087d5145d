-- The stopwatches inside a measured Neovim, there as the global `Bench`.
local Bench = {}

local function now()
  return vim.uv.hrtime() / 1e6
end

---@return number milliseconds
function Bench.time(action, ...)
  local start = now()
  action(...)
  return now() - start
end

local longest_callback = 0

---The longest that `action`, or any callback scheduled in the `ms` after it, kept the main thread.
function Bench.stall(action, ms)
  longest_callback = 0
  local own = Bench.time(action)
  vim.wait(ms)
  return math.max(own, longest_callback)
end

---Starts a 1 ms timer. What it returns stops it, and gives the longest that a tick was late.
function Bench.watch_event_loop()
  local timer, last, longest = vim.uv.new_timer(), now(), 0
  timer:start(1, 1, function()
    longest, last = math.max(longest, now() - last - 1), now()
  end)
  return function()
    timer:close()
    return longest
  end
end

---Returns once a picker has drawn a row, which is known by its date or its age, such as the original's "442d".
function Bench.await_rows()
  local function shows_a_row(window)
    local first = vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(window), 0, 1, false)[1]
    return first:find("%d%-%d%d%-%d%d") or first:find("%d%a+ ago") or first:find("  now ") or first:find(" %d+d%f[%W]")
  end
  assert(vim.wait(60000, function()
    return vim.iter(vim.api.nvim_list_wins()):any(shows_a_row)
  end, 1))
  vim.cmd.redraw()
end

---@return number seconds that all threads have worked
function Bench.cpu_seconds()
  local used = vim.uv.getrusage()
  return used.utime.sec + used.stime.sec + (used.utime.usec + used.stime.usec) / 1e6
end

---Returns once no thread has worked for half a second.
function Bench.await_idle()
  repeat
    local before = Bench.cpu_seconds()
    vim.wait(500)
  until Bench.cpu_seconds() - before < 0.005
end

---On Linux `maxrss` starts at the parent's, so the kernel's own figure comes first.
function Bench.peak_megabytes()
  local status = io.open("/proc/self/status")
  return (status and tonumber(status:read("*a"):match("VmHWM:%s*(%d+)")) or vim.uv.getrusage().maxrss) / 1024
end

function Bench.install()
  -- selene: allow(global_usage)
  _G.Bench = Bench
  -- The test probe reports every event over RPC, which is no cost of either plugin's.
  for _, autocmd in ipairs(vim.api.nvim_get_autocmds({ event = "User", pattern = "*" })) do
    vim.api.nvim_del_autocmd(autocmd.id)
  end
  local schedule = vim.schedule
  -- selene: allow(incorrect_standard_library_use)
  vim.schedule = function(callback)
    schedule(function()
      longest_callback = math.max(longest_callback, Bench.time(callback))
    end)
  end
end

return Bench
