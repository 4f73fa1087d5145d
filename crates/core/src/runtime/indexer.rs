//! The thread that does what can wait: indexing, expiry and the derived files. It sleeps when there is none.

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

/// A turn saves several times, and a sync tool brings many files; this gathers them into one round.
const GATHER: Duration = Duration::from_millis(60);
/// `index.json` costs time in proportion to the whole history, so it waits for a lull.
const DERIVED_FILES_LULL: Duration = Duration::from_secs(2);
/// The pause before another try at an index that someone else is using.
const BUSY_PAUSE: Duration = Duration::from_secs(2);
/// Fewer documents than this are indexed before anyone could read about it.
const WORTH_REPORTING: usize = 50;

/// The work that is waiting.
#[derive(Default, PartialEq)]
pub struct Wanted {
    /// Throw the index away first.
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
    /// Write the derived files without waiting for a lull.
    pub derived_files: bool,
    /// Give freed memory back to the system.
    pub trimming: bool,
    /// The chat that each buffer has just written. Keeping it here saves reading its file, even if the buffer closes.
    pub held: HashMap<u64, Arc<Chat>>,
}

#[derive(Default)]
struct State {
    wanted: Wanted,
    is_busy: bool,
    derived_files_due: Option<Instant>,
    /// Whether the last round failed, so that the next cannot know which files it left out.
    has_failed: bool,
    retry_due: Option<Instant>,
}

/// The editor's end of the thread.
#[derive(Default)]
pub struct Indexer {
    state: Mutex<State>,
    changed: Condvar,
    is_stopping: AtomicBool,
}

impl Indexer {
    /// Adds to the waiting work.
    pub fn want(&self, add: impl FnOnce(&mut Wanted)) {
        add(&mut self.state.lock().wanted);
        self.changed.notify_all();
    }

    /// Waits until no work is left.
    pub fn wait(&self, patience: Duration) {
        let is_working = |state: &mut State| state.is_busy || state.wanted != Wanted::default();
        self.changed.wait_while_for(&mut self.state.lock(), is_working, patience);
    }

    /// Cuts long work short, and asks for the derived files if they are owed.
    pub fn stop(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
        let is_owed = self.state.lock().derived_files_due.is_some();
        self.want(|wanted| wanted.derived_files |= is_owed || wanted.stale);
    }

    /// Works for as long as the process lives.
    pub fn run(&self, runtime: &Runtime) {
        let (history, mut revision) = (runtime.history(), None);
        let mut state = self.state.lock();
        loop {
            state.wanted.derived_files |= state.derived_files_due.is_some_and(|due| due <= Instant::now());
            state.wanted.stale |= state.retry_due.is_some_and(|due| due <= Instant::now());
            if state.wanted == Wanted::default() {
                state.is_busy = false;
                self.changed.notify_all();
                match state.derived_files_due.into_iter().chain(state.retry_due).min() {
                    Some(due) => _ = self.changed.wait_until(&mut state, due),
                    None => self.changed.wait(&mut state),
                }
                continue;
            }
            state.is_busy = true;
            let can_wait = |state: &mut State| !state.wanted.everything && !state.wanted.derived_files;
            self.changed.wait_while_for(&mut state, can_wait, GATHER);
            let mut wanted = std::mem::take(&mut state.wanted);
            wanted.everything |= state.has_failed;
            state.derived_files_due = (!wanted.derived_files).then(|| Instant::now() + DERIVED_FILES_LULL);
            let failure = MutexGuard::unlocked(&mut state, || {
                let failure = guarded(|| self.work(runtime, &wanted, &mut revision)).err();
                wanted.held.clear();
                #[cfg(all(target_os = "linux", target_env = "gnu"))]
                if wanted.trimming {
                    // SAFETY: it takes no pointer, and any thread may call it. Other allocators do this by themselves.
                    unsafe { libc::malloc_trim(0) };
                }
                failure
            });
            state.has_failed = failure.is_some();
            state.retry_due = failure.as_ref().is_some_and(Error::is_busy).then(|| Instant::now() + BUSY_PAUSE);
            for error in failure.as_ref().map(with_advice).into_iter().chain(history.index.take_warning()) {
                runtime.events.trouble(error);
            }
        }
    }

    /// `revision` is that of the catalog when the editor was last told of a change.
    fn work(&self, runtime: &Runtime, wanted: &Wanted, revision: &mut Option<i64>) -> Result<()> {
        let index = &runtime.history().index;
        if wanted.rebuild {
            index.discard()?;
        }
        if wanted.everything { index.check_all() } else { index.check(&Vec::from_iter(wanted.ids.clone())) }?;
        let latest = Some(index.update_rows()?);
        if std::mem::replace(revision, latest) != latest {
            runtime.events.send(Event::Changed { progress: None });
        }
        // A store that cannot be written must still be searchable, so a failure here waits until the end.
        let kept = self.keep_house(runtime, wanted);
        if wanted.derived_files || self.is_stopping.load(Ordering::Relaxed) {
            // These can be made again at any time, and a save says it better if the store is unwritable.
            let _ = index.write_derived_files();
        }
        let mut did_work = false;
        let indexed = index.update(wanted.everything, |progress: Progress| {
            did_work = true;
            if progress.total < WORTH_REPORTING {
                return ControlFlow::Continue(());
            }
            runtime.events.send(Event::Changed { progress: Some(progress) });
            self.unless_stopping()
        });
        if did_work {
            runtime.events.send(Event::Changed { progress: None });
        }
        indexed.and(kept)
    }

    fn keep_house(&self, runtime: &Runtime, wanted: &Wanted) -> Result<()> {
        let (history, retention, mut ids) = (runtime.history(), &runtime.settings.retention, Vec::new());
        let result = (wanted.expiry).then(|| {
            history.expire(retention, |item| {
                ids.push(item.id);
                self.unless_stopping()
            })
        });
        let must_purge = wanted.tidying || !ids.is_empty();
        if !ids.is_empty() {
            runtime.events.send(Event::Expired { ids });
        }
        result.transpose()?;
        if must_purge {
            history.purge_old(retention, time::now())?;
        }
        if wanted.tidying { history.tidy() } else { Ok(()) }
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
