//! The prompts that a chat's files can be rewound to.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::{Bounds, Conflicts, Report, RewindOptions};
use crate::chat::{Chat, TurnId};
use crate::code::edits::{Changes, Edit};
use crate::mask::Removed;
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
    /// How many of those would stop a rewind.
    pub conflicts: usize,
}

impl Changes {
    /// The prompts that are not archived, the latest first.
    pub fn rewind_points(&self, chat: &Chat, options: &RewindOptions) -> Vec<Point> {
        let (bounds, removed) = (Bounds::new(chat, &self.record, options), Removed::of(chat));
        // By file: its edits since the prompt, latest first, and whether they stop a rewind.
        let mut since = HashMap::<&str, (Vec<&Edit>, bool)>::new();
        let (mut edits, mut files): (Vec<_>, Vec<&str>) = (self.active_edits().collect(), Vec::new());
        let points = self.prompts.iter().rev().filter_map(|prompt| {
            let mut touched = HashSet::new();
            while let Some(edit) = edits.pop_if(|edit| edit.turn >= prompt.turn) {
                if since.contains_key(edit.path.as_str()) {
                    files.retain(|path| *path != edit.path);
                }
                files.push(&edit.path);
                since.entry(&edit.path).or_default().0.push(edit);
                touched.insert(edit.path.as_str());
            }
            for (name, (edits, stops)) in since.iter_mut().filter(|(name, _)| touched.contains(*name)) {
                let (edits, mut report) = (Vec::from_iter(edits.iter().rev().copied()), Report::default());
                super::plan(name, &edits, &self.record, (&bounds, &removed), Conflicts::Stop, &mut report);
                *stops = !report.left.is_empty();
            }
            Some(Point {
                message_index: prompt.message_index.filter(|_| prompt.message.is_said())?,
                prompt: text::headline(&prompt.message.text(), PROMPT_CHARS),
                files: files.iter().rev().take(NAMED_FILES).map(|&path| path.into()).collect(),
                file_count: files.len(),
                conflicts: since.values().filter(|(_, stops)| *stops).count(),
            })
        });
        points.collect()
    }

    /// The turn of message number `index` (from 1), in a chat of `count` messages.
    pub(crate) fn turn_at(&self, index: usize, count: usize) -> Result<TurnId> {
        if !(1..=count).contains(&index) {
            return Err(Error::Refused(format!("the chat has no message {index}: it has {count}")));
        }
        let prompt = self.prompts.iter().rfind(|prompt| prompt.message_index.is_some_and(|at| at <= index));
        prompt.map(|prompt| prompt.turn).ok_or_else(|| Error::Refused(format!("no prompt leads to message {index}")))
    }
}
