//! The thread that copies unsaved chats to the rescue folder when the store is slow or failing. It shares no lock
//! that a stuck save could hold, and never touches the store.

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

/// How long a queued save may take before its chat is copied to the rescue folder.
const OVERDUE: Duration = Duration::from_millis(1500);

/// One buffer's content that may be missing from the store.
#[derive(Default)]
struct BufferState {
    id: String,
    /// The last snapshot of each [`Epoch`] since the last save. Together they hold every message yet to be archived.
    snapshots: Vec<(Arc<Chat>, Epoch)>,
    /// The snapshot that the store is known to have.
    saved: Option<Arc<Chat>>,
    /// See [`Link::removed`].
    removed: Removed,
    needs_rescue: bool,
    /// When to write the rescue file, if that is missing or out of date.
    due: Option<Instant>,
    file: Option<PathBuf>,
}

#[derive(Default)]
pub struct Rescuer {
    buffers: Mutex<HashMap<u64, BufferState>>,
    changed: Condvar,
    /// Held while a rescue file is written, so that an older one cannot overwrite a newer one.
    writing: Mutex<()>,
}

impl Rescuer {
    /// Records a snapshot that is about to enter the saver's queue.
    pub fn on_queued(&self, save: &Save, snapshot: &Arc<Chat>) {
        let mut buffers = self.buffers.lock();
        let state = buffers.entry(save.buffer).or_default();
        state.id.clone_from(&save.id);
        state.snapshots.pop_if(|(_, epoch)| *epoch == save.epoch);
        state.snapshots.push((Arc::clone(snapshot), save.epoch.clone()));
        if save.intent == Intent::Baseline {
            state.saved = Some(Arc::clone(snapshot));
        }
        let has_changed = save.intent == Intent::Manual || state.saved.as_ref() != Some(snapshot);
        if save.intent.writes() && has_changed && snapshot.has_content() {
            state.needs_rescue = true;
            state.due.get_or_insert(Instant::now() + OVERDUE);
            self.changed.notify_all();
        }
    }

    /// Records which secrets must stay out of a buffer's rescue file.
    pub fn on_removed(&self, buffer: u64, removed: &Removed) {
        if let Some(state) = self.buffers.lock().get_mut(&buffer) {
            state.removed.clone_from(removed);
        }
    }

    /// Records that the link's latest snapshot needs no rescue: it is saved, or was deleted on purpose.
    pub fn on_safe(&self, buffer: u64, link: &Link) {
        let (mut buffers, Some((safe, _))) = (self.buffers.lock(), link.unsaved()) else { return };
        let Some(state) = buffers.get_mut(&buffer) else { return };
        state.saved = Some(Arc::clone(safe));
        let at = state.snapshots.iter().position(|(snapshot, _)| Arc::ptr_eq(snapshot, safe));
        state.snapshots.drain(..at.unwrap_or(0));
        if at.is_some() && state.snapshots.len() == 1 {
            (state.needs_rescue, state.due) = (false, None);
            let file = state.file.take();
            drop(buffers);
            file.map(|file| files::remove(&file));
        }
    }

    /// Records that a save has failed. The snapshot is then rescued at once, even if the store had it before.
    pub fn on_failure(&self, buffer: u64) {
        if let Some(state) = self.buffers.lock().get_mut(&buffer).filter(|state| !state.needs_rescue) {
            (state.needs_rescue, state.due) = (true, Some(Instant::now()));
            self.changed.notify_all();
        }
    }

    /// Records that a write which was put off begins. If it hangs, the whole chat is rescued like any other.
    pub fn on_late_write(&self, buffer: u64) {
        if let Some(state) = self.buffers.lock().get_mut(&buffer) {
            state.needs_rescue = true;
            state.due.get_or_insert(Instant::now() + OVERDUE);
            self.changed.notify_all();
        }
    }

    /// Whether a buffer shows the chat `id`.
    pub fn knows(&self, id: &str) -> bool {
        self.buffers.lock().values().any(|state| state.id == id)
    }

    /// Whether this editor wrote the rescue file of the chat `id`.
    pub fn has_file_of(&self, id: &str) -> bool {
        self.buffers.lock().values().any(|state| state.id == id && state.file.is_some())
    }

    /// Forgets a buffer, after rescuing what is still unsaved.
    pub fn close(&self, buffer: u64, folder: &Path) -> Result<()> {
        self.write(buffer, folder).map(|()| drop(self.buffers.lock().remove(&buffer)))
    }

    /// Writes the rescue file of every buffer that needs one, and returns their number.
    pub fn rescue_all(&self, folder: &Path) -> Result<usize> {
        let unsaved: Vec<u64> =
            self.buffers.lock().iter().filter(|(_, state)| state.needs_rescue).map(|(key, _)| *key).collect();
        let written: Vec<_> = unsaved.iter().map(|&buffer| self.write(buffer, folder)).collect();
        written.into_iter().collect::<Result<()>>().map(|()| unsaved.len())
    }

    pub fn run(&self, folder: &Path, events: &Events) {
        let mut buffers = self.buffers.lock();
        loop {
            match buffers.iter().filter_map(|(buffer, state)| Some((state.due?, *buffer))).min() {
                None => self.changed.wait(&mut buffers),
                Some((due, _)) if due > Instant::now() => _ = self.changed.wait_until(&mut buffers, due),
                Some((_, buffer)) => MutexGuard::unlocked(&mut buffers, || {
                    self.write(buffer, folder).unwrap_or_else(|error| events.warn(error));
                }),
            }
        }
    }

    fn write(&self, buffer: u64, folder: &Path) -> Result<()> {
        let _writing = self.writing.lock();
        let mut buffers = self.buffers.lock();
        let Some(state) = buffers.get_mut(&buffer).filter(|state| state.needs_rescue) else { return Ok(()) };
        if state.due.take().is_none() && state.file.is_some() {
            return Ok(());
        }
        let (id, snapshots) = (state.id.clone(), state.snapshots.clone());
        let (earlier, removed) = (state.file.take(), state.removed.clone());
        drop(buffers);
        let file = guarded(|| {
            let mut link = Link::default();
            snapshots.into_iter().for_each(|(snapshot, epoch)| link.observe(&id, snapshot, epoch));
            link.learn_removed(removed);
            recovery::stash(&link, None, folder)
        })?;
        let outdated = earlier.filter(|earlier| Some(earlier) != file.as_ref());
        // The save may have succeeded meanwhile.
        let needless = match self.buffers.lock().get_mut(&buffer).filter(|state| state.needs_rescue) {
            Some(state) => std::mem::replace(&mut state.file, file),
            None => file,
        };
        outdated.iter().chain(&needless).try_for_each(|file| files::remove(file))
    }
}
