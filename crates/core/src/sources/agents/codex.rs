//! Codex: `sessions/<year>/<month>/<day>/rollout-<time>-<thread>.jsonl`. Prompts come from the events that the user
//! saw, since what the model saw is full of injected text; the rest comes from what the model saw.

use std::path::Path;

use serde_json::{Value, json};

use super::log::{Log, items, note};
use super::{lines, session_files};
use crate::agent::Agent;
use crate::chat::message::text_of;
use crate::export::bundle::Bundle;
use crate::sources::{Found, Reader, file_name};

/// The most files through which a thread is followed back.
const BASES: usize = 32;

pub(super) struct Codex;

impl Reader for Codex {
    fn claims(&self, file: &Found) -> bool {
        file.records().iter().any(|record| record["type"].is_string() && record["payload"].is_object())
    }

    fn read(&self, file: Found) -> Result<Bundle, String> {
        let sessions = file.path.ancestors().find(|folder| file_name(folder).ends_with("sessions"));
        let home = sessions.and_then(Path::parent);
        let mut log = lines::grow(&file, |log, record| add(log, &record, home, BASES))?;
        if let Some(home) = home {
            let _ = lines::each(&home.join("session_index.jsonl"), 0..u64::MAX, |named| {
                if named["id"].as_str() == log.facts.session.as_deref() {
                    note(&mut log.facts.title, &named["thread_name"]);
                }
            });
        }
        log.finish(Agent::Codex, file.time)
    }
}

fn add(log: &mut Log, record: &Value, home: Option<&Path>, bases: usize) {
    let payload = &record["payload"];
    log.at(&record["timestamp"]);
    log.in_subagent = log.facts.is_subagent;
    match record["type"].as_str().unwrap_or_default() {
        "session_meta" => {
            // A fork goes on to repeat its parent's.
            if log.facts.session.is_none() {
                begin(log, payload);
            }
            if let Some(home) = home.filter(|_| bases > 0 && !log.facts.is_subagent) {
                add_base(log, &payload["history_base"], home, bases - 1);
            }
        }
        "turn_context" => {
            log.in_folder(&payload["cwd"]);
            note(&mut log.facts.model, &payload["model"]);
        }
        "response_item" => add_item(log, payload),
        "event_msg" if payload["type"] == "item_completed" => add_event(log, &payload["item"]),
        "event_msg" => add_event(log, payload),
        "compacted" => log.compacted(&text_of(&payload["message"])),
        _ => {}
    }
}

fn begin(log: &mut Log, meta: &Value) {
    let subagent = &meta["source"]["subagent"];
    log.facts.is_subagent = !subagent.is_null();
    note(&mut log.facts.session, &meta["id"]);
    if log.facts.is_subagent {
        let parents = [&meta["session_id"], &meta["parent_thread_id"], &subagent["thread_spawn"]["parent_thread_id"]];
        let parent = parents.into_iter().find(|id| id.is_string() && **id != meta["id"]);
        note(&mut log.facts.session, parent.unwrap_or(&Value::Null));
    }
    log.in_folder(&meta["cwd"]);
    note(&mut log.facts.branch, &meta["git"]["branch"]);
}

/// A thread that was forked or reverted begins with the start of another file.
fn add_base(log: &mut Log, base: &Value, home: &Path, bases: usize) {
    let Some((id, end)) = base["thread_id"].as_str().zip(base["end_byte_offset"].as_u64()) else { return };
    let folders = ["sessions", "archived_sessions"].map(|folder| home.join(folder));
    let mut files = folders.iter().flat_map(|folder| session_files(folder, Some(Agent::Codex)));
    if let Some(file) = files.find(|file| file_name(&file.path).contains(&format!("{id}.jsonl"))) {
        // Only its first record may lead further back.
        let mut bases = bases;
        let _ = lines::each(&file.path, 0..end, |record| add(log, &record, Some(home), std::mem::take(&mut bases)));
    }
}

fn add_item(log: &mut Log, item: &Value) {
    let id = &item["call_id"];
    match item["type"].as_str().unwrap_or_default() {
        "message" if item["role"] == "assistant" => log.reply(&text_of(&item["content"])),
        "reasoning" => [&item["summary"], &item["content"]].iter().for_each(|part| log.reasoning(&text_of(part))),
        "function_call" => log.call(id, &item["name"], &item["arguments"]),
        "custom_tool_call" => log.call(id, &item["name"], &json!({ "input": item["input"] })),
        "local_shell_call" => log.call(id, &"shell".into(), &item["action"]),
        "web_search_call" => {
            log.call(&item["id"], &"web_search".into(), &item["action"]);
            log.result(&item["id"], &text_of(&item["status"]), false);
        }
        "function_call_output" | "custom_tool_call_output" => {
            let output = text_of(&item["output"]);
            log.result(id, &output, has_failed(&output));
        }
        _ => {}
    }
}

/// Releases name each event in one of two ways.
fn add_event(log: &mut Log, event: &Value) {
    match event["type"].as_str().unwrap_or_default() {
        "user_message" => log.prompt(request(&text_of(&event["message"]))),
        "UserMessage" => {
            let texts: Vec<_> = items(&event["content"]).iter().filter_map(|part| part["text"].as_str()).collect();
            log.prompt(request(&texts.join("\n")));
        }
        // A patch that a script applies has no call of its own.
        "patch_apply_end" | "FileChange" => {
            let id = event.get("call_id").unwrap_or(&event["id"]);
            log.call(id, &"apply_patch".into(), &json!({ "changes": event["changes"] }));
            let has_succeeded = event["success"] == true || event["status"] == "completed";
            log.result(id, &text_of(&event[if has_succeeded { "stdout" } else { "stderr" }]), !has_succeeded);
        }
        "token_count" => {
            let (last, total) = (&event["info"]["last_token_usage"], &event["info"]["total_token_usage"]);
            log.usage(&total["total_tokens"].to_string(), &[&last["input_tokens"]], &[&last["output_tokens"]]);
        }
        "thread_name_updated" => note(&mut log.facts.title, &event["thread_name"]),
        "thread_rolled_back" => log.withdraw_turns(event["num_turns"].as_u64().unwrap_or(0) as usize),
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
