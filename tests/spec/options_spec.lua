-- Keys, the store's place, logging, and options that are wrong.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")

require("harness").scope("once")

---@return string? description Of the chat buffer's own mapping, if it has one.
local function mapping(nvim, keys, mode)
  return nvim:call(function(...)
    local found = vim.fn.maparg(select(1, ...), select(2, ...), false, true)
    return found.buffer == 1 and (found.desc or "") or nil
  end, keys, mode or "n")
end

local function open_chat_with(t, history)
  local nvim = t:start({ history = history })
  nvim:open_chat()
  return nvim
end

case("keys and their descriptions can be changed", { scope = "hosts" }, function(t)
  local nvim = open_chat_with(t, {
    keymap = "gH",
    keymap_description = "My browser",
    save_chat_keymap = { n = "gW", i = "<C-b>" },
    save_chat_keymap_description = "My save",
  })
  expect.equal({ mapping(nvim, "gH"), mapping(nvim, "gW"), mapping(nvim, "<C-b>", "i") }, {
    "My browser",
    "My save",
    "My save",
  })
  expect.equal({ mapping(nvim, "gh"), mapping(nvim, "sc") }, {})
  expect.equal(nvim:warnings(), {})
end)

for _, none in ipairs({ false, {}, "<nop>" }) do
  case(("keymap = %s maps nothing"):format(vim.inspect(none)), { scope = "hosts" }, function(t)
    local nvim = open_chat_with(t, { keymap = none })
    expect.equal({ mapping(nvim, "gh"), mapping(nvim, "<nop>") }, {})
    expect.differs(mapping(nvim, "sc"), nil)
    expect.equal(nvim:warnings(), {})
  end)
end

case("chats go to Neovim's data folder by default", { scope = "neovims" }, function(t)
  expect.equal(t:start().history.get_location(), t.store.dir)
end)

case("CODECOMPANION_HISTORY_DIR moves the default, and dir_to_save wins over it", function(t)
  local env = { CODECOMPANION_HISTORY_DIR = t.dir .. "/from-env" }
  expect.equal(t:start({ env = env }).history.get_location(), t.dir .. "/from-env")

  local folder = t.dir .. "/not yet/履歴"
  local nvim = t:start({ env = env, history = { dir_to_save = folder } })
  local id = nvim:chat("Hello")
  expect.equal(nvim.history.get_location(), folder)
  expect.equal(files.list(folder .. "/chats"), { id .. ".json" })
end)

case("dir_to_save may start with ~", { scope = "neovims" }, function(t)
  local id = t:start({ history = { dir_to_save = "~/saved" } }):chat("Hello")
  expect.equal(files.list(t:environment().HOME .. "/saved/chats"), { id .. ".json" })
end)

---The plugin's log files, wherever in the profile they are.
local function logs(t)
  local found = {}
  for path, content in pairs(files.snapshot(t:environment().HOME)) do
    if path:find("history.*%.log$") then
      table.insert(found, content)
    end
  end
  return table.concat(found)
end

case("enable_logging logs saves, but no message text and no key", { scope = "neovims" }, function(t)
  local nvim = t:start({ history = { enable_logging = true } })
  local id = nvim:chat("A confidential question")
  nvim:quit()
  expect.contains(logs(t), id)
  for _, private in ipairs({ "confidential", "Reply 1.", "key-for-mock" }) do
    expect.lacks(logs(t), private)
  end
end)

case("there is no log by default", function(t)
  local nvim = t:start()
  nvim:chat("Hello")
  nvim:quit()
  expect.equal(logs(t), "")
end)

for name, history in pairs({
  expiration_days = { expiration_days = "soon" },
  auto_svae = { auto_svae = false },
  chat_filter = { chat_filter = true },
  picker = { picker = "no-such-picker" },
  ["title_generation_opts.max_refreshes"] = { title_generation_opts = { max_refreshes = {} } },
}) do
  case(("a wrong %s gives one warning, and chats are still saved"):format(name), function(t)
    local nvim = t:start({ history = history })
    local id = nvim:chat("Hello")
    expect.equal(#nvim:warnings(), 1)
    expect.contains(nvim:warnings()[1], name)
    expect.equal(t.store:ids(), { id })
  end)
end

case("a configuration written for the original loads without a warning", { scope = "hosts" }, function(t)
  local function keep(value)
    return value
  end
  local nvim = open_chat_with(t, {
    keymap = "gh",
    save_chat_keymap = "sc",
    auto_save = true,
    expiration_days = 0,
    picker = "default",
    chat_filter = keep,
    picker_keymaps = {
      rename = { n = "r", i = "<M-r>" },
      delete = { n = "d", i = "<M-d>" },
      duplicate = { n = "<C-y>", i = "<C-y>" },
    },
    auto_generate_title = true,
    title_generation_opts = {
      adapter = "mock",
      model = "mock-small",
      refresh_every_n_prompts = 0,
      max_refreshes = 3,
      format_title = keep,
    },
    continue_last_chat = false,
    delete_on_clearing_chat = false,
    dir_to_save = t.store.dir,
    enable_logging = false,
    summary = {
      create_summary_keymap = "gcs",
      browse_summaries_keymap = "gbs",
      generation_opts = {
        adapter = "mock",
        model = "mock-small",
        context_size = 90000,
        include_references = true,
        include_tool_outputs = true,
        system_prompt = "Summarise.",
        format_summary = keep,
      },
    },
    memory = {
      auto_create_memories_on_summary_generation = true,
      vectorcode_exe = "vectorcode",
      tool_opts = { default_num = 10 },
      notify = true,
      index_on_startup = false,
    },
  })
  expect.equal(nvim:warnings(), {})
end)
