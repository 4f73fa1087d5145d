-- A thin layer that makes the real host, as of its watchers branch, look like v20 to everyone but itself. It follows
-- what the later sources show; no later host has been run against it.

local M = {}

local NEW_DEFAULTS = {
  display = { chat = { title = "heading", input = { layout = "buffer" } } },
  interactions = { chat = { sessions = { save_dir = vim.fn.stdpath("data") .. "/codecompanion/sessions" } } },
}

---v20 gave the name `openai` to the Responses API, and `edit_file` to the editing tool.
local function rename(config)
  local presets = "codecompanion.adapters.http."
  require(presets .. "openai_compatible")
  require(presets .. "ollama")
  local older, newer = require(presets .. "openai"), require(presets .. "openai_responses")
  package.loaded[presets .. "openai_legacy"] = older
  -- Other presets call the older API's handlers, which are not nested, by that name.
  package.loaded[presets .. "openai"] = vim.tbl_extend("force", newer, {
    handlers = setmetatable(vim.tbl_extend("force", newer.handlers, {}), { __index = older.handlers }),
  })
  local http, tools = config.adapters.http, config.interactions.chat.tools
  for old, new in pairs({ openai_responses = "openai_legacy", githubmodels = false }) do
    if http[old] == old then
      http[old] = nil
      http[new or old] = new or nil
    end
  end

  local old_tool = require("codecompanion." .. tools.insert_edit_into_file.path)
  local schema = vim.tbl_deep_extend("force", old_tool.schema, { ["function"] = { name = "edit_file" } })
  tools.insert_edit_into_file = nil
  tools.edit_file = {
    description = "Edit a file",
    opts = (tools.edit_file or {}).opts,
    callback = function()
      return vim.tbl_extend("force", old_tool, { name = "edit_file", schema = schema })
    end,
  }
  for _, group in pairs(tools.groups) do
    group.tools = vim.tbl_map(function(name)
      return name == "insert_edit_into_file" and "edit_file" or name
    end, group.tools)
  end
end

local function add_skills(Chat, skills)
  local new = Chat.new
  function Chat.new(args)
    if args.skills ~= "none" and skills then
      args.callbacks = require("codecompanion.utils").callbacks_extend(args.callbacks, "on_created", function(chat)
        for _, name in ipairs(skills.autoload) do
          local id = "<skill>" .. name .. "</skill>"
          chat.context:add({ id = id, source = "skill", path = vim.fn.getcwd() .. "/SKILL.md" })
          chat:add_message({ role = "system", content = "Skill: " .. name }, { visible = false, context = { id = id } })
        end
      end)
    end
    return new(args)
  end
end

---@param user_config table For the host's `setup`.
---@return table config With the later host's defaults.
function M.install(user_config)
  local host, config = require("codecompanion"), require("codecompanion.config")
  function host.version()
    return "20.7.0"
  end
  local setup = config.setup
  -- The host's chat modules read its config as they load.
  function config.setup(...)
    setup(...)
    rename(config)
    local Chat = require("codecompanion.interactions.chat")
    require("later_host.drawing").install(Chat)
    require("later_host.signatures").install(Chat)
    if config.display.chat.input.layout == "split" then
      require("later_host.split_input").install(Chat)
    end
    add_skills(Chat, config.skills)
    package.loaded["codecompanion.interactions.chat.sessions"] = require("later_host.sessions")
  end
  return vim.tbl_deep_extend("keep", user_config, NEW_DEFAULTS)
end

return M
