//! What a file becomes without some edits, with everything else that has happened to it kept. No file is touched here.

use memchr::memmem;

use super::Obstacle;
use crate::code::edits::diff::with_line_ends_of;
use crate::code::edits::{Edit, MAX_FILE_BYTES, Record, State, replace_once};

/// `found` without `edits`, which are in the order in which they were made. It is all of them or none.
pub fn all(found: &State, edits: &[Edit], record: &Record) -> Result<State, Obstacle> {
    edits.iter().rev().try_fold(found.clone(), |state, edit| {
        let (before, after) = (record.state(&edit.before), record.state(&edit.after));
        if edit.is_part { part(&state, &before, &after) } else { one(&state, &before, &after) }
    })
}

/// `found` without the change from `before` to `after`.
pub fn one(found: &State, before: &State, after: &State) -> Result<State, Obstacle> {
    if found.is_same(before) || before.is_same(after) {
        return Ok(found.clone());
    }
    // A file that was deleted and made again has lost its mode.
    let mode = if before.differs_in_mode(after) && found.mode() == after.mode() { before } else { found }.mode();
    match (found, before, after) {
        (_, State::Unknown, _) | (_, _, State::Unknown) => Err(Obstacle::NotKept),
        (State::File { content, .. }, State::File { content: before, .. }, State::File { content: after, .. }) => {
            if content == after {
                return file(before.clone(), mode);
            }
            // The user, or git, may have converted the line ends since.
            let converts = with_line_ends_of(content, after) != *after;
            let [before, after] =
                [before, after].map(|it| if converts { with_line_ends_of(content, it) } else { it.into() });
            file(diffy::merge_bytes(&after, content, &before).map_err(|_| Obstacle::Conflict)?, mode)
        }
        _ if found.is_same(after) => Ok(before.clone()),
        (State::Absent, ..) => Err(Obstacle::Removed),
        (State::File { .. }, State::Absent, _) => Err(Obstacle::ChangedSinceCreated),
        _ => Err(Obstacle::Replaced),
    }
}

/// With no more than the two texts to go by, the new one has to be in the file exactly once.
fn part(found: &State, old: &State, new: &State) -> Result<State, Obstacle> {
    let (old, new) = old.content().zip(new.content()).ok_or(Obstacle::NotKept)?;
    match found {
        State::File { content, mode } => {
            let has = |text: &[u8], part: &[u8]| memmem::find(text, &with_line_ends_of(text, part)).is_some();
            match replace_once(content, new, old) {
                // The edit took lines out, and they are back already.
                Some(_) if has(old, new) && has(content, old) => Ok(found.clone()),
                Some(_) if is_within_word(content, new) => Err(Obstacle::Conflict),
                Some(content) => file(content, *mode),
                None if new.is_empty() => Err(Obstacle::NotKept),
                None => Err(if has(content, new) { Obstacle::Ambiguous } else { Obstacle::Conflict }),
            }
        }
        State::Absent => Err(Obstacle::Removed),
        _ => Err(Obstacle::Replaced),
    }
}

/// Whether `part` starts or ends in the middle of a word of `text`, as `timeout = 60` does in `read_timeout = 600`.
fn is_within_word(text: &[u8], part: &[u8]) -> bool {
    let part = with_line_ends_of(text, part);
    let is_in_word = |at: usize| text.get(at).is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let splits_word = |at: usize| at > 0 && is_in_word(at - 1) && is_in_word(at);
    memmem::find(text, &part).is_some_and(|at| splits_word(at) || splits_word(at + part.len()))
}

/// A larger file could not be kept, and so its rewind could not be undone.
fn file(content: Vec<u8>, mode: Option<u32>) -> Result<State, Obstacle> {
    if content.len() > MAX_FILE_BYTES { Err(Obstacle::Unreadable) } else { Ok(State::File { content, mode }) }
}
