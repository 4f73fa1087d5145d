-- Resumes an agent's session in that agent's own program, in a terminal. This needs no host.
local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

---See `Launch` in `crates/core/src/ops/terminal.rs`.
---@class CCH.Launch
---@field id string the chat's
---@field agent string
---@field cmd string[]
---@field cwd string
---@field env table<string, string>
---@field shell string all of those as one line for a shell

---The terminal buffers whose agents are running, by command line. Two on one session would part ways.
---@type table<string, integer>
local running = {}

---@param bufnr integer
local function show(bufnr)
  local window = vim.fn.win_findbuf(bufnr)[1]
  if window then
    vim.api.nvim_set_current_win(window)
  else
    vim.cmd("tab sbuffer " .. bufnr)
  end
end

---@param launch CCH.Launch
local function open_in_tab(launch)
  local bufnr = running[launch.shell]
  if bufnr and vim.api.nvim_buf_is_loaded(bufnr) then
    show(bufnr)
    return vim.cmd.startinsert()
  end
  bufnr = vim.api.nvim_create_buf(true, false)
  show(bufnr)
  local function wipe()
    pcall(vim.api.nvim_buf_delete, bufnr, { force = true })
  end
  -- On Windows an agent may be a `.cmd` script, which only its full path starts.
  local command = { vim.fn.exepath(launch.cmd[1]), unpack(launch.cmd, 2) }
  local ok, job = pcall(vim.fn.jobstart, command, {
    term = true,
    cwd = launch.cwd,
    env = vim.tbl_extend("error", launch.env, { PWD = launch.cwd }),
    on_exit = function(_, code)
      running[launch.shell] = running[launch.shell] ~= bufnr and running[launch.shell] or nil
      -- After a failure, what the agent printed stays on screen.
      if code == 0 then
        wipe()
      end
    end,
  })
  if not ok or job <= 0 then
    wipe()
    error(ok and "it cannot be run" or job, 0)
  end
  running[launch.shell] = bufnr
  vim.cmd.startinsert()
end

---@param id string
---@param plan table a `Launch`
---@return true? is_started
---@return string? err
local function start(id, plan)
  vim.iter(plan.notices):each(notify.info)
  local launch = { id = id, agent = plan.agent, cmd = plan.cmd, cwd = plan.cwd, env = plan.env, shell = plan.shell }
  local ok, err = pcall(config.options.open_terminal or open_in_tab, launch)
  if not ok then
    notify.error(("`%s` was not started: %s"):format(plan.agent, notify.cause(err)))
    return nil, notify.cause(err)
  end
  return true
end

---@param id string
---@param cause string why it cannot be resumed
local function offer_handoff(id, cause)
  service.call(service.store().installed_agents(), function(agents)
    if not agents[1] then
      return notify.warn(cause .. ". No agent is installed to hand it to")
    end
    local function format_item(agent)
      return agent.title
    end
    vim.ui.select(agents, { prompt = cause .. ". Hand its transcript to:", format_item = format_item }, function(agent)
      if agent then
        -- Neovim's temporary folder is private, and is removed when it quits.
        local request = service.store().hand_off_to(id, agent.name, config.options.redact, vim.fn.tempname())
        service.call(request, function(plan)
          return start(id, plan)
        end)
      end
    end)
  end)
end

---Resumes a chat where it lives: a session in its agent, and a chat of ours in a buffer.
---@param id string
---@return boolean ok
---@return string? err
function M.resume(id)
  local ok, err = service.call(service.store().resumption(id), function(plan)
    if plan.kind == "ours" then
      local current = tracking.of(chats.get(vim.api.nvim_get_current_buf()))
      if current and tracking.id(current) == id then
        notify.info("This chat has no agent's session to resume, so it goes on here")
      end
      return require("codecompanion._extensions.history.chats.restoring").restore(id) ~= nil
    elseif plan.kind == "launch" then
      return start(id, plan)
    end
    offer_handoff(id, plan.cause)
    return false, plan.cause
  end)
  return ok == true, err
end

return M
