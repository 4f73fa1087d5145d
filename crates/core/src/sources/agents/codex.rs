//! Codex: `sessions/<year>/<month>/<day>/rollout-<time>-<thread>.jsonl`. It has *items*, which the model saw, and since
//! September 2025 also *events*, which the user saw. Most prompts are in both.

use std::collections::HashMap;
use std::path::Path;

use rustc_hash::FxHashSet;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::accounts::{self, Hunk};
use super::builder::Builder;
use super::info::set_text;
use super::program::{Program, above};
use super::tree::Tree;
use super::{Agent, Home, Outcome, Reader, Source, Subfolder, in_home, jsonl, sqlite, text, variable};
use crate::chat::{Kind, text_of};
use crate::code::edits::State;
use crate::files;
use crate::json::items;
use crate::sources::file_name;

/// The most files through which a thread's history is followed back.
const BASES: usize = 32;
const SKIPPED: &str = "world_state token_usage_record inter_agent_communication inter_agent_communication_metadata";
const SKIPPED_ITEMS: &str = "item/ghost_snapshot item/compaction item/compaction_summary item/agent_message item/other";
/// The events that repeat an item, or say nothing of the conversation.
const SKIPPED_EVENTS: &str = "agent_message agent_reasoning agent_reasoning_raw_content context_compacted
    entered_review_mode error exec_command_end exited_review_mode item_started mcp_tool_call_end task_complete
    task_started thread_goal_updated thread_settings_applied turn_aborted undo_completed view_image_tool_call
    web_search_end AgentMessage CollabAgentToolCall CommandExecution ContextCompaction DynamicToolCall ImageView
    McpToolCall Plan Reasoning SubAgentActivity WebSearch";
/// How the elements begin that Codex gives the model in the user's name.
const INJECTED: &str = "<environment_context <user_instructions <turn_aborted <skill> <subagent_notification <image
    </image <codex_internal <goal_context <recommended_plugins <user_shell_command <user_action";

pub static AGENT: Agent = Agent {
    name: "codex",
    title: "Codex",
    adapter: "codex",
    home: || variable("CODEX_HOME").or_else(|| in_home(".codex")),
    folders: &[
        Subfolder { path: "sessions", depth: 6, watched_depth: 3 },
        Subfolder { path: "archived_sessions", depth: 6, watched_depth: 3 },
    ],
    is_session_file: |path| [".jsonl", ".jsonl.zst"].iter().any(|ending| file_name(path).ends_with(ending)),
    reader: &Codex,
    program: Program {
        resume: |session| {
            let end_of_options = session.starts_with('-').then_some("--");
            ["resume"].into_iter().chain(end_of_options).chain([session]).map(Into::into).collect()
        },
        start: |prompt, _| vec![prompt.into()],
        look_at: |file| Some(("CODEX_HOME", above(file, &["sessions", "archived_sessions"])?)),
    },
};

struct Codex;

impl Reader for Codex {
    fn claims(&self, record: &Value) -> bool {
        (record["type"].is_string() && record["payload"].is_object())
            || record["record_type"] == "state"
            || (is_bare_header(record) && record.get("instructions").is_some())
    }

    fn read(&self, source: &Source, builder: &mut Builder) -> Outcome {
        let mut rollout = Rollout { home: self.titles_folder(source.path), bases: BASES, ..Rollout::default() };
        Ok(jsonl::read_appended(source, builder, |builder, record| rollout.add(builder, &record))?)
    }

    fn titles_folder<'a>(&self, file: &'a Path) -> Option<&'a Path> {
        file.ancestors().find(|folder| AGENT.folders.iter().any(|it| folder.ends_with(it.path)))?.parent()
    }

    fn titles(&self, home: &Path) -> HashMap<String, String> {
        let index = jsonl::first(&home.join("session_index.jsonl"), jsonl::WHOLE, usize::MAX);
        let mut titles: HashMap<_, _> = index
            .iter()
            .filter_map(|it| Some((it["id"].as_str()?.into(), it["thread_name"].as_str()?.into())))
            .collect();
        let names = files::list(home).unwrap_or_default().into_iter().map(|(name, _)| name);
        let numbered = |name: String| Some((name.strip_prefix("state_")?.strip_suffix(".sqlite")?.parse().ok()?, name));
        if let Some((_, name)) = names.filter_map(numbered).max_by_key(|(number, _): &(u32, _)| *number) {
            let sql = "SELECT id, name FROM threads WHERE name != ''";
            let named = |database| sqlite::query(&database, sql, [], |row| <(String, String)>::try_from(row));
            // Not every release has that column.
            titles.extend(sqlite::open(&home.join(name)).and_then(named).unwrap_or_default());
        }
        titles
    }
}

