-- The host's own sessions: what `/save` writes, and the steps and events of `/resume`.

local files = require("harness.files")

local M = {}

local function path(stem, ending)
  return ("%s/%s_%s.json"):format(require("codecompanion.config").interactions.chat.sessions.save_dir, stem, ending)
end

---@return string stem
function M.save(chat)
  local stem, now = os.date("!%Y%m%dT%H%M%S") .. "-session", os.time()
  local messages = vim.tbl_map(function(message)
    return vim.tbl_extend("force", message, { _meta = { tag = message._meta.tag } })
  end, chat.messages)
  local meta = { title = chat.title or "Untitled", cwd = vim.fn.getcwd(), created_at = now, saved_at = now }
  files.write_json(path(stem, "meta"), meta)
  files.write_json(path(stem, "chat"), {
    schema_version = 1,
    adapter = chat.adapter.name,
    settings = chat.settings,
    cycle = chat.cycle,
    messages = messages,
  })
  return stem
end

function M.load(stem)
  local meta, saved = files.read_json(path(stem, "meta")), files.read_json(path(stem, "chat"))
  local chat = require("codecompanion.interactions.chat").new({
    adapter = saved.adapter,
    settings = saved.settings,
    messages = vim.list_extend(vim.deepcopy(saved.messages), { { role = "user", content = "" } }),
    title = meta.title,
    buffer_context = require("codecompanion.utils.context").get(vim.api.nvim_get_current_buf()),
    stop_context_insertion = true,
  })
  chat.messages, chat.cycle = saved.messages, saved.cycle
  chat:set_title(meta.title)
  require("codecompanion.utils").fire("ChatSessionRestored", { bufnr = chat.bufnr, id = chat.id, stem = stem })
end

return M
