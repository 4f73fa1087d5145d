//! Storing summaries.

use std::path::PathBuf;

use serde::Serialize;

use super::History;
use crate::chat::Chat;
use crate::store::summaries::SummaryEntry;
use crate::store::{Shelf, files};
use crate::{Result, time};

/// The field of a summary's entry that records what was summarised.
const COVERS: &str = "fingerprint";

/// A summary that has just been stored.
#[derive(Debug, Serialize)]
pub struct SavedSummary {
    /// Its entry.
    #[serde(flatten)]
    pub entry: SummaryEntry,
    /// Its text.
    pub content: String,
    /// Its file.
    pub path: PathBuf,
}

impl History {
    /// Stores `content` as the summary of `chat`, in place of any earlier one.
    pub fn save_summary(&self, id: &str, chat: &Chat, content: &str) -> Result<SavedSummary> {
        let path = self.store.path(Shelf::Summaries, id)?;
        // The chat may have been renamed while the LLM was writing.
        let stored = self.store.find_chat(id).ok().flatten();
        let entry = SummaryEntry {
            summary_id: id.into(),
            chat_id: id.into(),
            chat_title: stored.as_ref().unwrap_or(chat).title(),
            generated_at: time::now(),
            project_root: chat.text("project_root").map(Into::into),
        };
        let files = || {
            files::write(&path, content.as_bytes())?;
            self.store.edit_summary_index(|index| {
                entry.merge_into(index);
                index[id][COVERS] = fingerprint(chat).into();
            })
        };
        self.change(files, |catalog, ()| self.reread(catalog, Shelf::Summaries, &[id.into()]))?;
        Ok(SavedSummary { entry, content: content.into(), path })
    }

    /// Whether the stored summary was made from exactly these messages.
    pub fn has_current_summary(&self, id: &str, chat: &Chat) -> bool {
        let index = self.store.summary_index().unwrap_or_default();
        let covers = index.get(id).is_some_and(|entry| entry[COVERS] == fingerprint(chat));
        covers && self.store.metadata(Shelf::Summaries, id).is_some()
    }
}

/// As text, since JSON tools round large numbers.
fn fingerprint(chat: &Chat) -> String {
    format!("{:016x}", chat.fingerprint())
}
