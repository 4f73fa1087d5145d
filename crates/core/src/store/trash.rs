//! `trash/<milliseconds>-<file name>`: deleted chats and summaries, moved there as they were.

use std::path::PathBuf;

use serde_json::Value;

use super::{Shelf, Store, archive, files};
use crate::chat::Chat;
use crate::chat::conversation::Conversation;
use crate::{Error, Result};

/// A chat or a summary in the trash.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    /// When it was deleted, in Unix milliseconds.
    pub deleted_ms: i64,
    /// Its id.
    pub id: String,
    /// Where it came from.
    pub shelf: Shelf,
}

impl Item {
    /// Reads the name of a file in the trash.
    pub fn parse(name: &str) -> Result<Self> {
        let item = name.split_once('-').and_then(|(time, file)| {
            let (shelf, id) = [Shelf::Chats, Shelf::Summaries].into_iter().find_map(|s| Some((s, s.name_of(file)?)))?;
            Some(Self { deleted_ms: time.parse().ok()?, id: id.into(), shelf })
        });
        item.filter(|item| item.name() == name).ok_or_else(|| Error::InvalidId(name.into()))
    }

    /// Its name on [`Shelf::Trash`].
    pub fn name(&self) -> String {
        self.file_name(self.shelf)
    }

    fn file_name(&self, part: Shelf) -> String {
        format!("{}-{}{}", self.deleted_ms, self.id, part.suffix())
    }
}

impl Store {
    /// Moves a chat, with its archive, or a summary to the trash. The caller holds the chat's lock.
    pub fn move_to_trash(&self, shelf: Shelf, id: &str) -> Result<Item> {
        let item = self.unused_item(Item { deleted_ms: chrono::Utc::now().timestamp_millis(), id: id.into(), shelf });
        files::rename(&self.path(shelf, id)?, &self.trash_path(&item, shelf))?;
        if shelf == Shelf::Chats {
            files::rename(&self.path(Shelf::Archive, id)?, &self.trash_path(&item, Shelf::Archive))?;
        }
        Ok(item)
    }

    /// `item`, or the next after it whose name is free.
    pub fn unused_item(&self, mut item: Item) -> Item {
        while self.trash_path(&item, item.shelf).exists() {
            item.deleted_ms += 1;
        }
        item
    }

    /// Writes a deleted chat after adding `archived` to its archive. The caller holds the chat's lock.
    pub fn write_trashed(&self, item: &Item, chat: &Chat, archived: &[Value]) -> Result<()> {
        archive::extend(&self.trash_path(item, Shelf::Archive), archived)?;
        files::write_json(&self.trash_path(item, Shelf::Chats), chat)
    }

    /// Everything in the trash, most recently deleted first.
    pub fn trash(&self) -> Result<Vec<Item>> {
        let mut items: Vec<Item> = self.list(Shelf::Trash)?.iter().flat_map(|(name, _)| Item::parse(name)).collect();
        items.sort_by_key(|item| -item.deleted_ms);
        Ok(items)
    }

    /// A deleted chat with its archive.
    pub fn trashed_conversation(&self, item: &Item) -> Result<Conversation> {
        let chat = super::read_chat(&self.trash_path(item, Shelf::Chats), &item.id)?.ok_or_else(|| absent(item))?;
        Ok(Conversation { chat, archived: archive::read(&self.trash_path(item, Shelf::Archive))? })
    }

    /// A deleted summary.
    pub fn trashed_summary(&self, item: &Item) -> Result<String> {
        files::read_text(&self.trash_path(item, Shelf::Summaries))?.ok_or_else(|| absent(item))
    }

    /// Removes an item's files for good.
    pub fn remove_from_trash(&self, item: &Item) -> Result<()> {
        let companion = if item.shelf == Shelf::Chats {
            self.trash_path(item, Shelf::Archive)
        } else {
            self.trash_entry_path(item)
        };
        files::remove(&companion)?;
        files::remove(&self.trash_path(item, item.shelf))
    }

    /// Where a deleted summary's entry from `summaries_index.json` waits for it.
    pub fn trash_entry_path(&self, item: &Item) -> PathBuf {
        self.trash_path(item, Shelf::Summaries).with_extension("entry")
    }

    fn trash_path(&self, item: &Item, part: Shelf) -> PathBuf {
        self.folder(Shelf::Trash).join(item.file_name(part))
    }
}

fn absent(item: &Item) -> Error {
    Error::NotFound { what: "item in the trash", id: item.id.clone() }
}
