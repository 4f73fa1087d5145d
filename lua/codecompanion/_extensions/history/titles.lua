-- Asks for titles, and gives each answer to the chat that asked.
local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
local generation = require("codecompanion._extensions.history.generation")
local log = require("codecompanion._extensions.history.log")
local naming = require("codecompanion._extensions.history.naming")
local notify = require("codecompanion._extensions.history.notify")
local saving = require("codecompanion._extensions.history.saving")
local service = require("codecompanion._extensions.history.service")
local sessions = require("codecompanion._extensions.history.sessions")

local M = {}

---After this many failures a chat stops asking by itself.
local MAX_FAILURES = 3

---@alias CCH.Occasion "first"|"refresh"|"asked"

---@param session CCH.Session
---@param title string
---@param occasion CCH.Occasion
local function apply(session, title, occasion)
  local function store()
    service.request("retitle", function()
      if not session.is_closed then
        saving.autosave(session)
      end
    end, sessions.id(session), title, occasion == "asked")
  end
  -- The chat may have been closed and opened again since it asked.
  session = session.is_closed and sessions.showing(session.id) or session
  if occasion == "asked" or session.title_source ~= "user" then
    if occasion == "refresh" and not session.is_closed then
      session.chat.opts.title_refresh_count = (session.chat.opts.title_refresh_count or 0) + 1
    end
    store()
    naming.set(session, title, "llm")
  end
end

---@param session CCH.Session
---@param snapshot userdata
---@param transport CCH.Transport
---@param occasion CCH.Occasion
---@param fail fun(err: string)
local function request(session, snapshot, transport, occasion, fail)
  local options, renames = config.options.title_generation_opts, session.renames
  local prompt, problem = generation.user_text("title_generation_opts.prompt", options.prompt)
  if problem then
    return fail(problem)
  end
  session.titling.is_asking = true
  log.write("asking for a title for %s", session.id)
  generation.run({ title = { prompt = prompt or vim.NIL } }, snapshot, transport, function(title, err)
    session.titling.is_asking = false
    if title then
      title, err = generation.user_text("format_title", options.format_title, title)
    end
    if not session.is_closed then
      naming.adopt(session)
    end
    if not title then
      fail(err --[[@as string]])
    elseif session.renames == renames then
      apply(session, title, occasion)
    end
  end)
end

---Gives the chat a local title, and asks for a better one if that is due.
---@param session CCH.Session
function M.prompted(session)
  local options, is_on = config.options.title_generation_opts, config.options.auto_generate_title
  local titling = session.titling or { failures = 0 }
  session.titling = titling
  local wants_first = is_on and session.title_source == "local" and not chats.makes_titles()
  local may_refresh = is_on and session.title_source == "llm" and options.refresh_every_n_prompts > 0
  local may_ask = (wants_first or may_refresh) and titling.failures < MAX_FAILURES and not titling.is_asking
  local snapshot = not session.chat.hidden
    and (may_ask or not session.title)
    and service.try("snapshot", saving.snapshot(session))
  if not snapshot then
    return
  end
  local function fail(err)
    titling.failures = titling.failures + 1
    log.write("no title for %s", session.id)
    if titling.failures == 1 then
      notify.warn("No title could be made: " .. err)
    end
  end
  service.request("plan_title", function(plan)
    if not plan or session.title_source == "user" then
      return
    elseif not session.title then
      naming.set(session, plan.title, "local")
    end
    -- The host also submits after each tool call, and to regenerate.
    if may_ask and plan.occasion and plan.prompts ~= titling.prompts then
      titling.prompts = plan.prompts
      local transport, err = generation.transport(options, session)
      if transport then
        request(session, snapshot, transport, plan.occasion, fail)
      elseif err then
        fail(err)
      end
    end
  end, snapshot, { refresh_every_n_prompts = options.refresh_every_n_prompts, max_refreshes = options.max_refreshes })
end

---Asks for a new title, also in place of one that the user set.
---@param session CCH.Session
function M.regenerate(session)
  local function fail(err)
    notify.warn("No title could be made: " .. err)
  end
  session.titling = session.titling or { failures = 0 }
  local transport, err = generation.transport(config.options.title_generation_opts, session)
  if not transport then
    return fail(err or "this chat's adapter cannot make one; set `title_generation_opts.adapter` or `.endpoint`")
  end
  local snapshot = service.call("snapshot", saving.snapshot(session))
  if snapshot then
    request(session, snapshot, transport, "asked", fail)
  end
end

return M
