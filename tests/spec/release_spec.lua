-- The release workflow's scripts, against a `gh` whose releases are immutable; and what `build.lua` finds there.

local case = require("harness").case
local deps = require("harness.deps")
local expect = require("harness.expect")
local files = require("harness.files")
local http = require("llm.http")
local install = require("harness.install")

require("harness").scope("once")

local PUBLISHES = { needs = { "unix", "jq", "git", "curl", "tar" } }

-- A release is a folder of its files: `published/<tag>`, or `drafts/<id>` beside a description in `drafts/<id>.json`.
local GH = [[#!/usr/bin/env bash
set -eu
shopt -s nullglob
hub=$(dirname "$0")
if [ -e "$hub/outage" ]; then
  echo "gh: Bad Gateway (HTTP 502)" >&2
  exit 1
fi
case "$*" in
  "api "*/releases/tags/*)
    cd "$hub/published/${2##*/}" 2>/dev/null || { echo "gh: Not Found (HTTP 404)" >&2; exit 1; }
    jq -n '{ assets: [{ name: $ARGS.positional[] }] }' --args * ;;
  "api "*/releases\?*) jq -s . "$hub"/drafts/*.json </dev/null ;;
  "api --method DELETE "*) rm -r "$hub/drafts/${4##*/}" "$hub/drafts/${4##*/}.json" ;;
  "release create "*)
    tag=$3 draft=$hub/drafts/$$
    [ ! -e "$hub/published/$tag" ]
    mkdir -p "$draft" "$hub/published"
    echo '{ "id": '$$', "draft": true, "tag_name": "'"$tag"'", "author": { "login": "github-actions[bot]" } }' \
      >"$draft.json"
    for file in "$@"; do
      [ ! -f "$file" ] || cp "$file" "$draft"
      [ ! -e "$draft/$(cat "$hub/breaks-at" 2>/dev/null || echo nothing)" ]
    done
    mv "$draft" "$hub/published/$tag"
    rm "$draft.json" ;;
  *) echo "refused: gh $*" >&2; exit 1 ;;
esac
]]

local SCRIPT = deps.root .. "/scripts/release"
local SYSTEMS = vim.json.encode(vim.tbl_map(function(target)
  return { target = target, archive = target .. ".tar.gz", late_tag = "late-" .. target }
end, { "a", "b", "c" }))

---@return string[] paths Of those systems' archives and checksums in a release.
local function assets(tag, ...)
  local paths = {}
  for _, target in ipairs({ ... }) do
    local path = ("%s/%s.tar.gz"):format(tag, target)
    vim.list_extend(paths, { path, path .. ".sha256" })
  end
  return paths
end

local function github(t)
  local hub = { dir = t.dir .. "/hub" }
  vim.uv.fs_chmod(files.write(hub.dir .. "/gh", GH), tonumber("755", 8))
  local env = install.without_rust(t)
  env.PATH = hub.dir .. deps.separator .. env.PATH

  ---Leaves in `dist` what a run would, in which these systems were built.
  function hub.build(...)
    vim.fn.delete(t.dir .. "/dist", "rf")
    for _, target in ipairs({ ... }) do
      install.sign(files.write(t.dir .. "/dist/" .. target .. ".tar.gz", tostring(vim.uv.hrtime())))
    end
  end
  function hub.run(input, ...)
    return install.try(t, { "sh", "-c", 'printf %s "$0" | "$@"', input, SCRIPT, ... }, env)
  end
  function hub.publish()
    return hub.run(SYSTEMS, "builds", "dist", "first", "commit")
  end
  function hub.missing()
    return vim.tbl_map(function(system)
      return system.target
    end, vim.json.decode((select(2, hub.run(SYSTEMS, "missing", "first")))))
  end
  function hub.list(folder)
    return files.list(hub.dir .. "/" .. folder)
  end
  return hub
end

case("a system that failed keeps no other back, and is published later without changing theirs", PUBLISHES, function(t)
  local hub = github(t)
  hub.build("a", "c")
  expect.equal({ hub.publish() }, { 1, "release: dist/b.tar.gz was not built\n" })
  expect.equal({ hub.list("published"), hub.missing() }, { assets("first", "a", "c"), { "b" } })

  local first = files.snapshot(hub.dir .. "/published/first")
  for _ = 1, 2 do
    hub.build("a", "b", "c")
    expect.equal({ hub.publish() }, { 0, "" })
  end
  expect.equal(hub.list("published"), vim.list_extend(assets("first", "a", "c"), assets("late-b", "b")))
  expect.equal({ files.snapshot(hub.dir .. "/published/first"), hub.missing() }, { first, {} })
end)

