-- How often one answer of `history_search` holds the fact that was asked for, and how long the answers are.
local M = {}

---The questions are model-labelled. A key is a short text that states the fact. It is from the sessions, which are
---other people's, so the table has only its length and the start of its SHA-256.
---@return { group: string, text: string, keys: string }[]
local function questions()
  local path = vim.fs.dirname(debug.getinfo(1, "S").source:sub(2)) .. "/fact_questions.tsv"
  local function question(line)
    local set, kind, text, keys = unpack(vim.split(line, "\t"))
    return { group = ("%s set, %s"):format(set, kind), text = text, keys = keys }
  end
  return vim.iter(vim.fn.readfile(path)):skip(1):map(question):totable()
end

---Whether the answer has one of the keys, whatever its case and spacing.
local function holds(answer, keys)
  local text = vim.fn.tolower((answer:gsub("[%s%z]+", " ")))
  for length, hash in keys:gmatch("(%d+):(%x+)") do
    for start = 1, #text - length + 1 do
      if vim.startswith(vim.fn.sha256(text:sub(start, start + length - 1)), hash) then
        return true
      end
    end
  end
  return false
end

---Starts the MCP server, and returns a function that asks it one question.
local function client(command, env)
  local received = ""
  local server = vim.system(command, {
    env = env,
    stdin = true,
    stdout = function(_, data)
      received = received .. (data or "")
    end,
  })
  local function request(method, params)
    received = ""
    server:write(vim.json.encode({ jsonrpc = "2.0", id = 1, method = method, params = params }) .. "\n")
    local is_answered = vim.wait(300000, function()
      return vim.endswith(received, "\n")
    end, 1)
    return assert(is_answered and vim.json.decode(received).result, received)
  end
  local about = { name = "bench", version = "1" }
  request("initialize", { protocolVersion = "2025-06-18", capabilities = vim.empty_dict(), clientInfo = about })
  server:write(vim.json.encode({ jsonrpc = "2.0", method = "notifications/initialized" }) .. "\n")
  return function(question)
    return request("tools/call", { name = "history_search", arguments = { keywords = question } }).content[1].text
  end
end

---@param command string[] starts the MCP server on the store of the coding sessions
---@param env table<string, string>
function M.report(command, env)
  local ask, groups = client(command, env), {}
  for _, question in ipairs(questions()) do
    local answer, group = ask(question.text), groups[question.group] or { count = 0, right = 0, bytes = 0 }
    local is_right = question.keys == "-" and vim.startswith(answer, "No earlier chat") or holds(answer, question.keys)
    group.count, group.right, group.bytes = group.count + 1, group.right + (is_right and 1 or 0), group.bytes + #answer
    groups[question.group] = group
  end
  for name, group in vim.spairs(groups) do
    local line = "Facts, %s, %d questions: %.1f%% right, in %.0f bytes\n"
    io.write(line:format(name, group.count, 100 * group.right / group.count, group.bytes / group.count))
  end
end

return M
