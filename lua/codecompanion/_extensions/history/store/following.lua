-- Follows the folders of the agents in the option `agents`. A change there starts a round, in which another thread
-- takes in what is new and says which folders to watch.
local config = require("codecompanion._extensions.history.config")
local log = require("codecompanion._extensions.history.log")
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")

local M = {}

---An agent at work writes all the time, so a round waits, and the longer the more the last one cost.
local LEAST_PAUSE_MS, MOST_PAUSE_MS, PAUSE_PER_WORK = 500, 5000, 4

---@class CCH.Watch
---@field folder string
---@field prefix string how the names of the files that matter start

---@type table<string, uv.uv_fs_event_t>
local handles = {}
local pause_ms, is_busy, is_due = LEAST_PAUSE_MS, false, false

---@param key string
local function unwatch(key)
  handles[key]:close()
  handles[key] = nil
end

---@param key string
---@param wanted CCH.Watch
---@return boolean is_watched
local function watch(key, wanted)
  handles[key] = assert(vim.uv.new_fs_event())
  local is_watched, err, code = handles[key]:start(wanted.folder, {}, function(_, file)
    -- A watch ends with its folder, which it then names.
    local has_ended = file == vim.fs.basename(wanted.folder)
    if has_ended then
      unwatch(key)
    end
    if has_ended or not file or vim.startswith(file, wanted.prefix) then
      M.soon()
    end
  end)
  if not is_watched then
    unwatch(key)
    log.write("watching %s failed: %s", wanted.folder, err)
    if code ~= "ENOENT" then
      notify.warn_once(("An agent's folder cannot be watched (%s), so its sessions may show late"):format(code))
    end
  end
  return is_watched ~= nil
end

---@param watches CCH.Watch[]
local function watch_only(watches)
  local wanted = {}
  for _, one in ipairs(watches) do
    local key = one.folder .. "\0" .. one.prefix
    wanted[key] = true
    -- Something may have been written there before the watch began.
    is_due = not handles[key] and watch(key, one) or is_due
  end
  for key in pairs(handles) do
    if not wanted[key] then
      unwatch(key)
    end
  end
end

local function round()
  is_due = false
  local start = vim.uv.now()
  service.later(service.store().follow(config.options.agents), function(followed, err)
    err = followed and followed.error or err
    if err then
      notify.warn_once("The agents' sessions cannot be taken in: " .. err)
    end
    watch_only(followed and followed.watches or {})
    pause_ms = math.min(LEAST_PAUSE_MS + PAUSE_PER_WORK * (vim.uv.now() - start), MOST_PAUSE_MS)
    is_busy = false
    if is_due then
      M.soon()
    end
  end)
end

---Asks for a round. It may be called in a fast context.
function M.soon()
  is_due = true
  if not is_busy then
    is_busy = true
    vim.defer_fn(round, pause_ms)
  end
end

return M
