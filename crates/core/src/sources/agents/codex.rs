//! Codex: `sessions/<year>/<month>/<day>/rollout-<time>-<thread>.jsonl`. Prompts come from the events that the user
//! saw, since what the model saw is full of injected text; the rest comes from what the model saw.

use std::path::Path;

use serde_json::{Value, json};

use super::builder::{Builder, items, set_text};
use super::{Agent, Home, Reader, in_home, jsonl, variable};
use crate::chat::text_of;
use crate::sources::{SourceFile, file_name};

/// The most files through which a thread is followed back.
const BASES: usize = 32;

pub static AGENT: Agent = Agent {
    name: "codex",
    title: "Codex",
    adapter: "codex",
    home: || variable("CODEX_HOME").or_else(|| in_home(".codex")),
    folders: &["sessions", "archived_sessions"],
    depth: 7,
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
        let mut chat = jsonl::grow(&file, |chat, record| add(chat, &record, home, BASES))?;
        if let Some(home) = home {
            let _ = jsonl::each(&home.join("session_index.jsonl"), 0..u64::MAX, |named| {
                if named["id"].as_str() == chat.facts.session.as_deref() {
                    set_text(&mut chat.facts.title, &named["thread_name"]);
                }
            });
        }
        Ok(chat)
    }
}

fn add(chat: &mut Builder, record: &Value, home: Option<&Path>, bases: usize) {
    let payload = &record["payload"];
    chat.at(&record["timestamp"]);
    chat.in_subagent = chat.facts.is_subagent;
    match record["type"].as_str().unwrap_or_default() {
        "session_meta" => {
            // A fork goes on to repeat its parent's.
            if chat.facts.session.is_none() {
                begin(chat, payload);
            }
            if let Some(home) = home.filter(|_| bases > 0 && !chat.facts.is_subagent) {
                add_base(chat, &payload["history_base"], home, bases - 1);
            }
        }
        "turn_context" => {
            chat.in_folder(&payload["cwd"]);
            set_text(&mut chat.facts.model, &payload["model"]);
        }
        "response_item" => add_item(chat, payload),
        "event_msg" if payload["type"] == "item_completed" => add_event(chat, &payload["item"]),
        "event_msg" => add_event(chat, payload),
        "compacted" => chat.compacted(&text_of(&payload["message"])),
        _ => {}
    }
}

fn begin(chat: &mut Builder, meta: &Value) {
    let subagent = &meta["source"]["subagent"];
    chat.facts.is_subagent = !subagent.is_null();
    set_text(&mut chat.facts.session, &meta["id"]);
    if chat.facts.is_subagent {
        let parents = [&meta["session_id"], &meta["parent_thread_id"], &subagent["thread_spawn"]["parent_thread_id"]];
        let parent = parents.into_iter().find(|id| id.is_string() && **id != meta["id"]);
        set_text(&mut chat.facts.session, parent.unwrap_or(&Value::Null));
    }
    chat.in_folder(&meta["cwd"]);
    set_text(&mut chat.facts.branch, &meta["git"]["branch"]);
}

/// A thread that was forked or reverted begins with the start of another file.
fn add_base(chat: &mut Builder, base: &Value, home: &Path, bases: usize) {
    let Some((id, end)) = base["thread_id"].as_str().zip(base["end_byte_offset"].as_u64()) else { return };
    let mut files = Home { agent: &AGENT, path: home.into() }.files().into_iter();
    if let Some(file) = files.find(|file| file_name(&file.path).contains(&format!("{id}.jsonl"))) {
        // Only its first record may lead further back.
        let mut bases = bases;
        let _ = jsonl::each(&file.path, 0..end, |record| add(chat, &record, Some(home), std::mem::take(&mut bases)));
    }
}

fn add_item(chat: &mut Builder, item: &Value) {
    let id = &item["call_id"];
    match item["type"].as_str().unwrap_or_default() {
        "message" if item["role"] == "assistant" => chat.reply(&text_of(&item["content"])),
        "reasoning" => [&item["summary"], &item["content"]].iter().for_each(|part| chat.reasoning(&text_of(part))),
        "function_call" => chat.call(id, &item["name"], &item["arguments"]),
        "custom_tool_call" => chat.call(id, &item["name"], &json!({ "input": item["input"] })),
        "local_shell_call" => chat.call(id, &"shell".into(), &item["action"]),
        "web_search_call" => {
            chat.call(&item["id"], &"web_search".into(), &item["action"]);
            chat.result(&item["id"], &text_of(&item["status"]), false);
        }
        "function_call_output" | "custom_tool_call_output" => {
            let output = text_of(&item["output"]);
            chat.result(id, &output, has_failed(&output));
        }
        _ => {}
    }
}

/// Releases name each event in one of two ways.
fn add_event(chat: &mut Builder, event: &Value) {
    match event["type"].as_str().unwrap_or_default() {
        "user_message" => chat.prompt(request(&text_of(&event["message"]))),
        "UserMessage" => {
            let texts: Vec<_> = items(&event["content"]).iter().filter_map(|part| part["text"].as_str()).collect();
            chat.prompt(request(&texts.join("\n")));
        }
        // A patch that a script applies has no call of its own.
        "patch_apply_end" | "FileChange" => {
            let id = event.get("call_id").unwrap_or(&event["id"]);
            chat.call(id, &"apply_patch".into(), &json!({ "changes": event["changes"] }));
            let has_succeeded = event["success"] == true || event["status"] == "completed";
            chat.result(id, &text_of(&event[if has_succeeded { "stdout" } else { "stderr" }]), !has_succeeded);
        }
        "token_count" => {
            let (last, total) = (&event["info"]["last_token_usage"], &event["info"]["total_token_usage"]);
            chat.usage(&total["total_tokens"].to_string(), &[&last["input_tokens"]], &[&last["output_tokens"]]);
        }
        "thread_name_updated" => set_text(&mut chat.facts.title, &event["thread_name"]),
        "thread_rolled_back" => chat.withdraw_turns(event["num_turns"].as_u64().unwrap_or(0) as usize),
        _ => {}
    }
}

/// An editor's extension lists the open files before what was typed. A prompt with no text still counts as a turn.
fn request(prompt: &str) -> &str {
    let typed = prompt.split_once("## My request for Codex:").map_or(prompt, |(_, request)| request);
    if typed.trim().is_empty() { "[image]" } else { typed }
}

/// Codex records no status, but says so at the start of the output.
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
