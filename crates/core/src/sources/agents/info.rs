//! What a reader finds out about a session besides its messages.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::jsonl::Cursor;
use crate::chat::fields::SOURCE;
use crate::chat::{Chat, Message};

/// The version of the readers. Raise it when one learns to read better, and every session is read again.
pub const READER: u32 = 2;

/// How many records of each unknown kind there were, by the agent's version.
pub type UnknownKinds = BTreeMap<String, BTreeMap<String, usize>>;

/// A session's metadata. It is stored with the copy, so that a later read can resume.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionInfo {
    /// The agent's id for the session; a sub-agent's file has that of the session which started it.
    pub session: Option<String>,
    /// The sub-agent's own id, if the whole file is a sub-agent's.
    #[serde(skip)]
    pub subagent: Option<String>,
    /// The session under whose id the agent has carried this one on.
    pub continued_in: Option<String>,
    /// A hash of the first record's id, which a fork of the session shares; 0 if it has none.
    pub origin: u32,
    /// Whether the agent runs it in the background.
    pub is_background: bool,
    /// The session that this one was forked from.
    pub forked_from: Option<String>,
    pub title: Option<String>,
    /// A title that the user gave in the agent. It wins over the agent's own `title`.
    pub given_title: Option<String>,
    /// The working directory at the session's start, and at present.
    pub first_folder: Option<String>,
    pub folder: Option<String>,
    /// Every working directory in the records that have just been read.
    #[serde(skip)]
    pub all_folders: BTreeSet<String>,
    /// The SHA-256 of the working directory, if the agent gives only that.
    pub folder_hash: Option<String>,
    pub branch: Option<String>,
    pub model: Option<String>,
    /// The agent's version.
    pub version: Option<String>,
    /// Whether every prompt came from a script; none if the agent does not say.
    pub is_headless: Option<bool>,
    /// When the first and the last message were written.
    pub started: Option<i64>,
    pub updated: Option<i64>,
    /// Input and output tokens: of the whole session, and of the last request with that request's id.
    pub usage: [i64; 2],
    pub last_usage: (String, [i64; 2]),
    pub unknown: UnknownKinds,
    /// The [`READER`] that made the copy.
    pub reader: u32,
    /// A hash of the path of the file that was read.
    pub file: String,
    pub cursor: Cursor,
    /// Hashes of the latest records' ids. See [`super::tree`].
    pub recent: Vec<u32>,
    /// For an agent that writes each prompt twice: the kind of record that gave the last one, and a hash of its text, until its twin comes.
    pub unpaired_prompt: Option<(String, u32)>,
    /// When each of the earlier parts of a long session ends.
    pub parts: Vec<i64>,
    /// The title that the first of those parts gives the session.
    pub opening: Option<String>,
    /// The number of the last turn that was read. Any later one is a buffer's.
    pub turns: Option<i64>,
    /// The [`Chat::fingerprint`] of the messages read, as text. It stops matching once a buffer has saved others.
    pub fingerprint: String,
}

impl SessionInfo {
    /// The metadata stored with a copy.
    pub fn of(chat: &Chat) -> Self {
        Self::deserialize(chat.get(SOURCE)).unwrap_or_default()
    }

    /// Whether `chat` holds just the messages that were read.
    pub fn describes(&self, chat: &Chat) -> bool {
        self.fingerprint == chat.fingerprint().to_string()
    }

    /// Stores the metadata in `chat`, whose messages then all count as read from the agent.
    pub fn attach(mut self, chat: &mut Chat) {
        self.fingerprint = chat.fingerprint().to_string();
        self.turns = chat.messages.last().and_then(Message::cycle);
        let mut fields = json!(self);
        fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        chat.set(SOURCE, fields);
    }

    /// Notes that a prompt came from a script, or that it did not.
    pub(super) fn mark_headless(&mut self, is_headless: bool) {
        self.is_headless = Some(is_headless && self.is_headless != Some(false));
    }
}

/// Sets `field` if `value` is text that is not blank.
pub fn set_text(field: &mut Option<String>, value: &Value) {
    if let Some(text) = value.as_str().filter(|text| !text.trim().is_empty()) {
        *field = Some(text.into());
    }
}
