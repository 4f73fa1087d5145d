-- Seeded random operations by two editors and the command line, with kills. Each message is one word of its own.
-- Once an editor has flushed it, that word stays in the store, an archive or the trash, and search agrees.

local case = require("harness").case
local cli = require("harness.cli")
local expect = require("harness.expect")
local files = require("harness.files")

local SEEDS = vim.env.CCH_MODEL_SEED and { tonumber(vim.env.CCH_MODEL_SEED) } or { 1, 2 }
local STEPS = tonumber(vim.env.CCH_MODEL_STEPS) or 80
local WORD = "zq%d+x"

---@return table<string, string[]> holders For each word, the ids of the chats that hold it; none if only the trash does.
local function stored_words(t)
  local holders = {}
  local function note(text, id)
    for word in text:gmatch(WORD) do
      holders[word] = holders[word] or {}
      if id and not vim.list_contains(holders[word], id) then
        table.insert(holders[word], id)
      end
    end
  end
  -- A title repeats the first prompt, and must not stand in for it.
  local function messages(path)
    return vim.json.encode(files.read_json(path).messages)
  end
  for _, id in ipairs(t.store:ids()) do
    local archive = ("%s/archive/%s.jsonl"):format(t.store.dir, id)
    note(messages(t.store:path(id)) .. (files.exists(archive) and files.read(archive) or ""), id)
  end
  for _, path in ipairs(vim.fn.glob(t.store.dir .. "/trash/*.json*", false, true)) do
    note(vim.endswith(path, ".json") and messages(path) or files.read(path))
  end
  return holders
end

local function run_model(t, seed)
  math.randomseed(seed)
  local editors, acknowledged, log, words = { t:start(), t:start() }, {}, {}, 0
  local function new_word()
    words = words + 1
    -- All of one length, or a search would offer the titles that are nearly the same.
    return ("zq%05dx"):format(words)
  end
  local function any(list)
    return list[math.random(math.max(#list, 1))]
  end
  local function acknowledge(nvim, ...)
    nvim.history.flush()
    vim.list_extend(acknowledged, { ... })
  end
  local function enter_a_chat(nvim)
    if not nvim:save_id() then
      nvim:open_chat()
    end
  end
  local function say(nvim)
    local prompt, reply = new_word(), new_word()
    enter_a_chat(nvim)
    t.llm.chat:reply(reply)
    nvim:say(prompt)
    acknowledge(nvim, prompt, reply)
  end
  ---@return string prompt
  ---@return string reply
  ---@return Request request Whose reply has not come yet.
  local function ask(nvim)
    local prompt, reply, nth = new_word(), new_word(), #t.llm.chat.requests + 1
    enter_a_chat(nvim)
    t.llm.chat:reply({ text = reply, hold = true })
    nvim:submit(prompt)
    return prompt, reply, t.llm.chat:wait_for(nth)
  end
  local function turns(nvim)
    return #nvim:events("CodeCompanionChatDone")
  end
  local function delete(id)
    if id and files.exists(t.store:path(id)) then
      cli(t, "delete", id)
    end
  end

  ---Each is given an editor and a saved chat, if there is one. It returns the editor that replaces that one, if any.
  local operations = {
    say = say,
    new_chat = function(nvim)
      nvim:open_chat()
      say(nvim)
    end,
    continue = function(nvim, id)
      if id then
        nvim:restore(id)
      end
      say(nvim)
    end,
    regenerate = function(nvim)
      say(nvim)
      local reply, done, nth, moment = new_word(), turns(nvim), #t.llm.chat.requests + 1, math.random(3)
      t.llm.chat:reply({ text = reply, hold = true })
      delete(moment == 1 and nvim:save_id())
      nvim:keys("gr")
      local request = t.llm.chat:wait_for(nth)
      nvim.history.flush()
      delete(moment == 2 and nvim:save_id())
      request.release()
      nvim:wait_for_event("CodeCompanionChatDone", done + 1)
      acknowledge(nvim, reply)
    end,
    delete_in_mid_turn = function(nvim)
      local done = turns(nvim)
      local prompt, reply, request = ask(nvim)
      acknowledge(nvim, prompt)
      delete(nvim:save_id())
      request.release()
      nvim:wait_for_event("CodeCompanionChatDone", done + 1)
      acknowledge(nvim, reply)
    end,
    kill_in_mid_turn = function(nvim)
      select(3, ask(nvim)).release()
      nvim:kill()
      return t:start()
    end,
    restart = function(nvim)
      return t:restart(nvim)
    end,
    close = function(nvim)
      nvim:call("return Probe.chat() and Probe.chat():close() and nil")
      nvim.history.flush()
    end,
    change = function(nvim, id)
      local change = any({ { "rename_chat", "Renamed" }, { "pin_chat", true }, { "fork_chat" }, { "duplicate_chat" } })
      if id then
        assert(nvim.history[change[1]](id, change[2]))
      end
    end,
    delete_here = function(nvim, id)
      assert(not id or nvim.history.delete_chat(id))
    end,
    undelete = function(nvim)
      local path = any(vim.fn.glob(t.store.dir .. "/trash/*.json", false, true))
      assert(not path or nvim.history.undelete_chat(path:match("/trash/%d+%-(.*)%.json$")))
    end,
    command_line = function(_, id)
      cli(t, unpack(any({ { "reindex" }, { "prune", "--keep", "3" }, id and { "delete", id } })))
    end,
  }

  local names = vim.fn.sort(vim.tbl_keys(operations))
  for _ = 1, STEPS do
    local number, name = math.random(#editors), any(names)
    table.insert(log, ("%s in %d"):format(name, number))
    editors[number] = operations[name](editors[number], any(t.store:ids())) or editors[number]
    editors[number].history.flush()
    local stored = stored_words(t)
    for _, word in ipairs(acknowledged) do
      assert(stored[word], ("%s is lost after: %s"):format(word, table.concat(log, ", ")))
    end
  end

  expect.differs(acknowledged, {})
  for _, nvim in ipairs(editors) do
    expect.equal(nvim:listed_ids(), t.store:ids())
  end
  for word, ids in pairs(stored_words(t)) do
    local hits = math.random(8) == 1 and vim.json.decode(cli(t, "search", "--json", "--limit", "1000", word))
      or any(editors).history.search(word, { limit = 1000 })
    local found = vim.tbl_map(function(hit)
      return hit.save_id
    end, hits)
    table.sort(found)
    -- A fork need not be found for what its parent has too.
    local wanted = vim.tbl_filter(function(id)
      return vim.list_contains(found, id) or not vim.list_contains(ids, t.store:read(id).history.parent)
    end, ids)
    expect.equal({ word, found, #found > 0 }, { word, wanted, #ids > 0 })
  end
end

for number, seed in ipairs(SEEDS) do
  local opts = { needs = { "real-host" }, scope = number == 1 and "hosts" or "once" }
  case("nothing is lost in random operations from seed " .. seed, opts, function(t)
    run_model(t, seed)
  end)
end
