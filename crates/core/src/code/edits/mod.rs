//! What a chat's tools did to files. Edits are recorded as they happen, or from an agent's own account of them; for any
//! other call they are inferred from its arguments.

mod capture;
pub mod commands;
mod content;
mod contents;
pub(crate) mod diff;
mod inferred;
pub(crate) mod lines;
pub(crate) mod net;
pub(crate) mod partial;
mod record;
pub(crate) mod secrets;
mod weave;

use std::collections::{HashMap, HashSet};

pub(crate) use capture::replace_once;
pub use capture::{Observed, Pending, PendingEdits, ReportedDiff};
pub(crate) use content::{Content, MAX_FILE_BYTES, PathState, State, real_path};
pub use partial::Selection;
pub(crate) use record::{Record, Rewind, RewoundFile};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::chat::fields::MERGED_UNTIL;
use crate::chat::{Action, Conversation, Message, TurnId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Edit {
    /// Relative to the project's root, or absolute if the file is outside it.
    pub path: String,
    pub turn: TurnId,
    /// In Unix milliseconds, if known.
    pub at_ms: Option<i64>,
    pub before: Content,
    pub after: Content,
    /// Whether `before` and `after` are only the replaced text and its replacement, and not the whole file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_part: bool,
    /// For a part that is a hunk of a diff: the line, from 1, at which `after` starts; 0 if the diff has no numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// For an agent's own account: the id of the call that it is of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// Why the edit is not known, if it is not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Doubt>,
}

/// What is not known of an edit. Only one with no doubt may change the user's file unasked.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Doubt {
    /// Whether the chat made the change, or somebody else did at the same time.
    Whose,
    /// Whether it happened as the call's arguments say.
    Inferred,
    /// Whether the file that a patch added was new.
    WasNew,
}

impl Edit {
    /// A part that is no hunk has no context to say where it belongs.
    pub fn doubt(&self) -> Option<Doubt> {
        self.doubt.or((self.is_part && self.line.is_none()).then_some(Doubt::Inferred))
    }

    /// The id under which a rewind lists this edit.
    pub fn key(&self) -> String {
        let json = serde_json::to_vec(&(&self.path, self.turn, self.at_ms, &self.before, &self.after));
        format!("{:016x}", xxh3_64(&json.unwrap_or_default()))
    }
}

/// The prompt of a turn, under which the turn's edits are listed.
#[derive(Debug)]
pub(crate) struct Prompt {
    pub turn: TurnId,
    /// The prompt's number (from 1) in the chat's messages; none if it is archived.
    pub message_index: Option<usize>,
    pub message: Message,
}

/// Everything that one chat has done to files.
#[derive(Debug)]
pub struct Changes {
    /// The first turn that is covered.
    pub(crate) first: TurnId,
    /// In order, rewound edits too.
    pub(crate) edits: Vec<Edit>,
    /// By its index among the `edits`, what is left of one that is partly rewound.
    remainders: HashMap<usize, Edit>,
    /// In order.
    pub(crate) prompts: Vec<Prompt>,
    /// Holds the contents of all the `edits`, inferred ones too.
    pub(crate) record: Record,
    /// The last turn that ran a shell command whose changes to files were not recorded.
    pub last_command: Option<TurnId>,
    /// Whether the chat's session has older turns in its parts, whose edits are not among these.
    pub has_parts: bool,
}

impl Changes {
    /// Joins the recorded edits with those inferred for the other calls. What an editor saw of a turn is all of it.
    pub(crate) fn new(conversation: &Conversation, record: Record) -> Self {
        Self::since(TurnId::default(), conversation, record)
    }

