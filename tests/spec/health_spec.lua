-- `:checkhealth codecompanion-history`: what it reports, and that each failure says what to do.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")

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
  expect.lacks(text, "ADVICE")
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
