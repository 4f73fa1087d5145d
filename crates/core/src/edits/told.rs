//! The edits that a chat's tool calls tell of. They say less than a record does: seldom what else was in the file.

use memchr::memmem;
use serde_json::Value;

use super::{Edit, Record, State, Turn};
use crate::chat::conversation::Conversation;
use crate::chat::file_edits::{Change, FileEdit, Replacement};
use crate::chat::message::{Call, Kind, Message};
use crate::chat::seconds;
use crate::project::Paths;

/// The host marks no result as a failure, so a success is known by these words in its first line.
const SUCCESSES: [&str; 7] = [
    "Edited `",
    "Created file `",
    "Deleted file `",
    "was created successfully",
    "**Insert Edit Into File Tool**: `",
    "File created successfully",
    "has been updated",
];
/// By these, Claude Code and Gemini CLI say that the file that they wrote is new.
const CREATIONS: [&str; 2] = ["File created successfully", "Successfully created"];
/// These tools write a whole file only where there is none.
const CREATING_TOOLS: [&str; 7] =
    ["create_file", "apply_patch", "patch", "shell", "shell_command", "exec_command", "local_shell"];
/// What the host's tool takes for the start or the end of the file, in place of a text to replace.
const PLACES: [&str; 5] = ["", "^", "$", "<<START>>", "<<END>>"];
const MASK: &[u8] = b"[REDACTED";

/// The edits of the calls that succeeded, in the turns that are `wanted`. Their contents go into `record`.
pub fn edits(conversation: &Conversation, wanted: impl Fn(Turn) -> bool, record: &mut Record) -> Vec<Edit> {
    let (paths, mut turn, mut edits) = (Paths::of(&conversation.chat), Turn::default(), Vec::new());
    let mut waiting: Vec<(Call, &Message)> = Vec::new();
    for (_, message) in conversation.messages() {
        turn = turn.next(message);
        match message.kind() {
            Kind::Prompt => waiting.clear(),
            Kind::Reply if wanted(turn) => waiting.extend(message.calls().map(|call| (call, message))),
            Kind::ToolOutput if !waiting.is_empty() => {
                let result = message.details();
                // Ollama's results carry no ids, and answer the calls in order.
                let id = result["tools"]["call_id"].as_str();
                let Some(at) = waiting.iter().position(|(call, _)| id.is_none() || call.has_id(id)) else { continue };
                let (call, asking) = waiting.remove(at);
                let at_ms = seconds(&result["history"]["at"]).map(|time| time.saturating_mul(1000));
                for (path, before, after, is_part) in of_call(&call, message, &result) {
                    // An agent can change its directory between calls.
                    let folder = asking.details()["_meta"]["cwd"].as_str().map(std::path::PathBuf::from);
                    let path = paths.in_project(&folder.unwrap_or_default().join(path).to_string_lossy());
                    // A chat that has been redacted must not put its labels into the file.
                    let is_masked = before.content().is_some_and(|text| memmem::find(text, MASK).is_some());
                    let before = if is_masked { State::Unknown } else { before };
                    let (before, after) = (record.keep(&before), record.keep(&after));
                    edits.push(Edit { path, turn, at_ms, before, after, is_part });
                }
            }
            _ => {}
        }
    }
    edits
}

/// Each path, what was there, what is there now, and whether those are only parts of the file.
fn of_call(call: &Call, result: &Message, details: &Value) -> Vec<(String, State, State, bool)> {
    // The host's `memory` tool has paths of its own, which are no files of the project.
    let asked = if call.name() == "memory" { Vec::new() } else { call.file_edits() };
    if asked.is_empty() {
        return Vec::new();
    }
    let text = result.text();
    let says = |words: &[&str]| text.trim_start().lines().take(1).any(|line| words.iter().any(|it| line.contains(it)));
    if details["tools"]["is_error"].as_bool().unwrap_or_else(|| !says(&SUCCESSES)) {
        return Vec::new();
    }
    let is_new = says(&CREATIONS) || CREATING_TOOLS.contains(&call.name());
    let mut edits = Vec::new();
    for FileEdit { mut path, moved_to, change } in asked {
        if let Some(new_path) = moved_to {
            edits.push((std::mem::replace(&mut path, new_path), State::Unknown, State::Absent, false));
            edits.push((path.clone(), State::Absent, State::Unknown, false));
        }
        match change {
            Change::Written(content) => {
                edits.push((path, if is_new { State::Absent } else { State::Unknown }, State::of(content), false));
            }
            Change::Deleted => edits.push((path, State::Unknown, State::Absent, false)),
            Change::Replaced(parts) => edits.extend(parts.into_iter().map(|Replacement { old, new, .. }| {
                let before = if PLACES.contains(&old.as_str()) { State::Unknown } else { State::of(old) };
                (path.clone(), before, State::of(new), true)
            })),
        }
    }
    edits
}
