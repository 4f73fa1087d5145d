//! The prompts that a chat's files can be rewound to.

use serde::Serialize;

use crate::chat::TurnId;
use crate::code::edits::Changes;
use crate::{Error, Result, text};

const PROMPT_CHARS: usize = 200;
/// A row has no room for more names.
const NAMED_FILES: usize = 8;

/// A prompt, and what has changed since it was sent.
#[derive(Debug, Serialize)]
pub struct Point {
    /// The prompt's number (from 1) in the chat's messages.
    pub message_index: usize,
    /// The start of the prompt, on one line.
    pub prompt: String,
    /// The first few files changed since the prompt, starting with those of its own turn.
    pub files: Vec<String>,
    /// How many files have changed in all.
    pub file_count: usize,
}

impl Changes {
    /// The prompts that are not archived, the latest first.
    pub fn rewind_points(&self) -> Vec<Point> {
        let (mut edits, mut files): (Vec<_>, Vec<&str>) = (self.active_edits().collect(), Vec::new());
        let points = self.prompts.iter().rev().filter_map(|prompt| {
            while let Some(edit) = edits.pop_if(|edit| edit.turn >= prompt.turn) {
                files.retain(|path| *path != edit.path);
                files.push(&edit.path);
            }
            Some(Point {
                message_index: prompt.message_index.filter(|_| prompt.message.is_said())?,
                prompt: text::headline(&prompt.message.text(), PROMPT_CHARS),
                files: files.iter().rev().take(NAMED_FILES).map(|&path| path.into()).collect(),
                file_count: files.len(),
            })
        });
        points.collect()
    }

    /// The turn of message number `index` (from 1), in a chat of `count` messages.
    pub(super) fn turn_at(&self, index: usize, count: usize) -> Result<TurnId> {
        if !(1..=count).contains(&index) {
            return Err(Error::Refused(format!("the chat has no message {index}: it has {count}")));
        }
        let prompt = self.prompts.iter().rfind(|prompt| prompt.message_index.is_some_and(|at| at <= index));
        prompt.map(|prompt| prompt.turn).ok_or_else(|| Error::Refused(format!("no prompt leads to message {index}")))
    }
}
