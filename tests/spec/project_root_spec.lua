-- Which project a chat belongs to.

local case = require("harness").case
local expect = require("harness.expect")
local files = require("harness.files")

require("harness").scope("once")

case("a chat started in a subfolder belongs to the repository, despite a nearer package", function(t)
  local package_folder = vim.fs.dirname(t:write("packages/web/package.json", "{}"))
  local id = t:start({ cwd = package_folder }):chat("Hello")
  expect.fields(t.store:read(id), { cwd = package_folder, project_root = t.project })
end)

case("the nearest folder with the strongest marker is the root", function(t)
  for _, path in ipairs({ "Cargo.toml", "member/Cargo.toml", "member/src/README.md" }) do
    files.write(t.dir .. "/plain/" .. path, "")
  end
  expect.equal(t:start().history.find_project_root(t.dir .. "/plain/member/src"), t.dir .. "/plain/member")
end)

case("a worktree's .git file marks a root", function(t)
  local worktree = vim.fs.dirname(t:write("worktree/.git", "gitdir: ../.git"))
  expect.equal(t:start().history.find_project_root(worktree), worktree)
end)

case("with no marker, the root is the working directory", function(t)
  local bare = vim.fs.dirname(files.write(t.dir .. "/bare/note.txt", ""))
  expect.equal(t:start({ cwd = bare }).history.find_project_root(), bare)
end)

case("the filter from the original's README works", function(t)
  t.store:add({ save_id = "ours", project_root = t.project })
  t.store:add({ save_id = "theirs" })
  local found = t:start().history.get_chats(function(entry)
    return entry.project_root == require("codecompanion._extensions.history.utils").find_project_root()
  end)
  expect.equal(vim.tbl_keys(found), { "ours" })
end)
