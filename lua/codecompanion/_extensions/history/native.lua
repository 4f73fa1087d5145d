-- Loads the Rust library. The annotations here are the contract with `crates/nvim/src`.
local library = require("codecompanion-history.library")

---@alias CCH.Collection "chats"|"summaries"|"trash"
---@alias CCH.PromptsOrCode "prompts"|"code"

---These functions use no store, and return `nil, message` when they fail.
---@class CCH.Native
---@field version string
---@field new_id fun(): string?
---@field project_root fun(path: string): string?
---@field agent_names fun(): string[]?
---@field agent_of fun(id: string): string? the agent's name, if the chat is a copy of an agent's session
---@field may_name_session fun(typed: string): boolean? whether `id_of_session` could find anything
---@field panic fun(): nil, string
---@field open fun(settings: table, wake_pipe: integer): CCH.Store?, string?
---@field turn fun(chat: CCH.Mirror): table? identifies the turn of its last prompt
---@field path_to_observe fun(tool: string, arguments: any): string? the file that the call may change
---@field observe fun(path: string): CCH.Observed?, string?
---@field finish_observing fun(file: CCH.Observed, turn: table?, typed: string?): true?, string?
---@field apply_reported_diffs fun(file: CCH.Observed, diffs: table[], since_ms: integer): true?, string?
---@field count_conflicts fun(conflicts: integer, files: integer): string such as "1 of 2 files conflicts"
---@field have_same_result fun(file: CCH.Observed, other: CCH.Observed): boolean?
---@field runs_command fun(tool: string): boolean?
---@field watch fun(root: string, folders: { state: string, others: string[] }): CCH.Watcher?, string?
---@field end_command fun(watcher: CCH.Watcher, turn: table?): CCH.Command?, string?
---@field note_write fun(file: CCH.Observed): true?, string? so that no command is taken to have made that edit
---@field begin_save fun(path: string): CCH.Save?, string?
---@field end_save fun(save: CCH.Save): CCH.Observed?, string?
---@field drop_save fun(save: CCH.Save): true?, string? if it has failed
---@field exclude_save fun(file: CCH.Observed, save: CCH.Observed): true?, string? from an agent's edit that is under way
---@field unsaved fun(id: string, buffer: integer, root: string, cwd: string, edits: (CCH.Observed|CCH.Command)[], command: table?): userdata?
---@field mirror fun(): CCH.Mirror?
---@field title_replaces fun(new: CCH.TitleSource, held: CCH.TitleSource): boolean?
---@field fields_by_part fun(): table<string, { level: "top"|"ours", name: string }[]>? what is read from each part of a buffer
---@field briefing fun(missed: CCH.Mirror, has_heard_any: boolean): string?, string? for an agent's session
---@field masked_for fun(adapter: string, messages: table[], redact: any): { messages: (table|false)[], count: integer }?, string?
---@field without_secrets_of fun(messages: table[], request: table[], redact: any): (table|false)[]?, string?
---@field in_plain_text fun(messages: table[]): (table|false)[]?, string?
---@field matching_rows fun(items: table[], query: string, limit: integer, width: integer): table[]?, string?
---@field preview fun(text: string, query: string): CCH.Browser.Preview?, string?
---@field round_trip fun(chat: CCH.Mirror, folder: string): CCH.RestorePlan?, string?
---@field task fun(spec: table, chat: CCH.Mirror, redact: CCH.Redact): userdata?, string?
---@field without_removed fun(removed: table, messages: table[]): (table|false)[]?, string? false for unchanged messages
---@field find_removed fun(removed: table, text: string): [integer, integer, string][]?, string? offsets and labels
---@field answer_error fun(body: string, messages: table[]): string?
---@field id_set fun(ids: string[]): userdata? for `query`
---@field query_hint fun(query: string): string? what is wrong with a filter in it
---@field find_match fun(sought: CCH.Sought, lines: string[], start: integer): [integer, integer]? its line and column
---@field query_advice fun(query: string): string? what to try if it finds nothing
---@field filter_examples fun(): [string, string][]? each an example, and what it finds
---@field filters fun(): string[]? for completion
---@field memory_tools fun(default_count: integer): [string, string, table][]?, string?
---@field memory_arguments fun(arguments: table, default_count: integer): [string[], integer]? if they are only keywords

