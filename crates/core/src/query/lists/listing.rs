//! Lists what is in the store, and reads one thing from it.

use std::borrow::Cow;
use std::ops::ControlFlow;

use crate::chat::{Chat, Conversation, Entry};
use crate::index::Needs;
use crate::query::Finder;
use crate::sources::Agent;
use crate::store::{Checkup, Folder, TrashItem};
use crate::{Result, files};

impl Finder<'_> {
    /// Every readable file in a folder, by name.
    pub fn entries(&self, folder: Folder) -> Result<Vec<Entry>> {
        self.index.prepare(Needs::Rows)?;
        self.index.entries(folder)
    }

    /// The catalog's revision, and every chat as JSON with a list for each field; none if the revision is still `known`.
    pub(crate) fn columns_since(&self, known: Option<i64>) -> Result<Option<(i64, String)>> {
        self.index.read(Needs::Rows, || {
            let catalog = self.index.current_catalog()?;
            let revision = catalog.revision()?;
            if known == Some(revision) {
                return Ok(None);
            }
            Ok(Some((revision, catalog.columns()?)))
        })
    }

    /// One file's entry in the catalog.
    pub fn entry(&self, folder: Folder, name: &str) -> Result<Option<Entry>> {
        self.index.read(Needs::Rows, || Ok(self.index.current_catalog()?.get(folder, name)?.map(|record| record.entry)))
    }

    /// The id of the most recently updated chat that passes `admits`. Copies of agents' sessions are skipped, and
    /// forks in which nothing was sent.
    pub fn latest(&self, admits: impl Fn(&Entry) -> bool) -> Result<Option<String>> {
        self.index.read(Needs::Rows, || {
            let mut latest = None;
            self.index.current_catalog()?.newest_first(Folder::Chats, |record| {
                let is_skipped = Agent::of_chat(&record.entry.save_id).is_some() || self.is_only_repeat(&record.entry);
                latest = (!is_skipped && admits(&record.entry)).then_some(record.name);
                Ok(if latest.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })?;
            Ok(latest)
        })
    }

    /// Whether a chat is a fork in which nothing was sent, of a parent that is still there.
    fn is_only_repeat(&self, chat: &Entry) -> bool {
        chat.unsent_fork && chat.parent.as_ref().is_some_and(|parent| self.has(Folder::Chats, parent))
    }

    /// A message, naming the file and the cause, for each file that the indexer could not read.
    pub fn damage(&self) -> Result<Vec<String>> {
        self.index.read(Needs::Rows, || self.index.catalog()?.damage())
    }

    /// Whether there is such a file.
    pub fn has(&self, folder: Folder, name: &str) -> bool {
        self.store.metadata(folder, name).is_some()
    }

    /// A chat as its file holds it.
    pub fn chat(&self, id: &str) -> Result<Chat> {
        self.store.chat(id)
    }

    /// A chat as JSON text; `None` if it has no file. A file that needs no normalising is returned without parsing.
    pub fn chat_json(&self, id: &str) -> Result<Option<String>> {
        let Some(text) = files::read_text(&self.store.path(Folder::Chats, id)?)? else { return Ok(None) };
        let row = self.index.catalog().and_then(|catalog| catalog.get(Folder::Chats, id)).ok().flatten();
        // A chat without messages may have `{}` for them, which needs normalising.
        let row = row.filter(|row| row.entry.message_count > 0);
        let is_unchanged = row.is_some_and(|row| Some(row.stamp) == self.store.stamp(Folder::Chats, id));
        let is_value = |at: usize| text[..at].trim_end().ends_with([':', ',', '[']);
        // A file with a null is parsed, since only `Chat` knows which nulls stand for absent fields.
        if is_unchanged && !memchr::memmem::find_iter(text.as_bytes(), "null").any(is_value) {
            let sanitized = if let Cow::Owned(sanitized) = crate::json::without_lone_surrogates(&text) {
                Some(sanitized)
            } else {
                None
            };
            return Ok(sanitized.or(Some(text)));
        }
        Ok(self.store.find_chat(id)?.map(|chat| chat.to_json()))
    }

    /// A long chat with only its last messages, if reading those is faster than reading the whole chat.
    pub(crate) fn tail(&self, id: &str) -> Option<Chat> {
        self.store.tail(id)
    }

    /// Joins a buffer's chat to the stored archive of `id`.
    pub(crate) fn with_archive(&self, id: &str, chat: Chat) -> Result<Conversation> {
        Ok(Conversation::new(chat, self.store.archive(id)?))
    }

    /// The ids of the chats that have the earlier turns of a long session's copy, oldest first.
    pub fn parts(&self, id: &str) -> Vec<String> {
        self.store.parts(id)
    }

    /// A chat with its archive, and its entry, all from the files.
    pub fn conversation(&self, id: &str) -> Result<(Entry, Conversation)> {
        self.store.described_conversation(id)
    }

    /// A summary's text; none if the chat has none.
    pub fn summary(&self, id: &str) -> Result<Option<String>> {
        self.store.summary(id)
    }

    /// The most recently deleted chat or summary with this id.
    pub fn in_trash(&self, folder: Folder, id: &str) -> Result<TrashItem> {
        self.store.find_in_trash(folder, id)
    }

    /// Reads every file to find the damaged ones.
    pub fn check_files(&self) -> Result<Checkup> {
        self.store.check_files()
    }
}
