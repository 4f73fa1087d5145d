//! Deleting, bringing back and purging.

use super::trash::Item;
use super::{Folder, Keeper, files};
use crate::{Error, Result, id, time};

impl Keeper<'_> {
    /// Moves a chat or a summary to the trash. A file that cannot be read is refused, and stays where it is.
    pub fn delete(&self, folder: Folder, id: &str) -> Result<Item> {
        let _lock = self.store.locks.chat(id)?;
        if folder == Folder::Chats {
            self.store.dismiss_session(&self.store.chat(id)?)?;
            return self.move_to_trash(folder, id);
        }
        self.store.summary(id)?.ok_or_else(|| Error::NotFound { what: "summary", id: id.into() })?;
        let item = self.move_to_trash(folder, id)?;
        let mut entry = None;
        self.store.edit_summary_index(|index| entry = index.remove(id))?;
        entry.map_or(Ok(()), |entry| files::write_json(&self.store.trash_entry_path(&item), &entry))?;
        Ok(item)
    }

    /// The caller holds the chat's lock.
    pub(super) fn move_to_trash(&self, folder: Folder, id: &str) -> Result<Item> {
        self.change(id, |changed| self.store.move_to_trash(folder, id).inspect(|item| changed.push(item.key())))
    }

    /// Takes an item out of the trash, and returns its id: a new one if a chat has taken the old.
    pub fn bring_back(&self, item: &Item) -> Result<String> {
        let _lock = self.store.locks.chat(&item.id)?;
        self.bring_back_locked(item)
    }

    pub(super) fn bring_back_locked(&self, item: &Item) -> Result<String> {
        let taken = self.store.metadata(item.folder, &item.id).is_some();
        let id = if taken { id::generate() } else { item.id.clone() };
        if item.folder == Folder::Chats {
            let mut deleted = self.store.trashed_conversation(item)?;
            deleted.chat.set_extra("restored_at", time::now());
            self.rank_first(&mut deleted.chat);
            self.write(&id, deleted.chat, &deleted.archived)?;
            self.copy_edits(&self.store.trash_path(item, Folder::Edits), &id)?;
        } else if taken {
            return Err(Error::Refused(format!("chat {} has a newer summary; delete that first", item.id)));
        } else {
            self.change(&id, |_| {
                files::write(&self.store.path(Folder::Summaries, &id)?, self.store.trashed_summary(item)?.as_bytes())?;
                let Ok(Some(entry)) = files::read_json(&self.store.trash_entry_path(item)) else { return Ok(()) };
                self.store.edit_summary_index(|index| drop(index.insert(id.clone(), entry)))
            })?;
        }
        self.remove_from_trash(item)?;
        Ok(id)
    }

    /// Removes an item for good. Its words leave the index when that is next brought up to date.
    pub fn purge(&self, item: &Item) -> Result<()> {
        let _lock = self.store.locks.chat(&item.id)?;
        if item.folder == Folder::Chats && self.store.metadata(Folder::Chats, &item.id).is_none() {
            self.store.locks.set_purged(&item.id, true);
        }
        self.remove_from_trash(item).inspect(|()| self.observer.note_purge())
    }

    fn remove_from_trash(&self, item: &Item) -> Result<()> {
        self.change(&item.id, |changed| {
            changed.push(item.key());
            self.store.remove_from_trash(item)
        })
    }

    /// Whether the chat `id` is deleted, while a summary of it, in the trash or not, still has its title.
    pub fn leaves_summary(&self, id: &str) -> bool {
        let has = |folder| self.store.metadata(folder, id).is_some();
        !has(Folder::Chats) && (has(Folder::Summaries) || self.store.find_in_trash(Folder::Summaries, id).is_ok())
    }

    /// Removes a chat's summary for good, and any earlier ones in the trash.
    pub fn purge_summaries(&self, id: &str) -> Result<()> {
        if self.store.metadata(Folder::Summaries, id).is_some() {
            self.delete(Folder::Summaries, id)?;
        }
        let trash = self.store.trash()?;
        trash
            .iter()
            .filter(|item| item.folder == Folder::Summaries && item.id == id)
            .try_for_each(|item| self.purge(item))
    }
}
