-- Reads, shows and reloads the buffers of the user's files.
local notify = require("codecompanion._extensions.history.notify")

local M = {}

local LINE_ENDS = { unix = "\n", dos = "\r\n", mac = "\r" }

---@param path string
---@return string
local function real(path)
  return vim.uv.fs_realpath(path) or vim.fn.resolve(path)
end

---@param is_modified boolean
---@return table<integer, string> paths of the loaded buffers of files that have, or have no, unsaved changes
local function of_files(is_modified)
  local paths = {}
  for _, bufnr in ipairs(vim.api.nvim_list_bufs()) do
    local is_wanted = vim.api.nvim_buf_is_loaded(bufnr) and vim.bo[bufnr].modified == is_modified
    local name = is_wanted and vim.bo[bufnr].buftype == "" and vim.api.nvim_buf_get_name(bufnr) or ""
    paths[bufnr] = name ~= "" and real(name) or nil
  end
  return paths
end

---@return string[] paths
function M.unsaved()
  return vim.tbl_values(of_files(true))
end

---@return [string, string][] unsaved each path, and its buffer's text
function M.unsaved_texts()
  local texts = {}
  for bufnr, path in pairs(of_files(true)) do
    table.insert(texts, { path, table.concat(vim.api.nvim_buf_get_lines(bufnr, 0, -1, true), "\n") .. "\n" })
  end
  return texts
end

---Shows a file in the current window, or else why that failed.
---@param path string
---@param line integer?
---@return boolean is_shown
function M.show(path, line)
  local buf = vim.fn.bufadd(path)
  vim.bo[buf].buflisted = true
  local ok, failure = pcall(vim.cmd.buffer, buf)
  if not ok then
    notify.error(notify.cause(failure))
  elseif line then
    vim.fn.cursor(math.min(line, vim.fn.line("$")), 1)
    vim.cmd("normal! ^zvzz")
  end
  return ok
end

---The bytes that `:write` would write.
---@param bufnr integer
---@return string
function M.bytes(bufnr)
  local options = vim.bo[bufnr]
  local line_end, lines = LINE_ENDS[options.fileformat], vim.api.nvim_buf_get_lines(bufnr, 0, -1, true)
  local has_last_end = options.endofline or (options.fixendofline and not options.binary)
  local text = (options.bomb and "\u{feff}" or "") .. table.concat(lines, line_end) .. (has_last_end and line_end or "")
  local encoding = options.fileencoding
  return encoding ~= "" and encoding ~= "utf-8" and vim.iconv(text, "utf-8", encoding) or text
end

---@param path string
---@return integer? bufnr of the buffer that has unsaved changes to that file
function M.unsaved_for(path)
  local unsaved = of_files(true)
  path = next(unsaved) and real(path) or path
  return (vim.iter(pairs(unsaved)):find(function(_, name)
    return name == path
  end))
end

---Reloads the buffers of these files, each as one change that `u` undoes.
---@param paths string[] with symlinks resolved
function M.reload(paths)
  local undoreload = vim.o.undoreload
  vim.o.undoreload = -1
  for bufnr, path in pairs(of_files(false)) do
    if vim.list_contains(paths, path) then
      -- A user's autocommand may throw even though the file was read.
      pcall(vim.api.nvim_buf_call, bufnr, function()
        local view = vim.fn.winsaveview()
        vim.cmd("silent keepalt keepjumps edit")
        vim.fn.winrestview(view)
      end)
    end
  end
  vim.o.undoreload = undoreload
end

return M
