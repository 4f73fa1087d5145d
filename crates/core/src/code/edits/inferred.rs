//! Infers edits from tool calls and their results. Unlike a recorded edit, an inferred one seldom has the whole file.

use super::{Content, Doubt, Edit, Record, State};
use crate::chat::tools::{Change, FileEdit, Replacement};
use crate::chat::{Action, Call, Chat, Exchange, Message, TurnId};
use crate::code::project::{self, Paths};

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
/// With these words, Claude Code and Gemini CLI say that the file that they wrote is new.
const CREATIONS: [&str; 2] = ["File created successfully", "Successfully created"];
/// What the host's tool takes for the start or the end of the file, in place of a text to replace.
const ANCHORS: [&str; 5] = ["", "^", "$", "<<START>>", "<<END>>"];

/// The inferred edits of a call, if it has succeeded. The files' contents are added to `record`.
pub fn edits(chat: &Chat, turn: TurnId, exchange: &Exchange, record: &mut Record) -> Vec<Edit> {
    let Exchange { call, reply: (_, reply), result: Some((_, result)) } = exchange else { return Vec::new() };
    let changes = of_call(call, result);
    if changes.is_empty() {
        return Vec::new();
    }
    // An agent can change its directory between calls.
    let folder = project::joined(reply.details()["_meta"]["cwd"].as_str().unwrap_or(""), &call.folder());
    // A patch fails unless the file has its lines, so its hunks count as known. Their line numbers are not.
    let is_patch = call.only_patches();
    let edit = |(path, before, after, is_part): (String, State, State, bool)| {
        let path = project::joined(&folder, &path);
        // A chat that has been redacted must not put its labels into the file.
        let is_masked = before.content().is_some_and(crate::mask::has_label);
        let (before, after) = (record.keep(if is_masked { &State::Unknown } else { &before }), record.keep(&after));
        let at_ms = result.said_at().map(|time| time.saturating_mul(1000));
        let (line, doubt) = ((is_patch && is_part).then_some(0), (!is_patch).then_some(Doubt::Inferred));
        Edit { path: Paths::of(chat).in_project(&path), turn, at_ms, before, after, is_part, line, call: None, doubt }
    };
    changes.into_iter().map(edit).collect()
}

/// Marks each of the `call`'s edits that added a file, if that tool would also have replaced one.
pub fn doubt_creations(edits: &mut [Edit], call: &Call) {
    let mut creations = edits.iter_mut().filter(|edit| edit.before == Content::Absent).peekable();
    if creations.peek().is_some() && call.action().is_some_and(Action::patches) && !call.file_edits().is_empty() {
        creations.for_each(|edit| edit.doubt = edit.doubt.or(Some(Doubt::WasNew)));
    }
}

/// For each edit of a call: the path, the states before and after, and whether the states are only parts of the file.
fn of_call(call: &Call, result: &Message) -> Vec<(String, State, State, bool)> {
    let asked = if call.action() == Some(Action::Memory) { Vec::new() } else { call.file_edits() };
    if asked.is_empty() {
        return Vec::new();
    }
    let text = result.text();
    let says = |words: &[&str]| text.trim_start().lines().take(1).any(|line| words.iter().any(|it| line.contains(it)));
    if result.details()["tools"]["is_error"].as_bool().unwrap_or_else(|| !says(&SUCCESSES)) {
        return Vec::new();
    }
    let is_new = says(&CREATIONS) || call.action().is_some_and(Action::never_overwrites);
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
                let before = if ANCHORS.contains(&old.as_str()) { State::Unknown } else { State::of(old) };
                (path.clone(), before, State::of(new), true)
            })),
        }
    }
    edits
}
