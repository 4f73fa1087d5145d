//! Brings the catalog's rows up to date with the files that are marked stale.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::fs::Metadata;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::catalog::{Catalog, CatalogRow};
use super::stale::{Stage, Stale};
use super::{Chore, Index};
use crate::chat::{Chat, Entry, seconds};
use crate::store::{Folder, trash};
use crate::{Result, files, parallel, text};

/// With more stale files than this, a listing takes provisional rows from `index.json`, and the files are read later.
const PROVISIONAL_ABOVE: usize = 500;
const BATCH: usize = 1000;

impl Index {
    /// The catalog, with a row for every file.
    pub(crate) fn current_catalog(&self) -> Result<Catalog> {
        let catalog = self.catalog()?;
        if self.may_have_missed_a_change(&catalog)? || !catalog.stale(Stage::Rows)?.is_empty() {
            let _listing = self.listing.lock();
            if self.may_have_missed_a_change(&catalog)? {
                self.compare_files(&catalog)?;
            }
            if self.update_listed_rows(&catalog)? {
                self.schedule(Chore::Index);
            }
        }
        Ok(catalog)
    }

    /// Returns whether any row was out of date.
    pub(super) fn update_listed_rows(&self, catalog: &Catalog) -> Result<bool> {
        let mut stale = catalog.stale(Stage::Rows)?;
        let has_work = !stale.is_empty();
        if stale.len() > PROVISIONAL_ABOVE {
            self.add_provisional_rows(catalog, &mut stale)?;
        }
        self.read_rows(catalog, &stale).map(|()| has_work)
    }

    /// Gives new chats provisional rows from `index.json`. The keys whose files must still be read stay in `stale`.
    fn add_provisional_rows(&self, catalog: &Catalog, stale: &mut Vec<Stale>) -> Result<()> {
        let text = files::read_text(&self.store.index_json_path()).ok().flatten().unwrap_or_default();
        let mut entries: HashMap<String, Entry> =
            serde_json::from_str(&crate::json::without_lone_surrogates(&text)).unwrap_or_default();
        let (mut chats, summaries) = (self.store.list(Folder::Chats)?, self.store.list(Folder::Summaries)?);
        chats.sort_unstable();
        summaries.iter().for_each(|(id, _)| drop(entries.remove(id)));
        catalog.write(|| {
            for item in std::mem::take(stale).into_iter().rev() {
                let has_file = chats.binary_search_by(|(id, _)| id.cmp(&item.key)).is_ok();
                match entries.remove(&item.key).filter(|entry| has_file && !entry.title.is_empty()) {
                    Some(entry) if catalog.stamp(Folder::Chats, &item.key)?.is_none() => {
                        let (name, touched_at) = (item.key.clone(), entry.updated_at);
                        let entry = Entry { save_id: name.clone(), ..entry };
                        catalog.put(Folder::Chats, &CatalogRow { name, touched_at, entry, ..CatalogRow::default() })?;
                        catalog.advance(&item, Stage::Provisional)?;
                    }
                    _ => stale.push(item),
                }
            }
            Ok(())
        })
    }

    /// Reads the files of the `stale` keys into their rows, and removes the rows of files that are gone.
    pub(super) fn read_rows(&self, catalog: &Catalog, stale: &[Stale]) -> Result<()> {
        let summary_index = LazyCell::new(|| self.store.summary_index().unwrap_or_default());
        for batch in stale.chunks(BATCH) {
            let (mut read, mut new_chats) = (Vec::new(), self.read_new_chats(catalog, batch)?);
            for (folder, name) in batch.iter().flat_map(|stale| files_of(&stale.key)) {
                let (file, known) = (self.store.metadata(folder, name), catalog.stamp(folder, name)?);
                // A summary's row has its chat's title, so it is read again even if its own file is unchanged.
                if file.as_ref().map(files::stamp) != known || (folder == Folder::Summaries && file.is_some()) {
                    let chat = read.last().filter(|(folder, last, _)| (*folder, *last) == (Folder::Chats, name));
                    let chat =
                        chat.map_or_else(|| catalog.get(Folder::Chats, name), |(.., row)| Ok(Option::clone(row)))?;
                    let chat = chat.filter(|chat: &CatalogRow| chat.damage.is_none()).map(|chat| chat.entry);
                    let ahead = if folder == Folder::Chats { new_chats.remove(name) } else { None };
                    let row = file.map(|file| {
                        ahead.unwrap_or_else(|| self.read_row(folder, name, &file, || (chat, &*summary_index)))
                    });
                    read.push((folder, name, row));
                }
            }
            catalog.write(|| {
                for (folder, name, row) in &read {
                    // If the file has changed since it was read, it has been marked again.
                    match (self.store.stamp(*folder, name), row) {
                        (None, _) => catalog.remove(*folder, name)?,
                        (Some(stamp), Some(row)) if stamp == row.stamp => catalog.put(*folder, row)?,
                        _ => {}
                    }
                }
                batch.iter().try_for_each(|done| catalog.advance(done, Stage::Text))
            })?;
        }
        Ok(())
    }

