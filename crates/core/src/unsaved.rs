//! Open chats that autosave leaves out, or that the user has deleted. They can be exported, forked and rewound like any
//! other, but from their buffers, and none of that writes to the store.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::chat::Chat;
use crate::chat::conversation::Conversation;
use crate::edits::{Changes, Record};
use crate::store::{Folder, Store, Witnessed};
use crate::{Error, History, Result};

/// A chat to work on, and where it is to be found.
#[derive(Debug, Clone)]
pub struct Subject {
    /// Its id.
    pub id: String,
    /// None for a chat that is read from the store.
    pub unsaved: Option<Arc<Unsaved>>,
}

/// All of a chat that is not being saved: what its buffer has, and what the store has from any save by hand.
#[derive(Debug)]
pub struct Unsaved {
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
    /// The chat.
    pub(crate) fn chat(&self, store: &Store) -> Result<Chat> {
        self.unsaved.as_ref().map_or_else(|| store.chat(&self.id), |unsaved| Ok(unsaved.conversation.chat.clone()))
    }

    /// The chat with its archive.
    pub(crate) fn conversation(&self, store: &Store) -> Result<Conversation> {
        self.unsaved.as_ref().map_or_else(|| store.conversation(&self.id), |unsaved| Ok(unsaved.conversation.clone()))
    }

    /// Its record of edits.
    pub(crate) fn record(&self, store: &Store) -> Result<Record> {
        self.unsaved
            .as_ref()
            .map_or_else(|| store.edits(&self.id), |unsaved| unsaved.record.clone().map_err(Error::Refused))
    }

    /// The chat, and what it has done to files.
    pub(crate) fn changes(&self, store: &Store) -> Result<(Conversation, Changes)> {
        let conversation = self.conversation(store)?;
        let changes = Changes::new(&conversation, self.record(store)?);
        Ok((conversation, changes))
    }
}

/// By id, what would be in the records of unsaved chats: their rewinds, and the edits that a fork inherits. Each comes
/// with its chat less the messages, which says where its project is.
#[derive(Debug, Default)]
pub(crate) struct UnsavedRecords(pub Mutex<HashMap<String, (Chat, Record)>>);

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
    /// The chat `id` as a save of its `buffer` would leave it, with the edits that have been `witnessed` since the last.
    pub(crate) fn unsaved(&self, id: &str, buffer: Conversation, witnessed: &Witnessed) -> Result<Subject> {
        let (store, Conversation { chat, archived }) = (self.keeper().store, buffer);
        let deleted = store.metadata(Folder::Chats, id).is_none().then(|| store.find_in_trash(Folder::Chats, id).ok());
        let (saved_archive, record) = match deleted.flatten() {
            Some(item) => (store.trashed_conversation(&item)?.archived, store.trashed_edits(&item)),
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
        let (keeper, store) = (self.keeper(), self.keeper().store);
        let _lock = store.locks.chat(id)?;
        let mut record = store.edits(id)?;
        record.absorb(kept);
        keeper.write_edits(id, &record).map(|()| drop(self.unsaved_records.0.lock().remove(id)))
    }
}
