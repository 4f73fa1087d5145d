-- The source of `#{buffer}` items, which the host requires by name to send a pinned buffer again.

return function(context, item)
  context:attach(item, table.concat(vim.api.nvim_buf_get_lines(item.bufnr, 0, -1, false), "\n") .. "\n")
end
