//! Open chats that autosave leaves out, or that the user has deleted. They can be exported, forked and rewound like any
//! other, but from their buffers, and none of that writes to the store.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::History;
use crate::chat::{Chat, Conversation};
use crate::code::edits::{Changes, PendingEdits, Record};
use crate::store::archive::Archive;
use crate::store::{Bundle, Folder, SideFiles, Store};
use crate::{Error, Result};

/// A chat to work on, and where it is to be found.
#[derive(Debug, Clone)]
pub struct Subject {
    /// Its id.
    pub id: String,
    /// None for a chat that is read from the store.
    pub(super) unsaved: Option<Arc<Unsaved>>,
}

/// All of a chat that is not being saved: what its buffer has, and what the store has from any save by hand.
#[derive(Debug)]
pub(super) struct Unsaved {
    conversation: Conversation,
    /// Its record of edits, or why the stored one cannot be read. That stops only the work that needs the record.
    record: std::result::Result<Record, String>,
}

impl From<&str> for Subject {
    fn from(id: &str) -> Self {
        Self { id: id.into(), unsaved: None }
    }
}

impl Subject {
    /// Fails if the chat cannot be read.
    pub(super) fn check(&self, store: &Store) -> Result<()> {
        if self.unsaved.is_some() { Ok(()) } else { store.chat(&self.id).map(drop) }
    }

    /// The chat with its archive.
    pub(crate) fn conversation(&self, store: &Store) -> Result<Conversation> {
        self.unsaved.as_ref().map_or_else(|| store.conversation(&self.id), |unsaved| Ok(unsaved.conversation.clone()))
    }

    /// The chat, and what it has done to files.
    pub(super) fn changes(&self, store: &Store) -> Result<(Conversation, Changes)> {
        let conversation = self.conversation(store)?;
        let record = self.unsaved.as_ref().map(|unsaved| unsaved.record.clone().map_err(Error::Refused));
        let changes = Changes::new(&conversation, record.unwrap_or_else(|| store.edits(&self.id))?);
        Ok((conversation, changes))
    }

    /// The side files for a `fork` of it, or for a duplicate. A damaged one stops neither, and stays with this chat.
    pub(super) fn side_files_for_copy(&self, store: &Store, fork: Option<&Chat>) -> Result<SideFiles> {
        let mut side_files = store.readable_side_files(&self.id).0;
        self.add_unsaved(&mut side_files)?;
        side_files.keep_for_copy(fork).map(|()| side_files)
    }

    /// All that belongs to it, for a backup.
    pub(super) fn bundle(&self, store: &Store, summary_index: &Map<String, Value>) -> Result<Bundle> {
        let chat = self.unsaved.as_ref().map(|unsaved| unsaved.conversation.chat.clone());
        let mut bundle = store.bundle(&self.id, chat, summary_index)?;
        self.add_unsaved(&mut bundle.side_files).map(|()| bundle)
    }

    /// An unsaved chat's archive and record are ahead of the stored ones.
    fn add_unsaved(&self, side_files: &mut SideFiles) -> Result<()> {
        let Some(unsaved) = &self.unsaved else { return Ok(()) };
        side_files.set(&Archive::new(&unsaved.conversation.archived))?;
        unsaved.record.iter().try_for_each(|record| side_files.set(record))
    }
}

/// By id, what would be in the records of unsaved chats: their rewinds, and the edits that a fork inherits. Each comes
/// with its chat less the messages, which says where its project is.
#[derive(Debug, Default)]
pub(super) struct UnsavedRecords(pub Mutex<HashMap<String, (Chat, Record)>>);

impl UnsavedRecords {
    pub fn put(&self, id: &str, chat: &Chat, record: Record) {
        let mut fields = chat.clone();
        fields.messages = Vec::new();
        self.0.lock().insert(id.into(), (fields, record));
    }

    pub fn get(&self, id: &str) -> Option<(Chat, Record)> {
        self.0.lock().get(id).cloned()
    }
}

impl History {
    /// What a chat has done to files.
    pub fn changes(&self, chat: &Subject) -> Result<Changes> {
        Ok(chat.changes(&self.store)?.1)
    }

    /// The chat `id` as a save of its `buffer` would leave it, with the edits that have been `witnessed` since the last.
    pub(crate) fn unsaved(&self, id: &str, buffer: Conversation, witnessed: &PendingEdits) -> Result<Subject> {
        let (store, Conversation { chat, archived }) = (&self.store, buffer);
        let deleted = store.metadata(Folder::Chats, id).is_none().then(|| store.find_in_trash(Folder::Chats, id).ok());
        let (saved_archive, record) = match deleted.flatten() {
            Some(item) => (store.archive(&item)?, store.side_file(&item)),
            None => (store.archive(id)?, store.edits(id)),
        };
        let record = record.map_err(|error| error.to_string()).map(|mut record| {
            record.absorb(self.unsaved_records.get(id).unwrap_or_default().1);
            witnessed.add_to(&mut record, Some(&chat));
            record
        });
        let conversation = Conversation::new(chat, [saved_archive, archived].concat());
        Ok(Subject { id: id.into(), unsaved: Some(Arc::new(Unsaved { conversation, record })) })
    }

    /// Moves into the store what was kept in memory of the record of a chat that has now been saved after all.
    pub(crate) fn save_unsaved_record(&self, id: &str) -> Result<()> {
        let Some((_, kept)) = self.unsaved_records.get(id) else { return Ok(()) };
        let _lock = self.store.locks.chat(id)?;
        let mut record = self.store.edits(id)?;
        record.absorb(kept);
        self.write_edits(id, &record).map(|()| drop(self.unsaved_records.0.lock().remove(id)))
    }
}