---Work that another thread will answer.
---@class CCH.Request
---@field ticket fun(self): integer? identifies it in its "answered" event; nil if it has its answer
---@field wait fun(self, milliseconds: integer): boolean
---@field take fun(self): any, string? the answer, once

---@class CCH.BlameQuestion
---@field path string
---@field lines? [integer, integer] the first and the last; all if nil
---@field size? [integer, integer] the cells and the rows that the answer is laid out in
---@field skipped? integer how many better turns come before the one to explain

---The text after each function describes its request's answer. Without any, the answer is `true`.
---@class CCH.Store
---@field events fun(): table[]
---@field follow_agents fun(agents: table[], options: { exclude: string[], record_edits: boolean }) also for `cc-history`
---@field stop_following fun() in this editor only
---@field check_agents fun() checks for changed sessions now
---@field trim_memory fun()
---@field stop_waking fun()
---@field opened fun(): CCH.Request whether the store's folder is there, once it has been made
---@field retry fun(): CCH.Request
---@field flush fun(rebuild: boolean): CCH.Request
---@field rescue fun(): CCH.Request how many chats wait in the rescue folder
---@field stop_indexing fun(): CCH.Request
---@field save fun(save: table, chat: CCH.Mirror): CCH.Request
---@field close fun(buffer: integer): CCH.Request
---@field tail fun(id: string, here: string): CCH.Request a `CCH.RestorePlan` with a long chat's last messages, or nothing
---@field restore fun(id: string, buffer: integer, here: string): CCH.Request a `CCH.RestorePlan`
---@field resume fun(chat: CCH.Mirror, buffer: integer, stem: string?): CCH.Request our copy's details, or nothing
---@field retitle fun(id: string, title: string, source: CCH.TitleSource, is_asked: boolean): CCH.Request
---@field pin fun(id: string, pinned: boolean): CCH.Request
---@field duplicate fun(id: string, title: string?): CCH.Request the copy's id
---@field fork fun(id: string, point: CCH.ForkPoint): CCH.Request the fork's `id`, and what a handoff has `withheld`
---@field fork_unsaved fun(parent: CCH.NativeChatTarget, point: CCH.ForkPoint, buffer: integer): CCH.Request as `fork`, in a `CCH.RestorePlan`
---@field merge fun(ids: string[], title: string?): CCH.Request the new chat's id
---@field attachments fun(params: table): CCH.Request each chat's `label`, `content` and `is_whole`
---@field prompt_or_code fun(list: CCH.PromptsOrCode, id: string, name: string): CCH.Request its `text` and `language`
---@field family fun(id: string): CCH.Request entries, each with `indent`, `first_own_prompt` and `message_index`
---@field delete fun(collection: CCH.Collection, id: string): CCH.Request
---@field undelete fun(collection: CCH.Collection, id: string): CCH.Request its `id` and `is_summary`
---@field undelete_item fun(name: string): CCH.Request as `undelete`
---@field purge fun(name: string): CCH.Request whether it was a chat
---@field discard fun(id: string): CCH.Request removes a fork for good
---@field leaves_summary fun(id: string): CCH.Request whether a summary still holds a deleted chat's title
---@field purge_summaries fun(id: string): CCH.Request
---@field entries fun(known_revision: integer?): CCH.Request a `CCH.Listing`, or nothing if that is unchanged
---@field latest fun(allowed: string[]?, project_root: string?): CCH.Request an id, or nothing
---@field damage fun(): CCH.Request messages
---@field load fun(id: string): CCH.Request a chat, or nothing
---@field has fun(collection: CCH.Collection, id: string): CCH.Request a boolean
---@field summaries fun(): CCH.Request entries by id
---@field summary fun(id: string): CCH.Request its text, or nothing
---@field search fun(params: table): CCH.Request hits
---@field query fun(params: table, allowed: userdata?): CCH.Request rows; never answered if a newer one comes first
---@field preview fun(collection: CCH.Collection, name: string, sought: CCH.Sought): CCH.Request lines and matches
---@field read fun(id: string, drawn: CCH.Reading?, focus: table?): CCH.Request a `CCH.ReaderUpdate`
---@field file_at fun(reading: CCH.Reading, line: integer, byte: integer, here: string): CCH.Request its `path`, and any `line`
---@field recall fun(question: string, limit: integer, scope: table): CCH.Request hits
---@field stats fun(): CCH.Request a `report`, its `figures`, and the `index`'s folder and bytes
---@field export fun(request: table, redact: CCH.Redact, open: CCH.NativeChatTarget?): CCH.Request `paths`, `problems` and the number `masked`
---@field export_text fun(request: table, redact: CCH.Redact, open: CCH.NativeChatTarget?): CCH.Request as `export`, with `text` and no paths
---@field redact fun(request: table): CCH.Request the `chats` with secrets, their `lines`, a `total` and `problems`
---@field import fun(path: string): CCH.Request a `report` and `problems`
---@field welcome fun(cells: integer): CCH.Request the lines for a first start
---@field agents fun(): CCH.Request the agents that are `used` or `connected`, and a report on their `sessions`
---@field id_of_session fun(typed: string): CCH.Request the id of the chat that has that session, or else `typed`
---@field resumption fun(id: string): CCH.Request its `kind`: "ours", a "launch", or "impossible" with a `cause`
---@field installed_agents fun(): CCH.Request each one's `name` and `title`
---@field hand_off_to fun(id: string, agent: string, redact: CCH.Redact, scratch: string): CCH.Request a launch
---@field turns_elsewhere fun(id: string, shown: CCH.Mirror): CCH.Request how many its session has that the buffer lacks
---@field take_in_session fun(id: string): CCH.Request
---@field locate fun(id: string, here: string): CCH.Request where its project `is`, its `root` and its `folder`
---@field move_folder fun(old: string, new: string): CCH.Request the ids of the chats moved
---@field take_baseline fun(watcher: CCH.Watcher): CCH.Request
---@field begin_command fun(watcher: CCH.Watcher, is_held: boolean): CCH.Request
---@field doubt_changes fun(watcher: CCH.Watcher, paths: string[]?): CCH.Request
---@field withdraw_command fun(watcher: CCH.Watcher): CCH.Request
---@field command_limit fun(command: CCH.Command): CCH.Request why its changes are not all recorded, or nothing
---@field catch_up_with fun(file: CCH.Observed): CCH.Request has the watchers of its project take note of it
---@field unwatch fun(watcher: CCH.Watcher): CCH.Request
---@field record_edits fun(id: string, root: string, cwd: string, edits: (CCH.Observed|CCH.Command)[], command: table?): CCH.Request
---@field blame fun(question: CCH.BlameQuestion, text: string?): CCH.Request turns
---@field blame_column fun(question: CCH.BlameQuestion, text: string): CCH.Request `column` and `turns`
---@field explain fun(question: CCH.BlameQuestion, text: string): CCH.Request `count`, `turn` and `explanation`
---@field chats_of_file fun(path: string): CCH.Request hits, each with whether it `edited` the file
---@field list_changes fun(chat: CCH.NativeChatTarget, scope: table, drawn: CCH.NativeChangeList?, line: integer?): CCH.Request a `CCH.ChangesUpdate`
---@field place_of_change fun(list: CCH.NativeChangeList, line: integer, workspace: table): CCH.Request its `path` and `line`
---@field places_of_changes fun(list: CCH.NativeChangeList, workspace: table): CCH.Request the same for each hunk, with a `text`
---@field sides_of_change fun(list: CCH.NativeChangeList, line: integer, workspace: table): CCH.Request a `CCH.Sides`
---@field take_back fun(chat: CCH.NativeChatTarget, selection: CCH.Selection, options: table): CCH.Request a `CCH.RewindReport`
---@field rewind_points fun(chat: CCH.NativeChatTarget, options: table): CCH.Request prompts, each with the files changed since
---@field rewind fun(chat: CCH.NativeChatTarget, message_index: integer, options: table): CCH.Request a `CCH.RewindReport`
---@field add_rewind_fork fun(chat: CCH.NativeChatTarget, fork: string, has_files: boolean): CCH.Request
---@field has_untold_rewind fun(id: string): CCH.Request
---@field take_rewind_note fun(chat: CCH.NativeChatTarget): CCH.Request for the LLM; empty if it has been told
---@field undo_rewind fun(id: string?, options: table): CCH.Request as `rewind`
---@field step fun(id: string, task: userdata, answer: string?): CCH.Request what to `ask`, or what is `done`
---@field ask_endpoint fun(endpoint: CCH.Endpoint, messages: table[]): CCH.Request text
---@field plan_title fun(chat: CCH.Mirror, refresh: table): CCH.Request a local `title`, `prompts` and any `trigger`
---@field is_summary_due fun(id: string, chat: CCH.Mirror, every: integer): CCH.Request a boolean
---@field save_summary fun(id: string, chat: CCH.Mirror, content: string): CCH.Request its entry, `content` and `path`
---@field call_memory_tool fun(call: table): CCH.Request `text` and `notice`

