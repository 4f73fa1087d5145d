//! Bundles: everything that belongs to one id, as it is exported or imported.

use serde_json::{Map, Value};

use super::{Folder, SideFiles, Store};
use crate::chat::Chat;
use crate::{Error, Result};

/// A chat with its side files and its summary; or a summary that has outlived its chat.
#[derive(Debug, Default)]
pub struct Bundle {
    pub id: String,
    pub chat: Option<Chat>,
    pub side_files: SideFiles,
    pub summary: Option<String>,
    /// The summary's entry in `summaries_index.json`.
    pub summary_entry: Option<Map<String, Value>>,
    /// The path and the cause for each file that could not be read.
    pub left_out: Vec<String>,
}

impl Store {
    /// Reads all the files of `id`. A given `chat` replaces the stored one. A damaged side file is only reported.
    pub fn bundle(&self, id: &str, chat: Option<Chat>, summary_index: &Map<String, Value>) -> Result<Bundle> {
        let (summary, chat) = (self.summary(id)?, chat.map_or_else(|| self.find_chat(id), |chat| Ok(Some(chat)))?);
        if chat.is_none() && summary.is_none() {
            return Err(Error::NotFound { what: "chat", id: id.into() });
        }
        let (side_files, errors) = self.readable_side_files(id);
        Ok(Bundle {
            id: id.into(),
            chat: chat.map(|chat| chat.portable(self.written_at(Folder::Chats, id))),
            side_files,
            summary_entry: summary.as_ref().and(summary_index.get(id)).and_then(Value::as_object).cloned(),
            summary,
            left_out: errors.iter().map(ToString::to_string).collect(),
        })
    }

    /// Every id that has a chat or a summary, in order.
    pub fn ids(&self) -> Result<Vec<String>> {
        let files = [self.list(Folder::Chats)?, self.list(Folder::Summaries)?].concat();
        let mut ids: Vec<String> = files.into_iter().map(|(id, _)| id).collect();
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }
}
