-- The host's configuration. Every adapter in it talks to the scripted LLM.

local tools = require("profile.tools")

local function models(prefix)
  local abilities = { opts = { has_vision = true, can_use_tools = true } }
  return {
    default = prefix .. "-small",
    choices = { [prefix .. "-small"] = abilities, [prefix .. "-large"] = abilities },
  }
end

---The preset for OpenAI's Responses API, which from v20 has the name of the older API's.
local function responses_preset()
  return pcall(require, "codecompanion.adapters.http.openai_legacy") and "openai" or "openai_responses"
end

---@param url string
local function adapters(url)
  local function extend(base, name, overrides)
    return function()
      local temperature = { order = 2, mapping = "parameters", type = "number", default = 1, desc = "Randomness" }
      local common = {
        name = name,
        formatted_name = name,
        env = { url = url .. "/" .. name, api_key = "key-for-" .. name },
        schema = { model = models(name == "other" and "other" or "mock"), temperature = temperature },
      }
      local preset = type(base) == "function" and base() or base
      return require("codecompanion.adapters").extend(preset, vim.tbl_deep_extend("force", common, overrides or {}))
    end
  end
  return {
    mock = extend("openai_compatible", "mock"),
    other = extend("openai_compatible", "other"),
    anthropic = extend("anthropic", "anthropic", { url = url .. "/anthropic/v1/messages" }),
    openai_responses = extend(responses_preset, "openai_responses", { url = url .. "/openai_responses/v1/responses" }),
    ollama = extend("ollama", "ollama"),
    opts = { show_presets = false },
  }
end

---@param settings StartOptions|{ llm_url: string }
return function(settings)
  local http = adapters(settings.llm_url)
  for _, name in ipairs(settings.without_adapters or {}) do
    http[name] = nil
  end
  local history = vim.tbl_extend("force", { auto_generate_title = false }, settings.history or {})
  return vim.tbl_deep_extend("force", {
    adapters = { http = http, acp = { opts = { show_presets = false } } },
    interactions = {
      chat = {
        adapter = "mock",
        opts = { system_prompt = "You are a terse assistant.", completion_provider = "default" },
        tools = tools,
      },
      inline = { adapter = "mock" },
      cmd = { adapter = "mock" },
      background = { adapter = "mock" },
    },
    rules = { opts = { chat = { enabled = false } } },
    extensions = { history = { enabled = settings.history ~= false, opts = history } },
  }, settings.host or {})
end
