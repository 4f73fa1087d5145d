//! Everything that belongs to one id, on its way out of a store or into one.

use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::chat::Chat;
use crate::store::{Shelf, Store};
use crate::{Error, Result, project};

/// A chat with its archive and summary; or a summary that has outlived its chat.
#[derive(Debug, Default, Serialize)]
pub struct Bundle {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chat: Option<Chat>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub archive: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// The summary's entry in `summaries_index.json`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary_entry: Option<Map<String, Value>>,
}

impl Bundle {
    /// What `store` holds under `id`.
    pub fn read(store: &Store, id: &str, summary_index: &Map<String, Value>) -> Result<Self> {
        let (chat, summary) = (store.find_chat(id)?, store.summary(id)?);
        if chat.is_none() && summary.is_none() {
            return Err(Error::NotFound { what: "chat", id: id.into() });
        }
        let chat = chat.map(|chat| portable(chat.into_value(), store.written_at(Shelf::Chats, id)));
        Ok(Self {
            id: id.into(),
            chat: chat.transpose().map_err(Error::Refused)?,
            archive: store.archive(id)?,
            summary_entry: summary.as_ref().and(summary_index.get(id)).and_then(Value::as_object).cloned(),
            summary,
        })
    }

    /// A chat that comes by itself.
    pub fn of(id: String, chat: Chat) -> Self {
        Self { id, chat: Some(chat), ..Self::default() }
    }
}

/// Every id in `store` that has a chat or a summary, in order.
pub fn ids(store: &Store) -> Result<Vec<String>> {
    let files = [store.list(Shelf::Chats)?, store.list(Shelf::Summaries)?].concat();
    let mut ids: Vec<String> = files.into_iter().map(|(id, _)| id).collect();
    ids.sort_unstable();
    ids.dedup();
    Ok(ids)
}

/// A chat with no credentials, and with a date that does not depend on its file.
pub fn portable(value: Value, fallback_time: i64) -> std::result::Result<Chat, String> {
    let mut chat = Chat::from_snapshot(value)?;
    // A whole adapter would bring its `env` and headers.
    if chat.get("adapter").is_object() {
        chat.set("adapter", chat.get("adapter")["name"].clone());
    }
    if !chat.get("updated_at").is_number() {
        chat.set("updated_at", fallback_time);
    }
    Ok(chat)
}

/// A chat converted from the one that another `program` calls `name`.
pub fn foreign(
    chat: Value,
    program: &str,
    name: &str,
    created_at: Option<i64>,
    file_time: i64,
) -> std::result::Result<Bundle, String> {
    let (id, mut chat) = (foreign_id(created_at, program, name), portable(chat, file_time)?);
    // A session that was only opened and closed.
    if !chat.has_content() {
        return Ok(Bundle { id, ..Bundle::default() });
    }
    chat.set_extra("created_at", created_at);
    let root = chat.text("cwd").map(Path::new).map(|cwd| if cwd.is_dir() { project::root(cwd) } else { cwd.into() });
    chat.set("project_root", root.as_deref().and_then(Path::to_str));
    // The original takes these for granted, and a user may go back to it.
    for (field, empty) in
        [("settings", json!({})), ("context_items", json!([])), ("schemas", json!({})), ("in_use", json!({}))]
    {
        if chat.get(field).is_null() {
            chat.set(field, empty);
        }
    }
    Ok(Bundle::of(id, chat))
}

/// An id like our own for a chat from another program, the same at every import.
pub fn foreign_id(created_at: Option<i64>, program: &str, name: &str) -> String {
    let hash = xxh3_64(format!("{program}/{name}").as_bytes()) >> 20;
    format!("{:010}-{hash:011x}", created_at.unwrap_or(0).max(0))
}
