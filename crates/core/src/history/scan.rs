//! Keeps the catalog in step with the files, whoever changes them.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::fs::Metadata;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::History;
use crate::chat::entry::Entry;
use crate::chat::{Chat, seconds};
use crate::index::catalog::{Catalog, Record};
use crate::store::{Shelf, files, trash};
use crate::{Result, text};

/// A store of up to this many files is simply scanned before each listing. A larger one is trusted while its
/// folders' times stand, and relies on the editor's watcher for files that are rewritten in place.
const SMALL_STORE: usize = 200;
/// With more new chats than this, a quick scan believes `index.json` and leaves the files for a thorough one.
const SEED_ABOVE: usize = 500;
const BATCH: usize = 1000;
const FOLDERS: &str = "folders";

/// How far a scan goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    /// Far enough for every chat to be listed.
    Quick,
    /// Until every row comes from its file.
    Thorough,
}

impl History {
    /// The catalog, with every file in it.
    pub(crate) fn current_catalog(&self) -> Result<Catalog> {
        let catalog = self.catalog()?;
        if !self.is_current(&catalog)? {
            let _scanning = self.scanning.lock();
            if !self.is_current(&catalog)? {
                self.scan(&catalog, Depth::Quick)?;
            }
        }
        Ok(catalog)
    }

    fn is_current(&self, catalog: &Catalog) -> Result<bool> {
        let changing = self.changing.lock();
        Ok(catalog.fact(FOLDERS)?.is_some_and(|known| changing.contains(&known) || known == self.folders_stamp()))
    }

    fn folders_stamp(&self) -> i64 {
        Shelf::ALL
            .iter()
            .flat_map(|&shelf| self.store.folder(shelf).metadata())
            .map(|folder| files::stamp(&folder))
            .sum()
    }

    /// Compares every file with its row. Says whether any differed.
    pub(super) fn scan(&self, catalog: &Catalog, depth: Depth) -> Result<bool> {
        let folders = self.folders_stamp();
        let (mut total, mut changed) = (0, false);
        for shelf in Shelf::ALL {
            let mut known = catalog.stamps(shelf)?;
            let listed = self.store.list(shelf)?;
            total += listed.len();
            let is_stale = |(name, stamp): &(String, i64)| match known.remove(name) {
                Some(0) => depth == Depth::Thorough,
                row => row != Some(*stamp),
            };
            let mut stale: Vec<String> = listed.into_iter().filter(is_stale).map(|(name, _)| name).collect();
            stale.sort_unstable();
            changed |= !stale.is_empty() || !known.is_empty();
            if shelf == Shelf::Chats && depth == Depth::Quick && stale.len() > SEED_ABOVE {
                self.seed(catalog, &mut stale)?;
            }
            stale.extend(known.into_keys());
            self.reread(catalog, shelf, &stale)?;
        }
        catalog.set_fact(FOLDERS, (total > SMALL_STORE).then_some(folders))?;
        self.note_text_is_behind(changed);
        Ok(changed)
    }

    /// Fills in rows from `index.json`, and leaves in `names` those that it cannot.
    fn seed(&self, catalog: &Catalog, names: &mut Vec<String>) -> Result<()> {
        let text = files::read_text(&self.index_json_path()).ok().flatten().unwrap_or_default();
        let mut entries: HashMap<String, Entry> = crate::json::parse(&text).unwrap_or_default();
        catalog.write(|| {
            for name in std::mem::take(names) {
                match entries.remove(&name).filter(|entry| !entry.title.is_empty()) {
                    Some(entry) if catalog.stamp(Shelf::Chats, &name)?.is_none() => {
                        let (touched_at, entry) = (entry.updated_at, Entry { save_id: name.clone(), ..entry });
                        catalog.put(Shelf::Chats, &Record { name, touched_at, entry, ..Record::default() })?;
                    }
                    _ => names.push(name),
                }
            }
            Ok(())
        })
    }

    /// Reads these files into their rows, or removes the rows of those that are gone.
    pub(super) fn reread(&self, catalog: &Catalog, shelf: Shelf, names: &[String]) -> Result<()> {
        let summary_index = LazyCell::new(|| self.store.summary_index().unwrap_or_default());
        for batch in names.chunks(BATCH) {
            let read = |name: &String| {
                let metadata = self.store.metadata(shelf, name)?;
                let record = match shelf {
                    Shelf::Chats => self.store.chat(name).map(|chat| chat_record(name, &chat, &metadata)),
                    Shelf::Summaries => self.summary_record(catalog, name, &summary_index, &metadata),
                    Shelf::Archive => Ok(Record::default()),
                    Shelf::Trash => self.trash_record(name),
                };
                let record =
                    record.unwrap_or_else(|error| Record { damage: Some(error.to_string()), ..Record::default() });
                Some(Record { name: name.clone(), stamp: files::stamp(&metadata), ..record })
            };
            let records: Vec<_> = batch.iter().map(|name| (name, read(name))).collect();
            catalog.write(|| {
                records.iter().try_for_each(|(name, record)| self.put(catalog, shelf, name, record.as_ref()))
            })?;
        }
        Ok(())
    }

