//! Deleting, undeleting and purging.

use serde_json::Value;

use super::History;
use crate::chat::Chat;
use crate::chat::fields::RESTORED_AT;
use crate::store::{Folder, TrashItem};
use crate::{Error, Result, files, id, time};

pub(super) enum Reason<'a> {
    /// The user has deleted the chat, or it has expired. It goes to the trash, and its sessions are not imported again.
    Deleted(&'a Chat),
    /// The chat's content is under another id now, or it had none. Its files are removed for good.
    Superseded,
}

impl History {
    /// Moves a chat or a summary to the trash. A file that cannot be read is refused, and stays where it is.
    pub fn delete(&self, folder: Folder, id: &str) -> Result<TrashItem> {
        let _lock = self.store.locks.chat(id)?;
        if folder == Folder::Chats {
            let item = self.remove(id, Reason::Deleted(&self.store.chat(id)?))?.expect("it has gone to the trash");
            return self.store.parts(id).iter().try_for_each(|part| self.delete(folder, part).map(drop)).map(|()| item);
        }
        self.store.summary(id)?.ok_or_else(|| Error::NotFound { what: "summary", id: id.into() })?;
        self.trash_summary(id)
    }

    /// The only way that a chat and its side files are removed. Returns the trash item, if the chat went to the trash.
    /// The caller holds the chat's lock.
    pub(super) fn remove(&self, id: &str, reason: Reason) -> Result<Option<TrashItem>> {
        if let Reason::Deleted(chat) = reason {
            self.store.mark_sessions_deleted(chat)?;
            return self.move_to_trash(Folder::Chats, id).map(Some);
        }
        let mut folders = Folder::Chats.side_folders().chain([Folder::Chats]);
        self.change(id, |_| folders.try_for_each(|folder| files::remove(&self.store.path(folder, id)?))).map(|()| None)
    }

    fn trash_summary(&self, id: &str) -> Result<TrashItem> {
        let item = self.move_to_trash(Folder::Summaries, id)?;
        let mut entry = None;
        self.store.edit_summary_index(|index| entry = index.remove(id))?;
        entry.map_or(Ok(()), |entry| files::write_json(&self.store.trash_entry_path(&item), &entry))?;
        Ok(item)
    }

    fn move_to_trash(&self, folder: Folder, id: &str) -> Result<TrashItem> {
        self.change(id, |changed| self.store.move_to_trash(folder, id).inspect(|item| changed.push(item.key())))
    }

    /// Restores an item from the trash, and returns its id, which is new if another chat has taken the old one.
    pub fn undelete(&self, item: &TrashItem) -> Result<String> {
        let _lock = self.store.locks.chat(&item.id)?;
        self.undelete_locked(item)
    }

    pub(super) fn undelete_locked(&self, item: &TrashItem) -> Result<String> {
        let taken = self.store.has(item.folder, &item.id);
        let id = if taken { id::generate() } else { item.id.clone() };
        if item.folder == Folder::Chats {
            let mut chat = self.store.trashed_chat(item)?;
            chat.set(RESTORED_AT, time::now());
            self.mark_last_touched(&mut chat);
            self.write_with_side_files(&id, chat, &self.store.side_files(item)?)?;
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
        self.store.trashed_parts(item)?.iter().try_for_each(|part| self.undelete(part).map(drop))?;
        Ok(id)
    }

    /// Moves the summaries of `id` to `successor`, so that they are redacted and purged with that chat. If `successor`
    /// has a summary already, the one that moves goes to the trash. The caller holds both chats' locks.
    pub(super) fn hand_over_summaries(&self, id: &str, successor: &str) -> Result<()> {
        let has_summary = |id| self.store.has(Folder::Summaries, id);
        let current = has_summary(id).then(|| self.trash_summary(id)).transpose()?;
        for item in self.store.trashed_with_id(Folder::Summaries, id)? {
            let moved = self.store.with_free_name(TrashItem { id: successor.into(), ..item.clone() });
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
                self.undelete_locked(&moved)?;
            }
        }
        Ok(())
    }

    /// Removes a trash item for good. Its text leaves the index at the next update.
    pub fn purge(&self, item: &TrashItem) -> Result<()> {
        let _lock = self.store.locks.chat(&item.id)?;
        self.store.trashed_parts(item)?.iter().try_for_each(|part| self.purge(part))?;
        if item.folder == Folder::Chats {
            // Another program may have trashed the chat without marking its sessions. A damaged chat is still purged.
            self.store.trashed_chat(item).iter().try_for_each(|chat| self.store.mark_sessions_deleted(chat))?;
            if !self.store.has(Folder::Chats, &item.id) {
                self.store.locks.set_purged(&item.id, true);
            }
        }
        self.remove_from_trash(item).inspect(|()| self.index.mark_purge())
    }

    fn remove_from_trash(&self, item: &TrashItem) -> Result<()> {
        self.change(&item.id, |changed| {
            changed.push(item.key());
            self.store.remove_from_trash(item)
        })
    }

    /// Whether the chat `id` is deleted, while a summary of it, in the trash or not, still has its title.
    pub fn leaves_summary(&self, id: &str) -> bool {
        let has = |folder| self.store.has(folder, id);
        !has(Folder::Chats) && (has(Folder::Summaries) || self.store.find_in_trash(Folder::Summaries, id).is_ok())
    }

    /// Removes a chat's summary for good, and any earlier ones in the trash.
    pub fn purge_summaries(&self, id: &str) -> Result<()> {
        if self.store.has(Folder::Summaries, id) {
            self.delete(Folder::Summaries, id)?;
        }
        self.store.trashed_with_id(Folder::Summaries, id)?.iter().try_for_each(|item| self.purge(item))
    }
}
