//! `edits/<id>.zstd`: the [`Record`] of what a chat's tools did to files.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::{Folder, Keeper, Store, files};
use crate::chat::Chat;
use crate::chat::message::Kind;
use crate::edits::{Observed, Record, Turn};
use crate::mask::{Pass, Removed};
use crate::{Error, Result, json, project};

impl Store {
    /// A chat's record, which is empty if it has none.
    pub fn edits(&self, id: &str) -> Result<Record> {
        read(&self.path(Folder::Edits, id)?)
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
        let (mut record, root) = (self.store.edits(id)?, dunce::canonicalize(root).ok());
        edits.into_iter().for_each(|edit| edit.add_to(&mut record, root.as_deref()));
        // The user's file may still hold a secret that has been taken out of the chat.
        if let Some(removed) = self.store.chat(id).ok().map(|chat| Removed::of(&chat)).filter(|it| !it.is_empty()) {
            record.forget(|content| Pass::new(&removed).finds_any(content));
        }
        record.list.edits.sort_by_key(|edit| edit.at_ms);
        record.list.last_command = record.list.last_command.max(command);
        // An imported chat can name any folder, and to continue it elsewhere is not to vouch for that.
        let here = dunce::canonicalize(project::root(cwd)).ok();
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