---@alias CCH.NativeChatTarget string|userdata the id of a stored chat, or the result of `unsaved` for an open one

---@alias CCH.Observed userdata a file that a tool is about to change, or has changed
---@alias CCH.Watcher userdata a chat's hold on what its project's files held at the last look
---@alias CCH.Command userdata a command that has ended, with what it changed
---@alias CCH.Save userdata a file that the user is saving

---Rust's copy of a chat.
---@class CCH.Mirror
---@field update fun(self, fields: table, messages: table[], count: integer, annotations: table): true?, string?
---@field next_batch fun(self): table[]? the next messages that have not been adopted
---@field adopt fun(self, batch: table[], annotations: table)
---@field copy fun(self): CCH.Mirror
---@field release fun(self): integer empties it, and returns the bytes that it held
---@field fields fun(self): table all but the messages
---@field page fun(self, ending: CCH.Offset, style: table): CCH.Page?

---@alias CCH.Offset { messages: integer, bytes: integer } a position, counted back from the end of a chat

---@alias CCH.Page { shown: CCH.Shown[], start: CCH.Offset, is_first: boolean }

---@class CCH.Shown
---@field role string the role at its end
---@field content? string nil for the line of a tool call, whose text the host makes
---@field is_verbatim boolean whether it is the lines that the buffer had, with their own headers and blank lines
---@field folds CCH.Fold[]
---@field marks table[]
---@field calls CCH.CallLine[]

