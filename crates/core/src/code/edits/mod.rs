//! What a chat's tools did to files. Edits are recorded as they happen; for turns with no record they are inferred from
//! the tool calls.

mod capture;
mod content;
pub(crate) mod diff;
mod inferred;
mod record;

use std::collections::HashSet;

pub(crate) use capture::replace_once;
pub use capture::{Observed, ReportedDiff, Witnessed};
pub(crate) use content::{Content, Held, MAX_FILE_BYTES, State, real_path};
pub(crate) use record::{Record, Rewind, RewoundFile};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::chat::fields::MERGED_UNTIL;
use crate::chat::{Action, Conversation, Message, TurnId};

/// One change to one file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// From the project's root, or absolute if it is outside.
    pub path: String,
    /// The prompt that led to it.
    pub turn: TurnId,
    /// When, in Unix milliseconds, if that is known.
    pub at_ms: Option<i64>,
    /// What was there.
    pub before: Content,
    /// What it left.
    pub after: Content,
    /// Whether those are only the text that was replaced and its replacement, and not the whole file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_part: bool,
}

impl Edit {
    /// The name by which a rewind says that it took this edit back.
    pub fn key(&self) -> String {
        let json = serde_json::to_vec(&(&self.path, self.turn, self.at_ms, &self.before, &self.after));
        format!("{:016x}", xxh3_64(&json.unwrap_or_default()))
    }
}

/// A prompt, by which edits are listed.
#[derive(Debug)]
pub struct Prompt {
    /// Its name in an [`Edit`].
    pub turn: TurnId,
    /// Its number (from 1) in the chat's messages; none if it is archived.
    pub message_index: Option<usize>,
    /// The prompt.
    pub message: Message,
}

/// All that one chat has done to files.
#[derive(Debug)]
pub struct Changes {
    /// In order, with those that have been rewound.
    pub edits: Vec<Edit>,
    /// In order.
    pub prompts: Vec<Prompt>,
    /// It has the contents of all these edits.
    pub record: Record,
    /// The last turn that ran a shell command, whose changes nobody saw.
    pub last_command: Option<TurnId>,
}

impl Changes {
    /// Joins what was recorded with what the tool calls of the other turns imply.
    pub(crate) fn new(conversation: &Conversation, mut record: Record) -> Self {
        let (mut prompts, mut edits, mut last_command) = (Vec::new(), Vec::new(), record.list.last_command);
        let recorded: HashSet<TurnId> = record.list.edits.iter().map(|edit| edit.turn).collect();
        // What was done in the turns of a merge stays with their sources, which know in which folder it was done.
        let merged_until = conversation.chat.get(MERGED_UNTIL);
        for turn in conversation.turns() {
            prompts.extend(turn.prompt.map(|(position, message)| Prompt {
                turn: turn.id,
                message_index: conversation.message_index(position),
                message: message.clone(),
            }));
            let exchanges = turn.exchanges();
            if exchanges.iter().any(|exchange| exchange.call.action().is_some_and(Action::runs_command)) {
                last_command = last_command.max(Some(turn.id));
            }
            if !recorded.contains(&turn.id) && merged_until.is_none_or(|last| turn.id.cycle > last) {
                edits.extend(inferred::edits(&conversation.chat, turn.id, &exchanges, &mut record));
            }
        }
        edits.extend(record.list.edits.iter().cloned());
        edits.sort_by_key(|edit| edit.turn);
        Self { edits, prompts, record, last_command }
    }

    /// The edits that no rewind has taken back.
    pub(crate) fn standing(&self) -> impl Iterator<Item = &Edit> {
        let taken_back: HashSet<&String> = self.record.list.taken_back().collect();
        self.edits.iter().filter(move |edit| taken_back.is_empty() || !taken_back.contains(&edit.key()))
    }

    /// The prompt that led to what happened in `turn`.
    pub(crate) fn prompt_of(&self, turn: TurnId) -> Option<&Prompt> {
        self.prompts[..self.prompts.partition_point(|prompt| prompt.turn <= turn)].last()
    }
}

/// The edits of each file, in the order in which the files were first edited.
pub(crate) fn by_file<'a>(edits: impl IntoIterator<Item = &'a Edit>) -> Vec<(&'a str, Vec<&'a Edit>)> {
    let (mut files, mut places) = (Vec::new(), std::collections::HashMap::new());
    for edit in edits {
        let place = *places.entry(edit.path.as_str()).or_insert(files.len());
        if place == files.len() {
            files.push((edit.path.as_str(), Vec::new()));
        }
        files[place].1.push(edit);
    }
    files
}

/// One file's edits, with each run between which nobody else changed the file joined into one.
pub(crate) fn joined(edits: &[&Edit]) -> Vec<Edit> {
    let follows = |a: &&Edit, b: &&Edit| {
        !a.is_part && !b.is_part && a.after.is_same(&b.before) && !a.after.differs_in_mode(&b.before)
    };
    edits.chunk_by(follows).map(|run| Edit { after: run[run.len() - 1].after.clone(), ..run[0].clone() }).collect()
}
