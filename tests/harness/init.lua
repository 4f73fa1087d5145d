-- Declares cases.

local M = {}

---Where a case runs in the usual suite: in one place, under each Neovim version, or also on each host.
---@alias Scope "once"|"neovims"|"hosts"
local SCOPES = { "once", "neovims", "hosts" }

local declared, spec_scope = {}, "hosts"

local function checked(scope)
  assert(vim.list_contains(SCOPES, scope), ("a scope is one of %s, not %s"):format(table.concat(SCOPES, ", "), scope))
  return scope
end

---Sets the scope of a spec's cases. Without it they run on each host, which is safe and only slower.
---@param scope Scope
function M.scope(scope)
  assert(#declared == 0, "a spec's scope comes before its cases")
  spec_scope = checked(scope)
end

---@param name string The behaviour, as a sentence.
---@param opts { needs?: string[], scope?: Scope }|fun(t: Context) May be left out.
---@param body? fun(t: Context)
---@return { scope: Scope } case
function M.case(name, opts, body)
  if not body then
    opts, body = {}, opts
  end
  for _, other in ipairs(declared) do
    assert(other.name ~= name, "two cases are named: " .. name)
  end
  local case = { name = name, needs = opts.needs or {}, scope = checked(opts.scope or spec_scope), body = body }
  table.insert(declared, case)
  return case
end

---Loads a spec file and returns the cases that it declares.
function M.collect(path)
  declared, spec_scope = {}, "hosts"
  dofile(path)
  return declared
end

return M