    /// By id, the rows of the chats that have never been read, made on several threads. Empty for a small batch.
    fn read_new_chats<'a>(&self, catalog: &Catalog, stale: &'a [Stale]) -> Result<HashMap<&'a str, CatalogRow>> {
        let mut ids = Vec::new();
        for Stale { key, .. } in stale.iter().filter(|_| stale.len() >= super::text::BULK) {
            ids.extend(catalog.stamp(Folder::Chats, key)?.is_none_or(|stamp| stamp == 0).then_some(key.as_str()));
        }
        let row = |id| Some(chat_row(id, &self.store.metadata(Folder::Chats, id)?, &self.store.chat(id).ok()?));
        // The caller reads any chat that is missing from the result.
        Ok(parallel::ahead(&ids, BATCH, |&id| row(id), |rows| rows.filter_map(|(id, row)| Some((*id, row?))).collect()))
    }

    fn read_row<'a>(
        &self,
        folder: Folder,
        name: &str,
        file: &Metadata,
        for_summary: impl FnOnce() -> (Option<Entry>, &'a Map<String, Value>),
    ) -> CatalogRow {
        let row = match folder {
            Folder::Chats => self.store.chat(name).map(|chat| chat_row(name, file, &chat)),
            Folder::Summaries => self.summary_row(name, for_summary(), file),
            Folder::Side(_) => Ok(CatalogRow::default()),
            Folder::Trash => self.trash_row(name),
        };
        let row = row.unwrap_or_else(|error| CatalogRow { damage: Some(error.to_string()), ..CatalogRow::default() });
        CatalogRow { name: name.into(), stamp: files::stamp(file), ..row }
    }

    /// A summary's row takes each field from its chat, or else from its entry in `index`, or else from its file.
    fn summary_row(
        &self,
        id: &str,
        (chat, index): (Option<Entry>, &Map<String, Value>),
        file: &Metadata,
    ) -> Result<CatalogRow> {
        let content = self.store.summary(id)?.unwrap_or_default();
        let listed = index.get(id).unwrap_or(&Value::Null);
        let title = || listed["chat_title"].as_str().map_or_else(|| opening_line(&content), Into::into);
        let mut entry = chat.unwrap_or_else(|| Entry { save_id: id.into(), title: title(), ..Entry::default() });
        entry.project_root = entry.project_root.or(String::deserialize(&listed["project_root"]).ok());
        entry.updated_at = seconds(&listed["generated_at"]).unwrap_or(files::modified(file).as_secs() as i64);
        entry.token_estimate = content.len() as i64 / 4;
        entry.pinned = false;
        Ok(CatalogRow { entry, written_ms: files::modified(file).as_millis() as i64, ..CatalogRow::default() })
    }

    /// A deleted item's row, dated by its deletion.
    fn trash_row(&self, name: &str) -> Result<CatalogRow> {
        let item = trash::TrashItem::parse(name)?;
        let entry = if item.folder == Folder::Chats {
            Entry::of(&item.id, &self.store.trashed_conversation(&item)?.chat, 0)
        } else {
            let content = self.store.trashed_summary(&item)?;
            let title = format!("Summary: {}", opening_line(&content));
            Entry { save_id: item.id, title, token_estimate: content.len() as i64 / 4, ..Entry::default() }
        };
        let entry = Entry { updated_at: item.deleted_ms / 1000, pinned: false, ..entry };
        Ok(CatalogRow { entry, written_ms: item.deleted_ms, ..CatalogRow::default() })
    }
}

fn chat_row(id: &str, file: &Metadata, chat: &Chat) -> CatalogRow {
    let modified = files::modified(file);
    let entry = Entry::of(id, chat, modified.as_secs() as i64);
    CatalogRow {
        name: id.into(),
        stamp: files::stamp(file),
        touched_at: chat.touched_at(entry.updated_at),
        written_ms: modified.as_millis() as i64,
        entry,
        damage: None,
    }
}

fn opening_line(markdown: &str) -> String {
    let mut lines = markdown.lines().map(|line| line.trim_start_matches('#').trim());
    text::headline(lines.find(|line| !line.is_empty()).unwrap_or("Empty summary"), 60)
}

/// The files that a key stands for, a chat's before its summary's.
pub(super) fn files_of(key: &str) -> Vec<(Folder, &str)> {
    match key.strip_prefix(trash::KEY_PREFIX) {
        Some(name) => vec![(Folder::Trash, name)],
        None => Folder::by_id().map(|folder| (folder, key)).collect(),
    }
}
