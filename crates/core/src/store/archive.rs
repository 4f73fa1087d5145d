//! `archive/<id>.jsonl`: the messages that the host removed from a chat, one to a line.

use std::collections::HashSet;

use serde_json::value::RawValue;

use super::side::{JoinSource, MovedPath, Parsed, SideFile};
use super::{Location, Store};
use crate::chat::{Chat, Message};
use crate::mask::Pass;
use crate::{Result, json};

/// A chat's archive, oldest first.
#[derive(Debug, Default)]
pub struct Archive {
    /// A line that is not a message is kept as text, so that one bad line loses nothing else.
    lines: Vec<std::result::Result<Message, String>>,
    damage: Option<String>,
}

impl Archive {
    pub fn new(messages: &[Message]) -> Self {
        Self { lines: messages.iter().cloned().map(Ok).collect(), damage: None }
    }

    /// The archive with these messages in place of its own.
    pub fn with_messages(mut self, messages: &[Message]) -> Self {
        self.lines.retain(|line| line.is_err());
        self.lines.splice(..0, messages.iter().cloned().map(Ok));
        self
    }

    pub fn messages(&self) -> Vec<Message> {
        self.lines.iter().flatten().cloned().collect()
    }
}

impl SideFile for Archive {
    const FOLDER: &str = "archive";
    const SUFFIX: &str = ".jsonl";

    fn parse(bytes: &[u8]) -> Parsed<Self> {
        json::check(bytes).map_err(|cause| cause.to_string())?;
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let text = json::without_lone_surrogates(&text);
        // Try a stream of values before line by line: a JSON tool may have spread each message over several lines.
        let whole: serde_json::Result<Vec<&RawValue>> = serde_json::Deserializer::from_str(&text).into_iter().collect();
        let (values, mut damage): (Vec<&str>, Option<json::Refusal>) = match whole {
            Ok(values) => (values.into_iter().map(RawValue::get).collect(), None),
            Err(error) => (text.lines().filter(|line| !line.trim().is_empty()).collect(), Some(error.into())),
        };
        let line = |value: &str| {
            let parsed = serde_json::from_str(value).map_err(Into::into).and_then(Message::parse);
            parsed.map_err(|cause| _ = damage.get_or_insert(cause)).ok().flatten().ok_or_else(|| value.to_owned())
        };
        let lines = values.into_iter().map(line).collect();
        Ok(Self { lines, damage: damage.map(|cause| cause.to_string()) })
    }

    fn to_bytes(&self) -> Parsed<Vec<u8>> {
        let lines = self.lines.iter().map(|line| line.as_ref().map_or_else(String::as_str, Message::json));
        let bytes = lines.flat_map(|line| [line, "\n"]).collect::<String>().into_bytes();
        json::check(&bytes).map(|()| bytes).map_err(|cause| cause.to_string())
    }

    fn mask(&mut self, pass: &mut Pass) -> bool {
        let mask = |line: &std::result::Result<_, String>| match line {
            Ok(message) => Ok(pass.message(message)),
            Err(text) => Err(pass.text(text).into()),
        };
        let masked = self.lines.iter().map(mask).collect();
        std::mem::replace(&mut self.lines, masked) != self.lines
    }

    /// A fork keeps the archived messages up to its last turn, except those that are still in its chat.
    fn keep_for_fork(&mut self, fork: Option<&Chat>) {
        let Some(fork) = fork else { return };
        let last_turn = fork.messages.iter().rfind(|message| message.is_said()).map(Message::cycle);
        let present: HashSet<_> = fork.messages.iter().map(|message| (message.cycle(), message.identity())).collect();
        let belongs = |message: &Message| {
            last_turn.is_some_and(|last| last.is_none() || message.cycle() <= last)
                && !message.is_pending()
                && !present.contains(&(message.cycle(), message.identity()))
        };
        self.lines.retain(|line| line.as_ref().is_ok_and(belongs));
    }

    fn join(&mut self, mut other: Self, source: JoinSource) -> bool {
        if source == JoinSource::ReplacedCopy {
            let messages = from_elsewhere(&self.messages(), &other.messages());
            other.lines.retain(|line| line.is_err() && !self.lines.contains(line));
            other.lines.splice(..0, messages.into_iter().map(Ok));
        }
        // Skip what is already at the end: a save that stopped between writing the archive and the chat is retried.
        let added = (0..=other.lines.len()).rfind(|&count| self.lines.ends_with(&other.lines[..count])).unwrap_or(0);
        let has_changes = added < other.lines.len();
        self.lines.extend(other.lines.drain(added..));
        has_changes
    }

    /// A message's text stays as it was said.
    fn move_paths(&mut self, _: &MovedPath) -> bool {
        false
    }

    #[cfg(test)]
    fn sample(text: &str) -> Self {
        Self::new(&crate::chat::notation::messages(text))
    }

    fn damage(&self) -> Option<String> {
        self.damage.clone()
    }

    fn to_backup(&self) -> Parsed<String> {
        Ok(format!("[{}]", self.lines.iter().flatten().map(Message::json).collect::<Vec<_>>().join(",")))
    }

    fn from_backup(json: &str) -> Parsed<Self> {
        let read = || -> std::result::Result<Vec<_>, json::Refusal> {
            json::check(json.as_bytes())?;
            let values: Vec<&RawValue> = serde_json::from_str(json)?;
            values.into_iter().filter_map(|value| Message::parse(value).transpose()).collect()
        };
        read().map(|messages| Self::new(&messages)).map_err(|cause| cause.to_string())
    }
}

/// The `messages` that are not in `archived`. The time is compared too, since the same words can be said twice.
pub fn not_yet<'a>(archived: &[Message], messages: impl IntoIterator<Item = &'a Message>) -> Vec<Message> {
    let key = |message: &Message| (message.identity(), message.said_at());
    let known: HashSet<_> = archived.iter().map(key).collect();
    messages.into_iter().filter(|message| !known.contains(&key(message))).cloned().collect()
}

/// Like [`not_yet`], for messages from an agent's session. They get cycle 0, so that the chat's turns keep the numbers
/// under which their edits are recorded.
pub fn from_elsewhere<'a>(archived: &[Message], messages: impl IntoIterator<Item = &'a Message>) -> Vec<Message> {
    not_yet(archived, messages).iter().map(|message| message.with_meta("cycle", 0)).collect()
}

impl Store {
    pub fn archive<'a>(&self, chat: impl Into<Location<'a>>) -> Result<Vec<Message>> {
        Ok(self.side_file::<Archive>(chat)?.messages())
    }

    /// Adds to a chat's archive. The caller holds the chat's lock, unless its id is new.
    pub fn extend_archive<'a>(&self, chat: impl Into<Location<'a>>, messages: &[Message]) -> Result<()> {
        if messages.is_empty() {
            return Ok(());
        }
        let chat = chat.into();
        let mut archive: Archive = self.side_file(chat)?;
        if archive.join(Archive::new(messages), JoinSource::Own) {
            self.write_side_file(chat, &archive)
        } else {
            Ok(())
        }
    }
}
