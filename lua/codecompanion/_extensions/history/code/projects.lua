-- Handles a chat that is restored outside its project, or whose project's folder is gone.
local fields = require("codecompanion._extensions.history.host.fields")
local notify = require("codecompanion._extensions.history.notify")
local service = require("codecompanion._extensions.history.service")
local tracking = require("codecompanion._extensions.history.chats.tracked")
local utils = require("codecompanion._extensions.history.utils")

local M = {}

---@param path string
---@return string
local function shown(path)
  return (vim.fn.fnamemodify(path, ":~"):gsub("%c", " "))
end

---@param tracked CCH.Tracked
---@param place { root: string, folder: string? }
local function offer_directory(tracked, place)
  local here = vim.fn.getcwd()
  if not place.folder then
    return notify.info(("This chat is from another project, %s"):format(shown(place.root)))
  end
  local choices = { "Change this tab's directory to " .. shown(place.folder), "Stay in " .. shown(here) }
  -- The reason is in the prompt, since a picker hides a message. Any longer, and 80 columns would cut it.
  vim.ui.select(choices, { prompt = "This chat is from another project. Run its tools there?" }, function(_, number)
    -- The stock menu would stay on the screen, and the next message would need a key to go.
    vim.cmd.redraw()
    local window = number == 1 and (vim.fn.win_findbuf(tracked.bufnr)[1] or 0)
    if window then
      local ok, err = pcall(vim.api.nvim_win_call, window, function()
        vim.cmd.tcd({ args = { place.folder }, magic = { file = false, bar = false } })
      end)
      service.report(not ok and notify.cause(err) or nil)
    end
  end)
end

---Tells the user if a chat that has just been restored belongs to another project.
---@param tracked CCH.Tracked
---@param here string the root of the editor's project
function M.on_restored(tracked, here)
  if not tracked.project.cwd or tracking.project_root(tracked) == here or fields.of(tracked.chat).is_hidden then
    return
  end
  service.later(service.store().locate(tracking.id(tracked), here), function(place)
    if place and place.is == "gone" then
      tracked.lost_root = place.root
    elseif place and place.is == "elsewhere" then
      -- Scheduled, so that the question is not asked during a blocking wait or before the browser has closed.
      vim.schedule(function()
        if not tracked.is_closed then
          offer_directory(tracked, place)
        end
      end)
    end
  end)
end

---Updates the folder of open chats, whose next save would otherwise write the old one back.
---@param old string
---@param new string
local function move_open_chats(old, new)
  for _, tracked in ipairs(tracking.all()) do
    local cwd = fields.of(tracked.chat).cwd
    local rest = type(cwd) == "string" and vim.fs.relpath(old, cwd)
    if rest then
      fields.set(tracked.chat, "cwd", vim.fs.normalize(vim.fs.joinpath(new, rest), { expand_env = false }))
      require("codecompanion._extensions.history.host.context").move(tracked.chat, old, new)
      tracked.lost_root = nil
    end
  end
end

---Offers, once, to move the chats of a folder that is gone to the current project.
---@param tracked CCH.Tracked
function M.continued(tracked)
  local old, new = assert(tracked.lost_root), utils.find_project_root()
  tracked.lost_root = nil
  local choices = { "Move its chats to " .. shown(new), "Leave them" }
  vim.schedule(function()
    vim.ui.select(choices, { prompt = ("This chat's folder, %s, is gone:"):format(shown(old)) }, function(_, number)
      -- As in `offer_directory`.
      vim.cmd.redraw()
      if number == 1 then
        service.call(service.store().move_folder(old, new), function(ids)
          move_open_chats(old, new)
          notify.info(("Moved %d chat%s"):format(#ids, #ids == 1 and "" or "s"))
        end)
      end
    end)
  end)
end

return M
