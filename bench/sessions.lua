-- Real coding chats: the Claude Code sessions that five projects have published on a branch of their repositories,
-- as a store. The sessions are their authors', so they are fetched by hand and never kept here; see doc/benchmarks.md.
local files = require("harness.files")

local M = {}

local REPOSITORIES = {
  "entireio+cli",
  "PackmindHub+context-evaluator",
  "desplega-ai+agent-swarm",
  "EntityProcess+agentv",
  "FSM1+cipher-box",
}
local BRANCH = "entire/checkpoints/v1"
local TITLE_CHARS = 60

---Blocks that the agent adds to what was said, tags round what was, and messages that nobody said at all.
local ADDED_BLOCKS = { "system[-_]reminder", "system[-_]instruction", "ide_[%w_]+", "command%-message" }
local ADDED_TAGS = { "command%-[%w_]+", "bash%-input" }
-- stylua: ignore
local UNSAID = {
  "<local%-command", "<task%-notification", "<bash%-std", "<session%-start%-hook", "%[Request interrupted",
  "Tool loaded%.$", "Operation stopped by hook", "/clear$", "/exit$", "/ide$", "/compact$",
}

local function git(clone, arguments, input)
  local result = vim.system({ "git", "-C", clone, unpack(arguments) }, { stdin = input }):wait()
  assert(result.code == 0, ("%s: %s"):format(clone, result.stderr))
  return result.stdout
end

local function decode(json)
  local ok, value = pcall(vim.json.decode, json, { luanil = { object = true } })
  return ok and type(value) == "table" and value or {}
end

---A session is published again at each commit.
---@return table<string, { blob: string, size: integer }> by session id, the longest copy of its transcript
local function transcripts(clone)
  local branch = git(clone, { "for-each-ref", "--format=%(refname)", "refs/**/" .. BRANCH }):match("%S+")
  assert(branch, ("%s has no branch %s"):format(clone, BRANCH))
  local blobs, copies, requests = {}, {}, {}
  for blob, size, path in git(clone, { "ls-tree", "-rl", branch }):gmatch("blob (%x+) +(%d+)\t([^\n]+)") do
    blobs[path] = { blob = blob, size = tonumber(size) }
  end
  for path, copy in vim.spairs(blobs) do
    local metadata = vim.endswith(path, "/full.jsonl") and blobs[vim.fs.dirname(path) .. "/metadata.json"]
    if metadata then
      table.insert(copies, copy)
      table.insert(requests, metadata.blob)
    end
  end
  local longest, answers = {}, vim.gsplit(git(clone, { "cat-file", "--batch=\1" }, requests), "\1", { plain = true })
  answers()
  for _, copy in ipairs(copies) do
    -- Early ids start with a date.
    local id = (decode(answers()).session_id or ""):sub(-36)
    if id:match("^[%w_-]+$") and copy.size > (longest[id] and longest[id].size or 0) then
      longest[id] = copy
    end
  end
  return longest
end

local function text_of(content)
  local text = type(content) == "string" and content
    or vim
      .iter(content or {})
      :map(function(block)
        return block.text or ""
      end)
      :join("\n")
  for _, name in ipairs(ADDED_BLOCKS) do
    text = text:gsub(("<(%s)>.-</%%1>"):format(name), "")
  end
  for _, name in ipairs(ADDED_TAGS) do
    text = text:gsub(("</?%s>"):format(name), "")
  end
  return vim.trim(text)
end

local function add_messages(messages, record)
  local content, calls = record.message.content, {}
  for _, block in ipairs(type(content) == "table" and content or {}) do
    if block.type == "tool_result" then
      table.insert(
        messages,
        { role = "tool", content = text_of(block.content), tools = { call_id = block.tool_use_id } }
      )
    elseif block.type == "tool_use" then
      local call = { name = block.name, arguments = vim.json.encode(block.input) }
      table.insert(calls, { id = block.id, type = "function", ["function"] = call })
    end
  end
  local said = text_of(content)
  local function opens_with(pattern)
    return said:find("^" .. pattern)
  end
  if said ~= "" and not vim.iter(UNSAID):any(opens_with) then
    table.insert(messages, { role = record.type == "user" and "user" or "llm", content = said })
  end
  if calls[1] then
    table.insert(messages, { role = "llm", tools = { calls = calls }, opts = { visible = false } })
  end
end

---@return table? chat none if nothing was said
local function chat_of(id, project, transcript)
  local messages, seen, last_time = {}, {}, nil
  for line in vim.gsplit(transcript, "\n", { plain = true }) do
    local record = decode(line)
    if (record.type == "user" or record.type == "assistant") and record.uuid and not seen[record.uuid] then
      seen[record.uuid], last_time = true, record.timestamp
      if not (record.isMeta or record.isSidechain or record.isCompactSummary) then
        add_messages(messages, record)
      end
    end
  end
  local prompt = vim.iter(messages):find(function(message)
    return message.role == "user"
  end)
  return messages[1]
    and {
      save_id = id,
      title = vim.fn.strcharpart((prompt and prompt.content:gsub("[%s%z]+", " ") or ""), 0, TITLE_CHARS),
      adapter = "anthropic",
      settings = { model = "claude" },
      updated_at = vim.fn.strptime("%Y-%m-%dT%H:%M:%S%z", last_time:sub(1, 19) .. "+0000"),
      cwd = project,
      project_root = project,
      messages = messages,
    }
end

---The store that is made, on first use, from the clones in `data/sessions`.
---@param data string
---@return string? folder none unless every clone is there
function M.store(data)
  local folder, partial = data .. "/sessions-store", data .. "/sessions-store.partial"
  if files.exists(folder) then
    return folder
  end
  local function clone_of(name)
    return ("%s/sessions/%s"):format(data, name)
  end
  if not vim.iter(REPOSITORIES):map(clone_of):all(files.exists) then
    return nil
  end
  for _, name in ipairs(REPOSITORIES) do
    for id, copy in pairs(transcripts(clone_of(name))) do
      local chat = chat_of(id, "/projects/" .. name, git(clone_of(name), { "cat-file", "blob", copy.blob }))
      if chat then
        files.write_json(("%s/chats/%s.json"):format(partial, id), chat)
      end
    end
  end
  assert(vim.uv.fs_rename(partial, folder))
  return folder
end

---The questions about these sessions. They are model-labelled.
---@return { kind: string, text: string, answers: string[] }[]
function M.questions()
  local path = vim.fs.dirname(debug.getinfo(1, "S").source:sub(2)) .. "/coding_questions.tsv"
  local function question(line)
    local kind, text, ids = unpack(vim.split(line, "\t"))
    return { kind = kind, text = text, answers = vim.split(ids, " ") }
  end
  return vim.iter(vim.fn.readfile(path)):skip(1):map(question):totable()
end

return M
