-- Runs first in a child Neovim, and lets it reuse the modules that earlier children have compiled. `vim.loader` would
-- also change how modules are found, and its cache is not safe to share between processes.

local folder, compile = vim.env.CCH_BYTECODE, loadfile

local function store(chunk, path)
  local partial = path .. "." .. vim.uv.os_getpid()
  local file = io.open(partial, "wb")
  -- Some cases limit what their editor can write.
  if file and file:write(string.dump(chunk)) and file:close() then
    os.rename(partial, path)
  end
end

-- Neovim's `require` looks this function up at each call.
-- selene: allow(global_usage)
function _G.loadfile(path, ...)
  local stat = select("#", ...) == 0 and path and vim.uv.fs_stat(path)
  if not stat then
    return compile(path, ...)
  end
  local name = ("%s-%d-%d-%d"):format(path:sub(-100):gsub("%W", "_"), stat.ino, stat.ctime.sec, stat.ctime.nsec)
  local chunk = compile(folder .. "/" .. name)
  if chunk then
    return chunk
  end
  local fresh, err = compile(path)
  if fresh then
    store(fresh, folder .. "/" .. name)
  end
  return fresh, err
end
