-- A thin layer that makes the real host, as of its watchers branch, look like v20.7. It follows what v20's sources
-- show; v20 itself has not been run against it.

local M = {}

local NEW_DEFAULTS = {
  display = { chat = { title = "heading", input = { layout = "buffer" } } },
  interactions = { chat = { sessions = { save_dir = vim.fn.stdpath("data") .. "/codecompanion/sessions" } } },
}

---v20's editing tool makes one replacement in a call.
local function edit_file()
  local older = require("codecompanion.interactions.chat.tools.builtin.insert_edit_into_file")
  local text = { type = "string" }
  local parameters = { type = "object", properties = { filepath = text, old_string = text, new_string = text } }
  local function run(tools, args, opts)
    local edits = { { oldText = args.old_string, newText = args.new_string } }
    return older.cmds[1](tools, { filepath = args.filepath, edits = edits }, opts)
  end
  return vim.tbl_extend("force", older, {
    name = "edit_file",
    cmds = { run },
    schema = { type = "function", ["function"] = { name = "edit_file", parameters = parameters } },
  })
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

---Call this before any of the host is loaded.
function M.install()
  require("later_host.sources").install()
  package.preload["codecompanion.interactions.chat.tools.builtin.edit_file"] = edit_file
  local host, config = require("codecompanion"), require("codecompanion.config")
  function host.version()
    return "20.7.0"
  end
  local setup = config.setup
  -- The host's chat modules read its config as they load.
  function config.setup(user_config)
    setup(vim.tbl_deep_extend("keep", user_config, NEW_DEFAULTS))
    local Chat = require("codecompanion.interactions.chat")
    require("later_host.drawing").install(Chat)
    require("later_host.signatures").install(Chat)
    require("later_host.agents").install(Chat)
    if config.display.chat.input.layout == "split" then
      require("later_host.split_input").install(Chat)
    end
    add_skills(Chat, config.skills)
    package.loaded["codecompanion.interactions.chat.sessions"] = require("later_host.sessions")
  end
end

return M
