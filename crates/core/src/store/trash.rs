//! `trash/<milliseconds>-<file name>`: deleted chats and summaries, moved there as they were.

use std::path::PathBuf;

use super::{Folder, Store};
use crate::chat::{Chat, Conversation, Message};
use crate::{Error, Result, files};

/// How an [`Item::key`] starts.
pub const KEY_PREFIX: &str = "trash/";

/// A chat or a summary in the trash.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    /// When it was deleted, in Unix milliseconds.
    pub deleted_ms: i64,
    /// Its id.
    pub id: String,
    /// Where it came from.
    pub folder: Folder,
}

impl Item {
    /// Reads the name of a file in the trash.
    pub fn parse(name: &str) -> Result<Self> {
        let item = name.split_once('-').and_then(|(time, file)| {
            let (folder, id) =
                [Folder::Chats, Folder::Summaries].into_iter().find_map(|s| Some((s, s.name_of(file)?)))?;
            Some(Self { deleted_ms: time.parse().ok()?, id: id.into(), folder })
        });
        item.filter(|item| item.name() == name).ok_or_else(|| Error::InvalidId(name.into()))
    }

    /// Its name on [`Folder::Trash`].
    pub fn name(&self) -> String {
        self.file_name(self.folder)
    }

    /// How the index names it. No id has a slash, so this is no chat's id.
    pub fn key(&self) -> String {
        format!("{KEY_PREFIX}{}", self.name())
    }

    fn file_name(&self, part: Folder) -> String {
        format!("{}-{}", self.deleted_ms, part.file_name(&self.id))
    }
}

impl Store {
    /// Moves a chat, with its side files, or a summary to the trash. The caller holds the chat's lock.
    pub fn move_to_trash(&self, folder: Folder, id: &str) -> Result<Item> {
        let item = self.unused_item(Item { deleted_ms: chrono::Utc::now().timestamp_millis(), id: id.into(), folder });
        files::rename(&self.path(folder, id)?, &self.trash_path(&item, folder))?;
        for side in folder.side_files() {
            files::rename(&self.path(side, id)?, &self.trash_path(&item, side))?;
        }
        Ok(item)
    }

    /// `item`, or the next after it whose name is free.
    pub fn unused_item(&self, mut item: Item) -> Item {
        while self.trash_path(&item, item.folder).exists() {
            item.deleted_ms += 1;
        }
        item
    }

    /// Writes a deleted chat after adding `archived` to its archive. The caller holds the chat's lock.
    pub fn write_trashed(&self, item: &Item, chat: &Chat, archived: &[Message]) -> Result<()> {
        self.extend_archive(item, archived)?;
        super::write_chat(&self.trash_path(item, Folder::Chats), chat).map(drop)
    }

    /// Everything in the trash, most recently deleted first.
    pub fn trash(&self) -> Result<Vec<Item>> {
        let mut items: Vec<Item> = self.list(Folder::Trash)?.iter().flat_map(|(name, _)| Item::parse(name)).collect();
        items.sort_by_key(|item| -item.deleted_ms);
        Ok(items)
    }

    /// The most recently deleted chat or summary with this id.
    pub fn find_in_trash(&self, folder: Folder, id: &str) -> Result<Item> {
        crate::id::check(id)?;
        let item = self.trash()?.into_iter().find(|item| item.folder == folder && item.id == id);
        item.ok_or_else(|| Error::NotFound { what: "item in the trash", id: id.into() })
    }

    /// A deleted chat with its archive.
    pub fn trashed_conversation(&self, item: &Item) -> Result<Conversation> {
        let chat = self.trashed_chat(item)?;
        Ok(Conversation { chat, archived: self.archive(item)? })
    }

    /// A deleted chat.
    pub fn trashed_chat(&self, item: &Item) -> Result<Chat> {
        super::read_chat(&self.trash_path(item, Folder::Chats), &item.id)?.ok_or_else(|| absent(item))
    }

    /// A chat, or else its latest copy in the trash.
    pub fn chat_or_deleted(&self, id: &str) -> Result<Option<Chat>> {
        if let Some(chat) = self.find_chat(id)? {
            return Ok(Some(chat));
        }
        match self.find_in_trash(Folder::Chats, id) {
            Err(Error::NotFound { .. }) => Ok(None),
            item => self.trashed_chat(&item?).map(Some),
        }
    }

    /// A deleted summary.
    pub fn trashed_summary(&self, item: &Item) -> Result<String> {
        files::read_text(&self.trash_path(item, Folder::Summaries))?.ok_or_else(|| absent(item))
    }

    /// Removes an item's files for good.
    pub fn remove_from_trash(&self, item: &Item) -> Result<()> {
        item.folder.side_files().try_for_each(|side| files::remove(&self.trash_path(item, side)))?;
        if item.folder == Folder::Summaries {
            files::remove(&self.trash_entry_path(item))?;
        }
        files::remove(&self.trash_path(item, item.folder))
    }

    /// Where a deleted summary's entry from `summaries_index.json` waits for it.
    pub fn trash_entry_path(&self, item: &Item) -> PathBuf {
        self.trash_path(item, Folder::Summaries).with_extension("entry")
    }

    pub fn trash_path(&self, item: &Item, part: Folder) -> PathBuf {
        self.folder(Folder::Trash).join(item.file_name(part))
    }
}

fn absent(item: &Item) -> Error {
    Error::NotFound { what: "item in the trash", id: item.id.clone() }
}
