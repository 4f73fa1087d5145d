//! `edits/<id>.zstd`: the [`Record`] of what a chat's tools did to files.

use super::Store;
use super::side::{Origin, Parsed, SideFile};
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

    /// A content that holds a secret is dropped whole: a rewind must never write a label into the user's file.
    fn mask(&mut self, pass: &mut Pass) -> bool {
        self.forget(|content| pass.finds_any(content)) > 0
    }

    fn keep_for_copy(&mut self, fork: Option<&Chat>) {
        // An agent's edits can come before any of its reply, but a fork that ends in a prompt has yet to be answered.
        let last_turn = |fork: &Chat| {
            let answered = fork.messages.iter().rposition(|message| message.kind() == Kind::Reply);
            answered.map_or(TurnId::default(), |at| TurnId::last(&fork.messages[..=at]))
        };
        self.keep_until(fork.map(last_turn));
    }

    fn join(&mut self, other: Self, origin: Origin) -> bool {
        let before = self.list.clone();
        match origin {
            Origin::Own => self.absorb(other),
            Origin::Imported => self.import(other),
            Origin::ReplacedCopy => self.take_over_rewinds(other),
        }
        self.list != before
    }
}

impl Store {
    /// A chat's record, which is empty if it has none.
    pub fn edits(&self, id: &str) -> Result<Record> {
        self.side_file(id).map(Record::without_gone_checkouts)
    }
}
