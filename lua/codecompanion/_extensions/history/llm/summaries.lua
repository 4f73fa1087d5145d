-- Makes summaries, and adds them to chats as context.
local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
local context = require("codecompanion._extensions.history.host.context")
local generation = require("codecompanion._extensions.history.llm.generation")
local log = require("codecompanion._extensions.history.log")
local naming = require("codecompanion._extensions.history.chats.naming")
local notify = require("codecompanion._extensions.history.notify")
local presence = require("codecompanion._extensions.history.host.presence")
local saving = require("codecompanion._extensions.history.chats.saving")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")

local M = {}

---@type table<string, true> by id
local in_progress = {}

---@param id string
---@param status string?
local function show_status(id, status)
  in_progress[id] = status and true
  for _, tracked in ipairs(tracking.all()) do
    if tracked.id == id or (tracked.status and not in_progress[tracked.id]) then
      tracked.status = status
      naming.name_buffer(tracked)
    end
  end
end

---@param summary table its entry, with `content` and `path`
local function announce(summary)
  log.write("saved the summary of %s", summary.summary_id)
  naming.mark_summary(tracking.showing(summary.summary_id), true)
  notify.info("Summary saved")
  notify.event("SummarySaved", { summary = summary, path = summary.path })
  if config.options.memory.backend == "vectorcode" then
    require("codecompanion._extensions.history.llm.vectorcode").summary_saved(summary.summary_id)
  end
end

---@param tracked CCH.Tracked
---@param snapshot CCH.Mirror
local function summarize(tracked, snapshot)
  local options, id = config.options.summary.generation_opts, tracked.id
  local function finish(summary, err)
    show_status(id, nil)
    if summary then
      return announce(summary)
    end
    log.write("no summary for %s", id)
    notify.error("No summary could be made: " .. err)
  end
  local transport, problem = generation.transport(options, tracked)
  if not transport then
    return finish(
      nil,
      problem or "this chat's adapter cannot make one; set `summary.generation_opts.adapter` or `.endpoint`"
    )
  end
  local prompt, prompt_problem = generation.user_text("system_prompt", options.system_prompt)
  if prompt_problem then
    return finish(nil, prompt_problem)
  end
  local wanted = {
    context_size = options.context_size,
    include_references = options.include_references,
    include_tool_outputs = options.include_tool_outputs,
    system_prompt = prompt,
  }
  show_status(id, "summarising…")
  generation.run(id, { summary = { id = id, options = wanted } }, snapshot, transport, function(text, err)
    if text then
      text, err = generation.user_text("format_summary", options.format_summary, text)
    end
    if not text then
      return finish(nil, err)
    end
    service.later(service.store().save_summary(id, snapshot, text), finish)
  end, function(share)
    if share > 0 then
      show_status(id, ("summarising… %d%%"):format(share * 100))
    end
  end)
end

---@param tracked CCH.Tracked
function M.generate(tracked)
  if in_progress[tracking.id(tracked)] then
    return notify.info("This chat is being summarised already")
  end
  naming.adopt(tracked)
  local snapshot, problem = saving.snapshot(tracked)
  service.report(problem)
  if snapshot then
    summarize(tracked, snapshot)
  end
end

---Summarises a saved chat that has changed, if its prompts number a multiple of `every`.
---@param tracked CCH.Tracked
---@param every integer
function M.generate_if_due(tracked, every)
  local snapshot = tracked.has_prompted and saving.passes_save_filter(tracked) and saving.snapshot(tracked)
  if not snapshot then
    return
  end
  service.later(service.store().is_summary_due(tracking.id(tracked), snapshot, every), function(is_due)
    if is_due and not in_progress[tracked.id] then
      summarize(tracked, snapshot)
    end
  end)
end

---@param id string
---@param text string?
---@param entry table?
local function attach(id, text, entry)
  if not text or not entry then
    return notify.warn(("There is no summary with the id %q"):format(id))
  end
  local chat = not presence.refuse("Adding to a chat") and (chats.current() or chats.new())
  if not chat then
    return
  end
  local title = entry.chat_title:gsub("%c+", " ")
  local content = ("<summary>\nOf an earlier chat, titled: %s\n\n%s\n</summary>"):format(title, text)
  chats.focus(chat)
  -- A label that starts with <summary> is an HTML block to the host's parser, which then drops the item on submit.
  local is_new = context.add(chat, ("<chat_summary>%s (%s)</chat_summary>"):format(title, id), content, "summary")
  notify.info(is_new and "Added the summary to the chat" or "The chat has that summary already")
end

---Adds a summary to the current chat, or to a new one.
---@param id string
function M.attach(id)
  service.call(service.store().summary(id), function(text)
    service.call(service.store().summaries(), function(entries)
      attach(id, text, entries[id])
    end)
  end)
end

return M
