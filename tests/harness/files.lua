-- Reads and writes the files of a case.

local M = {}

local ENOENT = 2

function M.exists(path)
  return vim.uv.fs_lstat(path) ~= nil
end

function M.read(path)
  local file = assert(io.open(path, "rb"))
  local content = file:read("*a")
  file:close()
  return content
end

---Creates missing folders too.
function M.write(path, content)
  vim.fn.mkdir(vim.fs.dirname(path), "p")
  local file = assert(io.open(path, "wb"))
  assert(file:write(content))
  file:close()
  return path
end

function M.read_json(path)
  return vim.json.decode(M.read(path))
end

function M.write_json(path, value)
  return M.write(path, vim.json.encode(value))
end

---@return string[] paths Every file below `folder`, relative to it and sorted.
function M.list(folder)
  local paths = {}
  for path, kind in vim.fs.dir(folder, { depth = math.huge }) do
    if kind ~= "directory" then
      table.insert(paths, path)
    end
  end
  table.sort(paths)
  return paths
end

---@return table<string, string> contents Every file below `folder`, by relative path.
function M.snapshot(folder)
  local contents = {}
  for _, path in ipairs(M.list(folder)) do
    -- SQLite's working files come and go while an editor runs.
    local file, cause, code = io.open(folder .. "/" .. path, "rb")
    assert(file or code == ENOENT, cause)
    if file then
      contents[path] = file:read("*a")
      file:close()
    end
  end
  return contents
end

return M
