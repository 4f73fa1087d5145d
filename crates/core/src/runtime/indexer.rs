//! The thread for work that can wait: indexing, expiry and the derived files, such as `index.json`.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{Event, Runtime};
use crate::chat::Chat;
use crate::index::Progress;
use crate::{Error, Result, guarded, time};

/// A turn saves several times, and a sync tool brings many files. This delay batches them into one round of work.
const BATCH_DELAY: Duration = Duration::from_millis(60);
/// Writing `index.json` takes time in proportion to the whole history, so it waits until the store is this long idle.
const DERIVED_FILES_DELAY: Duration = Duration::from_secs(2);
/// The pause before retrying an index that another process has locked.
const BUSY_PAUSE: Duration = Duration::from_secs(2);
/// A round that takes this long has used memory that is worth giving back.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
const LONG_ROUND: Duration = Duration::from_millis(100);

#[derive(Default, PartialEq)]
pub struct PendingWork {
    /// Discard the index first.
    pub rebuild: bool,
    /// Check every file.
    pub everything: bool,
    /// Check these chats' files.
    pub ids: HashSet<String>,
    /// Index whatever is marked as out of date.
    pub stale: bool,
    /// Apply the limits on age and number.
    pub expiry: bool,
    /// Clear away old trash and stray files.
    pub tidying: bool,
    /// Write the derived files without waiting for [`DERIVED_FILES_DELAY`].
    pub derived_files: bool,
    /// Give freed memory back to the system.
    pub trimming: bool,
    /// The chat that each buffer has just saved. The indexer then need not read its file, even if the buffer closes.
    pub held: HashMap<u64, Arc<Chat>>,
}

#[derive(Default)]
struct State {
    pending: PendingWork,
    is_busy: bool,
    derived_files_due: Option<Instant>,
    /// Whether the last round failed. The next then checks every file, since it cannot know which were missed.
    has_failed: bool,
    retry_due: Option<Instant>,
}

/// What the editor was last told.
#[derive(Default)]
struct Told {
    /// The catalog's revision.
    revision: Option<i64>,
    progress: Option<Progress>,
}

impl Told {
    fn send(&mut self, runtime: &Runtime, own: Option<Progress>) {
        self.progress = runtime.history().index.handover.intake().or(own);
        runtime.events.send(Event::Changed { progress: self.progress });
    }
}

#[derive(Default)]
pub struct Indexer {
    state: Mutex<State>,
    changed: Condvar,
    is_stopping: AtomicBool,
}

impl Indexer {
    pub fn schedule(&self, add: impl FnOnce(&mut PendingWork)) {
        add(&mut self.state.lock().pending);
        self.changed.notify_all();
    }

    /// Waits until no work is left.
    pub fn wait(&self, timeout: Duration) {
        let is_working = |state: &mut State| state.is_busy || state.pending != PendingWork::default();
        self.changed.wait_while_for(&mut self.state.lock(), is_working, timeout);
    }

    /// Interrupts long work, and schedules the derived files if they are out of date.
    pub fn stop(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
        let are_outdated = self.state.lock().derived_files_due.is_some();
        self.schedule(|pending| pending.derived_files |= are_outdated || pending.stale);
    }

