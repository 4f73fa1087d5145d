-- Locks as NFS has them, folders whose changes go unreported, and a git that is slow.

local code = require("harness.code")
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")
local run = require("harness.run_program")
local wait = require("harness.wait")

require("harness").scope("once")

---Gives a case the environment in which `other_systems.c` has the behaviour that `variable` names.
local function case(name, variable, body)
  require("harness").case(name, { needs = { "cc", "prlimit" } }, function(t)
    local library = t.dir .. "/other_systems.so"
    run({ "cc", "-shared", "-fPIC", "-o", library, deps.root .. "/tests/harness/other_systems.c", "-ldl" })
    body(t, { LD_PRELOAD = library, [variable] = "1" })
  end)
end

local function prompt(text)
  return vim.json.encode({ type = "user", parentUuid = text, message = { content = text } }) .. "\n"
end

local function session_file(t, name)
  return ("%s/.claude/projects/project/%s.jsonl"):format(t:environment().HOME, name)
end

case("on NFS, expiry spares a chat that another editor has open", "CCH_NFS", function(t, env)
  t.store:add({ save_id = "open", updated_at = 1700000000 })
  t.store:add({ save_id = "closed", updated_at = 1700000000 })
  t:start({ env = env }):restore("open")
  expect.equal(t:start({ env = env, history = { expiration_days = 5 } }):listed_ids(), { "open" })
end)

case("a session grows while its agent keeps the file open", "CCH_QUIET_WRITES", function(t, env)
  local file = assert(io.open(files.write(session_file(t, "1"), prompt("About herons")), "a"))
  local nvim = t:start({ env = env, history = { agents = { "claude" } } })
  nvim:wait_until_found("herons")
  for _, bird in ipairs({ "puffins", "storks" }) do
    assert(file:write(prompt("About " .. bird)) and file:flush())
    nvim:wait_until_found(bird)
  end
  file:close()
end)

case("opening the browser takes in a session that nothing has reported", "CCH_NO_EVENTS", function(t, env)
  files.write(session_file(t, "1"), prompt("About herons"))
  local nvim = t:start({ env = env, history = { agents = { "claude" }, picker = "builtin" } })
  nvim:wait_until_found("herons")
  files.write(session_file(t, "2"), prompt("About puffins"))
  nvim:keys(":CodeCompanionHistory<CR>")
  nvim:wait_for_screen("About puffins")
end)

require("harness").case(
  "a save does not wait for a git that hangs, and a later one has its answer",
  { needs = { "unix" } },
  function(t)
    code.repository(t.project)
    local script = "#!/bin/sh\nwhile [ -e '%s' ] && echo $* | grep -q rev-list; do sleep 0.1; done\nexec '%s' \"$@\"\n"
    local flag = files.write(t.dir .. "/hung", "")
    assert(vim.uv.fs_chmod(files.write(t.dir .. "/bin/git", script:format(flag, vim.fn.exepath("git"))), 448))
    local nvim = t:start({ env = { PATH = t.dir .. "/bin:" .. deps.search_path } })
    nvim:open_chat()
    nvim:say("One")
    local id = t.store:wait_for("Reply 1.").save_id
    os.remove(flag)
    wait("the repository to be noted", function()
      nvim:say("Again")
      return t.store:read(id).history.repository
    end)
    expect.equal(t.store:read(id).history.branch, "main")
  end
)
