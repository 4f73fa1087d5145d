//! `edits/<id>.zstd`: the [`Record`] of what a chat's tools did to files.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::{Folder, Keeper, Store, files, trash};
use crate::chat::Chat;
use crate::chat::message::Kind;
use crate::edits::{Observed, Record, Turn};
use crate::mask::{Pass, Removed};
use crate::project::{self, Project};
use crate::{Error, Result, json};

impl Store {
    /// A chat's record, which is empty if it has none.
    pub fn edits(&self, id: &str) -> Result<Record> {
        read(&self.path(Folder::Edits, id)?).map(Record::without_gone_checkouts)
    }

    /// The same for a deleted chat.
    pub fn trashed_edits(&self, item: &trash::Item) -> Result<Record> {
        read(&self.trash_path(item, Folder::Edits))
    }
}

pub(super) fn read(path: &Path) -> Result<Record> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Record::default()),
        Ok(file) if !file.is_file() || file.len() > json::MAX_BYTES as u64 => {
            Err(Error::unreadable(path, "it is not a regular file of at most 256 MB"))
        }
        _ => Record::parse(&fs::read(path).map_err(Error::io("read", path))?).map_err(|it| Error::unreadable(path, it)),
    }
}

impl Keeper<'_> {
    /// Records edits, and that a `command` was run in some turn. Says false, and does not, if the chat is not saved.
    /// `root` is the project that the chat names, and `cwd` the folder in which its tools ran.
    pub fn record_edits<'a>(
        &self,
        id: &str,
        root: &Path,
        cwd: &Path,
        edits: impl IntoIterator<Item = &'a Observed>,
        command: Option<Turn>,
    ) -> Result<bool> {
        let _lock = self.store.locks.chat(id)?;
        if self.store.stamp(Folder::Chats, id).is_none() {
            return Ok(false);
        }
        let (mut record, chat) = (self.store.edits(id)?, self.store.chat(id).ok());
        let here = dunce::canonicalize(project::root(cwd)).ok();
        let checkout = here.as_ref().and_then(|here| here.to_str()).map(|here| Project::from(here.to_owned()));
        let checkout = checkout.zip(chat.as_ref()).filter(|(here, chat)| here.is_other_checkout_of(chat));
        // The folder may have been renamed while the chat was open.
        let has_moved = checkout.as_ref().is_some_and(|(here, chat)| here.former_root(chat).is_some());
        let root = if has_moved { here.clone() } else { dunce::canonicalize(root).ok() };
        record.list.checkouts.extend(checkout.filter(|_| !has_moved).map(|(here, _)| here.root().to_owned()));
        edits.into_iter().for_each(|edit| edit.add_to(&mut record, root.as_deref()));
        // The user's file may still hold a secret that has been taken out of the chat.
        if let Some(removed) = chat.as_ref().map(Removed::of).filter(|it| !it.is_empty()) {
            record.forget(|content| Pass::new(&removed).finds_any(content));
        }
        record.list.edits.sort_by_key(|edit| edit.at_ms);
        record.list.last_command = record.list.last_command.max(command);
        // An imported chat can name any folder, and to continue it elsewhere is not to vouch for that.
        record
            .list
            .witnessed_in
            .extend(root.filter(|root| here.as_ref() == Some(root)).map(|root| root.to_string_lossy().into_owned()));
        self.write_edits(id, &record).map(|()| true)
    }

    /// Adds the edits that a chat has brought from elsewhere.
    pub(crate) fn import_edits(&self, id: &str, imported: Record) -> Result<()> {
        if imported.is_empty() {
            return Ok(());
        }
        let _lock = self.store.locks.chat(id)?;
        let mut record = self.store.edits(id).map_err(|error| Error::Refused(error.to_string()))?;
        if record.take_in(imported) { self.write_edits(id, &record) } else { Ok(()) }
    }

    /// Replaces a chat's record. The caller holds its lock, unless the id is new.
    pub(crate) fn write_edits(&self, id: &str, record: &Record) -> Result<()> {
        let path = self.store.path(Folder::Edits, id)?;
        if record.is_empty() && !path.exists() {
            return Ok(());
        }
        self.change(id, |_| files::write(&path, &record.to_bytes().map_err(Error::io("write", &path))?))
    }

    /// The part of the record of `source` that belongs to a copy or a fork of it. A damaged one stops neither.
    pub(super) fn edits_for_copy(&self, source: &str, copy: &Chat) -> Record {
        // An agent's edits can come before any of its reply, but a fork that ends in a prompt has yet to be answered.
        let answered = copy.messages.iter().rposition(|message| message.kind() == Kind::Reply);
        let last = answered.map_or(Turn::default(), |at| Turn::last(&copy.messages[..=at]));
        self.store.edits(source).unwrap_or_default().until(last)
    }

    /// Gives the chat `to` the record at `path`, as it is.
    pub(super) fn copy_edits(&self, path: &Path, to: &str) -> Result<()> {
        if !path.exists() {
            return Ok(());
        }
        let bytes = fs::read(path).map_err(Error::io("read", path))?;
        self.change(to, |_| files::write(&self.store.path(Folder::Edits, to)?, &bytes))
    }
}