    /// Like [`Changes::new`], without the edits of the turns before `first`.
    pub(crate) fn since(first: TurnId, conversation: &Conversation, mut record: Record) -> Self {
        let (mut prompts, mut edits, mut last_command) = (Vec::new(), Vec::new(), record.list.last_command);
        let recent = record.list.edits.iter().filter(|edit| first == TurnId::default() || edit.turn >= first);
        let (given, seen): (Vec<_>, Vec<_>) = recent.cloned().partition(|edit| edit.call.is_some());
        let recorded: HashSet<TurnId> = seen.iter().map(|edit| edit.turn).collect();
        let watched: HashSet<TurnId> = given.iter().filter(|edit| commands::is_mark(edit)).map(|it| it.turn).collect();
        let mut accounts = HashMap::<_, Vec<Edit>>::new();
        given.into_iter().for_each(|edit| accounts.entry(edit.call.clone()).or_default().push(edit));
        // The edits of merged turns stay with the source chats, which know in which folder they were made.
        let merged_until = conversation.chat.get(MERGED_UNTIL);
        for turn in conversation.turns() {
            prompts.extend(turn.prompt.map(|(position, message)| Prompt {
                turn: turn.id,
                message_index: conversation.message_index(position),
                message: message.clone(),
            }));
            let exchanges = if turn.id < first { Vec::new() } else { turn.exchanges() };
            let has_run = exchanges.iter().any(|exchange| exchange.call.action().is_some_and(Action::runs_command));
            if has_run && !watched.contains(&turn.id) {
                last_command = last_command.max(Some(turn.id));
            }
            if !recorded.contains(&turn.id) && merged_until.is_none_or(|last| turn.id.cycle > last) {
                for exchange in &exchanges {
                    let account = accounts.remove(&exchange.call.ids().next().map(String::from));
                    let mut own =
                        account.unwrap_or_else(|| inferred::edits(&conversation.chat, turn.id, exchange, &mut record));
                    inferred::doubt_creations(&mut own, &exchange.call);
                    edits.extend(own);
                }
            }
        }
        edits.extend(seen);
        edits.sort_by_key(|edit| edit.turn);
        let mut changes = Self {
            first,
            edits,
            remainders: HashMap::new(),
            prompts,
            record,
            last_command,
            has_parts: conversation.chat.has_parts(),
        };
        changes.find_remainders();
        changes
    }

    /// The edits that have not been rewound, less any of their hunks that have.
    pub(crate) fn active_edits(&self) -> impl Iterator<Item = &Edit> {
        self.active().map(|(_, left)| left)
    }

    /// Each edit that has not been wholly rewound, and what is left of it.
    pub(crate) fn active(&self) -> impl Iterator<Item = (&Edit, &Edit)> {
        let rewound: HashSet<&String> = self.record.list.rewound().collect();
        let edits = self.edits.iter().enumerate();
        let active = edits.filter(move |(_, edit)| rewound.is_empty() || !rewound.contains(&edit.key()));
        active.map(|(index, edit)| (edit, self.remainders.get(&index).unwrap_or(edit)))
    }

    /// The prompt of `turn`, or the nearest before it.
    pub(crate) fn prompt_of(&self, turn: TurnId) -> Option<&Prompt> {
        self.prompts[..self.prompts.partition_point(|prompt| prompt.turn <= turn)].last()
    }
}

/// The edits of each file, in the order in which the files were first edited.
pub(crate) fn by_file<'a>(edits: impl IntoIterator<Item = &'a Edit>) -> Vec<(&'a str, Vec<&'a Edit>)> {
    grouped(edits, |edit| &edit.path)
}

/// Like [`by_file`], where edits are of one file if they have the same `key`.
pub(crate) fn grouped<'a, Key: std::hash::Hash + Eq>(
    edits: impl IntoIterator<Item = &'a Edit>,
    key: impl Fn(&'a Edit) -> Key,
) -> Vec<(&'a str, Vec<&'a Edit>)> {
    let (mut files, mut places) = (Vec::new(), HashMap::new());
    for edit in edits {
        let place = *places.entry(key(edit)).or_insert(files.len());
        if place == files.len() {
            files.push((edit.path.as_str(), Vec::new()));
        }
        files[place].1.push(edit);
    }
    files
}

/// Joins one file's consecutive edits into one, wherever nobody else changed the file between them.
pub(crate) fn joined(edits: &[&Edit]) -> Vec<Edit> {
    let follows = |a: &&Edit, b: &&Edit| {
        !a.is_part
            && !b.is_part
            && (b.doubt.is_none() || b.doubt == a.doubt)
            && a.doubt != Some(Doubt::Whose)
            && a.after.is_same(&b.before)
            && !a.after.differs_in_mode(&b.before)
    };
    edits.chunk_by(follows).map(|run| Edit { after: run[run.len() - 1].after.clone(), ..run[0].clone() }).collect()
}
