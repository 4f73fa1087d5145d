-- Blocks the editor until a request is answered. Only time in which the process uses no CPU counts towards the timeout,
-- which tells a hung disk from a large job.
local M = {}

local SLICE_MS = 10
---How long threads may be at work before a wait ends, unless its caller says otherwise.
local WORK_MS = 10000

---@return number milliseconds that all threads have worked
local function cpu_time()
  local used = assert(vim.uv.getrusage())
  return (used.utime.sec + used.stime.sec) * 1e3 + (used.utime.usec + used.stime.usec) / 1e3
end

---@param request CCH.Request
---@param milliseconds integer
---@param work_ms? number `math.huge` waits as long as threads are busy, with redraws, until CTRL-C
---@return boolean is_answered
---@return boolean? is_at_work whether the wait has ended for the size of the job
function M.wait(request, milliseconds, work_ms)
  local idle, work, is_endless = 0, 0, work_ms == math.huge
  local deadline = is_endless and math.huge or vim.uv.hrtime() + (milliseconds + WORK_MS) * 1e6
  while milliseconds > 0 and idle < milliseconds and vim.uv.hrtime() < deadline do
    local before = cpu_time()
    if request:wait(SLICE_MS) then
      return true
    end
    local used = cpu_time() - before
    idle, work = idle + (used < 0.4 and SLICE_MS or 0), work + math.min(used, SLICE_MS)
    if work >= (work_ms or WORK_MS) or is_endless and select(2, vim.wait(1)) == -2 then
      return request:wait(0), true
    end
  end
  return request:wait(0)
end

return M
