//! The write functions that all operations share, and the simplest operations: renaming, pinning and recording edits.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::History;
use crate::chat::fields::{PINNED, TOUCHED_AT, UPDATED_AT};
use crate::chat::{Chat, Message, TitleSource};
use crate::code::edits::{PendingEdits, Record};
use crate::sources::Agent;
use crate::store::{Folder, JoinSource, SideFiles};
use crate::{Error, Result, files, time};

impl History {
    /// Runs `change` on the files of `id`, and tells the index. `change` adds to its argument the key of each trash
    /// item that it touches.
    pub(super) fn change<T>(&self, id: &str, change: impl FnOnce(&mut Vec<String>) -> Result<T>) -> Result<T> {
        // `index.json` does not list copies of agents' sessions.
        self.has_stale_derived_files.fetch_or(Agent::of_chat(id).is_none(), Ordering::Relaxed);
        self.index.track(id, change)
    }

    /// Writes a chat after adding `archived` to its archive. The caller holds its lock, unless the id is new.
    pub(crate) fn write(&self, id: &str, chat: Chat, archived: &[Message]) -> Result<Arc<Chat>> {
        self.write_after(id, chat, || self.store.extend_archive(id, archived))
    }

    /// Like [`History::write`], for a chat that brings its side files along.
    pub(super) fn write_with_side_files(&self, id: &str, chat: Chat, side_files: &SideFiles) -> Result<Arc<Chat>> {
        self.write_after(id, chat, || self.store.join_side_files(id, side_files, JoinSource::Own))
    }

    /// The side files are written first, so that a crash before the chat is written loses nothing.
    pub(super) fn write_after(
        &self,
        id: &str,
        chat: Chat,
        side_files: impl FnOnce() -> Result<()>,
    ) -> Result<Arc<Chat>> {
        self.change(id, |_| {
            let is_new = !self.store.has(Folder::Chats, id);
            let new: Vec<_> =
                Folder::Chats.side_folders().filter(|&side| is_new && !self.store.has(side, id)).collect();
            let written = side_files().and_then(|()| self.store.write_chat(id, chat));
            match &written {
                // Remove new side files: without a chat, nothing would ever show or delete them.
                Err(_) => {
                    new.into_iter().for_each(|side| _ = self.store.path(side, id).and_then(|it| files::remove(&it)))
                }
                // A failure here must not fail the save; the next save tries again.
                Ok(chat) => _ = self.store.retitle_summary(id, &chat.title()),
            }
            written
        })
    }

    /// Sets a chat's title, if the user has asked for it or [`TitleSource::replaces`] allows it.
    pub fn retitle(&self, id: &str, title: &str, source: TitleSource, is_asked: bool) -> Result<()> {
        if title.trim().is_empty() {
            return Err(Error::Refused("a title cannot be empty".into()));
        }
        self.edit(id, |chat| {
            if is_asked || source.replaces(chat.title_source()) {
                chat.set_title(title, source);
            }
        })
    }

    /// Pins or unpins a chat. A pinned chat is listed first and never expires.
    pub fn pin(&self, id: &str, pinned: bool) -> Result<()> {
        self.edit(id, |chat| chat.set(PINNED, pinned.then_some(true)))
    }

    /// Rewrites a stored chat under its lock, if `edit` changes it. The chat keeps its date.
    pub(super) fn edit(&self, id: &str, edit: impl FnOnce(&mut Chat)) -> Result<()> {
        let _lock = self.store.locks.chat(id)?;
        let before = self.store.chat(id)?;
        let mut chat = before.clone();
        edit(&mut chat);
        if chat == before {
            return Ok(());
        }
        self.keep_date(id, &mut chat);
        self.write(id, chat, &[]).map(drop)
    }

    /// Adds to a chat's record the edits that an editor saw its tools make. Returns false if the chat is not stored.
    pub fn record_edits(&self, id: &str, pending: &PendingEdits) -> Result<bool> {
        let _lock = self.store.locks.chat(id)?;
        if !self.store.has(Folder::Chats, id) {
            return Ok(false);
        }
        let mut record = self.store.edits(id)?;
        pending.add_to(&mut record, self.store.chat(id).ok().as_ref());
        self.write_edits(id, &record).map(|()| true)
    }

    /// The caller holds the chat's lock.
    pub(super) fn write_edits(&self, id: &str, record: &Record) -> Result<()> {
        self.change(id, |_| self.store.write_side_file(id, record))
    }

    /// Stores the file's time in a chat that has no date of its own, since a rewrite would change that time.
    pub(super) fn keep_date(&self, id: &str, chat: &mut Chat) {
        if chat.get(UPDATED_AT).is_none() && self.store.has(Folder::Chats, id) {
            chat.set(UPDATED_AT, self.store.written_at(Folder::Chats, id));
        }
    }

    /// Makes a chat the last in the order of expiry, even if the clock is behind other chats' dates.
    pub(super) fn mark_last_touched(&self, chat: &mut Chat) {
        let last = self.index.last_touched();
        chat.set(TOUCHED_AT, (last > time::now()).then(|| last.saturating_add(1)));
    }
}
