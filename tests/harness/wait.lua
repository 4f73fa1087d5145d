-- Waits for a condition. The deadline only ends a case that has already gone wrong, so it is generous.

local DEADLINE_MS = tonumber(vim.env.CCH_DEADLINE_MS) or 20000
local POLL_MS = 5

---@generic T
---@param what string Completes "timed out waiting for ...".
---@param condition fun(): T?
---@return T value The first truthy result.
return function(what, condition)
  local deadline = vim.uv.hrtime() + DEADLINE_MS * 1e6
  local value = condition()
  while not value do
    if vim.uv.hrtime() > deadline then
      error("timed out waiting for " .. what, 0)
    end
    vim.wait(POLL_MS)
    value = condition()
  end
  return value
end
