//! Writing, renaming, pinning, copying and merging chats.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Folder, Store, files, forks};
use crate::chat::conversation::Conversation;
use crate::chat::message::Message;
use crate::chat::{Chat, TitleSource, merge};
use crate::edits::Record;
use crate::{Error, Result, id, text, time};

const MERGED_TITLE_CHARS: usize = 120;

/// Whoever keeps track of the store's files.
pub trait Observer: Sync {
    /// Runs `change`, which returns the ids and [`super::trash::Item::key`]s whose files it may have changed.
    fn follow(&self, change: &mut dyn FnMut() -> Vec<String>);
    /// Hears that something is being removed for good.
    fn note_purge(&self);
    /// The latest [`Chat::touched_at`] of any chat.
    fn last_touched(&self) -> i64;
}

/// Makes every change to a store, safely beside other threads and processes.
#[derive(Clone, Copy)]
pub struct Keeper<'a> {
    pub(crate) store: &'a Store,
    pub(crate) observer: &'a dyn Observer,
}

impl Keeper<'_> {
    /// Changes the files of `id`. `change` adds to its argument the key of each item in the trash that it touches.
    pub(crate) fn change<T>(&self, id: &str, change: impl FnOnce(&mut Vec<String>) -> Result<T>) -> Result<T> {
        let (mut change, mut result) = (Some(change), None);
        self.observer.follow(&mut || {
            let mut changed = vec![id.to_owned()];
            result = change.take().map(|change| change(&mut changed));
            changed
        });
        result.expect("an observer runs the change")
    }

    /// Writes a chat after adding `archived` to its archive. The caller holds its lock, unless the id is new.
    pub(crate) fn write(&self, id: &str, chat: Chat, archived: &[Message]) -> Result<Arc<Chat>> {
        self.change(id, |_| {
            let is_new = [Folder::Chats, Folder::Archive].iter().all(|&folder| self.store.stamp(folder, id).is_none());
            self.store.extend_archive(id, archived)?;
            let written = self.store.write_chat(id, chat);
            match &written {
                // Nothing would ever show an archive without a chat, or remove it.
                Err(_) if is_new => _ = self.store.path(Folder::Archive, id).and_then(|path| files::remove(&path)),
                Err(_) => {}
                // The chat is saved whether or not this succeeds, and the next save tries it again.
                Ok(chat) => _ = self.store.retitle_summary(id, &chat.title()),
            }
            written
        })
    }

    /// Gives a chat a title, if that [`TitleSource::replaces`] its own or the user has asked for it.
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

    /// Pins a chat to the top of the list and saves it from expiry, or undoes that.
    pub fn pin(&self, id: &str, pinned: bool) -> Result<()> {
        self.edit(id, |chat| chat.set_extra("pinned", pinned.then_some(true)))
    }

    /// Copies a chat, and returns the copy's id.
    pub fn duplicate(&self, id: &str, title: Option<&str>) -> Result<String> {
        let mut copy = self.store.chat(id)?;
        match title.filter(|title| !title.trim().is_empty()) {
            Some(title) => copy.set_title(title, TitleSource::User),
            None => copy.set_title(&format!("{} (1)", copy.title()), TitleSource::User),
        }
        let record = forks::edits_for(&copy, self.store.edits(id).unwrap_or_default());
        self.add_copy(id::generate(), Conversation { chat: copy, archived: self.store.archive(id)? }, &record)
    }

    /// Makes one new chat of several, and returns its id.
    pub fn merge(&self, ids: &[String], title: Option<&str>) -> Result<String> {
        let mut seen = HashSet::new();
        let ids: Vec<&String> = ids.iter().filter(|id| seen.insert(*id)).collect();
        if ids.len() < 2 {
            return Err(Error::Refused("a merge needs at least two different chats".into()));
        }
        let sources = ids.iter().map(|id| self.store.conversation(id)).collect::<Result<Vec<_>>>()?;
        let titles = sources.iter().map(|source| text::headline(&source.chat.title(), MERGED_TITLE_CHARS / 3));
        let joined = text::headline(&Vec::from_iter(titles).join(" + "), MERGED_TITLE_CHARS);
        let mut merged = merge::merged(&sources);
        merged.chat.set_title(title.filter(|title| !title.trim().is_empty()).unwrap_or(&joined), TitleSource::User);
        self.add_copy(id::generate(), merged, &Record::default())
    }

    pub(crate) fn edit(&self, id: &str, edit: impl FnOnce(&mut Chat)) -> Result<()> {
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

    /// A file with no date of its own is dated by its time, which a rewrite would move.
    pub(super) fn keep_date(&self, id: &str, chat: &mut Chat) {
        if !chat.get("updated_at").is_number() && self.store.metadata(Folder::Chats, id).is_some() {
            chat.set("updated_at", self.store.written_at(Folder::Chats, id));
        }
    }

    /// Makes a chat that has just been dated count as the last touched, even if the clock is behind other chats.
    pub(super) fn rank_first(&self, chat: &mut Chat) {
        let last = self.observer.last_touched();
        chat.set_extra("touched_at", (last > time::now()).then(|| last.saturating_add(1)));
    }
}
