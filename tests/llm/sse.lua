-- Frames a list of JSON values as server-sent events.

return function(events)
  local frames = vim.tbl_map(function(event)
    return (event.type and "event: " .. event.type .. "\n" or "") .. "data: " .. vim.json.encode(event) .. "\n\n"
  end, events)
  return table.concat(frames)
end
