//! Computes a file's state without some edits, keeping every other change. No file is touched here.

use memchr::memmem;

use super::{SkipReason, hunk};
use crate::code::edits::diff::with_line_ends_of;
use crate::code::edits::{Edit, MAX_FILE_BYTES, Record, State, replace_once};

/// `found` without `edits`, which are oldest first. Fails unless every edit can be reversed.
pub fn all(found: &State, edits: &[Edit], record: &Record) -> Result<State, SkipReason> {
    edits.iter().rev().try_fold(found.clone(), |state, edit| {
        let (before, after) = (record.state(&edit.before), record.state(&edit.after));
        match edit.line {
            Some(line) => hunk::reverse(&state, &before, &after, line),
            None if edit.is_part => part(&state, &before, &after),
            None => one(&state, &before, &after),
        }
    })
}

/// `found` without the change from `before` to `after`.
pub fn one(found: &State, before: &State, after: &State) -> Result<State, SkipReason> {
    if found.is_same(before) || before.is_same(after) {
        return Ok(found.clone());
    }
    // Restore the old mode if the edit changed it, as deleting and creating a file again does.
    let mode = if before.differs_in_mode(after) && found.mode() == after.mode() { before } else { found }.mode();
    match (found, before, after) {
        (_, State::Unknown, _) | (_, _, State::Unknown) => Err(SkipReason::NotKept),
        (State::File { content, .. }, State::File { content: before, .. }, State::File { content: after, .. }) => {
            if content == after {
                return file(before.clone(), mode);
            }
            // The user, or git, may have converted the line ends since.
            let converts = with_line_ends_of(content, after) != *after;
            let [before, after] =
                [before, after].map(|it| if converts { with_line_ends_of(content, it) } else { it.into() });
            file(diffy::merge_bytes(&after, content, &before).map_err(|_| SkipReason::Conflict)?, mode)
        }
        _ if found.is_same(after) => Ok(before.clone()),
        (State::Absent, ..) => Err(SkipReason::Removed),
        (State::File { .. }, State::Absent, _) => Err(SkipReason::ChangedSinceCreated),
        _ => Err(SkipReason::Replaced),
    }
}

/// Reverses an edit of which only the replaced and the new text are known. The new text must occur exactly once.
fn part(found: &State, old: &State, new: &State) -> Result<State, SkipReason> {
    let (old, new) = old.content().zip(new.content()).ok_or(SkipReason::NotKept)?;
    match found {
        State::File { content, mode } => {
            let has = |text: &[u8], part: &[u8]| memmem::find(text, &with_line_ends_of(text, part)).is_some();
            match replace_once(content, new, old) {
                // The edit removed lines, and they are back already.
                Some(_) if has(old, new) && has(content, old) => Ok(found.clone()),
                Some(_) if is_within_word(content, new) => Err(SkipReason::Conflict),
                Some(content) => file(content, *mode),
                None if new.is_empty() => Err(SkipReason::NotKept),
                None => Err(if has(content, new) { SkipReason::Ambiguous } else { SkipReason::Conflict }),
            }
        }
        State::Absent => Err(SkipReason::Removed),
        _ => Err(SkipReason::Replaced),
    }
}

/// Whether `part` starts or ends in the middle of a word of `text`, as `timeout = 60` does in `read_timeout = 600`.
fn is_within_word(text: &[u8], part: &[u8]) -> bool {
    let part = with_line_ends_of(text, part);
    let is_in_word = |at: usize| text.get(at).is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let splits_word = |at: usize| at > 0 && is_in_word(at - 1) && is_in_word(at);
    memmem::find(text, &part).is_some_and(|at| splits_word(at) || splits_word(at + part.len()))
}

/// A file's state. Fails if the content is too large to record, since the rewind could then not be undone.
pub(super) fn file(content: Vec<u8>, mode: Option<u32>) -> Result<State, SkipReason> {
    if content.len() > MAX_FILE_BYTES { Err(SkipReason::Unreadable) } else { Ok(State::File { content, mode }) }
}
