//! Deleting, bringing back and purging.

use std::path::PathBuf;

use serde_json::Value;

use super::trash::Item;
use super::{Folder, Keeper, archive, files};
use crate::chat::Chat;
use crate::{Error, Result, id, time};

impl Keeper<'_> {
    /// Moves a chat or a summary to the trash. A file that cannot be read is refused, and stays where it is.
    pub fn delete(&self, folder: Folder, id: &str) -> Result<Item> {
        let _lock = self.store.locks.chat(id)?;
        if folder == Folder::Chats {
            return self.trash_chat(id, &self.store.chat(id)?);
        }
        self.store.summary(id)?.ok_or_else(|| Error::NotFound { what: "summary", id: id.into() })?;
        self.trash_summary(id)
    }

    /// The one way in which a chat gets to the trash, whether it is deleted or expires. The caller holds its lock.
    pub(super) fn trash_chat(&self, id: &str, chat: &Chat) -> Result<Item> {
        self.store.dismiss_sessions(chat)?;
        self.move_to_trash(Folder::Chats, id)
    }

    fn trash_summary(&self, id: &str) -> Result<Item> {
        let item = self.move_to_trash(Folder::Summaries, id)?;
        let mut entry = None;
        self.store.edit_summary_index(|index| entry = index.remove(id))?;
        entry.map_or(Ok(()), |entry| files::write_json(&self.store.trash_entry_path(&item), &entry))?;
        Ok(item)
    }

    fn move_to_trash(&self, folder: Folder, id: &str) -> Result<Item> {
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
            let mut chat = self.store.trashed_chat(item)?;
            chat.set_extra("restored_at", time::now());
            self.rank_first(&mut chat);
            self.write_with_side_files(&id, chat, |side| Ok(self.store.trash_path(item, side)))?;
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

    /// Writes a chat that has come from elsewhere in the store. Its side files are copied from their `source` without
    /// being parsed, so that what cannot be read of them is kept too.
    pub(super) fn write_with_side_files(
        &self,
        id: &str,
        chat: Chat,
        source: impl Fn(Folder) -> Result<PathBuf>,
    ) -> Result<()> {
        self.change(id, |_| {
            for &side in Folder::Chats.side_files() {
                let (from, to) = (source(side)?, self.store.path(side, id)?);
                if side == Folder::Archive && to.exists() {
                    archive::append(&to, files::read_text(&from)?.unwrap_or_default().lines())?;
                } else {
                    files::copy(&from, &to)?;
                }
            }
            Ok(())
        })?;
        self.write(id, chat, &[]).map(drop)
    }

    /// Removes a chat and its side files, whose content is now under another id. The caller holds its lock.
    pub(super) fn remove_files(&self, id: &str) -> Result<()> {
        let mut parts = Folder::Chats.side_files().iter().chain(&[Folder::Chats]);
        self.change(id, |_| parts.try_for_each(|&folder| files::remove(&self.store.path(folder, id)?)))
    }

    /// Makes the summaries of `id` those of `successor`, so that they are redacted and purged with it. If that has a
    /// summary of its own, the other goes to the trash. The caller holds both locks.
    pub(super) fn hand_over_summaries(&self, id: &str, successor: &str) -> Result<()> {
        let has_summary = |id| self.store.metadata(Folder::Summaries, id).is_some();
        let current = has_summary(id).then(|| self.trash_summary(id)).transpose()?;
        for item in self.store.trash()?.into_iter().filter(|item| item.folder == Folder::Summaries && item.id == id) {
            let moved = self.store.unused_item(Item { id: successor.into(), ..item.clone() });
            if let Ok(Some(Value::Object(mut entry))) = files::read_json(&self.store.trash_entry_path(&item)) {
                entry.extend(["summary_id", "chat_id"].map(|field| (field.into(), successor.into())));
                files::write_json(&self.store.trash_entry_path(&moved), &entry)?;
            }
            self.change(successor, |changed| {
                changed.push(moved.key());
                let [from, to] = [&item, &moved].map(|item| self.store.trash_path(item, Folder::Summaries));
                files::rename(&from, &to)
            })?;
            self.remove_from_trash(&item)?;
            if current.as_ref() == Some(&item) && !has_summary(successor) {
                self.bring_back_locked(&moved)?;
            }
        }
        Ok(())
    }

    /// Removes an item for good. Its words leave the index when that is next brought up to date.
    pub fn purge(&self, item: &Item) -> Result<()> {
        let _lock = self.store.locks.chat(&item.id)?;
        if item.folder == Folder::Chats {
            // Another program or an earlier release may have put it in the trash. A damaged chat must still go.
            self.store.trashed_chat(item).iter().try_for_each(|chat| self.store.dismiss_sessions(chat))?;
            if self.store.metadata(Folder::Chats, &item.id).is_none() {
                self.store.locks.set_purged(&item.id, true);
            }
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
