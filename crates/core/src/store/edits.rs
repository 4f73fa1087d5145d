//! `edits/<id>.zstd`: the [`Record`] of what a chat's tools did to files.

use super::Store;
use super::side::{JoinSource, Parsed, SideFile};
use crate::Result;
use crate::chat::{Chat, Kind, TurnId};
use crate::code::edits::Record;
use crate::mask::Pass;

impl SideFile for Record {
    const FOLDER: &str = "edits";
    const SUFFIX: &str = ".zstd";

    fn parse(bytes: &[u8]) -> Parsed<Self> {
        Self::unpack(bytes)
    }

    fn to_bytes(&self) -> Parsed<Vec<u8>> {
        if self.is_empty() { Ok(Vec::new()) } else { self.pack().map_err(|error| error.to_string()) }
    }

    /// A content with a secret is dropped, not masked: a rewind must never write `[REDACTED:…]` into the user's file.
    fn mask(&mut self, pass: &mut Pass) -> bool {
        self.forget(|content| pass.finds_any(content)) > 0
    }

    fn keep_for_copy(&mut self, fork: Option<&Chat>) {
        // Stop at the last answered turn: an agent's edits can precede its reply, but a final prompt is yet to be run.
        let last_turn = |fork: &Chat| {
            let answered = fork.messages.iter().rposition(|message| message.kind() == Kind::Reply);
            answered.map_or(TurnId::default(), |at| TurnId::last(&fork.messages[..=at]))
        };
        self.keep_until(fork.map(last_turn));
    }

    fn join(&mut self, other: Self, source: JoinSource) -> bool {
        let before = self.list.clone();
        match source {
            JoinSource::Own => self.absorb(other),
            JoinSource::Imported => self.import(other),
            JoinSource::ReplacedCopy => self.take_over_rewinds(other),
        }
        self.list != before
    }
}

impl Store {
    /// Empty if the chat has no record.
    pub fn edits(&self, id: &str) -> Result<Record> {
        self.side_file(id).map(Record::without_gone_checkouts)
    }
}
