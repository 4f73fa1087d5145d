-- Stores that the original plugin wrote, on host v17 and v19.

local case = require("harness").case
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")

local TOOL_CHATS = { v17 = "1757864570", v19 = "1796053376" }
local IMAGE_CHATS = { v17 = "1758124450", v19 = "1796313255" }

---Buffer 1 is a file that none of the chats has seen, though their context items name that number.
local function start_on(t, fixture)
  t.store:copy_fixture(fixture)
  t:write("private.txt", "a private note\n")
  return t:start({ args = { "private.txt" } })
end

for _, fixture in ipairs({ "v17", "v19" }) do
  case(fixture .. " lists as the original listed it", function(t)
    local nvim = start_on(t, fixture)
    local index, listed = t.store:index(), nvim.history.get_chats()
    expect.equal(vim.tbl_count(listed), 5)
    for id, entry in pairs(index) do
      expect.fields(listed[id], entry)
    end
  end)

  case(fixture .. " chats are not changed by opening them", function(t)
    local nvim = start_on(t, fixture)
    local before = files.snapshot(t.store.dir .. "/chats")
    for _, id in ipairs(t.store:ids()) do
      nvim:restore(id)
    end
    nvim:quit()
    expect.equal(files.snapshot(t.store.dir .. "/chats"), before)
  end)

  case(fixture .. " chats all go on with everything that was said", function(t)
    local nvim = start_on(t, fixture)
    local ids = t.store:ids()
    for _, id in ipairs(ids) do
      local saved = t.store:read(id)
      nvim:restore(id)
      nvim:call("vim.fn.appendbufline(1, '$', 'a private edit')")
      nvim:say("Go on")
      local request = t.llm.chat:last()
      expect.fields(request.body, saved.settings)
      for _, message in ipairs(saved.messages) do
        expect.contains(request.text, message.content or "")
      end
      expect.occurs(request.text, "You are a terse assistant", 1)
      expect.lacks(request.text, "private")
    end
    expect.equal(nvim:listed_ids(), ids)
    expect.equal(#t.llm.chat.requests, 5)
  end)

  case(fixture .. " tool calls keep their ids and results, and the tools still run", function(t)
    local nvim = start_on(t, fixture)
    nvim:restore(TOOL_CHATS[fixture])
    t.llm.chat:reply({ tool_calls = { { id = "call_4", name = "weather", arguments = { city = "Rome" } } } })
    nvim:say("@{travel} And in Rome?")

    local request, exchanges = t.llm.chat:last(), {}
    for _, message in ipairs(request.body.messages) do
      for _, call in ipairs(message.tool_calls or {}) do
        table.insert(exchanges, call.id .. " calls " .. call["function"].name)
      end
      table.insert(exchanges, message.tool_call_id and message.tool_call_id .. " gives " .. message.content)
    end
    expect.equal(exchanges, {
      "call_1 calls clock",
      "call_1 gives 12:34",
      "call_2 calls weather",
      "call_3 calls clock",
      "call_2 gives Rain in Oslo",
      "call_3 gives 12:34",
      "call_4 calls weather",
      "call_4 gives Rain in Rome",
    })
    expect.equal(#request.body.tools, 2)
    -- Host v18 repeats a group's prompt whenever it is named, in any chat.
    expect.occurs(request.text, "Plan trips.", deps.first_missing({ "host-19" }) and 2 or 1)
    expect.lacks(request.raw, '"properties":[]')
  end)

  case(fixture .. " images are sent as images and not shown as text", function(t)
    local nvim = start_on(t, fixture)
    nvim:restore(IMAGE_CHATS[fixture])
    expect.contains(nvim:buffer_text(), "赤い点が一つあります。")
    expect.lacks(nvim:buffer_text(), "iVBORw0KGgo")
    nvim:say("Go on")
    expect.contains(t.llm.chat:last().text, "data:image/png;base64,iVBORw0KGgo")
  end)
end

case("context items under their old name, refs, are restored", function(t)
  local chat = t.store:add({ save_id = "a", refs = { { id = "<file>notes.md</file>", opts = { visible = true } } } })
  chat.context_items = nil
  files.write_json(t.store:path("a"), chat)
  local nvim = t:start()
  nvim:restore("a")
  expect.occurs(nvim:buffer_text(), "<file>notes.md</file>", 1)
end)

case("a v17 Anthropic tool result, whose content is a table, goes on", { needs = { "real-host" } }, function(t)
  local call = { id = "toolu_1", type = "function", ["function"] = { name = "clock", arguments = "{}" } }
  local result = { type = "tool_result", tool_use_id = "toolu_1", content = "12:34", is_error = false }
  t.store:add({
    save_id = "a",
    adapter = "anthropic",
    messages = {
      { role = "user", content = "What time is it?", cycle = 1, opts = { visible = true } },
      { role = "llm", tool_calls = { call }, cycle = 1, opts = { visible = false } },
      { role = "tool", content = result, cycle = 1, opts = { visible = true } },
      { role = "llm", content = "Lunchtime.", cycle = 1, opts = { visible = true } },
    },
  })
  local nvim = t:start()
  nvim:restore("a")
  nvim:say("Go on")
  local messages = t.llm.chat:last().body.messages
  expect.fields(messages[2].content[1], { type = "tool_use", id = "toolu_1", input = vim.empty_dict() })
  expect.equal(#messages[3].content, 1)
  expect.fields(messages[3].content[1], { type = "tool_result", tool_use_id = "toolu_1", content = "12:34" })
end)
