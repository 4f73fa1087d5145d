-- `make demo`: the plugin in a throwaway profile, with sample chats and a scripted LLM on loopback.

local root = vim.fn.fnamemodify(arg[0], ":p:h:h")
package.path = ("%s/tests/?.lua;%s/tests/?/init.lua;%s"):format(root, root, package.path)

local Context = require("harness.context")
local deps = require("harness.deps")
local transcript = require("harness.transcript")

local WELCOME = [[
# codecompanion-history

This is a throwaway profile with a scripted LLM. Nothing leaves this machine, and nothing is kept.

    :CodeCompanionHistory          browse the sample chats; Enter opens one
    :CodeCompanionChat             start a chat: write, then Enter in normal mode sends
    gh                             browse from inside a chat
    :edit cache.lua                a file that made-up agents have changed
    :CodeCompanionHistory blame!   there, show the prompt beside each line
    :qa                            leave
]]

local function say(template, ...)
  io.write(template:format(...), "\n")
end

local function show(lines)
  say("    %s\n", table.concat(lines, "\n    "))
end

local function script_the_llm(llm)
  llm.chat.default = function(request)
    return ("I am a scripted LLM, and I was sent %d messages of this chat."):format(#transcript(request.body))
  end
  llm.background.default = function(request)
    local wants_summary = request.text:lower():find("summary") and not request.text:lower():find("title")
    return wants_summary and "# Summary\n\nA scripted summary of this chat." or "A Scripted Title"
  end
end

local function hand_over_the_terminal(t)
  t:write("README.md", WELCOME)
  dofile(root .. "/scripts/demo_sessions.lua")(t)
  -- The sessions are made up, so no real agent may be started on them.
  local host = { adapters = { acp = { claude_code = false, codex = false } } }
  local function open_terminal(launch)
    vim.notify("Outside the demo, this runs " .. launch.cmd[1])
  end
  local history = { auto_generate_title = true, agents = { "claude", "codex" }, open_terminal = open_terminal }
  local args, private = t:prepare({ interactive = true, history = history, host = host, args = { "README.md" } })
  for _, name in ipairs({ "TERM", "COLORTERM", "TERMINFO", "TERMINFO_DIRS", "TMUX" }) do
    private[name] = vim.env[name]
  end
  local env = {}
  for name, value in pairs(private) do
    table.insert(env, name .. "=" .. value)
  end

  local running = true
  assert(vim.uv.spawn(vim.v.progpath, { args = args, env = env, cwd = t.project, stdio = { 0, 1, 2 } }, function()
    running = false
  end))
  -- This process is the LLM, so its event loop has to keep turning.
  while running do
    vim.wait(100)
  end
end

local function act_it_out(t)
  t.llm.background:reply("Choosing a Cache Policy")
  t.llm.chat:reply("Evict the least recently used entry.", "Keep a list in order of use, beside the map.")
  local nvim = t:start({ history = { auto_generate_title = true, picker = "default" } })
  local id = nvim:chat("Which entry should a full cache drop?", "How do I find it quickly?")
  t.store:wait_for("Choosing a Cache Policy")
  say("1. Neovim (process %d) had a chat, which was saved as %s.json:\n", nvim.rpc.pid, id)
  show(transcript(t.store:read(id)))

  nvim = t:restart(nvim)
  nvim:open_chat()
  nvim:keys("gh")
  say("2. It quit. In a new Neovim (process %d), gh lists:\n", nvim.rpc.pid)
  show(nvim:choices())

  nvim:choose("Choosing a Cache Policy")
  nvim:wait_for_chat(id)
  nvim:say("Do you remember what we said?")
  say("3. The chat was picked and continued. The LLM received:\n")
  show(transcript(t.llm.chat:last().body))

  nvim:quit()
  local saved = transcript(t.store:read(id))
  say("4. Its reply went into the same file:\n")
  show({ saved[#saved] })
end

say("Host: %s\n", deps.describe_host())
local t = Context.new({})
t.store:copy_fixture("v19")
script_the_llm(t.llm)

local has_terminal = vim.uv.guess_handle(0) == "tty" and vim.uv.guess_handle(1) == "tty"
local ok, err = pcall(has_terminal and hand_over_the_terminal or act_it_out, t)
if not ok then
  say("The demo failed: %s%s", err, t:describe())
end
t:close()
os.exit(ok and 0 or 1)
