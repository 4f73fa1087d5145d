-- Declares cases.

local M = {}

local declared = {}

---@param name string The behaviour, as a sentence.
---@param opts { needs: string[] }|fun(t: Context) May be left out.
---@param body? fun(t: Context)
function M.case(name, opts, body)
  if not body then
    opts, body = {}, opts
  end
  table.insert(declared, { name = name, needs = opts.needs or {}, body = body })
end

---Loads a spec file and returns the cases that it declares.
function M.collect(path)
  declared = {}
  dofile(path)
  return declared
end

return M
