-- The defaults, with the user's configuration merged over them.

local M = {}

local function key(modes, method)
  return {
    modes = modes,
    description = method,
    callback = function(chat)
      chat[method](chat)
    end,
  }
end

local defaults = {
  adapters = { http = {}, acp = {} },
  extensions = {},
  interactions = {
    chat = {
      roles = { user = "Me" },
      tools = { groups = {}, opts = { default_tools = {} } },
      keymaps = {
        send = key({ n = { "<CR>", "<C-s>" }, i = "<C-s>" }, "submit"),
        close = key({ n = "<C-c>" }, "close"),
        stop = key({ n = "q" }, "stop"),
        clear = key({ n = "gx" }, "clear"),
        system_prompt = key({ n = "gs" }, "toggle_system_prompt"),
      },
    },
  },
}

function M.setup(opts)
  setmetatable(M, { __index = vim.tbl_deep_extend("force", defaults, vim.deepcopy(opts)) })
end

return M