fn is_bare_header(record: &Value) -> bool {
    record["type"].is_null() && record["id"].is_string() && record["timestamp"].is_string()
}

#[derive(Default)]
struct Rollout<'a> {
    home: Option<&'a Path>,
    /// How many more files may be followed back.
    bases: usize,
    tree: Tree,
    /// Hashes of the records that have no ordinal.
    seen: FxHashSet<u64>,
    is_repeating: bool,
    /// The first ordinal of a sub-agent's own history, which may follow a copy of its parent's.
    own_start: u64,
    is_in_parents_turn: bool,
}

impl Rollout<'_> {
    fn add(&mut self, builder: &mut Builder, record: &Value) {
        let (kind, payload) = (text(&record["type"]), &record["payload"]);
        builder.at(&record["timestamp"]);
        if self.is_repeat(builder, record) || self.is_parents(builder, record) {
            return;
        }
        match kind {
            // A fork also repeats its parent's metadata, after its own.
            "session_meta" => {
                if builder.info.session.is_none() && builder.info.subagent.is_none() {
                    begin(builder, payload);
                    self.own_start = payload["subagent_history_start_ordinal"].as_u64().unwrap_or(0);
                }
                self.add_base(builder, &payload["history_base"]);
            }
            "turn_context" => {
                builder.in_folder(&payload["cwd"]);
                set_text(&mut builder.info.model, &payload["model"]);
            }
            "response_item" => add_item(builder, payload),
            "event_msg" if payload["type"] == "item_completed" => add_event(builder, &payload["item"]),
            "event_msg" => add_event(builder, payload),
            "compacted" => builder.compacted(&text_of(&payload["message"])),
            // The first releases wrote the metadata and the items bare.
            _ if record["record_type"] == "state" => {}
            _ if is_bare_header(record) => begin(builder, record),
            _ if payload.is_null() && !kind.is_empty() => add_item(builder, record),
            _ => builder.skip(kind, SKIPPED),
        }
    }

    fn is_repeat(&mut self, builder: &mut Builder, record: &Value) -> bool {
        if let Some(ordinal) = record.get("ordinal") {
            return !self.tree.is_new_in_line(builder, &format!("{ordinal}{}", record["timestamp"]).into());
        }
        // The same record can truly come twice in a moment, so repeats begin only where the time goes back.
        let goes_back = record["timestamp"].is_string() && builder.now < builder.info.updated;
        builder.must_restart |= builder.is_resumed && goes_back;
        self.is_repeating =
            !self.seen.insert(xxh3_64(record.to_string().as_bytes())) && (goes_back || self.is_repeating);
        self.is_repeating
    }

    /// Whether a record in a sub-agent's file is from before the sub-agent began.
    fn is_parents(&mut self, builder: &Builder, record: &Value) -> bool {
        let Some(thread) = &builder.info.subagent else { return false };
        // A version 7 UUID starts with its time.
        let time = |id: &str| id.get(..13).filter(|_| id.get(13..15) == Some("-7")).map(String::from);
        if let Some((turn, thread)) = time(text(&record["payload"]["turn_id"])).zip(time(thread)) {
            self.is_in_parents_turn = turn < thread;
        }
        self.is_in_parents_turn || record["ordinal"].as_u64().is_some_and(|ordinal| ordinal < self.own_start)
    }

    /// Adds the start of another file, with which a forked or reverted thread begins.
    fn add_base(&mut self, builder: &mut Builder, base: &Value) {
        let Some((id, end)) = base["thread_id"].as_str().zip(base["end_byte_offset"].as_u64()) else { return };
        let Some(home) = self.home.filter(|_| self.bases > 0 && builder.info.subagent.is_none()) else { return };
        let mut files = Home { agent: &AGENT, path: home.into() }.files().into_iter().map(|file| file.path);
        let Some(file) = files.find(|file| file_name(file).contains(&format!("{id}.jsonl"))) else { return };
        self.bases -= 1;
        let _ = jsonl::read(&file, 0..end, builder, |builder, record| self.add(builder, &record));
        // If the base is this very thread, the rest of it is what the user has reverted.
        let is_own = builder.info.session.as_ref().is_some_and(|thread| file_name(&file).contains(thread));
        if is_own && !files::is_compressed(&file) {
            let kept = builder.branches.tip();
            let _ = jsonl::read(&file, end..u64::MAX, builder, |builder, record| self.add(builder, &record));
            builder.withdraw_after(kept);
        }
    }
}

