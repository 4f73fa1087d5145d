//! `edits/<id>.zstd`: the [`Record`] of what a chat's tools did to files.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Folder, Keeper, Store, files, trash};
use crate::chat::Chat;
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

/// What an editor has seen a chat's tools do, and has yet to record.
pub struct Witnessed {
    /// The project that the chat names.
    pub root: PathBuf,
    /// The folder in which its tools ran.
    pub cwd: PathBuf,
    /// The files that they changed.
    pub edits: Vec<Arc<Observed>>,
    /// The turn in which one ran a shell command.
    pub command: Option<Turn>,
}

impl Witnessed {
    /// Adds it to the record of `chat`.
    pub(crate) fn add_to(&self, record: &mut Record, chat: Option<&Chat>) {
        let here = dunce::canonicalize(project::root(&self.cwd)).ok();
        let checkout = here.as_ref().and_then(|here| here.to_str()).map(|here| Project::from(here.to_owned()));
        let checkout = checkout.zip(chat).filter(|(here, chat)| here.is_other_checkout_of(chat));
        // The folder may have been renamed while the chat was open.
        let has_moved = checkout.as_ref().is_some_and(|(here, chat)| here.former_root(chat).is_some());
        let root = if has_moved { here.clone() } else { dunce::canonicalize(&self.root).ok() };
        record.list.checkouts.extend(checkout.filter(|_| !has_moved).map(|(here, _)| here.root().to_owned()));
        self.edits.iter().for_each(|edit| edit.add_to(record, root.as_deref()));
        // The user's file may still hold a secret that has been taken out of the chat.
        if let Some(removed) = chat.map(Removed::of).filter(|it| !it.is_empty()) {
            record.forget(|content| Pass::new(&removed).finds_any(content));
        }
        record.list.edits.sort_by_key(|edit| edit.at_ms);
        record.list.last_command = record.list.last_command.max(self.command);
        // An imported chat can name any folder, and to continue it elsewhere is not to vouch for that.
        let has_seen_any = !self.edits.is_empty() || self.command.is_some();
        let vouched = root.filter(|root| has_seen_any && here.as_ref() == Some(root));
        record.list.witnessed_in.extend(vouched.map(|root| root.to_string_lossy().into_owned()));
    }
}

impl Keeper<'_> {
    /// Records what has been witnessed. Says false, and does not, if the chat is not saved.
    pub fn record_edits(&self, id: &str, witnessed: &Witnessed) -> Result<bool> {
        let _lock = self.store.locks.chat(id)?;
        if self.store.stamp(Folder::Chats, id).is_none() {
            return Ok(false);
        }
        let mut record = self.store.edits(id)?;
        witnessed.add_to(&mut record, self.store.chat(id).ok().as_ref());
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
}
