//! `summaries/<id>.md` and `summaries_index.json`. A summary outlives its chat, and then its entry is all that
//! remembers the title and the project.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Folder, Keeper, Store, files};
use crate::chat::Chat;
use crate::chat::entry::Entry;
use crate::mask::Pass;
use crate::{Result, time};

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
    /// Writes this entry over the one in `index`, keeping any fields that we do not know.
    pub fn merge_into(&self, index: &mut Map<String, Value>) {
        match (index.get_mut(&self.summary_id), json!(self)) {
            (Some(Value::Object(known)), Value::Object(fields)) => known.extend(fields),
            (_, fields) => drop(index.insert(self.summary_id.clone(), fields)),
        }
    }
}

impl Store {
    /// A summary's text; none if the chat has none.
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

    /// Changes the entries under their lock, and writes them if they then differ or the file is damaged.
    pub fn edit_summary_index(&self, edit: impl FnOnce(&mut Map<String, Value>)) -> Result<()> {
        let _lock = self.locks.exclusive("summaries")?;
        let path = self.summary_index_path();
        let before = self.summary_index().or_else(|| (!path.exists()).then(Map::new));
        let mut entries = before.clone().unwrap_or_default();
        edit(&mut entries);
        if before.as_ref() == Some(&entries) { Ok(()) } else { files::write_json(&path, &entries) }
    }

    /// Keeps the title in a summary's entry the same as its chat's.
    pub(super) fn retitle_summary(&self, id: &str, title: &str) -> Result<()> {
        if self.metadata(Folder::Summaries, id).is_none() {
            return Ok(());
        }
        self.edit_summary_index(|index| {
            index
                .get_mut(id)
                .and_then(Value::as_object_mut)
                .map(|entry| entry.insert("chat_title".into(), title.into()));
        })
    }

    /// Where the entries are.
    pub fn summary_index_path(&self) -> PathBuf {
        self.root.join("summaries_index.json")
    }
}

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

impl Keeper<'_> {
    /// Stores `content` as the summary of `chat`, in place of any earlier one.
    pub fn save_summary(&self, id: &str, chat: &Chat, content: &str) -> Result<SavedSummary> {
        let path = self.store.path(Folder::Summaries, id)?;
        // The chat may have been renamed while the LLM was writing.
        let stored = self.store.chat_or_deleted(id).ok().flatten();
        // Or a secret may have been taken out of it, which the buffer still held.
        let removed = self.store.removed_secrets(chat, stored.as_ref())?;
        let content = &*Pass::new(&removed).text(content);
        let entry = SummaryEntry {
            summary_id: id.into(),
            chat_id: id.into(),
            chat_title: Pass::new(&removed).title(stored.as_ref().unwrap_or(chat)),
            generated_at: time::now(),
            project_root: chat.text("project_root").map(Into::into),
        };
        self.change(id, |_| {
            files::write(&path, content.as_bytes())?;
            self.store.edit_summary_index(|index| {
                entry.merge_into(index);
                index[id][COVERS] = fingerprint(chat).into();
            })
        })?;
        Ok(SavedSummary { entry, content: content.into(), path })
    }

    /// Whether the stored summary was made from exactly these messages.
    pub fn has_current_summary(&self, id: &str, chat: &Chat) -> bool {
        let index = self.store.summary_index().unwrap_or_default();
        let covers = index.get(id).is_some_and(|entry| entry[COVERS] == fingerprint(chat));
        covers && self.store.metadata(Folder::Summaries, id).is_some()
    }
}

/// As text, since JSON tools round large numbers.
pub(super) fn fingerprint(chat: &Chat) -> String {
    format!("{:016x}", chat.lasting_fingerprint())
}
