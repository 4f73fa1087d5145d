//! `summaries/<id>.md` and `summaries_index.json`. A summary outlives its chat, and then only its entry has the chat's
//! title and project.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Folder, Store};
use crate::chat::Entry;
use crate::{Result, files};

/// A summary's entry in `summaries_index.json`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[allow(missing_docs, reason = "the fields are those of the store format")]
pub struct SummaryEntry {
    pub summary_id: String,
    pub chat_id: String,
    pub chat_title: String,
    pub generated_at: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project_root: Option<String>,
}

impl From<Entry> for SummaryEntry {
    fn from(row: Entry) -> Self {
        Self {
            summary_id: row.save_id.clone(),
            chat_id: row.save_id,
            chat_title: row.title,
            generated_at: row.updated_at,
            project_root: row.project_root,
        }
    }
}

impl SummaryEntry {
    /// Updates this summary's entry in `index`, keeping any fields that we do not know.
    pub(crate) fn merge_into(&self, index: &mut Map<String, Value>) {
        match (index.get_mut(&self.summary_id), json!(self)) {
            (Some(Value::Object(known)), Value::Object(fields)) => known.extend(fields),
            (_, fields) => drop(index.insert(self.summary_id.clone(), fields)),
        }
    }
}

impl Store {
    pub fn summary(&self, id: &str) -> Result<Option<String>> {
        files::read_text(&self.path(Folder::Summaries, id)?)
    }

    /// The entries by id; none if the file is absent or damaged.
    pub fn summary_index(&self) -> Option<Map<String, Value>> {
        match files::read_json(&self.summary_index_path()).ok()?? {
            Value::Object(entries) => Some(entries),
            Value::Array(empty) if empty.is_empty() => Some(Map::new()),
            _ => None,
        }
    }

    /// Edits the entries under their lock, and writes the file if they have changed or it was damaged.
    pub fn edit_summary_index(&self, edit: impl FnOnce(&mut Map<String, Value>)) -> Result<()> {
        let _lock = self.locks.exclusive("summaries")?;
        let path = self.summary_index_path();
        let before = self.summary_index().or_else(|| (!path.exists()).then(Map::new));
        let mut entries = before.clone().unwrap_or_default();
        edit(&mut entries);
        if before.as_ref() == Some(&entries) { Ok(()) } else { files::write_json(&path, &entries) }
    }

    /// Copies a chat's title into its summary's entry, if it has a summary.
    pub fn retitle_summary(&self, id: &str, title: &str) -> Result<()> {
        if !self.has(Folder::Summaries, id) {
            return Ok(());
        }
        self.edit_summary_index(|index| {
            if let Some(Value::Object(entry)) = index.get_mut(id) {
                entry.insert("chat_title".into(), title.into());
            }
        })
    }

    pub fn summary_index_path(&self) -> PathBuf {
        self.root.join("summaries_index.json")
    }
}
