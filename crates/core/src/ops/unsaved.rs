//! Open chats that autosave leaves out, or that the user has deleted. They are exported, forked and rewound from their
//! buffers, without writing to the store.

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

/// A chat to operate on: a stored one, or an unsaved one in memory.
#[derive(Debug, Clone)]
pub struct ChatRef {
    pub(crate) id: String,
    /// None for a chat that is read from the store.
    pub(super) unsaved: Option<Arc<Unsaved>>,
}

/// A chat that is not being saved: its buffer's content, joined with what any manual save has stored.
#[derive(Debug)]
pub(super) struct Unsaved {
    conversation: Conversation,
    /// The record of edits, or why the stored one cannot be read. That fails only the operations that need it.
    record: std::result::Result<Record, String>,
}

impl From<&str> for ChatRef {
    fn from(id: &str) -> Self {
        Self { id: id.into(), unsaved: None }
    }
}

impl ChatRef {
    /// Fails if the chat cannot be read.
    pub(super) fn check(&self, store: &Store) -> Result<()> {
        if self.unsaved.is_some() { Ok(()) } else { store.chat(&self.id).map(drop) }
    }

    pub(crate) fn conversation(&self, store: &Store) -> Result<Conversation> {
        self.unsaved.as_ref().map_or_else(|| store.conversation(&self.id), |unsaved| Ok(unsaved.conversation.clone()))
    }

    pub(super) fn changes(&self, store: &Store) -> Result<(Conversation, Changes)> {
        let conversation = self.conversation(store)?;
        let record = self.unsaved.as_ref().map(|unsaved| unsaved.record.clone().map_err(Error::Refused));
        let changes = Changes::new(&conversation, record.unwrap_or_else(|| store.edits(&self.id))?);
        Ok((conversation, changes))
    }

    /// The side files for `fork`, or for a duplicate if that is none. An unreadable side file is left out.
    pub(super) fn side_files_for_copy(&self, store: &Store, fork: Option<&Chat>) -> Result<SideFiles> {
        let mut side_files = store.readable_side_files(&self.id).0;
        self.add_unsaved(&mut side_files)?;
        side_files.keep_for_copy(fork).map(|()| side_files)
    }

    pub(super) fn bundle(&self, store: &Store, summary_index: &Map<String, Value>) -> Result<Bundle> {
        let chat = self.unsaved.as_ref().map(|unsaved| unsaved.conversation.chat.clone());
        let mut bundle = store.bundle(&self.id, chat, summary_index)?;
        self.add_unsaved(&mut bundle.side_files).map(|()| bundle)
    }

    /// Replaces the stored archive and record with an unsaved chat's, which are newer.
    fn add_unsaved(&self, side_files: &mut SideFiles) -> Result<()> {
        let Some(unsaved) = &self.unsaved else { return Ok(()) };
        side_files.set(&Archive::new(&unsaved.conversation.archived))?;
        unsaved.record.iter().try_for_each(|record| side_files.set(record))
    }
}

/// By id, the records of edits of unsaved chats: their rewinds, and the edits that a fork inherits. Each is kept with
/// its chat's fields, without the messages, which say where the project is.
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
    pub fn changes(&self, chat: &ChatRef) -> Result<Changes> {
        Ok(chat.changes(&self.store)?.1)
    }

    /// The chat `id` as saving its `buffer` would leave it, with the edits `witnessed` since the last save.
    pub(crate) fn unsaved(&self, id: &str, buffer: Conversation, witnessed: &PendingEdits) -> Result<ChatRef> {
        let (store, Conversation { chat, archived }) = (&self.store, buffer);
        let deleted = (!store.has(Folder::Chats, id)).then(|| store.find_in_trash(Folder::Chats, id).ok());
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
        Ok(ChatRef { id: id.into(), unsaved: Some(Arc::new(Unsaved { conversation, record })) })
    }

    /// Moves a chat's in-memory record of edits into the store, once the chat has been saved after all.
    pub(crate) fn save_unsaved_record(&self, id: &str) -> Result<()> {
        let Some((_, kept)) = self.unsaved_records.get(id) else { return Ok(()) };
        let _lock = self.store.locks.chat(id)?;
        let mut record = self.store.edits(id)?;
        record.absorb(kept);
        self.write_edits(id, &record).map(|()| drop(self.unsaved_records.0.lock().remove(id)))
    }
}
