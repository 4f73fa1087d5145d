-- Assertions. Each takes what happened first and what should have happened second.

local M = {}

local function fail(template, ...)
  error(template:format(unpack(vim.tbl_map(vim.inspect, { ... }))), 0)
end

local function is_empty_object(value)
  return getmetatable(value) == getmetatable(vim.empty_dict()) and next(value) == nil
end

---Like `vim.deep_equal`, but `{}` and `[]` differ, as they do for a provider.
local function same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then
    return a == b
  end
  for key in pairs(vim.tbl_extend("force", a, b)) do
    if not same(a[key], b[key]) then
      return false
    end
  end
  return is_empty_object(a) == is_empty_object(b)
end

function M.equal(actual, expected)
  if same(actual, expected) then
    return
  end
  local diff = vim.text.diff or vim.diff
  local changes = diff(vim.inspect(expected) .. "\n", vim.inspect(actual) .. "\n", { ctxlen = 4 })
  error("not equal (- expected, + actual)\n" .. changes, 0)
end

function M.differs(actual, other)
  if same(actual, other) then
    fail("expected anything but %s", other == nil and vim.NIL or other)
  end
end

---Every field of `expected` is in `actual`, which may have more.
function M.fields(actual, expected)
  assert(type(actual) == "table", "expected a table, got " .. vim.inspect(actual))
  local picked = {}
  for key in pairs(expected) do
    picked[key] = actual[key]
  end
  M.equal(picked, expected)
end

---`part` occurs in `text` exactly `times` times.
function M.occurs(text, part, times)
  local found = #vim.split(text, part, { plain = true }) - 1
  if found ~= times then
    fail("expected %s %s time(s), found it %s time(s) in %s", part, times, found, text)
  end
end

function M.contains(text, part)
  if not text:find(part, 1, true) then
    fail("expected %s in %s", part, text)
  end
end

function M.lacks(text, part)
  M.occurs(text, part, 0)
end

return M