    /// Sets a row, unless the file has changed since it was read: then its writer has the newer word.
    pub(super) fn put(&self, catalog: &Catalog, shelf: Shelf, name: &str, record: Option<&Record>) -> Result<()> {
        match (self.stamp(shelf, name), record) {
            (None, _) => catalog.remove(shelf, name),
            (Some(stamp), Some(record)) if stamp == record.stamp => catalog.put(shelf, record),
            _ => Ok(()),
        }
    }

    /// Rereads a file if its row is out of date. Says whether it was.
    pub(super) fn refresh(&self, catalog: &Catalog, shelf: Shelf, name: &str) -> Result<bool> {
        let stale = self.stamp(shelf, name) != catalog.stamp(shelf, name)?;
        if stale {
            self.reread(catalog, shelf, &[name.into()])?;
        }
        Ok(stale)
    }

    /// Changes files and then their rows, so that our own writes never call for a scan. A failure of the index
    /// is no failure of the change: the folders then look changed, and the next listing scans them.
    pub(super) fn change<T>(
        &self,
        files: impl FnOnce() -> Result<T>,
        rows: impl Fn(&Catalog, &T) -> Result<()>,
    ) -> Result<T> {
        let before = self.folders_stamp();
        self.changing.lock().push(before);
        let result = files();
        if let Ok(done) = &result {
            let _ = self.catalog().and_then(|catalog| {
                rows(&catalog, done)?;
                match catalog.fact(FOLDERS)? {
                    Some(known) if self.changing.lock().contains(&known) => {
                        catalog.set_fact(FOLDERS, Some(self.folders_stamp()))
                    }
                    _ => Ok(()),
                }
            });
        }
        let mut changing = self.changing.lock();
        if let Some(ours) = changing.iter().position(|&stamp| stamp == before) {
            changing.swap_remove(ours);
        }
        result
    }

    pub(super) fn stamp(&self, shelf: Shelf, name: &str) -> Option<i64> {
        self.store.metadata(shelf, name).as_ref().map(files::stamp)
    }

    /// A summary's row, from its chat, its entry and its file, each filling in for the one before.
    fn summary_record(
        &self,
        catalog: &Catalog,
        id: &str,
        index: &Map<String, Value>,
        file: &Metadata,
    ) -> Result<Record> {
        let content = self.store.summary(id)?.unwrap_or_default();
        let listed = index.get(id).unwrap_or(&Value::Null);
        let chat = catalog.get(Shelf::Chats, id)?.map(|record| record.entry);
        let title = || listed["chat_title"].as_str().map_or_else(|| opening_line(&content), Into::into);
        let mut entry = chat.unwrap_or_else(|| Entry { save_id: id.into(), title: title(), ..Entry::default() });
        entry.project_root = entry.project_root.or(String::deserialize(&listed["project_root"]).ok());
        entry.updated_at = seconds(&listed["generated_at"]).unwrap_or(files::modified(file).as_secs() as i64);
        entry.token_estimate = content.len() as i64 / 4;
        entry.pinned = false;
        Ok(Record { entry, written_ms: files::modified(file).as_millis() as i64, ..Record::default() })
    }

    /// A deleted item's row, dated by its deletion.
    fn trash_record(&self, name: &str) -> Result<Record> {
        let item = trash::Item::parse(name)?;
        let entry = if item.shelf == Shelf::Chats {
            Entry::of(&item.id, &self.store.trashed_conversation(&item)?.chat, 0)
        } else {
            let content = self.store.trashed_summary(&item)?;
            let title = format!("Summary: {}", opening_line(&content));
            Entry { save_id: item.id, title, token_estimate: content.len() as i64 / 4, ..Entry::default() }
        };
        let entry = Entry { updated_at: item.deleted_ms / 1000, pinned: false, ..entry };
        Ok(Record { entry, written_ms: item.deleted_ms, ..Record::default() })
    }
}

/// The row for a chat that was read from, or written to, the file described.
pub(super) fn chat_record(id: &str, chat: &Chat, file: &Metadata) -> Record {
    let modified = files::modified(file);
    let entry = Entry::of(id, chat, modified.as_secs() as i64);
    Record {
        name: id.into(),
        stamp: files::stamp(file),
        touched_at: ["restored_at", "touched_at"]
            .iter()
            .filter_map(|key| seconds(chat.extra(key)))
            .fold(entry.updated_at, i64::max),
        written_ms: modified.as_millis() as i64,
        entry,
        damage: None,
    }
}

fn opening_line(markdown: &str) -> String {
    let mut lines = markdown.lines().map(|line| line.trim_start_matches('#').trim());
    text::headline(lines.find(|line| !line.is_empty()).unwrap_or("Empty summary"), 60)
}
