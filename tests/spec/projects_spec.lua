-- A project is a repository, wherever it is.

local case = require("harness").case
local cli = require("harness.cli")
local code = require("harness.code")
local expect = require("harness.expect")
local files = require("harness.files")

require("harness").scope("once")

local GIT = { needs = { "git" } }

local function ids(hits)
  return vim.tbl_map(function(hit)
    return hit.save_id
  end, hits)
end

local function chat_in(t, cwd, prompt)
  local nvim = t:start({ cwd = cwd })
  local id = nvim:chat(prompt)
  nvim:quit()
  return id
end

case("worktrees and clones recall each other's chats, which know their branch", GIT, function(t)
  local shop = code.repository(t.dir .. "/shop")
  code.git(shop, "worktree", "add", "-b", "fix/cart", "../fix")
  code.git(t.dir, "clone", "shop", "clone")
  local id = chat_in(t, vim.fs.dirname(files.write(t.dir .. "/fix/web/a", "")), "Pelicans")
  chat_in(t, code.repository(t.dir .. "/other"), "Pelicans")
  expect.equal(t.store:read(id).project_root, t.dir .. "/fix")
  expect.contains(cli(t, "show", id), "- Folder: web\n- Branch: fix/cart\n")
  for _, cwd in ipairs({ shop, t.dir .. "/clone" }) do
    local nvim = t:start({ cwd = cwd })
    nvim.history.flush()
    expect.equal(ids(nvim.history.recall("pelicans")), { id })
    expect.equal(ids(nvim.history.search("branch:cart")), { id })
  end
end)

case("a chat and what it has attached follow a renamed repository", { needs = GIT.needs, scope = "hosts" }, function(t)
  local shop, store = code.repository(t.dir .. "/shop"), t.dir .. "/store"
  local nvim = t:start({ cwd = shop, args = { "name" } })
  local id = nvim:chat("#{buffer} Pelicans")
  nvim:quit()
  assert(os.rename(shop, store))

  nvim = t:start({ cwd = store })
  nvim.history.flush()
  expect.equal(ids(nvim.history.recall("pelicans")), { id })
  nvim:restore(id)
  nvim:say("More")
  nvim.history.flush()
  expect.fields(t.store:read(id), { cwd = store, project_root = store })
  expect.equal(t.store:read(id).context_items[1].buffer_name, store .. "/name")
  expect.equal(nvim:call("return Probe.selection"), nil)
end)

case("continuing a chat whose folder is gone offers to move that folder's chats", function(t)
  for _, id in ipairs({ "1", "2" }) do
    t.store:add({ save_id = id, cwd = t.dir .. "/gone/src", project_root = t.dir .. "/gone" })
  end
  local nvim = t:start()
  nvim:restore("1")
  nvim.history.flush()
  nvim:say("More")
  nvim:choose("Move its chats")
  nvim:wait_for_notification("Moved 2 chats")
  nvim:say("And more")
  nvim.history.flush()
  for _, id in ipairs({ "1", "2" }) do
    expect.fields(t.store:read(id), { cwd = t.project .. "/src", project_root = t.project })
  end
end)

case("the command line moves a folder's chats, and keeps their dates", function(t)
  t.store:add({ save_id = "1", cwd = "/gone/src", project_root = "/gone", updated_at = 1000 })
  t.store:add({ save_id = "2", cwd = "/gone-too", project_root = "/gone-too" })
  expect.contains(select(2, pcall(cli, t, "move", "/gone", t.dir .. "/nowhere")), "cannot move chats to")
  expect.equal(cli(t, "move", "--dry-run", "/gone", t.project), "Would move 1 chat")
  expect.equal(cli(t, "move", "/gone/", t.project), "Moved 1 chat")
  expect.fields(t.store:index()["1"], { cwd = t.project .. "/src", project_root = t.project, updated_at = 1000 })
  expect.contains(cli(t, "continue", "--dry-run", "--project", t.project), "Would open 1 ")
end)

case("a chat from another project says so, and offers its directory to the tab", { scope = "neovims" }, function(t)
  local other = vim.fs.dirname(files.write(t.dir .. "/a %b|c/README.md", ""))
  t.store:add({ save_id = "1", cwd = other, project_root = other })
  local nvim = t:start()
  nvim:restore("1")
  nvim:choices()
  expect.contains(nvim:call("return Probe.selection.prompt"), "This chat is from another project")
  nvim:choose("Change this tab's directory")
  expect.equal(nvim:call("return { vim.fn.getcwd(), vim.fn.getcwd(-1, -1) }"), { other, t.project })
end)

for name, needs in pairs({ stock = {}, snacks = { "snacks.nvim" }, ["fzf-lua"] = { "fzf-lua", "fzf" } }) do
  case(("the question about its directory says why, in 80 columns (%s)"):format(name), { needs = needs }, function(t)
    local other = vim.fs.dirname(files.write(t.dir .. "/other/README.md", ""))
    t.store:add({ save_id = "1", cwd = other, project_root = other })
    local nvim = t:start({ stock_ui = true, columns = 80, lines = 24 })
    nvim:call(function(picker)
      if picker == "snacks" then
        vim.ui.select = require("snacks").picker.select
      elseif picker == "fzf-lua" then
        require("fzf-lua").register_ui_select()
      end
    end, name)
    nvim:keys(":CodeCompanionHistory continue 1<CR>")
    nvim:wait_for_screen("Stay in")
    nvim:wait_for_screen("This chat is from another project. Run its tools there?")
    nvim:keys("1<CR>")
    nvim:wait("the directory to change", "return vim.fn.getcwd() == ...", other)
  end)
end

case("with scope = project, continuing and the browser stay in it", { scope = "neovims" }, function(t)
  t.store:add({ save_id = "ours", title = "Ours", cwd = t.project, project_root = t.project, updated_at = 1000 })
  t.store:add({ save_id = "theirs", title = "Theirs", updated_at = 2000 })
  local nvim = t:start({ history = { scope = "project", picker = "builtin" } })
  nvim:command("CodeCompanionHistory continue")
  nvim:wait_for_chat("ours")
  nvim:keys(":CodeCompanionHistory<CR>")
  expect.lacks(nvim:wait_for_screen("Saved Chats · this project"), "Theirs")
  nvim:keys("<M-s>")
  nvim:wait_for_screen("Theirs")
end)
