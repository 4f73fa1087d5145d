-- Loads the Rust library. The annotations here are the contract with `crates/nvim/src/exports`: every function
-- returns `nil, message` when it fails, and one that takes a ticket answers it later, through `events`.
local library = require("codecompanion-history.library")

---@alias CCH.Shelf "chats"|"summaries"|"archive"|"trash"

---@class CCH.Native
---@field version string
---@field new_id fun(): string
---@field project_root fun(path: string): string
---@field panic fun(): nil, string
---@field open fun(settings: table): CCH.Store?, string?

---@class CCH.Store
---@field events fun(): table[]
---@field settle fun(): true?, string? waits for queued saves
---@field file_changed fun(shelf: CCH.Shelf, file: string?)
---@field start_flush fun()
---@field await_index fun(milliseconds: integer): boolean
---@field reindex fun(ticket: integer)
---@field shut_down fun(rescue_folder: string, ticket: integer)
---@field save fun(request: table, chat: table): true?, string?
---@field close fun(session: integer, ticket: integer)
---@field load fun(id: string): table?, string?
---@field restore fun(id: string, session: integer, tool_style: string): CCH.RestorePlan?, string?
---@field resume fun(chat: table, session: integer, stem: string?): table?, string?
---@field rehearse fun(chat: table, folder: string, tool_style: string): CCH.RestorePlan?, string?
---@field in_plain_text fun(messages: table[]): (table|false)[]?, string?
---@field answer_fault fun(body: string, messages: table[]): string?
---@field rename fun(id: string, title: string): true?, string?
---@field pin fun(id: string, pinned: boolean): true?, string?
---@field duplicate fun(id: string, title: string?): string?, string?
---@field fork fun(id: string, message_index: integer?): string?, string?
---@field delete fun(shelf: CCH.Shelf, id: string): true?, string?
---@field find_in_trash fun(shelf: CCH.Shelf, id: string): string?, string?
---@field bring_back fun(name: string): { id: string, is_summary: boolean }?, string?
---@field purge fun(name: string): true?, string?
---@field leaves_summary fun(id: string): boolean whether a deleted chat's title lives on with a summary
---@field purge_summaries fun(id: string): true?, string?
---@field has fun(shelf: CCH.Shelf, id: string): boolean
---@field entries fun(known_revision: integer?): table?, string? none if nothing has changed
---@field latest fun(allowed: string[]?): string?, string?
---@field damage fun(): string[]?, string?
---@field summaries fun(): table<string, table>?, string?
---@field summary fun(id: string): string?, string?
---@field search fun(request: table): table[]?, string?
---@field query fun(request: table, ticket: integer)
---@field preview fun(shelf: CCH.Shelf, name: string, query: string): table?, string?
---@field recall fun(question: string, limit: integer, scope: table): table[]?, string?
---@field transcript fun(chat: table): string?, string?
---@field stats fun(): { report: string, figures: table }?, string?
---@field index_facts fun(): { folder: string, bytes: integer }
---@field export fun(request: table): { paths: string[], problems: string[] }?, string?
---@field start_export fun(request: table, ticket: integer)
---@field import fun(path: string, ticket: integer)
---@field snapshot fun(chat: table): userdata?, string?
---@field task fun(order: table, snapshot: userdata): userdata?, string?
---@field step fun(task: userdata, answer: string?, ticket: integer)
---@field ask_endpoint fun(endpoint: CCH.Endpoint, messages: table[], ticket: integer)
---@field plan_title fun(snapshot: userdata, refresh: table, ticket: integer)
---@field retitle fun(id: string, title: string, forced: boolean, ticket: integer)
---@field is_summary_due fun(id: string, snapshot: userdata, every: integer, ticket: integer)
---@field save_summary fun(id: string, snapshot: userdata, content: string, ticket: integer)
---@field memory_tools fun(default_count: integer): [string, string, table][]
---@field memory_arguments fun(arguments: table, default_count: integer): [string[], integer]?, string?
---@field call_memory_tool fun(call: table, ticket: integer)

---@class CCH.Shown text, or else the line of a tool call
---@field role string
---@field index integer of its message
---@field content? string
---@field call? table
---@field id string of the call
---@field name string
---@field detail string
---@field output? string

---@class CCH.RestorePlan
---@field chat table the stored chat, in the shape that today's host reads
---@field title string
---@field title_source CCH.TitleSource
---@field tokens integer as the provider last counted them
---@field shown CCH.Shown[] what the buffer shows
---@field unanswered { call: table, after: integer }[] tool calls that have no result

local M = {}

---nvim-oxi keeps the Lua thread that loads it. If that were collected, Neovim would abort.
---@type thread?
M.loading_thread = nil

---@type CCH.Native?, string?
local loaded, failure

---@return CCH.Native? native
---@return string? problem with its remedy
function M.load()
  if loaded or failure then
    return loaded, failure
  end
  local path = vim.env.CODECOMPANION_HISTORY_LIBRARY or library.find()
  local open, cause = package.loadlib(path, "luaopen_codecompanion_history")
  if open then
    M.loading_thread = coroutine.running()
    open()
    loaded = package.loaded.codecompanion_history
  else
    cause = vim.uv.fs_stat(path) and "cannot be loaded (" .. cause .. ")" or "has not been built for this version"
    failure = ("The native library %s. Run `%s` and restart Neovim. Chats are still saved"):format(
      cause,
      library.build_command()
    )
  end
  return loaded, failure
end

return M
