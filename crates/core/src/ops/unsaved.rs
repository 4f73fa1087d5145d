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
use crate::store::{Bundle, Folder, JoinSource, SideFiles, Store};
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
    /// The other side files that the chat has inherited as a fork.
    inherited: SideFiles,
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
    pub(super) fn side_files_for_fork(&self, store: &Store, fork: Option<&Chat>) -> Result<SideFiles> {
        let mut side_files = store.readable_side_files(&*self.id).0;
        self.add_unsaved(&mut side_files)?;
        side_files.keep_for_fork(fork).map(|()| side_files)
    }

    pub(super) fn bundle(&self, store: &Store, summary_index: &Map<String, Value>) -> Result<Bundle> {
        let chat = self.unsaved.as_ref().map(|unsaved| unsaved.conversation.chat.clone());
        let mut bundle = store.bundle(&self.id, chat, summary_index)?;
        self.add_unsaved(&mut bundle.side_files).map(|()| bundle)
    }

    /// Replaces the stored archive and record with an unsaved chat's, which are newer.
    fn add_unsaved(&self, side_files: &mut SideFiles) -> Result<()> {
        let Some(unsaved) = &self.unsaved else { return Ok(()) };
        side_files.fill_from(&unsaved.inherited);
        side_files.set(&Archive::new(&unsaved.conversation.archived))?;
        unsaved.record.iter().try_for_each(|record| side_files.set(record))
    }
}

/// By id, the side files of unsaved chats: their rewinds, and what a fork inherits. They are kept with their chat's
/// fields, which say where the project is. The archive is not among them, since the chat's link holds that.
#[derive(Debug, Default)]
pub(super) struct UnsavedSideFiles(Mutex<HashMap<String, (Chat, SideFiles)>>);

impl UnsavedSideFiles {
    pub fn put(&self, id: &str, chat: &Chat, side_files: SideFiles) {
        let mut fields = chat.clone();
        fields.messages = Vec::new();
        self.0.lock().insert(id.into(), (fields, side_files));
    }

    pub fn get(&self, id: &str) -> (Chat, SideFiles) {
        self.0.lock().get(id).cloned().unwrap_or_default()
    }

    pub fn record(&self, id: &str) -> Record {
        self.get(id).1.take().unwrap_or_default()
    }

    pub fn ids(&self) -> Vec<String> {
        self.0.lock().keys().cloned().collect()
    }
}

impl History {
    /// What a chat has done to files.
    pub fn changes(&self, chat: &ChatRef) -> Result<Changes> {
        Ok(chat.changes(&self.store)?.1)
    }

    /// The chat `id` as saving its `buffer` would leave it, with the `pending` edits made since the last save.
    pub(crate) fn unsaved(&self, id: &str, buffer: Conversation, pending: &PendingEdits) -> Result<ChatRef> {
        let (store, Conversation { chat, archived }) = (&self.store, buffer);
        let deleted = (!store.has(Folder::Chats, id)).then(|| store.find_in_trash(Folder::Chats, id).ok());
        let (saved_archive, record) = match deleted.flatten() {
            Some(item) => (store.archive(&item)?, store.side_file(&item)),
            None => (store.archive(id)?, store.edits(id)),
        };
        let mut inherited = self.unsaved_side_files.get(id).1;
        let in_memory: Record = inherited.take()?;
        let record = record.map_err(|error| error.to_string()).map(|mut record| {
            record.absorb(in_memory);
            pending.add_to(&mut record, Some(&chat));
            record
        });
        let conversation = Conversation::new(chat, [saved_archive, archived].concat());
        Ok(ChatRef { id: id.into(), unsaved: Some(Arc::new(Unsaved { conversation, record, inherited })) })
    }

    /// Moves a chat's side files from memory into the store, once the chat has been saved after all.
    pub(crate) fn store_unsaved_side_files(&self, id: &str) -> Result<()> {
        let side_files = self.unsaved_side_files.get(id).1;
        if !side_files.is_empty() {
            let _lock = self.store.locks.chat(id)?;
            self.change(id, |_| self.store.join_side_files(id, &side_files, JoinSource::Own))?;
        }
        self.unsaved_side_files.0.lock().remove(id);
        Ok(())
    }
}