case("an upload that breaks off publishes nothing, and the next run clears its draft", PUBLISHES, function(t)
  local hub = github(t)
  hub.build("a", "b", "c")
  files.write(hub.dir .. "/breaks-at", "b.tar.gz")
  expect.equal({ hub.publish(), hub.list("published"), #hub.list("drafts") }, { 1, {}, 4 })
  expect.equal(hub.missing(), { "a", "b", "c" })
  hub.build("a")
  hub.publish()
  expect.equal({ hub.list("published"), hub.list("drafts") }, { assets("first", "a"), {} })

  hub.build("a", "b", "c")
  expect.equal({ hub.publish(), hub.missing() }, { 1, { "b" } })
end)

case("no tag is used up on nothing, or while GitHub does not answer", PUBLISHES, function(t)
  local hub = github(t)
  expect.equal({ hub.publish(), (hub.run("", "version", "dist", "v1")) }, { 1, 1 })
  hub.build("a", "b", "c")
  files.write(hub.dir .. "/outage", "")
  expect.equal({ hub.publish() }, { 1, "release: cannot look up first: gh: Bad Gateway (HTTP 502)\n" })
  expect.equal(hub.list("published"), {})
end)

case("a version is published once, and a person's draft of it stays", PUBLISHES, function(t)
  local hub = github(t)
  files.write_json(hub.dir .. "/drafts/1.json", { id = 1, draft = true, tag_name = "v1", author = { login = "me" } })
  hub.build("a", "c")
  for _ = 1, 2 do
    expect.equal({ hub.run("", "version", "dist", "v1") }, { 0, "" })
  end
  expect.equal({ hub.list("published"), hub.list("drafts") }, { assets("v1", "a", "c"), { "1.json" } })
  hub.build("a", "b")
  local status, output = hub.run("", "version", "dist", "v1")
  expect.equal(status, 1)
  expect.contains(output, "v1 was published without b.tar.gz")
end)

case("build.lua finds a build that was published late, and asks a failing server once", PUBLISHES, function(t)
  local hub, plugin = github(t), install.copy(t)
  local refusal, requests = 503, 0
  local port, stop = http.listen(function(request, connection)
    local path = hub.dir .. "/published/" .. request.path:match("^/me/plugin/releases/download/(.*)")
    requests = requests + 1
    connection:begin(refusal or files.exists(path) and 200 or 404, {})
    connection:send(files.exists(path) and files.read(path) or "No")
    connection:finish()
  end)
  t:on_close(stop)
  install.git(plugin, "init")
  install.git(plugin, "remote", "add", "origin", ("http://127.0.0.1:%d/me/plugin"):format(port))
  local function build()
    return install.try(t, install.build(plugin), install.without_rust(t))
  end
  expect.equal((build()), 1)
  expect.equal(requests, 1)

  refusal = nil
  local tag, target = install.ask(plugin, "build.release", "tag()"), install.ask(plugin, "build.release", "target()")
  local _, named = hub.run(vim.json.encode({ { target = target } }), "name")
  local system = vim.json.decode(named)[1]
  expect.equal({ vim.version.parse(system.late_tag) }, {})
  hub.build("a")
  hub.run(SYSTEMS, "builds", "dist", tag, "commit")
  expect.contains(select(2, build()), ("%s/%s.sha256: `curl` failed"):format(tag, system.archive))

  install.publish(t, plugin)
  expect.equal({ hub.run(named, "builds", "dist", tag, "commit") }, { 0, "" })
  expect.equal({ build(), #files.list(plugin .. "/lib") }, { 0, 1 })
end)

case("a build that needs a newer glibc than the floor is refused", { needs = { "unix", "cc", "readelf" } }, function(t)
  local env = t:environment()
  local function check(version)
    files.write(t.dir .. "/libc.c", "void old(void) {} void new(void) {}")
    files.write(t.dir .. "/libc.map", ("GLIBC_2.4 { old; }; GLIBC_%s { new; };"):format(version))
    files.write(t.dir .. "/ours.c", "void old(void), new(void); void ours(void) { old(); new(); }")
    local link = "cc -shared -fPIC -nostdlib"
    local script = ("%s -Wl,--version-script=libc.map -o c.so libc.c && %s -o ours.so ours.c c.so"):format(link, link)
    install.run(t, { "sh", "-c", script }, env)
    return { install.try(t, { deps.root .. "/scripts/check-glibc", "ours.so" }, env) }
  end
  expect.equal(check("2.34"), { 0, "" })
  for _, version in ipairs({ "2.35", "2.100", "ABI_DT_RELR" }) do
    local message = ("ours.so needs GLIBC_%s, and published builds must run on glibc 2.34\n"):format(version)
    expect.equal(check(version), { 1, message })
  end
  for _, unfit in ipairs({ "absent.so", "ours.c" }) do
    expect.differs(install.try(t, { deps.root .. "/scripts/check-glibc", unfit }, env), 0)
  end
end)
