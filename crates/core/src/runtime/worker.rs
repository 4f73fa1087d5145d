//! The history as a request's thread sees it.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::saver::Job;
use super::{Runtime, Settings};
use crate::chat::{Chat, Entry};
use crate::code::edits::PendingEdits;
use crate::code::project::Project;
use crate::index::columns;
use crate::ops::{ChatRef, ForkPoint, Link, Resumed, Withheld};
use crate::store::{Folder, TrashItem, rescue};
use crate::{Error, History, Result, id, time};

/// What a request runs.
pub trait Work<T>: FnOnce(&Worker) -> Result<T> + Send + 'static {}
impl<T, F: FnOnce(&Worker) -> Result<T> + Send + 'static> Work<T> for F {}

/// The [`History`], plus the operations that also need the save queue. Its methods may block on the disk.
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
    /// The catalog's revision and the columns of every chat, queued ones included; `None` if the revision is still
    /// `known`. While any save is queued, the list has no revision.
    pub fn columns(&self, known: Option<i64>) -> Result<Option<(Option<i64>, String)>> {
        let queued = self.runtime.saver.queued();
        if queued.is_empty() {
            return Ok(self.finder().columns_since(known)?.map(|(revision, columns)| (Some(revision), columns)));
        }
        let mut entries = self.finder().entries(Folder::Chats)?;
        for (save, chat) in queued.iter().filter(|(_, chat)| chat.has_content()) {
            let new = Entry::of(&save.id, chat, time::now());
            match entries.iter_mut().find(|entry| entry.save_id == save.id) {
                Some(old) => {
                    let has_changed =
                        (old.message_count, old.token_estimate) != (new.message_count, new.token_estimate);
                    let updated_at = if has_changed { new.updated_at } else { old.updated_at };
                    let (parent, unsent_fork) = (old.parent.take(), old.unsent_fork && !has_changed);
                    *old = Entry { updated_at, pinned: old.pinned, parent, unsent_fork, ..new };
                }
                None if !save.was_stored && id::check(&save.id).is_ok() => entries.push(new),
                None => {}
            }
        }
        Ok(Some((None, columns::of(&entries))))
    }

    /// The first step of opening a chat: recovers what a crashed editor has left of it. Returns the end of a long chat,
    /// which can be drawn while the second step, [`Worker::restore`], reads the whole, and the size of its file.
    pub fn tail(&self, id: &str, here: &Project) -> Option<(Chat, u64)> {
        self.recover_from(&self.runtime.settings.rescue, id);
        let tail = self.finder().tail(id).filter(|tail| here.former_root(tail).is_none())?;
        Some((tail, self.store.metadata(Folder::Chats, id)?.len()))
    }

    /// Reads the chat `id` for `buffer`, whose later saves go to it. If its project has moved to `here`, the chat is
    /// moved too.
    pub fn restore(&self, buffer: u64, id: &str, here: &Project) -> Result<Arc<Chat>> {
        // A chat that cannot be rewritten still opens.
        let _held = self.relocate(id, here);
        Ok(self.attach(buffer, Link::restored(self, id, None)?))
    }

    /// Finds our copy of a chat that the host's `/resume` has put in `buffer`, whose later saves then go to it.
    pub fn resume(&self, buffer: u64, chat: &Chat, stem: Option<&str>) -> Result<Option<Resumed>> {
        let Some((resumed, link)) = History::resume(self, chat, stem)? else { return Ok(None) };
        link.map(|link| self.attach(buffer, link));
        Ok(Some(resumed))
    }

    fn attach(&self, buffer: u64, link: Link) -> Arc<Chat> {
        let chat = link.cached().expect("a link for a buffer to show holds its chat");
        self.runtime.saver.push(Job::Restored(buffer, Box::new(link)));
        chat
    }

    /// Recovers the chat `id` from a rescue folder, in case another editor has crashed since this one started.
    fn recover_from(&self, folder: &Path, id: &str) {
        if !self.runtime.rescuer.has_file_of(id) {
            self.recover(folder, Some(id)).into_iter().for_each(|error| self.runtime.events.warn(error));
        }
    }

    /// The chat `id` as `buffer` holds it, for work that must not store the chat. Its snapshot must be queued already.
    pub fn unsaved_chat(&self, id: &str, buffer: u64, pending_edits: &PendingEdits) -> Result<ChatRef> {
        let (answer, answered) = mpsc::channel();
        self.runtime.saver.push(Job::Read(buffer, answer));
        let shown = answered.recv().map_err(|_| Error::Refused("the chat has been closed".into()))??;
        self.unsaved(id, shown, pending_edits)
    }

    /// Forks a chat for `buffer`, and stores nothing. Also returns whether a handoff had to shorten it.
    pub fn fork_unsaved(&self, parent: &ChatRef, point: &ForkPoint, buffer: u64) -> Result<(Arc<Chat>, Withheld)> {
        let (link, withheld) = self.fork_in_memory(parent, point)?;
        Ok((self.attach(buffer, link), withheld))
    }

    /// Removes an item from the trash for good, with any rescue file that a crashed editor has left of it.
    pub fn purge(&self, item: &TrashItem) -> Result<()> {
        let Settings { root, rescue, .. } = &self.runtime.settings;
        let folders = rescue::all_folders(std::slice::from_ref(rescue), root);
        folders.iter().for_each(|folder| self.recover_from(folder, &item.id));
        History::purge(self, item)
    }

    /// Moves a chat or a summary to the trash. With `trash_days = 0` it is then purged at once.
    pub fn delete(&self, folder: Folder, id: &str) -> Result<()> {
        let item = History::delete(self, folder, id)?;
        if folder == Folder::Chats {
            self.runtime.saver.push(Job::Deleted(id.into()));
        }
        if self.runtime.settings.retention.trash_days == 0.0 { self.purge(&item) } else { Ok(()) }
    }

    /// Removes a fork for good, if it has been stored. It stays if it is pinned, or is all that is left of its parent.
    pub fn discard(&self, id: &str) -> Result<()> {
        let has_parent = |fork: &Entry| fork.parent.as_ref().is_some_and(|id| self.finder().has(Folder::Chats, id));
        let fork = self.store.find_chat(id)?.map(|chat| self.store.entry(id, &chat));
        if !fork.is_some_and(|fork| !fork.pinned && has_parent(&fork)) {
            return Ok(());
        }
        let item = History::delete(self, Folder::Chats, id)?;
        self.runtime.saver.push(Job::Deleted(id.into()));
        self.purge(&item)
    }

    /// Waits until every change so far is indexed.
    pub fn wait_for_index(&self, timeout: Duration) {
        self.runtime.indexer.wait(timeout);
    }
}
