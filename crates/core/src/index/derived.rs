//! Writes `index.json` and `summaries_index.json`, which the original plugin and users' scripts read.

use std::collections::BTreeMap;

use super::Index;
use crate::chat::Entry;
use crate::sources::Agent;
use crate::store::{Folder, SummaryEntry};
use crate::{Result, files};

impl Index {
    /// The entry of every readable file in a folder, by name.
    pub(crate) fn entries(&self, folder: Folder) -> Result<Vec<Entry>> {
        self.with_repair(|| Ok(self.current_catalog()?.all(folder)?.into_iter().map(|row| row.entry).collect()))
    }

    /// Rewrites `index.json` if it is out of date, and adds missing entries to `summaries_index.json`.
    pub fn write_derived_files(&self) -> Result<()> {
        if !self.store.root().is_dir() {
            return Ok(());
        }
        let _lock = self.store.locks.exclusive("index.json")?;
        let entries = self.with_repair(|| {
            let catalog = self.current_catalog()?;
            let revision = catalog.revision()?;
            let entries = Vec::from_iter(catalog.all(Folder::Chats)?.into_iter().map(|row| row.entry));
            catalog.keep_columns(revision, &entries).map(|()| entries)
        })?;
        let path = self.store.index_json_path();
        let wanted: BTreeMap<&str, &Entry> = entries
            .iter()
            .filter(|entry| Agent::of_chat(&entry.save_id).is_none())
            .map(|entry| (entry.save_id.as_str(), entry))
            .collect();
        let is_written = |text: String| match crate::json::parse::<BTreeMap<String, Entry>>(&text) {
            Ok(written) => written.iter().map(|(id, entry)| (id.as_str(), entry)).eq(wanted.clone()),
            Err(_) => wanted.is_empty() && text.trim() == "[]",
        };
        let up_to_date = files::read_text(&path).is_ok_and(|text| text.map_or(wanted.is_empty(), is_written));
        if !up_to_date {
            files::write_json(&path, &wanted)?;
        }
        // An entry whose file is missing stays: a sync tool may be about to bring the file.
        let summaries = self.entries(Folder::Summaries)?;
        self.store.edit_summary_index(|index| {
            for summary in summaries.into_iter().map(SummaryEntry::from) {
                let is_listed = index.get(&summary.summary_id).is_some_and(|entry| entry.is_object());
                if !is_listed && self.store.has(Folder::Summaries, &summary.summary_id) {
                    summary.merge_into(index);
                }
            }
        })
    }
}
