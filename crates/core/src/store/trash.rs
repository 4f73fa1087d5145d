//! `trash/<milliseconds>-<file name>`: deleted chats and summaries, moved there as they were.

use std::path::PathBuf;

use super::{Folder, Store};
use crate::chat::{Chat, Conversation, Message};
use crate::{Error, Result, files};

pub const KEY_PREFIX: &str = "trash/";

/// A chat or a summary in the trash.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TrashItem {
    /// When the item was deleted, in Unix milliseconds.
    pub(crate) deleted_ms: i64,
    /// The id of the chat or summary.
    pub id: String,
    /// The folder that the item was deleted from.
    pub folder: Folder,
}

impl TrashItem {
    /// Parses the name of a file in the trash.
    pub fn parse(name: &str) -> Result<Self> {
        let item = name.split_once('-').and_then(|(time, file)| {
            let (folder, id) =
                [Folder::Chats, Folder::Summaries].into_iter().find_map(|s| Some((s, s.name_of(file)?)))?;
            Some(Self { deleted_ms: time.parse().ok()?, id: id.into(), folder })
        });
        item.filter(|item| item.name() == name).ok_or_else(|| Error::InvalidId(name.into()))
    }

    /// The name of the item's file in the trash.
    pub fn name(&self) -> String {
        self.file_name(self.folder)
    }

    /// The item's key in the index. No id has a slash, so it cannot clash with a chat's.
    pub fn key(&self) -> String {
        format!("{KEY_PREFIX}{}", self.name())
    }

    fn file_name(&self, part: Folder) -> String {
        format!("{}-{}", self.deleted_ms, part.file_name(&self.id))
    }
}

impl Store {
    /// Moves a chat, with its side files, or a summary to the trash. The caller holds the chat's lock.
    pub fn move_to_trash(&self, folder: Folder, id: &str) -> Result<TrashItem> {
        let item =
            self.with_free_name(TrashItem { deleted_ms: chrono::Utc::now().timestamp_millis(), id: id.into(), folder });
        files::rename(&self.path(folder, id)?, &self.trash_path(&item, folder))?;
        for side in folder.side_folders() {
            files::rename(&self.path(side, id)?, &self.trash_path(&item, side))?;
        }
        Ok(item)
    }

    /// `item`, with its time raised until no file in the trash has its name.
    pub fn with_free_name(&self, mut item: TrashItem) -> TrashItem {
        while self.trash_path(&item, item.folder).exists() {
            item.deleted_ms += 1;
        }
        item
    }

    /// Writes a deleted chat after adding `archived` to its archive. The caller holds the chat's lock.
    pub fn write_trashed(&self, item: &TrashItem, chat: &Chat, archived: &[Message]) -> Result<()> {
        self.extend_archive(item, archived)?;
        super::write_chat(&self.trash_path(item, Folder::Chats), chat).map(drop)
    }

    /// Everything in the trash, most recently deleted first.
    pub fn trash(&self) -> Result<Vec<TrashItem>> {
        let mut items: Vec<TrashItem> =
            self.list(Folder::Trash)?.iter().flat_map(|(name, _)| TrashItem::parse(name)).collect();
        items.sort_by_key(|item| -item.deleted_ms);
        Ok(items)
    }

    /// The deleted chats or summaries with this id, most recently deleted first.
    pub fn trashed_with_id(&self, folder: Folder, id: &str) -> Result<Vec<TrashItem>> {
        Ok(self.trash()?.into_iter().filter(|item| item.folder == folder && item.id == id).collect())
    }

    /// The most recently deleted chat or summary with this id.
    pub fn find_in_trash(&self, folder: Folder, id: &str) -> Result<TrashItem> {
        crate::id::check(id)?;
        self.trashed_with_id(folder, id)?.into_iter().next().ok_or_else(|| not_in_trash(id))
    }

    pub fn trashed_conversation(&self, item: &TrashItem) -> Result<Conversation> {
        let chat = self.trashed_chat(item)?;
        Ok(Conversation { chat, archived: self.archive(item)? })
    }

    pub fn trashed_chat(&self, item: &TrashItem) -> Result<Chat> {
        super::read_chat(&self.trash_path(item, Folder::Chats), &item.id)?.ok_or_else(|| not_in_trash(&item.id))
    }

    /// The stored chat, or else its most recently deleted version.
    pub fn chat_or_deleted(&self, id: &str) -> Result<Option<Chat>> {
        if let Some(chat) = self.find_chat(id)? {
            return Ok(Some(chat));
        }
        match self.find_in_trash(Folder::Chats, id) {
            Err(Error::NotFound { .. }) => Ok(None),
            item => self.trashed_chat(&item?).map(Some),
        }
    }

    pub fn trashed_summary(&self, item: &TrashItem) -> Result<String> {
        files::read_text(&self.trash_path(item, Folder::Summaries))?.ok_or_else(|| not_in_trash(&item.id))
    }

    pub fn remove_from_trash(&self, item: &TrashItem) -> Result<()> {
        item.folder.side_folders().try_for_each(|side| files::remove(&self.trash_path(item, side)))?;
        if item.folder == Folder::Summaries {
            files::remove(&self.trash_entry_path(item))?;
        }
        files::remove(&self.trash_path(item, item.folder))
    }

    /// The file that keeps a deleted summary's entry from `summaries_index.json`.
    pub fn trash_entry_path(&self, item: &TrashItem) -> PathBuf {
        self.trash_path(item, Folder::Summaries).with_extension("entry")
    }

    pub fn trash_path(&self, item: &TrashItem, part: Folder) -> PathBuf {
        self.folder(Folder::Trash).join(item.file_name(part))
    }
}

fn not_in_trash(id: &str) -> Error {
    Error::NotFound { what: "item in the trash", id: id.into() }
}
