-- Generates titles with an LLM, and applies each to the chat that it was requested for.
local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
local fields = require("codecompanion._extensions.history.host.fields")
local generation = require("codecompanion._extensions.history.llm.generation")
local log = require("codecompanion._extensions.history.log")
local naming = require("codecompanion._extensions.history.chats.naming")
local notify = require("codecompanion._extensions.history.notify")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

---After this many failures, a chat's title is no longer generated automatically.
local MAX_FAILURES = 3

---@alias CCH.Trigger "first"|"refresh"|"asked"

---@param tracked CCH.Tracked
---@param title string
---@param trigger CCH.Trigger
local function apply(tracked, title, trigger)
  -- The chat may have been closed and opened again since it asked.
  tracked = tracked.is_closed and tracking.showing(tracked.id) or tracked
  if trigger ~= "asked" and not naming.accepts(tracked, "llm") then
    return
  elseif trigger == "refresh" and not tracked.is_closed then
    fields.set(tracked.chat, "title_refresh_count", (fields.of(tracked.chat).title_refresh_count or 0) + 1)
  end
  local id = tracking.id(tracked)
  service.later(service.store().retitle(id, title, "llm", trigger == "asked"), function(_, err)
    if not tracked.is_closed then
      saving.autosave(tracked)
    elseif err then
      notify.error(('The title "%s" was not saved: %s'):format(title, err))
    end
  end)
  naming.set(tracked, title, "llm")
end

---@param tracked CCH.Tracked
---@param snapshot CCH.Mirror
---@param transport CCH.Transport
---@param trigger CCH.Trigger
---@param fail fun(err: string)
local function request(tracked, snapshot, transport, trigger, fail)
  local options, renames = config.options.title_generation_opts, tracked.renames
  local prompt, problem = generation.user_text("title_generation_opts.prompt", options.prompt)
  if problem then
    return fail(problem)
  end
  tracked.titling.is_asking = true
  log.write("asking for a title for %s", tracked.id)
  local spec = { title = { id = tracking.id(tracked), prompt = prompt or vim.NIL } }
  generation.run(tracked.id, spec, snapshot, transport, function(title, err)
    tracked.titling.is_asking = false
    if title then
      title, err = generation.user_text("format_title", options.format_title, title)
    end
    if not tracked.is_closed then
      naming.adopt(tracked)
    end
    if not title then
      fail(err --[[@as string]])
    elseif tracked.renames == renames then
      apply(tracked, title, trigger)
    end
  end)
end

---Gives the chat a local title, and asks for a better one if that is due.
---@param tracked CCH.Tracked
function M.prompted(tracked)
  naming.adopt(tracked)
  local options, is_on = config.options.title_generation_opts, config.options.auto_generate_title
  local titling = tracked.titling or { failures = 0 }
  tracked.titling = titling
  local wants_first = is_on and tracked.title_source == "local" and not chats.makes_titles()
  local may_refresh = is_on and tracked.title_source == "llm" and options.refresh_every_n_prompts > 0
  local may_ask = (wants_first or may_refresh) and titling.failures < MAX_FAILURES and not titling.is_asking
  -- A fork has a local title at its first prompt, but that is its parent's.
  local title = tracked.title
  local may_be_untitled = not title or (tracked.title_source == "local" and vim.endswith(title, "(fork)"))
  local snapshot = not fields.of(tracked.chat).is_hidden and (may_ask or may_be_untitled) and saving.snapshot(tracked)
  if not snapshot then
    return
  end
  local function fail(err)
    titling.failures = titling.failures + 1
    log.write("no title for %s", tracked.id)
    if titling.failures == 1 then
      notify.warn("No title could be made: " .. err)
    end
  end
  local refresh = { refresh_every_n_prompts = options.refresh_every_n_prompts, max_refreshes = options.max_refreshes }
  service.later(service.store().plan_title(snapshot, refresh), function(plan)
    if not plan or not naming.accepts(tracked, "llm") then
      return
    elseif plan.title and tracked.title == title then
      naming.set(tracked, plan.title, "local")
      -- With no title, a save makes the same one by itself.
      if title then
        saving.autosave(tracked)
      end
    end
    -- The host also submits after each tool call, and to regenerate.
    if may_ask and plan.trigger and plan.prompts ~= titling.prompts then
      titling.prompts = plan.prompts
      local transport, err = generation.transport(options, tracked)
      if transport then
        request(tracked, snapshot, transport, plan.trigger, fail)
      elseif err then
        fail(err)
      end
    end
  end)
end

---Asks for a new title, also in place of one that the user set.
---@param tracked CCH.Tracked
function M.regenerate(tracked)
  local function fail(err)
    notify.warn("No title could be made: " .. err)
  end
  tracked.titling = tracked.titling or { failures = 0 }
  local transport, err = generation.transport(config.options.title_generation_opts, tracked)
  if not transport then
    return fail(err or "this chat's adapter cannot make one; set `title_generation_opts.adapter` or `.endpoint`")
  end
  naming.adopt(tracked)
  local snapshot, problem = saving.snapshot(tracked)
  service.report(problem)
  if snapshot then
    request(tracked, snapshot, transport, "asked", fail)
  end
end

return M
