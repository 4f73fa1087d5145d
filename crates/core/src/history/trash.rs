//! Deleting, bringing back and purging.

use super::History;
use super::indexing::NEEDS_SCRUB;
use crate::index::catalog::Catalog;
use crate::store::trash::Item;
use crate::store::{Shelf, files};
use crate::{Error, Result, id, time};

impl History {
    /// Moves a chat or a summary to the trash. A file that cannot be read is refused, and stays where it is.
    pub fn delete(&self, shelf: Shelf, id: &str) -> Result<Item> {
        let _lock = self.store.locks.chat(id)?;
        if shelf == Shelf::Chats {
            self.store.chat(id)?;
            return self.move_to_trash(shelf, id);
        }
        self.store.summary(id)?.ok_or_else(|| Error::NotFound { what: "summary", id: id.into() })?;
        let item = self.move_to_trash(shelf, id)?;
        let mut entry = None;
        self.store.edit_summary_index(|index| entry = index.remove(id))?;
        entry.map_or(Ok(()), |entry| files::write_json(&self.store.trash_entry_path(&item), &entry))?;
        Ok(item)
    }

    /// The caller holds the chat's lock.
    pub(super) fn move_to_trash(&self, shelf: Shelf, id: &str) -> Result<Item> {
        self.change(|| self.store.move_to_trash(shelf, id), |catalog, item| self.refresh_item(catalog, item, id))
    }

    /// The most recently deleted chat or summary with this id.
    pub fn find_in_trash(&self, shelf: Shelf, id: &str) -> Result<Item> {
        id::check(id)?;
        let item = self.store.trash()?.into_iter().find(|item| item.shelf == shelf && item.id == id);
        item.ok_or_else(|| Error::NotFound { what: "item in the trash", id: id.into() })
    }

    /// Takes an item out of the trash, and returns its id: a new one if a chat has taken the old.
    pub fn bring_back(&self, item: &Item) -> Result<String> {
        let _lock = self.store.locks.chat(&item.id)?;
        self.bring_back_locked(item)
    }

    pub(super) fn bring_back_locked(&self, item: &Item) -> Result<String> {
        let taken = self.store.metadata(item.shelf, &item.id).is_some();
        let id = if taken { id::generate() } else { item.id.clone() };
        if item.shelf == Shelf::Chats {
            let mut deleted = self.store.trashed_conversation(item)?;
            deleted.chat.set_extra("restored_at", time::now());
            self.rank_first(&mut deleted.chat);
            self.write(&id, &mut deleted.chat, &deleted.archived)?;
        } else if taken {
            return Err(Error::Refused(format!("chat {} has a newer summary; delete that first", item.id)));
        } else {
            files::write(&self.store.path(Shelf::Summaries, &id)?, self.store.trashed_summary(item)?.as_bytes())?;
            if let Ok(Some(entry)) = files::read_json(&self.store.trash_entry_path(item)) {
                self.store.edit_summary_index(|index| drop(index.insert(id.clone(), entry)))?;
            }
        }
        self.change(|| self.store.remove_from_trash(item), |catalog, ()| self.refresh_item(catalog, item, &id))?;
        Ok(id)
    }

    /// Removes an item for good. Its words leave the index at the next [`History::update_text`].
    pub fn purge(&self, item: &Item) -> Result<()> {
        let _lock = self.store.locks.chat(&item.id)?;
        if item.shelf == Shelf::Chats && self.store.metadata(Shelf::Chats, &item.id).is_none() {
            self.store.locks.set_purged(&item.id, true);
        }
        let rows = |catalog: &Catalog, _: &()| {
            catalog.set_fact(NEEDS_SCRUB, chrono::Utc::now().timestamp_nanos_opt())?;
            self.refresh_item(catalog, item, &item.id)
        };
        self.change(|| self.store.remove_from_trash(item), rows)
    }

    /// Whether the chat `id` is deleted, while a summary of it, in the trash or not, still has its title.
    pub fn leaves_summary(&self, id: &str) -> bool {
        let has = |shelf| self.store.metadata(shelf, id).is_some();
        !has(Shelf::Chats) && (has(Shelf::Summaries) || self.find_in_trash(Shelf::Summaries, id).is_ok())
    }

    /// Removes a chat's summary for good, and any earlier ones in the trash.
    pub fn purge_summaries(&self, id: &str) -> Result<()> {
        if self.store.metadata(Shelf::Summaries, id).is_some() {
            self.delete(Shelf::Summaries, id)?;
        }
        let trash = self.store.trash()?;
        trash
            .iter()
            .filter(|item| item.shelf == Shelf::Summaries && item.id == id)
            .try_for_each(|item| self.purge(item))
    }

    pub(super) fn refresh_item(&self, catalog: &Catalog, item: &Item, id: &str) -> Result<()> {
        let files = [(item.shelf, id), (Shelf::Archive, id), (Shelf::Trash, &item.name())];
        files.into_iter().try_for_each(|(shelf, name)| self.refresh(catalog, shelf, name).map(drop))
    }
}