---A chat at one moment, as the reader shows it. Lines count from 1.
---@class CCH.Reading
---@field marks fun(self, line: integer): [integer, integer, string][] each highlight's first byte, end byte and style
---@field folds fun(self): [integer, integer][]
---@field prompt_from fun(self, line: integer, steps: integer): integer
---@field turn_end fun(self, line: integer): integer? the last message of that line's turn, unless it is archived

---See `Splice` in `crates/core/src/render/reader/mod.rs`.
---@alias CCH.Splice { above: integer, removed: integer, lines: string[], folds: [integer, integer][], former_fold: integer? }

---@alias CCH.ReaderUpdate { reading: CCH.Reading, title: string, splices: CCH.Splice[], cursor: integer[] }

---What a chat has changed, as a buffer lists it. Lines count from 1.
---@class CCH.NativeChangeList
---@field marks fun(self: CCH.NativeChangeList, line: integer): [integer, integer, string][]
---@field why_empty fun(self: CCH.NativeChangeList): string?
---@field toggle fun(self: CCH.NativeChangeList, line: integer): CCH.ChangesSplice
---@field step fun(self: CCH.NativeChangeList, line: integer, steps: integer): integer the line of another file or hunk
---@field turn fun(self: CCH.NativeChangeList): table? the one turn that is listed
---@field turn_at fun(self: CCH.NativeChangeList, line: integer): table?
---@field turn_from fun(self: CCH.NativeChangeList, turn: table?, steps: integer): table?
---@field selection fun(self: CCH.NativeChangeList, line: integer): CCH.Selection?, boolean? and whether it is a hunk

---@alias CCH.Selection userdata
---@alias CCH.ChangesSplice { above: integer, removed: integer?, lines: string[], cursor: integer } `removed` is nil for all
---@alias CCH.ChangesUpdate { list: CCH.NativeChangeList?, splice: CCH.ChangesSplice? } empty if nothing has changed

---@class CCH.RestorePlan
---@field mirror CCH.Mirror the stored chat, in the shape that today's host reads
---@field file_bytes? integer of the whole chat, if this is only its end
---@field loaded? { mirror: CCH.Mirror, messages: table[] } what `host/restore.lua` has read of it
---@field title string
---@field title_source CCH.TitleSource
---@field has_summary boolean
---@field tokens integer as the provider last counted them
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

---A stub for a library that cannot be loaded. Each of its functions fails with the reason.
local missing = setmetatable({}, {
  __index = function()
    return function()
      return nil, failure
    end
  end,
})

---@return CCH.Native
function M.get()
  return M.load() or missing
end

return M
