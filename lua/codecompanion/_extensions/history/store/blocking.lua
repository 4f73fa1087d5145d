-- Blocks the editor until a request is answered. Only time in which the process uses no CPU counts towards the timeout,
-- which tells a hung disk from a large job.
local M = {}

local SLICE_MS = 25
---How far a wait may exceed its timeout while threads are busy.
local WORK_MS = 10000

---@return number milliseconds that all threads have worked
local function cpu_time()
  local used = assert(vim.uv.getrusage())
  return (used.utime.sec + used.stime.sec) * 1e3 + (used.utime.usec + used.stime.usec) / 1e3
end

---@param request CCH.Request
---@param milliseconds integer
---@param is_interruptible? boolean wait as long as threads are busy, with redraws, until CTRL-C
---@return boolean is_answered
function M.wait(request, milliseconds, is_interruptible)
  local idle, deadline = 0, vim.uv.hrtime() + (milliseconds + WORK_MS) * 1e6
  while milliseconds > 0 and idle < milliseconds do
    local before = cpu_time()
    if request:wait(SLICE_MS) then
      return true
    end
    idle = idle + (cpu_time() - before < 1 and SLICE_MS or 0)
    if is_interruptible and select(2, vim.wait(1)) == -2 or not is_interruptible and vim.uv.hrtime() > deadline then
      break
    end
  end
  return request:wait(0)
end

return M
