-- Runs programs from one queue, a few at a time.

---What `vim.wait` says after <C-c>.
local INTERRUPTED = -2

---@class Job
---@field command string[]
---@field env? table<string, string>
---@field on_exit fun(exit: vim.SystemCompleted, seconds: number)

---Returns when all have ended.
---@param jobs Job[] Started in this order.
---@param width integer How many run at a time.
return function(jobs, width)
  local started, ended = 0, {}
  local function start_next()
    started = started + 1
    local job, since = jobs[started], vim.uv.hrtime()
    if job then
      vim.system(job.command, { env = job.env, text = true }, function(exit)
        table.insert(ended, { job = job, exit = exit, seconds = (vim.uv.hrtime() - since) / 1e9 })
      end)
    end
  end
  for _ = 1, width do
    start_next()
  end
  for nth = 1, #jobs do
    while not ended[nth] do
      local _, why = vim.wait(1000, function()
        return ended[nth] ~= nil
      end)
      assert(why ~= INTERRUPTED, "interrupted")
    end
    start_next()
    ended[nth].job.on_exit(ended[nth].exit, ended[nth].seconds)
  end
end
