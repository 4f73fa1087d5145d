-- Search that forgives: near matches, and the hints about filters.

local Browser = require("harness.browser")
local case = require("harness").case
local expect = require("harness.expect")

require("harness").scope("once")

local ERROR = "E5108: Error executing lua lua/shorten.lua:%d: attempt to index local 'parts' (a nil value)"
local SAID = {
  guard = "Put a guard there, so that setup is idempotent",
  width = "Measure it with strdisplaywidth before adding the ellipsis",
  test = "The test of truncate passes now",
  error = ERROR:format(97),
  other = "Nothing to do with any of them",
}

local function start(t)
  for id, reply in pairs(SAID) do
    t.store:add({ save_id = id, title = "Z", reply = reply })
  end
  local nvim = t:start()
  nvim.history.flush()
  return nvim
end

---The ids that a fuzzy search finds, a near one with a `~` before it.
local function found(nvim, query)
  local hits = nvim.history.search(query, { fuzzy = true })
  return vim
    .iter(hits)
    :map(function(hit)
      return (hit.near and "~" or "") .. hit.save_id
    end)
    :join(" ")
end

case("slips, other forms, parts of words and some of the words are near, and only with fuzzy", function(t)
  local nvim = start(t)
  for query, id in pairs({
    idempotant = "guard",
    elipsis = "width",
    guards = "guard",
    ["idempot guard"] = "guard",
    displaywidth = "width",
    ["failing test truncate"] = "test",
    [ERROR:format(99)] = "error",
  }) do
    expect.equal({ query, (nvim.history.search(query)) }, { query, {} })
    expect.equal({ query, found(nvim, query) }, { query, "~" .. id })
    expect.equal(nvim.history.search(query, { fuzzy = true })[1].message_index, 2)
  end
  expect.equal(found(nvim, "xylophone"), "")
end)

case("exact matches come first, and enough of them leave no room for near ones", function(t)
  t.store:add({ save_id = "exact", prompt = "two guards", updated_at = 1 })
  local nvim = start(t)
  expect.equal(found(nvim, "guards"), "exact ~guard")
  for number = 1, 4 do
    t.store:add({ save_id = "more" .. number, prompt = "more guards" })
  end
  nvim.history.flush()
  expect.lacks(found(nvim, "guards"), "~")
end)

case("quotes, exclusions and filters hold for near matches", function(t)
  local nvim = start(t)
  expect.equal(found(nvim, 'idempotant "a guard"'), "~guard")
  for _, query in ipairs({ '"idempotant"', 'idempotant "guard a"', "idempotant -setup", "idempotant is:pinned" }) do
    expect.equal({ query, found(nvim, query) }, { query, "" })
  end
end)

case("search() hands back a hint with a bad filter, and nothing otherwise", function(t)
  local nvim = start(t)
  local function results(query)
    return nvim:call(
      "return vim.F.pack_len(Probe.history().search(...)).n, select(2, Probe.history().search(...))",
      query
    )
  end
  expect.contains(select(2, results("is:nice")), "is: takes")
  expect.equal({ results("xylophone") }, { 1 })
end)

Browser.case("a near match is marked below the exact, and previews at its word", function(_, browser)
  local filler = ("Nothing to see.\n\n"):rep(60)
  browser:add_chats(
    { title = "Apple", reply = filler .. "An ellipsis\nReply on apple" },
    { title = "Banana", prompt = "An elipsis" },
    "Cherry"
  )
  local nvim = browser:start()
  nvim:keys(":CodeCompanionHistory search elipsis<CR>")
  browser:wait_for_preview("banana")
  local screen = browser:step_to("apple")
  expect.contains(screen, "≈ Apple")
  expect.lacks(screen, "≈ Banana")
  expect.lacks(screen, "Cherry")
end)

Browser.case("a bad filter puts a hint in the title, until it is mended", function(_, browser)
  browser:add_chats("Apple")
  local nvim = browser:open()
  nvim:keys("after:30days")
  nvim:wait_for_screen("after: takes today")
  nvim:keys("<BS><BS><BS>")
  browser:wait_until_gone("after: takes")
  browser:wait_for_preview("apple")
end)

case("the word that was nearly typed is highlighted", { scope = "neovims" }, function(t)
  t.store:add({ save_id = "1", prompt = "the walrus" })
  local nvim = t:start({ history = { picker = "builtin" } })
  nvim.history.flush()
  nvim:command("CodeCompanionHistory search walrsu")
  nvim:wait_for_screen("## Me")
  local colour = nvim:call("return vim.api.nvim_get_hl(0, { name = 'Search' }).bg")
  expect.contains(nvim.display:drawn_on(colour), "walrus")
end)

case("a summary is a near match too", function(t)
  t.store:add({ save_id = "1", title = "Z" })
  require("harness.files").write(t.store.dir .. "/summaries/1.md", "Notes\n\nOn a platypus")
  local nvim = t:start({ history = { picker = "builtin" } })
  nvim.history.flush()
  expect.equal(nvim.history.search("platipus", { fuzzy = true })[1].snippet, "On a platypus")
  nvim:keys(":CodeCompanionSummaries<CR>platipus")
  expect.contains(nvim:wait_for_screen("≈ Z"):match("≈ Z[^\n]*"), "On a platypus")
end)
