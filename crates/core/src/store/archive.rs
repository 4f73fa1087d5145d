//! `archive/<id>.jsonl`: the messages that the host removed from a chat, one to a line.

use std::path::Path;

use super::{Folder, Store, files};
use crate::chat::message::Message;
use crate::json;
use crate::{Error, Result};

impl Store {
    /// A chat's archived messages, oldest first.
    pub fn archive(&self, id: &str) -> Result<Vec<Message>> {
        read(&self.path(Folder::Archive, id)?)
    }

    /// Fails, naming the file, if [`Store::archive`] passes over any of its lines.
    pub(crate) fn check_archive(&self, id: &str) -> Result<()> {
        let path = self.path(Folder::Archive, id)?;
        let text = files::read_text(&path)?.unwrap_or_default();
        json::parse_each(&text).map(drop).map_err(|cause| Error::unreadable(&path, cause))
    }

    /// Adds to a chat's archive. The caller holds the chat's lock, unless the id is new.
    pub fn extend_archive(&self, id: &str, messages: &[Message]) -> Result<()> {
        extend(&self.path(Folder::Archive, id)?, messages)
    }
}

pub(super) fn extend(path: &Path, messages: &[Message]) -> Result<()> {
    append(path, messages.iter().map(Message::json))
}

/// Adds lines as they are.
pub(super) fn append<'a>(path: &Path, lines: impl Iterator<Item = &'a str>) -> Result<()> {
    let added: String = lines.flat_map(|line| [line, "\n"]).collect();
    if added.is_empty() {
        return Ok(());
    }
    let mut text = files::read_text(path)?.unwrap_or_default();
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    // A save that stopped between the archive and the chat is tried again, perhaps with more to add.
    let mut line_ends = added.rmatch_indices('\n').map(|(at, _)| at + 1);
    match &added[line_ends.find(|&end| text.ends_with(&added[..end])).unwrap_or(0)..] {
        "" => Ok(()),
        rest => files::write_readable(path, (text + rest).as_bytes()),
    }
}

/// A line that cannot be read stays in the file and costs only itself.
pub(super) fn read(path: &Path) -> Result<Vec<Message>> {
    let text = files::read_text(path)?.unwrap_or_default();
    json::check(text.as_bytes()).map_err(|cause| Error::unreadable(path, cause))?;
    let text = json::mended(&text);
    let whole = serde_json::Deserializer::from_str(&text).into_iter().collect::<std::result::Result<Vec<_>, _>>();
    let values = whole.unwrap_or_else(|_| text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect());
    Ok(values.into_iter().filter_map(|value| Message::parse(value).ok()?).collect())
}

/// The lines that [`read`] passes over because they are not JSON.
pub(super) fn unreadable_lines(path: &Path) -> Result<Vec<String>> {
    let text = files::read_text(path)?.filter(|text| json::parse_each(text).is_err()).unwrap_or_default();
    let is_unreadable = |line: &&str| !line.trim().is_empty() && json::parse::<serde_json::Value>(line).is_err();
    Ok(text.lines().filter(is_unreadable).map(Into::into).collect())
}