fn begin(builder: &mut Builder, meta: &Value) {
    let subagent = &meta["source"]["subagent"];
    set_text(&mut builder.info.session, &meta["id"]);
    if !subagent.is_null() {
        let parents = [&meta["session_id"], &meta["parent_thread_id"], &subagent["thread_spawn"]["parent_thread_id"]];
        let parent = parents.into_iter().filter(|id| **id != meta["id"]).find_map(Value::as_str);
        // One that names no parent, such as a review, is kept as a run of its own.
        parent.inspect(|_| builder.in_subagent_file(text(&meta["id"]), parent));
    }
    builder.info.mark_headless(meta["source"] == "exec" || meta["originator"] == "codex_exec" || !subagent.is_null());
    builder.in_folder(&meta["cwd"]);
    set_text(&mut builder.info.forked_from, &meta["forked_from_id"]);
    set_text(&mut builder.info.version, &meta["cli_version"]);
    set_text(&mut builder.info.branch, &meta["git"]["branch"]);
}

fn add_item(builder: &mut Builder, item: &Value) {
    let (kind, id) = (text(&item["type"]), &item["call_id"]);
    if kind != "message" || item["role"] == "assistant" {
        builder.info.unpaired_prompt = None;
    }
    match kind {
        "message" if item["role"] == "assistant" => builder.reply(&text_of(&item["content"])),
        "message" if item["role"] == "user" => add_user_item(builder, item),
        "message" => {}
        "reasoning" => [&item["summary"], &item["content"]].iter().for_each(|part| builder.reasoning(&text_of(part))),
        "function_call" => builder.call(id, &item["name"], &item["arguments"]),
        "custom_tool_call" => builder.call(id, &item["name"], &json!({ "input": item["input"] })),
        "local_shell_call" => builder.call(id, &"shell".into(), &item["action"]),
        "tool_search_call" => builder.call(id, &"tool_search".into(), &item["arguments"]),
        "tool_search_output" => {
            let names: Vec<_> = items(&item["tools"]).iter().map(|tool| text(&tool["name"])).collect();
            builder.result(id, &names.join("\n"), false);
        }
        "web_search_call" => {
            builder.call(&item["id"], &"web_search".into(), &item["action"]);
            builder.result(&item["id"], text(&item["status"]), false);
        }
        "function_call_output" | "custom_tool_call_output" => {
            let written = text_of(&item["output"]);
            // Some releases put a command's output into JSON, with its exit code.
            let wrapped =
                written.starts_with("{\"output\":").then(|| crate::json::parse::<Value>(&written).ok()).flatten();
            let output = wrapped.as_ref().filter(|it| it["metadata"].is_object()).and_then(|it| it["output"].as_str());
            builder.result(id, output.unwrap_or(&written), has_failed(&written));
        }
        _ => builder.skip(&format!("item/{kind}"), SKIPPED_ITEMS),
    }
}

fn add_user_item(builder: &mut Builder, item: &Value) {
    let (parts, kinds) =
        (items(&item["content"]), &item["internal_chat_message_metadata_passthrough"]["content_item_kinds"]);
    let last = builder.branches.get(builder.branches.tip()).map(|item| &item.message);
    let is_within_turn = last.is_some_and(|last| last.has_calls() || last.kind() == Kind::Prompt);
    let (mut typed, mut has_image) = (Vec::new(), false);
    for (at, part) in parts.iter().enumerate() {
        let said = text(&part["text"]);
        let is_injected = match kinds[at].as_str().filter(|_| !said.contains("image")) {
            Some(kind) => !kind.starts_with("user.text"),
            None => looks_injected(said.trim(), is_within_turn),
        };
        if is_injected && builder.info.folder.is_none() {
            let folder = ["<cwd>", "working directory: "].iter().find_map(|label| said.split_once(label));
            let folder = folder.filter(|_| said.starts_with("<environment_context>"));
            builder.in_folder(&folder.and_then(|(_, rest)| rest.split(['<', '\n']).next()).into());
        }
        has_image |= part["type"] == "input_image";
        typed.extend(Some(said).filter(|said| !is_injected && !said.is_empty()));
    }
    typed.extend(item["content"].as_str());
    if has_image || !typed.is_empty() {
        add_prompt(builder, "item", &typed.join("\n"));
    }
}

