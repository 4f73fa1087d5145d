//! Reads a chat for the reader, again when its files have changed, and finds where its cursor goes.

mod files;

use std::sync::Arc;

pub use files::FilePlace;
use serde::Deserialize;

use super::Finder;
use super::search::place::Sought;
use crate::chat::{Chat, Entry};
use crate::render::reader::Layout;
use crate::store::Folder;
use crate::{Result, text};

/// A chat at one moment, as the reader shows it.
#[derive(Debug, Default)]
pub struct Reading {
    /// Its lines.
    pub layout: Layout,
    entry: Entry,
    /// Without its messages, for its folders.
    chat: Chat,
    /// Of the chat's file and its side files.
    stamps: Vec<Option<i64>>,
}

/// What the reader is opened at.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Focus {
    message_index: Option<usize>,
    sought: Sought,
}

impl Finder<'_> {
    /// The chat `id` as it is now, which is `earlier` if no file of it has changed.
    pub fn reading(&self, id: &str, earlier: &Arc<Reading>) -> Result<Arc<Reading>> {
        // Stamped first, so that a write during the reading is seen the next time.
        let folders = [Folder::Chats].into_iter().chain(Folder::Chats.side_folders());
        let stamps = Vec::from_iter(folders.map(|folder| self.store.stamp(folder, id)));
        if stamps == earlier.stamps {
            return Ok(Arc::clone(earlier));
        }
        let (entry, conversation) = self.store.described_conversation(id)?;
        let layout = Layout::of(&entry, &conversation);
        let mut chat = conversation.chat;
        chat.messages = Vec::new();
        Ok(Arc::new(Reading { layout, entry, chat, stamps }))
    }
}

impl Reading {
    /// The chat's title, on one line.
    pub fn title(&self) -> String {
        text::label(&self.entry.title)
    }

    /// The line (from 1) and byte (from 0) of the words sought, or else of the message; none if there is neither.
    pub fn cursor(&self, Focus { message_index, sought }: &Focus) -> Option<[usize; 2]> {
        let own = message_index.and_then(|index| self.layout.lines_of(index));
        // A match in the archive has no message's number.
        let range = own.clone().unwrap_or(1..self.layout.line_count() + 1);
        let lines = || self.layout.lines_from(range.start).take(range.len()).map(|line| &line.text);
        let has_query = !sought.query.trim().is_empty();
        let found = has_query.then(|| sought.find_in(&Vec::from_iter(lines().cloned()), 1)).flatten();
        let start = || own.and(lines().position(|line| !line.is_empty())).map(|at| [range.start + at, 0]);
        found.map(|[line, byte]| [range.start + line - 1, byte]).or_else(start)
    }
}
