//! The thread that copies unsaved text to the rescue folder when the store is slow or refuses it. It shares nothing
//! with the saver that a stuck save could hold, and never touches the store.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::events::Events;
use super::saver::{Intent, Save};
use crate::chat::Chat;
use crate::mask::Removed;
use crate::ops::recovery;
use crate::ops::save::{Epoch, Link};
use crate::{Result, files, guarded};

/// How long text may be in memory alone after the editor has asked for it to be saved.
const OVERDUE: Duration = Duration::from_millis(1500);

/// What the store may lack of one buffer.
#[derive(Default)]
struct Copy {
    id: String,
    /// The last snapshot of each epoch since the last save. Together they have every message that the archive is owed.
    snapshots: Vec<(Arc<Chat>, Epoch)>,
    /// The snapshot that the store is known to have.
    saved: Option<Arc<Chat>>,
    /// See [`Link::removed`].
    removed: Removed,
    is_owed: bool,
    /// When to write it, if its file is missing or behind.
    due: Option<Instant>,
    file: Option<PathBuf>,
}

/// The other threads' end of it.
#[derive(Default)]
pub struct Rescuer {
    copies: Mutex<HashMap<u64, Copy>>,
    changed: Condvar,
    /// Held while a file is written, so that an older copy cannot land after a newer one.
    writing: Mutex<()>,
}

impl Rescuer {
    /// Hears of a snapshot on its way into the saver's queue.
    pub fn on_queued(&self, save: &Save, snapshot: &Arc<Chat>) {
        let mut copies = self.copies.lock();
        let copy = copies.entry(save.buffer).or_default();
        copy.id.clone_from(&save.id);
        copy.snapshots.pop_if(|(_, epoch)| *epoch == save.epoch);
        copy.snapshots.push((Arc::clone(snapshot), save.epoch.clone()));
        if save.intent == Intent::Baseline {
            copy.saved = Some(Arc::clone(snapshot));
        }
        let is_news = save.intent == Intent::Manual || copy.saved.as_ref() != Some(snapshot);
        if save.intent.writes() && is_news && snapshot.has_content() {
            copy.is_owed = true;
            copy.due.get_or_insert(Instant::now() + OVERDUE);
            self.changed.notify_all();
        }
    }

    /// Hears which secrets are to stay out of a buffer's copy.
    pub fn on_removed(&self, buffer: u64, removed: &Removed) {
        if let Some(copy) = self.copies.lock().get_mut(&buffer) {
            copy.removed.clone_from(removed);
        }
    }

    /// Hears that the link's latest snapshot needs no rescue: it is saved, or deleted on purpose.
    pub fn on_safe(&self, buffer: u64, link: &Link) {
        let (mut copies, Some((safe, _))) = (self.copies.lock(), link.unsaved()) else { return };
        let Some(copy) = copies.get_mut(&buffer) else { return };
        copy.saved = Some(Arc::clone(safe));
        let at = copy.snapshots.iter().position(|(snapshot, _)| Arc::ptr_eq(snapshot, safe));
        copy.snapshots.drain(..at.unwrap_or(0));
        if at.is_some() && copy.snapshots.len() == 1 {
            (copy.is_owed, copy.due) = (false, None);
            let file = copy.file.take();
            drop(copies);
            file.map(|file| files::remove(&file));
        }
    }

    /// Hears that the store has failed to take a snapshot, even one that it had before.
    pub fn on_failure(&self, buffer: u64) {
        if let Some(copy) = self.copies.lock().get_mut(&buffer).filter(|copy| !copy.is_owed) {
            (copy.is_owed, copy.due) = (true, Some(Instant::now()));
            self.changed.notify_all();
        }
    }

    /// Whether the rescue folder's file for this chat is this editor's own.
    pub fn has_file_of(&self, id: &str) -> bool {
        self.copies.lock().values().any(|copy| copy.id == id && copy.file.is_some())
    }

    /// Forgets a buffer, after writing what is still owed.
    pub fn close(&self, buffer: u64, folder: &Path) -> Result<()> {
        self.write(buffer, folder).map(|()| drop(self.copies.lock().remove(&buffer)))
    }

    /// Writes every copy that is owed, and says how many there are.
    pub fn rescue_all(&self, folder: &Path) -> Result<usize> {
        let owed: Vec<u64> = self.copies.lock().iter().filter(|(_, copy)| copy.is_owed).map(|(key, _)| *key).collect();
        let written: Vec<_> = owed.iter().map(|&buffer| self.write(buffer, folder)).collect();
        written.into_iter().collect::<Result<()>>().map(|()| owed.len())
    }

    /// Works for as long as the process lives.
    pub fn run(&self, folder: &Path, events: &Events) {
        let mut copies = self.copies.lock();
        loop {
            match copies.iter().filter_map(|(buffer, copy)| Some((copy.due?, *buffer))).min() {
                None => self.changed.wait(&mut copies),
                Some((due, _)) if due > Instant::now() => _ = self.changed.wait_until(&mut copies, due),
                Some((_, buffer)) => MutexGuard::unlocked(&mut copies, || {
                    self.write(buffer, folder).unwrap_or_else(|error| events.trouble(error));
                }),
            }
        }
    }

    fn write(&self, buffer: u64, folder: &Path) -> Result<()> {
        let _writing = self.writing.lock();
        let mut copies = self.copies.lock();
        let Some(copy) = copies.get_mut(&buffer).filter(|copy| copy.is_owed) else { return Ok(()) };
        if copy.due.take().is_none() && copy.file.is_some() {
            return Ok(());
        }
        let (id, snapshots) = (copy.id.clone(), copy.snapshots.clone());
        let (earlier, removed) = (copy.file.take(), copy.removed.clone());
        drop(copies);
        let file = guarded(|| {
            let mut link = Link::default();
            snapshots.into_iter().for_each(|(snapshot, epoch)| link.observe(&id, snapshot, epoch));
            link.learn_removed(removed);
            recovery::stash(&link, None, folder)
        })?;
        let outdated = earlier.filter(|earlier| Some(earlier) != file.as_ref());
        // The save may have gone through meanwhile.
        let needless = match self.copies.lock().get_mut(&buffer).filter(|copy| copy.is_owed) {
            Some(copy) => std::mem::replace(&mut copy.file, file),
            None => file,
        };
        outdated.iter().chain(&needless).try_for_each(|file| files::remove(file))
    }
}
