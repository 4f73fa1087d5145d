-- Made-up sessions of Claude Code and Codex for the demo, and the file that they have written.

local files = require("harness.files")

local FILE, HOUR = "cache.lua", 3600

local START = [[
local Cache = {}

function Cache:get(sku)
  local entry = self.entries[sku]
  return entry and entry.product
end

function Cache:put(sku, product)
  self.entries[sku] = { product = product, stored_at = os.time() }
end

return Cache
]]

---@class DemoTurn
---@field prompt string
---@field reply string
---@field after? string a line of the file
---@field adds? string what the turn puts below that line

---@alias DemoSession { agent: string, title: string, hours_ago: number, branch: string?, [integer]: DemoTurn }

---The oldest first.
---@type DemoSession[]
local SESSIONS = {
  {
    agent = "codex",
    title = "Retry policy for webhooks",
    hours_ago = 140,
    {
      prompt = "How often should we retry a webhook?",
      reply = "Five times, doubling the wait, with an idempotency key.",
    },
  },
  {
    agent = "claude",
    title = "Slow checkout query",
    hours_ago = 98,
    { prompt = "Why does checkout take two seconds?", reply = "It loads each product on its own. Cache them by SKU." },
  },
  {
    agent = "codex",
    title = "Stale prices after a sale",
    hours_ago = 50,
    {
      prompt = "Sale prices show up an hour late",
      reply = "Entries never expired. They now do, after `max_age` seconds.",
      after = "  local entry = self.entries[sku]\n",
      adds = "  if entry and os.time() - entry.stored_at > self.max_age then\n    return self:remove(sku)\n  end\n",
    },
  },
  {
    agent = "claude",
    title = "Limit the product cache",
    hours_ago = 2,
    branch = "cache-limit",
    { prompt = "Why does the worker run out of memory?", reply = "The product cache has no limit." },
    {
      prompt = "Cap the cache, but keep best sellers",
      reply = "A full cache now drops its least recently used entry. Best sellers are read often, so they stay.",
      after = "function Cache:put(sku, product)\n",
      adds = "  if self.size >= self.limit then\n    self:remove(self.order:oldest())\n  end\n",
    },
    {
      prompt = "Count a read as a use too",
      reply = "Done: `get` moves the entry to the front, so only products that nobody looks at are dropped.",
      after = "    return self:remove(sku)\n  end\n",
      adds = "  self.order:touch(sku)\n",
    },
  },
}

---@alias DemoEdit { id: string, path: string, before: string } a turn's call, and the file as it found it

---@type table<string, fun(session: DemoSession, id: string, cwd: string): string, fun(turn: DemoTurn, edit: DemoEdit?): table[]>
local FORMATS = {}

function FORMATS.claude(session, id, cwd)
  local count = 0
  local function record(kind, content, account)
    count = count + 1
    local message = { content = content, model = kind == "assistant" and "claude-opus-4-6" or nil }
    return {
      type = kind,
      uuid = id .. count,
      parentUuid = count > 1 and id .. (count - 1) or vim.NIL,
      cwd = cwd,
      gitBranch = session.branch,
      message = message,
      toolUseResult = account,
    }
  end
  return (".claude/projects/shop/%s.jsonl"):format(id),
    function(turn, edit)
      local records = { record("user", turn.prompt), { type = "custom-title", customTitle = session.title } }
      if edit then
        local old, new = turn.after, turn.after .. turn.adds
        local input = { file_path = edit.path, old_string = old, new_string = new }
        local account = { filePath = edit.path, originalFile = edit.before, oldString = old, newString = new }
        table.insert(
          records,
          record("assistant", { { type = "tool_use", id = edit.id, name = "Edit", input = input } })
        )
        table.insert(
          records,
          record("user", { { type = "tool_result", tool_use_id = edit.id, content = "Done" } }, account)
        )
      end
      return vim.list_extend(records, { record("assistant", turn.reply) })
    end
end

function FORMATS.codex(_, id, cwd)
  local function item(payload)
    return { type = "response_item", payload = payload }
  end
  local function said(role, kind, text)
    return item({ type = "message", role = role, content = { { type = kind, text = text } } })
  end
  return (".codex/sessions/rollout-%s.jsonl"):format(id),
    function(turn, edit)
      local records = {
        { type = "session_meta", payload = { id = id, cwd = cwd } },
        { type = "turn_context", payload = { cwd = cwd, model = "gpt-5" } },
        said("user", "input_text", turn.prompt),
      }
      if edit then
        local hunk = turn.after:gsub("[^\n]+", " %0") .. turn.adds:gsub("[^\n]+", "+%0")
        local patch = ("*** Begin Patch\n*** Update File: %s\n@@\n%s*** End Patch"):format(FILE, hunk)
        table.insert(
          records,
          item({ type = "custom_tool_call", call_id = edit.id, name = "apply_patch", input = patch })
        )
        table.insert(records, item({ type = "custom_tool_call_output", call_id = edit.id, output = "Success." }))
      end
      return vim.list_extend(records, { said("assistant", "output_text", turn.reply) })
    end
end

---@param t Context
return function(t)
  local home, text, codex_titles = t:environment().HOME, START, {}
  for number, session in ipairs(SESSIONS) do
    local id, lines = ("00000000-0000-4000-8000-%012d"):format(number), {}
    local path, records_of = FORMATS[session.agent](session, id, t.project)
    for index, turn in ipairs(session) do
      local edit = turn.adds and { id = "call-" .. index, path = t.project .. "/" .. FILE, before = text }
      if edit then
        local _, last = assert(text:find(turn.after, 1, true))
        text = text:sub(1, last) .. turn.adds .. text:sub(last + 1)
      end
      for _, record in ipairs(records_of(turn, edit)) do
        record.timestamp = os.date("!%Y-%m-%dT%H:%M:%SZ", os.time() - session.hours_ago * HOUR + index * 300)
        table.insert(lines, vim.json.encode(record) .. "\n")
      end
    end
    files.write(home .. "/" .. path, table.concat(lines))
    if session.agent == "codex" then
      table.insert(codex_titles, vim.json.encode({ id = id, thread_name = session.title }) .. "\n")
    end
  end
  files.write(home .. "/.codex/session_index.jsonl", table.concat(codex_titles))
  t:write(FILE, text)
end
