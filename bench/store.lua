-- A seeded store in the original's format: chats of about 20 KB with a long tail, whose words follow Zipf's law.
local files = require("harness.files")

local M = {}

M.COMMON_WORD, M.RARE_WORD = "function", "xylographwren"
local RARE_CHATS = 5
local NEWEST, TWO_YEARS = 1760000000, 2 * 365 * 86400
local PROJECTS = { "shop", "shop", "shop", "dotfiles", "dotfiles", "billing", "compiler" }
local CODE = { "local %s = %s(%s, %d)", "  if %s.%s then return %s + %d end", "src/%s/%s.rs: %s line %d" }

local function pick(list)
  return list[math.random(#list)]
end

local function log_normal(mean, deviation)
  local normal = math.sqrt(-2 * math.log(1 - math.random())) * math.cos(2 * math.pi * math.random())
  return math.exp(mean + deviation * normal)
end

local function several(count, make, separator)
  local parts = {}
  for index = 1, count do
    parts[index] = make()
  end
  return separator and table.concat(parts, separator) or parts
end

---Writers of prose and code, which draw on pools of lines for speed.
local function writers(lines)
  local function syllable()
    local consonant, vowel = math.random(14), math.random(5)
    return ("bcdfghlmnprstv"):sub(consonant, consonant) .. ("aeiou"):sub(vowel, vowel) .. pick({ "", "", "n", "r" })
  end
  local vocabulary = vim.split("the to a of and is in that it for this with function file return error value", " ")
  vim.list_extend(
    vocabulary,
    several(50000, function()
      return several(math.random(2, 4), syllable, "")
    end)
  )
  local function word()
    return vocabulary[math.floor(2 * (#vocabulary / 2) ^ math.random()) - 1]
  end
  local function name()
    return pick({ word(), word() .. "_" .. word(), word() .. word():gsub("^.", string.upper) })
  end
  local function from_pool(make, line_bytes, separator)
    local pool = several(lines, make)
    return function(bytes)
      return several(1 + math.floor(bytes / line_bytes), function()
        return pick(pool)
      end, separator)
    end
  end
  local prose = from_pool(function()
    return several(math.random(6, 20), word, " ") .. "."
  end, 90, " ")
  local code = from_pool(function()
    return pick(CODE):format(name(), name(), name(), math.random(999))
  end, 50, "\n")
  return { word = word, prose = prose, code = code }
end

local function conversation(write, bytes)
  local messages, cycle = {}, 0
  local function add(role, content, is_visible, tools)
    bytes = bytes - #content - 160
    local meta =
      { id = math.random(2 ^ 30), cycle = cycle, index = #messages + 1, estimated_tokens = math.floor(#content / 4) }
    table.insert(
      messages,
      { role = role, content = content, opts = { visible = is_visible }, _meta = meta, tools = tools }
    )
  end
  add("system", write.prose(1400), false)
  repeat
    cycle = cycle + 1
    add("user", write.prose(math.random(20, 400)), true)
    if math.random() < 0.5 then
      local call = { id = "call_" .. cycle, type = "function", ["function"] = { name = "read_file", arguments = "{}" } }
      add("llm", "", false, { calls = { call } })
      add("tool", write.code(math.min(log_normal(7.4, 1), math.max(bytes, 200))), true, { call_id = call.id })
    end
    add(
      "llm",
      ("%s\n\n```lua\n%s\n```"):format(write.prose(math.random(100, 1200)), write.code(math.random(50, 700))),
      true
    )
  until bytes <= 0
  return messages
end

---The messages of one chat of about this size.
function M.messages(bytes)
  math.randomseed(2)
  return conversation(writers(20000), bytes)
end

---Writes `count` chats into `folder`, with ids from "1" up.
---@return integer bytes
function M.write(folder, count)
  math.randomseed(1)
  local write, index, total = writers(math.min(100000, 2000 + 20 * count)), {}, 0
  for number = 1, count do
    local id, project = tostring(number), "/home/user/code/" .. pick(PROJECTS)
    local messages, content_bytes = conversation(write, math.min(log_normal(9.1, 1.2), 2e6)), 0
    if number % math.floor(count / RARE_CHATS) == 0 then
      messages[#messages].content = messages[#messages].content .. "\n\nSee also " .. M.RARE_WORD .. "."
    end
    for _, message in ipairs(messages) do
      content_bytes = content_bytes + #message.content
    end
    local entry = { save_id = id, adapter = "mock", cwd = project, project_root = project }
    entry.title = several(math.random(3, 6), write.word, " ")
    entry.updated_at = NEWEST - math.floor(TWO_YEARS * (count - number) / count)
    local text =
      vim.json.encode(vim.tbl_extend("error", entry, { messages = messages, settings = { model = "mock-small" } }))
    files.write(("%s/chats/%s.json"):format(folder, id), text)
    entry.model, entry.message_count, entry.token_estimate = "mock-small", #messages, math.floor(content_bytes / 4)
    index[id], total = entry, total + #text
  end
  files.write_json(folder .. "/index.json", index)
  return total
end

return M