    pub fn run(&self, runtime: &Runtime) {
        let (history, mut told) = (runtime.history(), Told::default());
        let mut state = self.state.lock();
        loop {
            state.pending.derived_files |= state.derived_files_due.is_some_and(|due| due <= Instant::now());
            state.pending.stale |= state.retry_due.is_some_and(|due| due <= Instant::now());
            state.pending.trimming |= history.store.growing.drop_idle();
            if state.pending == PendingWork::default() {
                state.is_busy = false;
                self.changed.notify_all();
                match [state.derived_files_due, state.retry_due, history.store.growing.next_idle()]
                    .into_iter()
                    .flatten()
                    .min()
                {
                    Some(due) => _ = self.changed.wait_until(&mut state, due),
                    None => self.changed.wait(&mut state),
                }
                continue;
            }
            state.is_busy = true;
            // The first round waits too, which leaves the cores to the request that has started the runtime.
            let can_wait = |state: &mut State| !state.pending.derived_files;
            self.changed.wait_while_for(&mut state, can_wait, BATCH_DELAY);
            let mut pending = std::mem::take(&mut state.pending);
            pending.everything |= state.has_failed;
            state.derived_files_due = (!pending.derived_files).then(|| Instant::now() + DERIVED_FILES_DELAY);
            let failure = MutexGuard::unlocked(&mut state, || {
                let offered = history.index.handover.ids();
                history.index.close_catalog();
                #[cfg(all(target_os = "linux", target_env = "gnu"))]
                let start = Instant::now();
                let failure = guarded(|| self.work(runtime, &pending, &mut told)).err();
                offered.iter().for_each(|id| history.index.handover.release(id));
                pending.held.clear();
                #[cfg(all(target_os = "linux", target_env = "gnu"))]
                if pending.trimming || start.elapsed() > LONG_ROUND {
                    // SAFETY: `malloc_trim` takes no pointer and is thread-safe. Other allocators trim by themselves.
                    unsafe { libc::malloc_trim(0) };
                }
                failure
            });
            state.has_failed = failure.is_some();
            state.retry_due = failure.as_ref().is_some_and(Error::is_busy).then(|| Instant::now() + BUSY_PAUSE);
            for error in failure.as_ref().map(with_advice).into_iter().chain(history.index.take_warning()) {
                runtime.events.warn(error);
            }
        }
    }

    fn work(&self, runtime: &Runtime, pending: &PendingWork, told: &mut Told) -> Result<()> {
        let index = &runtime.history().index;
        if pending.rebuild {
            index.discard()?;
        }
        if pending.everything { index.check_all() } else { index.check(&Vec::from_iter(pending.ids.clone())) }?;
        let latest = Some(index.update_rows()?);
        if std::mem::replace(&mut told.revision, latest) != latest {
            told.send(runtime, None);
        }
        // A read-only store must still be searchable, so a failure here is returned only after indexing.
        let tidied = self.expire_and_tidy(runtime, pending);
        if pending.derived_files || self.is_stopping.load(Ordering::Relaxed) {
            // A failure is ignored: these files can be remade at any time, and saves report an unwritable store.
            let _ = index.write_derived_files();
        }
        let mut did_work = false;
        let indexed = index.update(pending.everything, |progress: Progress| {
            did_work = true;
            if progress.is_brief() {
                return ControlFlow::Continue(());
            }
            told.send(runtime, Some(progress));
            self.unless_stopping()
        });
        if did_work || told.progress != index.handover.intake() {
            told.send(runtime, None);
        }
        indexed.and(tidied)
    }

    fn expire_and_tidy(&self, runtime: &Runtime, pending: &PendingWork) -> Result<()> {
        let (history, retention, mut ids) = (runtime.history(), &runtime.settings.retention, Vec::new());
        let result = (pending.expiry).then(|| {
            history.expire(retention, |item| {
                ids.push(item.id);
                self.unless_stopping()
            })
        });
        let must_purge = pending.tidying || !ids.is_empty();
        if !ids.is_empty() {
            runtime.events.send(Event::Expired { ids });
        }
        result.transpose()?;
        if must_purge {
            history.purge_old(retention, time::now())?;
        }
        if pending.tidying { history.tidy() } else { Ok(()) }
    }

    fn unless_stopping(&self) -> ControlFlow<()> {
        if self.is_stopping.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

fn with_advice(error: &Error) -> String {
    match error {
        _ if error.is_busy() => format!("{error}. Indexing will be tried again"),
        Error::Index(_) => format!("{error}. `:CodeCompanionHistory reindex` builds it anew"),
        _ => error.to_string(),
    }
}
