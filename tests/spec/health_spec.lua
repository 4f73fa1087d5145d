-- `:checkhealth codecompanion-history`: what it reports, and that each failure says what to do.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")
local install = require("harness.install")

local function report(nvim)
  nvim:command("checkhealth codecompanion-history")
  local text = nvim:buffer_text()
  expect.lacks(text, "Failed to run healthcheck")
  expect.occurs(text, "ADVICE", select(2, text:gsub("ERROR", "")) + select(2, text:gsub("WARNING", "")))
  return text
end

local function expect_all(text, parts)
  for _, part in ipairs(parts) do
    expect.contains(text, part)
  end
end

case("a sound installation is described, with no complaint", function(t)
  t.store:copy_fixture("v19")
  local text =
    report(t:start({ history = { auto_generate_title = true, title_generation_opts = { adapter = "other" } } }))
  expect_all(
    text,
    { "OK Neovim 0.1", "OK CodeCompanion", "OK Native library 0.", "OK Picker: builtin", "OK Titles: other" }
  )
  expect_all(
    text,
    { "by default mock", t.store.dir .. " is writable", "5 chats, 2 summaries", "OK Index of", "Memory: built in" }
  )
  expect.contains(text, "OK A scratch chat was saved and restored")
  expect.lacks(text, "ADVICE")
end)

case("it names the folder for PATH, and an MCP line that works with no environment", function(t)
  local plugin = install.copy(t, "my plugin")
  local folder = plugin .. "/bin"
  install.publish(t, plugin)
  install.run(t, install.build(plugin), install.without_rust(t, { CODECOMPANION_HISTORY_RELEASES = "dist" }))
  local nvim = t:start({ plugin = plugin, history = { dir_to_save = t.dir .. "/my 'chats'" } })
  nvim:chat("About lighthouses")
  nvim.history.flush()
  local text = report(nvim)
  expect.contains(text, folder .. "\n")
  local server = vim.json.decode(text:match("For an MCP client: ([^\n]+)")).mcpServers.history
  local call = { name = "history_search", arguments = { keywords = { "lighthouses" } } }
  local hello =
    { protocolVersion = "2025-03-26", capabilities = vim.empty_dict(), clientInfo = { name = "", version = "" } }
  local answers = require("harness.run_program")({ server.command, unpack(server.args) }, {
    cwd = t.project,
    clear_env = true,
    env = { HOME = t.dir },
    stdin = vim.tbl_map(vim.json.encode, {
      { jsonrpc = "2.0", id = 1, method = "initialize", params = hello },
      { jsonrpc = "2.0", method = "notifications/initialized" },
      { jsonrpc = "2.0", id = 2, method = "tools/call", params = call },
    }),
  })
  expect.contains(answers, "About lighthouses")
  expect.contains(report(t:start({ plugin = plugin, env = { PATH = folder } })), "OK `cc-history` is on PATH")
end)

case("the scratch chat sends nothing and leaves nothing", function(t)
  local nvim = t:start({ host = { display = { chat = { fold_context = true } } } })
  local id = nvim:chat("One")
  local function traces()
    return {
      nvim:call(function()
        local others = vim.tbl_filter(function(bufnr)
          return not vim.startswith(vim.fn.bufname(bufnr), "health://")
        end, vim.api.nvim_list_bufs())
        local adapters = vim.fn.sort(vim.tbl_keys(require("codecompanion.config").adapters.http))
        local last = require("codecompanion").last_chat()
        return { others, adapters, last.opts.save_id, last.ui:is_visible(), vim.o.eventignore }
      end),
      nvim:listed_ids(),
      nvim:open_chats(),
      #nvim:events("CodeCompanionChatCreated"),
      #t.llm.chat.requests + #t.llm.background.requests,
    }
  end
  local before = traces()
  expect.contains(report(nvim), "OK A scratch chat")
  expect.equal({ traces(), before[2], nvim:warnings() }, { before, { id }, {} })
end)

case("each step that fails on this host is named", { needs = { "real-host" } }, function(t)
  local nvim = t:start()
  nvim:call(function()
    local Chat = require("codecompanion.interactions.chat")
    local new = Chat.new
    function Chat.new(args)
      local chat = new(args)
      chat.buffer_diffs, chat.watchers, chat.add_tool_output = nil, nil, function() end
      return chat
    end
  end)
  local text = report(nvim)
  expect_all(text, { "the step `watchers` failed", "the step `tool results` failed" })
  expect.occurs(text, "ERROR", 2)
end)

case("it proves that an agent's session resumes, and can fail to", { needs = { "real-host" } }, function(t)
  local nvim = t:start()
  local text = report(nvim)
  expect.contains(text, "OK A scripted agent returned to its session")
  expect.lacks(text, "ADVICE")
  require("harness.agent").start_unseen(nvim)
  text = report(nvim)
  expect.contains(text, "ERROR With a scripted agent, a chat did not return to its session")
  expect.occurs(text, "ERROR", 1)
  nvim:wait("the agents to end", "return #vim.api.nvim_get_proc_children(vim.fn.getpid()) == 0")
  expect.equal({ nvim:listed_ids(), nvim:open_chats(), nvim:warnings() }, { {}, 0, {} })
end)

case("each fault is named", function(t)
  files.write(t.store:path("broken"), "{")
  files.write(t.dir .. "/original/lua/codecompanion/_extensions/history/init.lua", "")
  local nvim = t:start({
    history = {
      colour = "red",
      picker = "telescope",
      auto_generate_title = true,
      title_generation_opts = { adapter = "nowhere" },
      summary = { generation_opts = { endpoint = { url = t.llm.url, model = "m", api_key_env = "NO_KEY" } } },
      memory = { backend = "vectorcode", vectorcode_exe = "no-such-program" },
    },
  })
  nvim:call("vim.opt.runtimepath:append(...)", t.dir .. "/original")
  local text = report(nvim)
  expect_all(text, { "`colour`", "telescope is not installed", "`nowhere` is not configured", "NO_KEY is not set" })
  expect_all(text, {
    "`no-such-program` is not on PATH",
    "broken.json",
    "Another history plugin is installed in " .. t.dir .. "/original",
  })
end)

case("it works without the library, and without the extension", function(t)
  expect.contains(report(t:start({ env = { CODECOMPANION_HISTORY_LIBRARY = t.dir .. "/none.so" } })), "build.lua")
  expect.contains(report(t:start({ history = false })), "The extension is not set up")
end)
