//! What a request can do on its own thread.

use std::sync::Arc;
use std::time::Duration;

use super::Runtime;
use super::saver::Step;
use crate::chat::Chat;
use crate::chat::entry::Entry;
use crate::store::Folder;
use crate::store::link::Link;
use crate::{History, Result, id, time};

/// What a request runs.
pub trait Work<T>: FnOnce(&Worker) -> Result<T> + Send + 'static {}
impl<T, F: FnOnce(&Worker) -> Result<T> + Send + 'static> Work<T> for F {}

/// What only a request's own thread may do, since it can wait for the disk.
pub struct Worker<'a> {
    pub(super) runtime: &'a Runtime,
}

impl std::ops::Deref for Worker<'_> {
    type Target = History;

    fn deref(&self) -> &History {
        self.runtime.history()
    }
}

impl Worker<'_> {
    /// Every chat, those still in the queue too; none if nothing has changed since the revision `known`. They come
    /// with a revision of their own unless some are still in the queue.
    pub fn entries(&self, known: Option<i64>) -> Result<Option<(Option<i64>, Vec<Entry>)>> {
        let queued = self.runtime.saver.queued();
        let listed = self.finder().chats_since(known.filter(|_| queued.is_empty()))?;
        let Some((revision, mut entries)) = listed else { return Ok(None) };
        for (save, chat) in queued.iter().filter(|(_, chat)| chat.has_content()) {
            let new = Entry::of(&save.id, chat, time::now());
            match entries.iter_mut().find(|entry| entry.save_id == save.id) {
                Some(old) => {
                    let spoke = (old.message_count, old.token_estimate) != (new.message_count, new.token_estimate);
                    let updated_at = if spoke { new.updated_at } else { old.updated_at };
                    *old = Entry { updated_at, pinned: old.pinned, parent: old.parent.take(), ..new };
                }
                None if !save.was_stored && id::check(&save.id).is_ok() => entries.push(new),
                None => {}
            }
        }
        Ok(Some((queued.is_empty().then_some(revision), entries)))
    }

    /// Takes in what an editor that died has left of the chat `id`, since this one started.
    pub fn take_in(&self, id: &str) {
        if !self.runtime.rescuer.has_file_of(id) {
            let errors = self.keeper().take_in(&self.runtime.settings.rescue, Some(id));
            errors.into_iter().for_each(|error| self.runtime.events.trouble(error));
        }
    }

    /// Reads the chat `id` for `buffer`, whose later saves go to it. If the buffer shows other messages than the
    /// file's, `shown` is their fingerprint.
    pub fn link(&self, buffer: u64, id: &str, shown: Option<u64>) -> Result<Arc<Chat>> {
        let link = Link::restored(&self.keeper(), id, shown)?;
        let stored = link.held().expect("a restored link holds its chat");
        self.runtime.rescuer.note_file(buffer, link.known_file());
        self.runtime.saver.push(Step::Restored(buffer, Box::new(link)));
        Ok(stored)
    }

    /// Moves a chat or a summary to the trash, or past it if the trash keeps nothing.
    pub fn delete(&self, folder: Folder, id: &str) -> Result<()> {
        let item = self.keeper().delete(folder, id)?;
        if folder == Folder::Chats {
            self.runtime.saver.push(Step::Deleted(id.into()));
        }
        if self.runtime.settings.retention.trash_days == 0.0 { self.keeper().purge(&item) } else { Ok(()) }
    }

    /// Has the limit on the number of chats applied, since there is one more.
    pub fn count_chats(&self) {
        self.runtime.indexer.want(|wanted| wanted.expiry = true);
    }

    /// Waits for the index to have every change so far.
    pub fn wait_for_index(&self, patience: Duration) {
        self.runtime.indexer.wait(patience);
    }
}
