-- Makes summaries, and adds them to chats as context.
local chats = require("codecompanion._extensions.history.host.chats")
local config = require("codecompanion._extensions.history.config")
local context = require("codecompanion._extensions.history.host.context")
local generation = require("codecompanion._extensions.history.generation")
local log = require("codecompanion._extensions.history.log")
local naming = require("codecompanion._extensions.history.naming")
local notify = require("codecompanion._extensions.history.notify")
local saving = require("codecompanion._extensions.history.saving")
local service = require("codecompanion._extensions.history.service")
local sessions = require("codecompanion._extensions.history.sessions")

local M = {}

---@type table<string, true> by id
local under_way = {}

---@param id string
---@param status string?
local function show_status(id, status)
  under_way[id] = status and true
  for _, session in ipairs(sessions.all()) do
    if session.id == id or (session.status and not under_way[session.id]) then
      session.status = status
      naming.name_buffer(session)
    end
  end
end

---@param summary table its entry, with `content` and `path`
local function announce(summary)
  log.write("saved the summary of %s", summary.summary_id)
  notify.info("Summary saved")
  notify.event("SummarySaved", { summary = summary, path = summary.path })
  if config.options.memory.backend == "vectorcode" then
    require("codecompanion._extensions.history.memory.vectorcode").summary_saved(summary.summary_id)
  end
end

---@param session CCH.Session
---@param snapshot userdata
local function summarize(session, snapshot)
  local options, id = config.options.summary.generation_opts, session.id
  local function finish(summary, err)
    show_status(id, nil)
    if summary then
      return announce(summary)
    end
    log.write("no summary for %s", id)
    notify.error("No summary could be made: " .. err)
  end
  local transport, problem = generation.transport(options, session)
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
  generation.run({ summary = { id = id, options = wanted } }, snapshot, transport, function(text, err)
    if text then
      text, err = generation.user_text("format_summary", options.format_summary, text)
    end
    if not text then
      return finish(nil, err)
    end
    service.request("save_summary", finish, id, snapshot, text)
  end, function(share)
    if share > 0 then
      show_status(id, ("summarising… %d%%"):format(share * 100))
    end
  end)
end

---@param session CCH.Session
function M.generate(session)
  if under_way[sessions.id(session)] then
    return notify.info("This chat is being summarised already")
  end
  local snapshot = service.call("snapshot", saving.snapshot(session))
  if snapshot then
    summarize(session, snapshot)
  end
end

---Summarises a saved chat that has changed, if its prompts number a multiple of `every`.
---@param session CCH.Session
---@param every integer
function M.generate_if_due(session, every)
  local snapshot = session.has_spoken and saving.is_kept(session) and service.try("snapshot", saving.snapshot(session))
  if not snapshot then
    return
  end
  service.request("is_summary_due", function(is_due)
    if is_due and not under_way[session.id] then
      summarize(session, snapshot)
    end
  end, sessions.id(session), snapshot, every)
end

---Adds a summary to the current chat, or to a new one.
---@param id string
---@return boolean
function M.attach(id)
  local text, entry = service.call("summary", id), (service.call("summaries") or {})[id]
  if not text or not entry then
    notify.warn(("There is no summary with the id %q"):format(id))
    return false
  end
  local chat = chats.current() or chats.new()
  if not chat then
    return false
  end
  local title = entry.chat_title:gsub("%c+", " ")
  local content = ("<summary>\nOf an earlier chat, titled: %s\n\n%s\n</summary>"):format(title, text)
  chats.focus(chat)
  -- A label that starts with <summary> is an HTML block to the host's parser, which then drops the item on submit.
  local is_new = context.add(chat, ("<chat_summary>%s (%s)</chat_summary>"):format(title, id), content)
  notify.info(is_new and "Added the summary to the chat" or "The chat has that summary already")
  return true
end

return M
