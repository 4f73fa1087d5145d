-- What a restored chat says unasked must not stop the editor at a prompt, on the smallest usual screen.

local case = require("harness").case
local expect = require("harness.expect")

require("harness").scope("neovims")

local function print_notifications()
  vim.notify = function(text)
    vim.api.nvim_echo({ { text } }, true, {})
  end
end

local SMALL = { columns = 80, lines = 24, stock_ui = true, before = print_notifications }

local function expect_no_prompt(nvim, notice)
  expect.lacks(nvim:wait_for_screen(notice), "Press ENTER")
  expect.equal(nvim:request("nvim_get_mode").blocking, false)
end

for missing, fields in pairs({
  openai_compatible_2 = { adapter = "openai_compatible_2" },
  ["claude-3-5-sonnet-20241022"] = { settings = { model = "claude-3-5-sonnet-20241022" } },
  next_edit_suggestions = { in_use = { next_edit_suggestions = true } },
}) do
  case(("the notice that %s is missing fits"):format(missing), function(t)
    t.store:add(vim.tbl_extend("error", fields, { save_id = "old" }))
    local nvim = t:start(SMALL)
    nvim:keys(":CodeCompanionHistory continue old<CR>")
    expect_no_prompt(nvim, missing)
  end)
end

case("moving the chats of a folder that is gone takes only the answer", function(t)
  t.store:add({ save_id = "old", cwd = "/gone", project_root = "/gone" })
  local nvim = t:start(SMALL)
  nvim:restore("old")
  nvim.history.flush()
  nvim:submit_unanswered(t.llm, "More")
  nvim:wait_for_screen("Move its chats")
  nvim:keys("1<CR>")
  expect_no_prompt(nvim, "Moved 1 chat")
end)
