-- The subcommands of `:CodeCompanionHistory`. The command, its completion, the menu and the `<Plug>` mappings all follow
-- from this table. Setup reads it, so it must load nothing.
local PREFIX = "codecompanion._extensions.history."

---@alias CCH.CommandLine { args: string, range: integer, line1: integer, line2: integer }

---@alias CCH.BufferKind "chat"|"reader"|"changes"|"file"|"other"

---@class CCH.Subcommand
---@field name string
---@field description string of 40 cells at most, which every picker shows whole in 80 columns
---@field on_range? string its description with a range, if it takes one
---@field in_reader? string its description in the reader and the list of changes, if that differs
---@field where? CCH.BufferKind[] where the menu offers it; everywhere if nil
---@field range_where? CCH.BufferKind[] the same with a range, if that differs
---@field needs_host? boolean whether the menu leaves it out without CodeCompanion
---@field chat_key? string the option that has its key in a chat
---@field reader_key? string
---@field takes? "id"|"query"|"path"|"export"|"adapter"|string[] what its argument completes to
---@field run fun(argument: string?, command: CCH.CommandLine)

---@param name string of a function in `handlers.lua`
---@return function
local function handler(name)
  return function(...)
    require(PREFIX .. "commands.handlers")[name](...)
  end
end

---@param name string of a function in `lists.lua`
---@return function
local function list(name)
  return function(...)
    require(PREFIX .. "commands.lists")[name](...)
  end
end

local CHAT, CHAT_OR_READER, FILE = { "chat" }, { "chat", "reader" }, { "file" }
local ANY_VIEW_OF_A_CHAT = { "chat", "reader", "changes" }

---In the menu's order: first those that act on the current buffer.
---@type CCH.Subcommand[]
local SUBCOMMANDS
SUBCOMMANDS = {
  {
    name = "blame",
    description = "Show the prompt that wrote this line",
    on_range = "Show the prompts that wrote these lines",
    where = FILE,
    run = function(_, command)
      require(PREFIX .. "code.blame_float").open(command.line1, command.line2)
    end,
  },
  {
    name = "blame!",
    description = "Show the prompt beside every line",
    where = FILE,
    run = function()
      require(PREFIX .. "code.blame_column").toggle()
    end,
  },
  {
    name = "file",
    description = "Browse the chats that used this file",
    where = FILE,
    run = function()
      require(PREFIX .. "code.blame").file()
    end,
  },
  {
    name = "changes",
    description = "Show what this chat has changed",
    where = CHAT_OR_READER,
    reader_key = "D",
    run = handler("changes"),
  },
  {
    name = "rewind",
    description = "Take back a prompt and all since",
    where = ANY_VIEW_OF_A_CHAT,
    reader_key = "U",
    takes = { "undo" },
    run = handler("rewind"),
  },
  {
    name = "fork",
    description = "Open a new chat that ends at the cursor",
    where = CHAT_OR_READER,
    needs_host = true,
    reader_key = "F",
    run = handler("fork"),
  },
  {
    name = "edit",
    description = "Edit the prompt at the cursor, in a fork",
    where = CHAT_OR_READER,
    needs_host = true,
    run = handler("edit"),
  },
  {
    name = "tree",
    description = "Browse this chat's parent and forks",
    where = ANY_VIEW_OF_A_CHAT,
    takes = "id",
    run = handler("tree"),
  },
  {
    name = "handoff",
    description = "Go on with another adapter, in a fork",
    where = CHAT,
    takes = "adapter",
    run = handler("handoff"),
  },
  { name = "attach", description = "Add earlier chats to this one's context", where = CHAT, run = handler("attach") },
  { name = "rename", description = "Give this chat a title", where = ANY_VIEW_OF_A_CHAT, run = handler("rename") },
  {
    name = "save",
    description = "Save this chat now",
    where = CHAT,
    chat_key = "save_chat_keymap",
    run = handler("save"),
  },
  {
    name = "summarize",
    description = "Have the LLM summarise this chat",
    where = CHAT,
    chat_key = "summary.create_summary_keymap",
    run = handler("summarize"),
  },
  {
    name = "export",
    description = "Export this chat as a note or a page",
    on_range = "Export the selected messages",
    where = ANY_VIEW_OF_A_CHAT,
    range_where = CHAT,
    takes = "export",
    run = handler("export"),
  },
  {
    name = "redact",
    description = "Remove this chat's secrets for good",
    on_range = "Remove the selected text for good",
    where = ANY_VIEW_OF_A_CHAT,
    takes = { "--all" },
    run = handler("redact"),
  },
  {
    name = "search",
    description = "Browse and search all chats",
    on_range = "Search all chats for the selected text",
    chat_key = "keymap",
    takes = "query",
    run = list("search"),
  },
  { name = "last", description = "Open the last list again, as it was", run = list("last") },
  {
    name = "continue",
    description = "Open the latest chat, to go on with it",
    in_reader = "Open this chat, to go on with it",
    where = { "reader", "changes", "file", "other" },
    needs_host = true,
    reader_key = "C",
    takes = "id",
    run = handler("continue"),
  },
  {
    name = "read",
    description = "Read a chat, with its edits as diffs",
    where = { "chat", "changes", "file", "other" },
    takes = "id",
    run = handler("read"),
  },
  {
    name = "resume",
    description = "Resume a chat in its agent's terminal",
    reader_key = "R",
    takes = "id",
    run = handler("resume"),
  },
  {
    name = "prompts",
    description = "Use a prompt that you have sent before",
    takes = "query",
    run = list("prompts"),
  },
  { name = "code", description = "Put code from a reply below the cursor", takes = "query", run = list("code") },
  {
    name = "summaries",
    description = "Browse the summaries of chats",
    chat_key = "summary.browse_summaries_keymap",
    takes = "query",
    run = list("summaries"),
  },
  { name = "trash", description = "Bring back a deleted chat", takes = "query", run = list("trash") },
  {
    name = "import",
    description = "Import a backup or an agent's sessions",
    takes = "path",
    run = function(path)
      require(PREFIX .. "chats.transfer").import_command(path)
    end,
  },
  { name = "stats", description = "Show figures about the history", run = handler("stats") },
  { name = "reindex", description = "Rebuild the search index", run = handler("reindex") },
  {
    name = "help",
    description = "List what the history can do here",
    on_range = "List what can be done with the selection",
    where = {},
    run = function(_, command)
      require(PREFIX .. "commands.menu").open(SUBCOMMANDS, command)
    end,
  },
}

return SUBCOMMANDS