/// If the user has typed what looks injected, the event that follows says so.
fn looks_injected(said: &str, is_within_turn: bool) -> bool {
    (INJECTED.split_whitespace().any(|start| said.starts_with(start)) && said.ends_with('>'))
        || said.starts_with("# AGENTS.md instructions")
        || (is_within_turn && said.starts_with("Warning: "))
}

/// Adds a prompt from an item or an event, unless it has just come from the other `source`.
fn add_prompt(builder: &mut Builder, source: &str, prompt: &str) {
    let typed = request(prompt);
    let hash = xxh3_64(String::from_iter(typed.split_whitespace()).as_bytes()) as u32;
    if builder.info.unpaired_prompt.take().is_none_or(|other| other.0 == source || other.1 != hash) {
        builder.prompt(typed, None);
        builder.info.unpaired_prompt = Some((source.into(), hash));
    }
}

/// Each event has one of two names, depending on Codex's release.
fn add_event(builder: &mut Builder, event: &Value) {
    match text(&event["type"]) {
        "user_message" => add_prompt(builder, "event", text(&event["message"])),
        "UserMessage" => {
            let texts: Vec<_> = items(&event["content"]).iter().filter_map(|part| part["text"].as_str()).collect();
            add_prompt(builder, "event", &texts.join("\n"));
        }
        "patch_apply_end" | "FileChange" => add_patch(builder, event),
        "token_count" => {
            let (last, total) = (&event["info"]["last_token_usage"], &event["info"]["total_token_usage"]);
            builder.usage(&total["total_tokens"].to_string(), &[&last["input_tokens"]], &[&last["output_tokens"]]);
        }
        "thread_name_updated" => set_text(&mut builder.info.title, &event["thread_name"]),
        "thread_rolled_back" => builder.withdraw_turns(event["num_turns"].as_u64().unwrap_or(0) as usize),
        kind => builder.skip(kind, SKIPPED_EVENTS),
    }
}

fn add_patch(builder: &mut Builder, event: &Value) {
    let id = event.get("call_id").unwrap_or(&event["id"]);
    let has_succeeded = event["success"] == true || event["status"] == "completed";
    // A patch that a script applies has no call of its own.
    if builder.latest_call(id).is_none() {
        builder.call(id, &"apply_patch".into(), &json!({ "changes": event["changes"] }));
        builder.result(id, text(&event[if has_succeeded { "stdout" } else { "stderr" }]), !has_succeeded);
    }
    for (path, change) in event["changes"].as_object().filter(|_| has_succeeded).into_iter().flatten() {
        let (content, moved_to) = (accounts::file(&change["content"]), change["move_path"].as_str());
        match text(&change["type"]) {
            "add" => builder.edited(id, path, &State::Absent, &content),
            "delete" => builder.edited(id, path, &content, &State::Absent),
            _ => {
                moved_to.inspect(|new_path| builder.moved(id, path, new_path));
                let diff = text(&change["unified_diff"]);
                let diff = diff.rsplit_once("\n\nMoved to: ").map_or(diff, |(diff, _)| diff);
                builder.patched(id, moved_to.unwrap_or(path), Hunk::parse(diff));
            }
        }
    }
}

/// Strips the context that an editor puts first, under headings. A prompt with no text still counts as a turn.
fn request(prompt: &str) -> &str {
    let after = |heading| prompt.split_once(heading).filter(|_| prompt.trim_start().starts_with(['#', '<']));
    let split = after("\n## My request for Codex:").or(after("\n## My request:"));
    let typed = split.map_or(prompt, |(_, request)| request);
    if typed.trim().is_empty() { "[image]" } else { typed }
}

/// Codex records no status, so a failure is detected from the start of the output.
fn has_failed(output: &str) -> bool {
    const FAILURES: [&str; 5] =
        ["apply_patch verification failed", "patch rejected", "exec command rejected", "aborted", "unsupported"];
    let mut header = output.lines().take(5).take_while(|line| *line != "Output:");
    let code =
        header.find_map(|line| line.strip_prefix("Exit code: ").or(line.strip_prefix("Process exited with code ")));
    let wrapped = output.rsplit_once(r#""metadata":{"exit_code":"#).filter(|_| output.starts_with('{'));
    code.or(wrapped.map(|(_, code)| code)).is_some_and(|code| !code.starts_with('0'))
        || FAILURES.iter().any(|failure| output.starts_with(failure))
}
