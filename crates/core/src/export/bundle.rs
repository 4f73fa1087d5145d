//! Everything that belongs to one id, on its way out of a store or into one.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::chat::Chat;
use crate::chat::message::Message;
use crate::edits::Record;
use crate::store::{Folder, Store};
use crate::{Error, Result, Subject};

/// A chat with its archive, edits and summary; or a summary that has outlived its chat.
#[derive(Debug, Default, Serialize)]
pub struct Bundle {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chat: Option<Chat>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub archive: Vec<Message>,
    #[serde(skip_serializing_if = "Record::is_empty")]
    pub edits: Record,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// The summary's entry in `summaries_index.json`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary_entry: Option<Map<String, Value>>,
    /// For each part that it lacks because that cannot be read, the file and the cause.
    #[serde(skip)]
    pub left_out: Vec<String>,
}

impl Bundle {
    /// All that belongs to `subject`. A damaged side file does not keep its chat out.
    pub fn read(store: &Store, subject: &Subject, summary_index: &Map<String, Value>) -> Result<Self> {
        let (id, summary) = (&subject.id, store.summary(&subject.id)?);
        let (chat, archive) = match &subject.unsaved {
            Some(_) => subject.conversation(store).map(|whole| (Some(whole.chat), whole.archived))?,
            None => (store.find_chat(id)?, store.archive(id)?),
        };
        if chat.is_none() && summary.is_none() {
            return Err(Error::NotFound { what: "chat", id: id.into() });
        }
        let mut left_out = Vec::from_iter(store.check_archive(id).err().map(|error| error.to_string()));
        Ok(Self {
            id: id.into(),
            chat: chat.map(|chat| portable(chat, store.written_at(Folder::Chats, id))),
            archive,
            edits: subject.record(store).map_err(|error| left_out.push(error.to_string())).unwrap_or_default(),
            summary_entry: summary.as_ref().and(summary_index.get(id)).and_then(Value::as_object).cloned(),
            summary,
            left_out,
        })
    }

    /// A chat that comes by itself.
    pub fn of(id: String, chat: Chat) -> Self {
        Self { id, chat: Some(chat), ..Self::default() }
    }
}

/// Every id in `store` that has a chat or a summary, in order.
pub fn ids(store: &Store) -> Result<Vec<String>> {
    let files = [store.list(Folder::Chats)?, store.list(Folder::Summaries)?].concat();
    let mut ids: Vec<String> = files.into_iter().map(|(id, _)| id).collect();
    ids.sort_unstable();
    ids.dedup();
    Ok(ids)
}

/// A chat with no credentials, and with a date that does not depend on its file.
pub fn portable(chat: Chat, fallback_time: i64) -> Chat {
    let mut chat = chat.without_credentials();
    // A whole adapter would bring its `env` and headers.
    if chat.get("adapter").is_object() {
        chat.set("adapter", chat.get("adapter")["name"].clone());
    }
    if !chat.get("updated_at").is_number() {
        chat.set("updated_at", fallback_time);
    }
    chat
}
