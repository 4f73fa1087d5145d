-- How often `cc-history recall` returns the right chat, and `history_search` the fact: `nvim -l bench/recall.lua DATA`.
-- doc/benchmarks.md says what goes into that folder; a set whose data is not there is skipped.
local bench = vim.fs.dirname(vim.fn.fnamemodify(arg[0], ":p"))
package.path = ("%s/?.lua;%s/tests/?.lua;%s"):format(bench, vim.fs.dirname(bench), package.path)

local facts = require("facts")
local files = require("harness.files")
local sessions = require("sessions")

local data = vim.fs.abspath(assert(arg[1], "name the data's folder: nvim -l bench/recall.lua DATA"))
local program = vim.env.CCH_CLI or vim.fs.dirname(bench) .. "/target/release/cc-history"
local scratch = vim.fn.tempname()
-- Questions name days, and a chat's day depends on the time zone.
vim.env.TZ = "UTC"

---Asks a store each question, and adds to `ranks` where the first right chat came, or 0.
---@param how? string[] the subcommand, `recall` unless given
local function ask(store, questions, ranks, how)
  for _, question in ipairs(questions) do
    local command = vim.list_extend({ program, "--dir", store }, how or { "recall", "--limit", "5" })
    vim.list_extend(command, { "--json", "--", question.text })
    local result = vim.system(command, { env = { XDG_CACHE_HOME = scratch .. "/cache" } }):wait()
    assert(result.code == 0, result.stderr)
    local rank = vim.iter(ipairs(vim.json.decode(result.stdout))):find(function(_, hit)
      return vim.list_contains(question.answers, hit.save_id)
    end)
    table.insert(ranks, rank or 0)
  end
  return ranks
end

---Makes a chat of each sitting of a LoCoMo conversation.
local function write_sittings(conversation, store)
  for key, turns in pairs(conversation) do
    local number = key:match("^session_(%d+)$")
    if number then
      local function message(turn)
        local content = vim.trim(("%s: %s %s"):format(turn.speaker, turn.text, turn.blip_caption or ""))
        return { role = turn.speaker == conversation.speaker_a and "user" or "llm", content = content }
      end
      local time = vim.fn.strptime("%I:%M %p on %d %B, %Y", conversation[key .. "_date_time"])
      local chat = { save_id = number, title = "Chat", updated_at = time, messages = vim.tbl_map(message, turns) }
      files.write_json(("%s/chats/%s.json"):format(store, number), chat)
    end
  end
end

---Its questions that have evidence, which is cited as `D<sitting>:<turn>`.
local function labelled(sample)
  local function question(item)
    local answers = vim.iter(table.concat(item.evidence or {}, " "):gmatch("D(%d+):")):totable()
    return answers[1] and { text = item.question, answers = answers }
  end
  return vim.iter(sample.qa):map(question):totable()
end

local function locomo()
  local ranks = {}
  for _, path in ipairs(vim.fn.glob(data .. "/locomo/*.json", false, true)) do
    local content = files.read_json(path)
    for number, sample in ipairs(vim.islist(content) and content or { content }) do
      local store = ("%s/%s-%d"):format(scratch, vim.fs.basename(path), number)
      write_sittings(sample.conversation or sample, store)
      ask(store, labelled(sample), ranks)
    end
  end
  return ranks
end

local function coding(how)
  local store = sessions.store(data)
  return store and ask(store, sessions.questions(), {}, how) or {}
end

local function report(name, ranks)
  if #ranks == 0 then
    return io.write(("%s: skipped, since its data is not in %s\n"):format(name, data))
  end
  local function within(places)
    return 100 * #vim.tbl_filter(function(rank)
      return rank > 0 and rank <= places
    end, ranks) / #ranks
  end
  io.write(
    ("%s, %d questions: %.1f%% by the first chat, %.1f%% among five\n"):format(name, #ranks, within(1), within(5))
  )
end

report("Coding sessions", coding())
report("The same in the browser", coding({ "search", "--fuzzy", "--limit", "100" }))
report("LoCoMo", locomo())
local store = sessions.store(data)
if store then
  facts.report({ program, "--dir", store, "mcp" }, { XDG_CACHE_HOME = scratch .. "/cache", XDG_STATE_HOME = scratch })
end
