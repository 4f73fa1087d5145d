//! What a request can do on its own thread.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::saver::Step;
use super::{Runtime, Settings};
use crate::chat::Chat;
use crate::chat::entry::Entry;
use crate::store::link::Link;
use crate::store::trash::Item;
use crate::store::{Folder, Fork, Forking, Witnessed, rescue, start_anew};
use crate::{Error, History, Result, Subject, id, time};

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
        self.take_in_from(&self.runtime.settings.rescue, id);
    }

    fn take_in_from(&self, folder: &Path, id: &str) {
        if !self.runtime.rescuer.has_file_of(id) {
            self.keeper().take_in(folder, Some(id)).into_iter().for_each(|error| self.runtime.events.trouble(error));
        }
    }

    /// Reads the chat `id` for `buffer`, whose later saves go to it. If the buffer shows other messages than the
    /// file's, `shown` is their fingerprint.
    pub fn link(&self, buffer: u64, id: &str, shown: Option<u64>) -> Result<Arc<Chat>> {
        let link = Link::restored(&self.keeper(), id, shown)?;
        let stored = link.held().expect("a restored link holds its chat");
        self.runtime.saver.push(Step::Restored(buffer, Box::new(link)));
        Ok(stored)
    }

    /// The chat `id` as it stands in `buffer`, whose snapshot is on its way, for work that must not store it.
    pub fn unsaved_chat(&self, id: &str, buffer: u64, witnessed: &Witnessed) -> Result<Subject> {
        let (answer, answered) = mpsc::channel();
        self.runtime.saver.push(Step::Read(buffer, answer));
        let shown = answered.recv().map_err(|_| Error::Refused("the chat has been closed".into()))??;
        self.unsaved(id, shown, witnessed)
    }

    /// Forks a chat for `buffer`, and stores nothing. Returns the fork's id too.
    pub fn fork_unsaved(&self, parent: &Subject, forking: &Forking, buffer: u64) -> Result<(String, Fork)> {
        let (id, mut fork) = (id::generate(), self.keeper().store.fork_of(parent, forking)?);
        start_anew(&mut fork.conversation.chat);
        fork.conversation.chat.set("save_id", id.as_str());
        if !fork.record.is_empty() {
            self.unsaved_records.put(&id, &fork.conversation.chat, fork.record.clone());
        }
        self.runtime.saver.push(Step::Restored(buffer, Box::new(Link::unstored(&id, &fork.conversation))));
        Ok((id, fork))
    }

    /// Removes an item from the trash for good, with whatever an editor that died has left of it.
    pub fn purge(&self, item: &Item) -> Result<()> {
        let Settings { root, rescue, .. } = &self.runtime.settings;
        let folders = rescue::all_folders(std::slice::from_ref(rescue), root);
        folders.iter().for_each(|folder| self.take_in_from(folder, &item.id));
        self.keeper().purge(item)
    }

    /// Moves a chat or a summary to the trash, or past it if the trash keeps nothing.
    pub fn delete(&self, folder: Folder, id: &str) -> Result<()> {
        let item = self.keeper().delete(folder, id)?;
        if folder == Folder::Chats {
            self.runtime.saver.push(Step::Deleted(id.into()));
        }
        if self.runtime.settings.retention.trash_days == 0.0 { self.purge(&item) } else { Ok(()) }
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
