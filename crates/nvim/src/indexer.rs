//! The thread that does what can wait: indexing, expiry and the derived files. It sleeps when there is none.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cch_core::history::Progress;
use cch_core::{Error, Result, time};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::events::Event;
use crate::guarded;
use crate::service::Service;

/// A turn saves several times, and a sync tool brings many files; this gathers them into one round.
const GATHER: Duration = Duration::from_millis(60);
/// `index.json` costs time in proportion to the whole history, so it waits for a lull.
const INDEX_FILES_LULL: Duration = Duration::from_secs(2);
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
    /// Index whatever a listing has found to have changed.
    pub catch_up: bool,
    /// Apply the limits on age and number.
    pub expiry: bool,
    /// Clear away old trash and stray files.
    pub tidying: bool,
    /// Write the derived files without waiting for a lull.
    pub index_files: bool,
}

impl Wanted {
    /// Notes that this process has written a chat.
    pub fn saved(&mut self, id: &str, is_new: bool) {
        self.ids.insert(id.into());
        self.expiry |= is_new;
    }
}

#[derive(Default)]
struct State {
    wanted: Wanted,
    is_busy: bool,
    index_files_due: Option<Instant>,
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

    /// Waits until nothing is waiting. Says whether that was in time.
    pub fn settle(&self, patience: Duration) -> bool {
        let is_working = |state: &mut State| state.is_busy || state.wanted != Wanted::default();
        !self.changed.wait_while_for(&mut self.state.lock(), is_working, patience).timed_out()
    }

    /// Cuts long work short, and writes the derived files if they are owed.
    pub fn stop(&self, patience: Duration) {
        self.is_stopping.store(true, Ordering::Relaxed);
        let is_owed = self.state.lock().index_files_due.is_some();
        self.want(|wanted| wanted.index_files |= is_owed || !wanted.ids.is_empty());
        self.settle(patience);
    }

    /// Works for as long as the process lives.
    pub fn run(&self, service: &Service) {
        let mut state = self.state.lock();
        loop {
            state.wanted.index_files |= state.index_files_due.is_some_and(|due| due <= Instant::now());
            state.wanted.catch_up |= state.retry_due.is_some_and(|due| due <= Instant::now());
            if state.wanted == Wanted::default() {
                state.is_busy = false;
                self.changed.notify_all();
                match state.index_files_due.into_iter().chain(state.retry_due).min() {
                    Some(due) => _ = self.changed.wait_until(&mut state, due),
                    None => self.changed.wait(&mut state),
                }
                continue;
            }
            state.is_busy = true;
            let can_wait = |state: &mut State| !state.wanted.everything && !state.wanted.index_files;
            self.changed.wait_while_for(&mut state, can_wait, GATHER);
            let mut wanted = std::mem::take(&mut state.wanted);
            wanted.everything |= state.has_failed;
            state.index_files_due = (!wanted.index_files).then(|| Instant::now() + INDEX_FILES_LULL);
            let failure = MutexGuard::unlocked(&mut state, || guarded(|| self.work(service, &wanted)).err());
            state.has_failed = failure.is_some();
            state.retry_due = failure.as_ref().is_some_and(Error::is_busy).then(|| Instant::now() + BUSY_PAUSE);
            for error in failure.as_ref().map(with_advice).into_iter().chain(service.history.take_index_warning()) {
                service.events.send(Event::Trouble { error });
            }
        }
    }

    fn work(&self, service: &Service, wanted: &Wanted) -> Result<()> {
        let history = &service.history;
        let mut ids: Vec<String> = wanted.ids.iter().cloned().collect();
        if wanted.rebuild {
            history.discard_index()?;
        }
        if history.update_catalog_for(&ids)? | (wanted.everything && history.update_catalog()?) {
            service.events.send(Event::Changed { progress: None });
        }
        // A store that cannot be written must still be searchable, so a failure here waits until the end.
        let kept = self.keep_house(service, wanted, &mut ids);
        let is_stopping = self.is_stopping.load(Ordering::Relaxed);
        if wanted.index_files || is_stopping {
            // These can be made again at any time, and a save says it better if the store is unwritable.
            let _ = history.write_index_files();
        }
        if wanted.everything || wanted.catch_up || !ids.is_empty() {
            let mut did_work = false;
            let indexed = history.update_text((!wanted.everything).then_some(&ids), |progress: Progress| {
                did_work = true;
                if progress.total < WORTH_REPORTING {
                    return ControlFlow::Continue(());
                }
                service.events.send(Event::Changed { progress: Some(progress) });
                self.unless_stopping()
            });
            if did_work {
                service.events.send(Event::Changed { progress: None });
            }
            indexed?;
        }
        kept
    }

    /// Adds to `ids` the chats that it removes.
    fn keep_house(&self, service: &Service, wanted: &Wanted, ids: &mut Vec<String>) -> Result<()> {
        let (history, retention) = (&service.history, &service.retention);
        let mut expired = Vec::new();
        let result = (wanted.expiry).then(|| {
            history.expire(retention, |item| {
                expired.push(item.id);
                self.unless_stopping()
            })
        });
        let must_purge = wanted.tidying || !expired.is_empty();
        if !expired.is_empty() {
            ids.extend(expired.iter().cloned());
            service.events.send(Event::Expired { ids: expired });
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
