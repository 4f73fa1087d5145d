//! Lists what is in the store, and keeps the original's two index files true.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::PathBuf;

use super::History;
use crate::Result;
use crate::chat::entry::Entry;
use crate::index::catalog::Catalog;
use crate::store::summaries::SummaryEntry;
use crate::store::{Shelf, files};

impl History {
    /// Every readable file on a shelf, by name.
    pub fn entries(&self, shelf: Shelf) -> Result<Vec<Entry>> {
        self.mending(|| entries_in(&self.current_catalog()?, shelf))
    }

    /// The catalog's revision and every chat; none if that revision is still `known`.
    pub fn chats_since(&self, known: Option<i64>) -> Result<Option<(i64, Vec<Entry>)>> {
        self.mending(|| {
            let catalog = self.current_catalog()?;
            let revision = catalog.revision()?;
            if known == Some(revision) {
                return Ok(None);
            }
            Ok(Some((revision, entries_in(&catalog, Shelf::Chats)?)))
        })
    }

    /// One file's entry, as last seen.
    pub fn entry(&self, shelf: Shelf, name: &str) -> Result<Option<Entry>> {
        self.mending(|| Ok(self.current_catalog()?.get(shelf, name)?.map(|record| record.entry)))
    }

    /// The text of a chat's file, if the catalog has read that very file and found messages in it.
    pub fn checked_text(&self, id: &str) -> Option<String> {
        let text = files::read_text(&self.store.path(Shelf::Chats, id).ok()?).ok()??;
        let record = self.catalog().ok()?.get(Shelf::Chats, id).ok()??;
        (record.entry.message_count > 0 && Some(record.stamp) == self.stamp(Shelf::Chats, id)).then_some(text)
    }

    /// The id of the chat last continued, of those that `admits` lets through.
    pub fn latest(&self, admits: impl Fn(&Entry) -> bool) -> Result<Option<String>> {
        self.mending(|| {
            let mut latest = None;
            self.current_catalog()?.newest_first(Shelf::Chats, |record| {
                latest = admits(&record.entry).then_some(record.name);
                Ok(if latest.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })?;
            Ok(latest)
        })
    }

    /// A message, naming the file and the cause, for each file that could not be read when last seen.
    pub fn damage(&self) -> Result<Vec<String>> {
        self.mending(|| self.catalog()?.damage())
    }

    /// Rewrites `index.json` if it would differ, and mends `summaries_index.json`. We read neither for the truth;
    /// they serve the original and users' scripts.
    pub fn write_index_files(&self) -> Result<()> {
        if !self.store.root().is_dir() {
            return Ok(());
        }
        let _lock = self.store.locks.exclusive("index.json")?;
        let (entries, path) = (self.entries(Shelf::Chats)?, self.index_json_path());
        let wanted: BTreeMap<&str, &Entry> = entries.iter().map(|entry| (entry.save_id.as_str(), entry)).collect();
        let is_written = |text: String| match crate::json::parse::<BTreeMap<String, Entry>>(&text) {
            Ok(written) => written.iter().map(|(id, entry)| (id.as_str(), entry)).eq(wanted.clone()),
            Err(_) => wanted.is_empty() && text.trim() == "[]",
        };
        let up_to_date = files::read_text(&path).is_ok_and(|text| text.map_or(wanted.is_empty(), is_written));
        if !up_to_date {
            files::write_json(&path, &wanted)?;
        }
        // An entry is never dropped for want of its file, which a sync tool may be about to bring.
        let summaries = self.entries(Shelf::Summaries)?;
        self.store.edit_summary_index(|index| {
            for summary in summaries.into_iter().map(SummaryEntry::from) {
                let is_listed = index.get(&summary.summary_id).is_some_and(|entry| entry.is_object());
                if !is_listed && self.store.metadata(Shelf::Summaries, &summary.summary_id).is_some() {
                    summary.merge_into(index);
                }
            }
        })
    }

    pub(super) fn index_json_path(&self) -> PathBuf {
        self.store.root().join("index.json")
    }
}

fn entries_in(catalog: &Catalog, shelf: Shelf) -> Result<Vec<Entry>> {
    Ok(catalog.all(shelf)?.into_iter().map(|record| record.entry).collect())
}
