//! Codex: `sessions/<year>/<month>/<day>/rollout-<time>-<thread>.jsonl`. Prompts come from the events that the user
//! saw, since what the model saw is full of injected text; the rest comes from what the model saw.

use std::path::Path;

use serde_json::{Value, json};

use super::builder::{Builder, set_text};
use super::{Agent, Home, Reader, in_home, jsonl, variable};
use crate::chat::text_of;
use crate::json::items;
use crate::sources::{SourceFile, file_name};

/// The most files through which a thread's history is followed back.
const BASES: usize = 32;

pub static AGENT: Agent = Agent {
    name: "codex",
    title: "Codex",
    adapter: "codex",
    home: || variable("CODEX_HOME").or_else(|| in_home(".codex")),
    folders: &["sessions", "archived_sessions"],
    depth: 6,
    watched_depth: 3,
    is_session_file: |path| [".jsonl", ".jsonl.zst"].iter().any(|ending| file_name(path).ends_with(ending)),
    reader: &Codex,
};

struct Codex;

impl Reader for Codex {
    fn claims(&self, file: &SourceFile) -> bool {
        file.records().iter().any(|record| record["type"].is_string() && record["payload"].is_object())
    }

    fn read(&self, file: SourceFile) -> Result<Builder, String> {
        let sessions = file.path.ancestors().find(|folder| file_name(folder).ends_with("sessions"));
        let home = sessions.and_then(Path::parent);
        let mut builder = jsonl::read_appended(&file, |builder, record| add(builder, &record, home, BASES))?;
        if let Some(home) = home {
            let _ = jsonl::each(&home.join("session_index.jsonl"), 0..u64::MAX, |named| {
                if named["id"].as_str() == builder.info.session.as_deref() {
                    set_text(&mut builder.info.title, &named["thread_name"]);
                }
            });
        }
        Ok(builder)
    }
}

fn add(builder: &mut Builder, record: &Value, home: Option<&Path>, bases: usize) {
    let payload = &record["payload"];
    builder.at(&record["timestamp"]);
    builder.in_subagent = builder.info.is_subagent;
    match record["type"].as_str().unwrap_or_default() {
        "session_meta" => {
            // A fork also repeats its parent's metadata, after its own.
            if builder.info.session.is_none() {
                begin(builder, payload);
            }
            if let Some(home) = home.filter(|_| bases > 0 && !builder.info.is_subagent) {
                add_base(builder, &payload["history_base"], home, bases - 1);
            }
        }
        "turn_context" => {
            builder.in_folder(&payload["cwd"]);
            set_text(&mut builder.info.model, &payload["model"]);
        }
        "response_item" => add_item(builder, payload),
        "event_msg" if payload["type"] == "item_completed" => add_event(builder, &payload["item"]),
        "event_msg" => add_event(builder, payload),
        "compacted" => builder.compacted(&text_of(&payload["message"])),
        _ => {}
    }
}

fn begin(builder: &mut Builder, meta: &Value) {
    let subagent = &meta["source"]["subagent"];
    builder.info.is_subagent = !subagent.is_null();
    set_text(&mut builder.info.session, &meta["id"]);
    if builder.info.is_subagent {
        let parents = [&meta["session_id"], &meta["parent_thread_id"], &subagent["thread_spawn"]["parent_thread_id"]];
        let parent = parents.into_iter().find(|id| id.is_string() && **id != meta["id"]);
        set_text(&mut builder.info.session, parent.unwrap_or(&Value::Null));
    }
    builder.in_folder(&meta["cwd"]);
    set_text(&mut builder.info.branch, &meta["git"]["branch"]);
}

/// Adds the start of another file, with which a forked or reverted thread begins.
fn add_base(builder: &mut Builder, base: &Value, home: &Path, bases: usize) {
    let Some((id, end)) = base["thread_id"].as_str().zip(base["end_byte_offset"].as_u64()) else { return };
    let mut files = Home { agent: &AGENT, path: home.into() }.files().into_iter();
    if let Some(file) = files.find(|file| file_name(&file.path).contains(&format!("{id}.jsonl"))) {
        // Only the file's first record may lead further back.
        let mut bases = bases;
        let _ = jsonl::each(&file.path, 0..end, |record| add(builder, &record, Some(home), std::mem::take(&mut bases)));
    }
}

fn add_item(builder: &mut Builder, item: &Value) {
    let id = &item["call_id"];
    match item["type"].as_str().unwrap_or_default() {
        "message" if item["role"] == "assistant" => builder.reply(&text_of(&item["content"])),
        "reasoning" => [&item["summary"], &item["content"]].iter().for_each(|part| builder.reasoning(&text_of(part))),
        "function_call" => builder.call(id, &item["name"], &item["arguments"]),
        "custom_tool_call" => builder.call(id, &item["name"], &json!({ "input": item["input"] })),
        "local_shell_call" => builder.call(id, &"shell".into(), &item["action"]),
        "web_search_call" => {
            builder.call(&item["id"], &"web_search".into(), &item["action"]);
            builder.result(&item["id"], &text_of(&item["status"]), false);
        }
        "function_call_output" | "custom_tool_call_output" => {
            let output = text_of(&item["output"]);
            builder.result(id, &output, has_failed(&output));
        }
        _ => {}
    }
}

/// Each event has one of two names, depending on Codex's release.
fn add_event(builder: &mut Builder, event: &Value) {
    match event["type"].as_str().unwrap_or_default() {
        "user_message" => builder.prompt(request(&text_of(&event["message"]))),
        "UserMessage" => {
            let texts: Vec<_> = items(&event["content"]).iter().filter_map(|part| part["text"].as_str()).collect();
            builder.prompt(request(&texts.join("\n")));
        }
        // A patch that a script applies has no call of its own.
        "patch_apply_end" | "FileChange" => {
            let id = event.get("call_id").unwrap_or(&event["id"]);
            builder.call(id, &"apply_patch".into(), &json!({ "changes": event["changes"] }));
            let has_succeeded = event["success"] == true || event["status"] == "completed";
            builder.result(id, &text_of(&event[if has_succeeded { "stdout" } else { "stderr" }]), !has_succeeded);
        }
        "token_count" => {
            let (last, total) = (&event["info"]["last_token_usage"], &event["info"]["total_token_usage"]);
            builder.usage(&total["total_tokens"].to_string(), &[&last["input_tokens"]], &[&last["output_tokens"]]);
        }
        "thread_name_updated" => set_text(&mut builder.info.title, &event["thread_name"]),
        "thread_rolled_back" => builder.withdraw_turns(event["num_turns"].as_u64().unwrap_or(0) as usize),
        _ => {}
    }
}

/// Strips the list of open files that an editor's extension puts first. A prompt with no text still counts as a turn.
fn request(prompt: &str) -> &str {
    let typed = prompt.split_once("## My request for Codex:").map_or(prompt, |(_, request)| request);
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
