//! What a chat's tools did to files. Edits are recorded as they happen; for turns that have no record, the tool calls
//! tell what they can.

mod capture;
mod content;
pub(crate) mod diff;
pub(crate) mod footprint;
pub(crate) mod lines;
mod record;
mod told;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

pub(crate) use capture::replace_once;
pub use capture::{Observed, Replacement};
pub use content::{Content, Held, MAX_FILE_BYTES, State, real_path};
pub use record::{Record, Rewind, RewoundFile};

use crate::chat::conversation::Conversation;
use crate::chat::message::{Kind, Message};

/// The tools that run shell commands, in lower case: the host's, then those of other agents.
const SHELL_TOOLS: [&str; 8] =
    ["run_command", "cmd_runner", "bash", "shell", "shell_command", "exec_command", "local_shell", "run_shell_command"];

/// Names a prompt in a way that survives compaction and inserted messages. Later prompts have greater turns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Turn {
    /// The host's number for the turn.
    pub cycle: i64,
    /// Counts the prompts that share that number, from 1.
    pub prompt: u32,
}

impl Turn {
    /// The turn that `message` belongs to, if the message before it belongs to this one.
    pub fn next(self, message: &Message) -> Self {
        match message.cycle() {
            _ if message.kind() != Kind::Prompt => self,
            Some(cycle) if cycle > self.cycle => Self { cycle, prompt: 1 },
            _ => Self { prompt: self.prompt + 1, ..self },
        }
    }

    /// The turn that the last of these messages belongs to. Compaction may have taken its prompt.
    pub fn last(messages: &[Message]) -> Self {
        let prompted = Some(messages.iter().fold(Self::default(), Self::next)).filter(|turn| turn.prompt > 0);
        prompted.unwrap_or(Self { cycle: messages.iter().filter_map(Message::cycle).max().unwrap_or(0), prompt: 1 })
    }
}

/// One change to one file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// From the project's root, or absolute if it is outside.
    pub path: String,
    /// The prompt that led to it.
    pub turn: Turn,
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
    pub turn: Turn,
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
    pub last_command: Option<Turn>,
}

impl Changes {
    /// Joins what was recorded with what the messages tell.
    pub fn new(conversation: &Conversation, mut record: Record) -> Self {
        let (mut prompts, mut turn, mut last_command) = (Vec::new(), Turn::default(), record.list.last_command);
        for (position, message) in conversation.messages() {
            turn = turn.next(message);
            if message.kind() == Kind::Prompt {
                let message_index = conversation.message_index(position);
                prompts.push(Prompt { turn, message_index, message: message.clone() });
            }
            if message.calls().any(|call| SHELL_TOOLS.contains(&call.name().to_lowercase().as_str())) {
                last_command = last_command.max(Some(turn));
            }
        }
        let recorded: HashSet<Turn> = record.list.edits.iter().map(|edit| edit.turn).collect();
        // What was done in the turns of a merge stays with their sources, which know in which folder it was done.
        let merged_until = conversation.chat.extra("merged_until").as_i64();
        let is_told = |turn: Turn| !recorded.contains(&turn) && merged_until.is_none_or(|last| turn.cycle > last);
        let mut edits = told::edits(conversation, is_told, &mut record);
        edits.extend(record.list.edits.iter().cloned());
        edits.sort_by_key(|edit| edit.turn);
        Self { edits, prompts, record, last_command }
    }

    /// The edits that no rewind has taken back.
    pub fn standing(&self) -> impl Iterator<Item = &Edit> {
        let taken_back: HashSet<&String> = self.record.list.taken_back().collect();
        self.edits.iter().filter(move |edit| taken_back.is_empty() || !taken_back.contains(&edit.key()))
    }

    /// The prompt that led to what happened in `turn`.
    pub fn prompt_of(&self, turn: Turn) -> Option<&Prompt> {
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
