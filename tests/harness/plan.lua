-- Decides on which hosts, and under which Neovim versions, each case runs.

local M = {}

---@class Setup
---@field neovim Neovim
---@field later_host? string Nil for the default host.

---The default host under each Neovim, and then the later hosts under the newest, which the real v20 needs.
---@param neovims Neovim[] Oldest first.
---@param later_hosts string[]
---@return Setup[]
function M.setups(neovims, later_hosts)
  local setups = {}
  for _, neovim in ipairs(neovims) do
    table.insert(setups, { neovim = neovim })
  end
  for _, host in ipairs(later_hosts) do
    table.insert(setups, { neovim = neovims[#neovims], later_host = host })
  end
  return setups
end

---@param case { scope: Scope, needs: string[] }
---@param setups Setup[] Those in which the spec declares the case, in the order of `setups()`.
---@param is_whole_matrix boolean
---@return Setup[]
function M.choose(case, setups, is_whole_matrix)
  local on_default_host = vim.tbl_filter(function(setup)
    return not setup.later_host
  end, setups)
  if #on_default_host == 0 then
    return setups
  elseif vim.list_contains(case.needs, "every-host") then
    -- Such a case starts each host itself.
    return is_whole_matrix and on_default_host or { on_default_host[#on_default_host] }
  elseif is_whole_matrix then
    return setups
  elseif case.scope == "once" then
    -- The oldest Neovim, since that is the one that lacks functions.
    return { setups[1] }
  elseif case.scope == "neovims" or #on_default_host == #setups then
    return on_default_host
  end
  -- The later hosts try the newest Neovim, so the default host need not.
  return vim.tbl_filter(function(setup)
    return setup == setups[1] or setup.later_host or setup.neovim ~= setups[#setups].neovim
  end, setups)
end

return M
