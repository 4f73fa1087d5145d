-- A conversation as a list of "role: content" lines, for comparing at a glance.

---@param holder { messages: table[] } A saved chat, or the body of a request.
---@return string[] lines System messages are left out.
return function(holder)
  local lines = {}
  for _, message in ipairs(holder.messages) do
    if message.role ~= "system" then
      local content = type(message.content) == "string" and message.content or ""
      table.insert(lines, vim.trim(message.role .. ": " .. content))
    end
  end
  return lines
end
