//! `archive/<id>.jsonl`: the messages that the host removed from a chat, one to a line.

use std::path::Path;

use serde_json::Value;

use super::{Shelf, Store, files};
use crate::json::{self, Refusal};
use crate::{Error, Result};

impl Store {
    /// A chat's archived messages, oldest first.
    pub fn archive(&self, id: &str) -> Result<Vec<Value>> {
        read(&self.path(Shelf::Archive, id)?)
    }

    /// Adds to a chat's archive. The caller holds the chat's lock, unless the id is new.
    pub fn extend_archive(&self, id: &str, messages: &[Value]) -> Result<()> {
        extend(&self.path(Shelf::Archive, id)?, messages)
    }
}

pub(super) fn extend(path: &Path, messages: &[Value]) -> Result<()> {
    if messages.is_empty() {
        return Ok(());
    }
    let mut text = files::read_text(path)?.unwrap_or_default();
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    let added: String = messages.iter().map(|message| format!("{message}\n")).collect();
    // A save that stopped between the archive and the chat is tried again, perhaps with more to add.
    let mut line_ends = added.rmatch_indices('\n').map(|(at, _)| at + 1);
    match &added[line_ends.find(|&end| text.ends_with(&added[..end])).unwrap_or(0)..] {
        "" => Ok(()),
        rest => files::write_readable(path, (text + rest).as_bytes()),
    }
}

/// A line that cannot be read stays in the file and costs only itself.
pub(super) fn read(path: &Path) -> Result<Vec<Value>> {
    let text = files::read_text(path)?.unwrap_or_default();
    match json::parse_each(&text) {
        Err(Refusal::Invalid(_) | Refusal::Depth) => {
            Ok(text.lines().filter_map(|line| json::parse(line).ok()).collect())
        }
        whole => whole.map_err(|cause| Error::unreadable(path, cause)),
    }
}
