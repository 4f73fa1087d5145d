//! The one ordered queue through which chats are saved, and the thread that works it.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cch_core::history::recovery;
use cch_core::history::session::{Epoch, Outcome, Session};
use cch_core::{Error, Result};
use parking_lot::{Condvar, Mutex, MutexGuard};
use serde::Deserialize;

use crate::events::{Event, Ticket};
use crate::guarded;
use crate::service::Service;
use crate::snapshot::Snapshot;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const SLOWEST_RETRY: Duration = Duration::from_secs(4);

/// What to do with a snapshot. Of two that merge in the queue, the later here wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    /// Take it as what the file says: the chat has just been restored.
    Baseline,
    /// Write nothing, but notice what the host removes.
    Watch,
    /// Write it if it has changed.
    Auto,
    /// Write it, even if the chat has been deleted.
    Manual,
}

/// A request to save, as Lua makes it.
#[derive(Clone, Deserialize)]
pub struct Save {
    /// Which buffer it is from.
    pub session: u64,
    /// The buffer's `save_id`.
    pub id: String,
    /// See [`Session::observe`].
    pub epoch: Epoch,
    /// What to do.
    pub intent: Intent,
    /// Whether the buffer has ever had a file.
    pub was_stored: bool,
    /// Who waits for the result.
    pub tickets: Vec<Ticket>,
}

/// A step in the queue.
pub enum Job {
    /// A snapshot of a buffer.
    Save(Save, Arc<Snapshot>),
    /// A buffer now shows a chat from the store.
    Restored(u64, Box<Session>),
    /// A buffer has gone. The ticket is answered when nothing more will be heard of it.
    Closed(u64, Ticket),
    /// This chat was deleted; what is unsaved of it must not bring it back.
    Deleted(String),
    /// Try the failed saves again now.
    Retry,
    /// The editor is quitting: write what still cannot be saved into this folder.
    Stash(PathBuf, Ticket),
    /// Any other change that must come after the saves before it.
    Call(Box<dyn FnOnce(&Service) + Send>),
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Job>,
    is_busy: bool,
    being_saved: Option<(Save, Arc<Snapshot>)>,
}

/// The editor's end of the queue.
#[derive(Default)]
pub struct Saver {
    queue: Mutex<Queue>,
    changed: Condvar,
}

impl Saver {
    /// Adds a job. A snapshot replaces one of the same buffer that is still waiting.
    pub fn push(&self, job: Job) {
        let mut queue = self.queue.lock();
        let job = match job {
            Job::Save(save, snapshot) => match replaceable(&mut queue.waiting, &save) {
                Some((waiting, old)) => {
                    waiting.intent = waiting.intent.max(save.intent);
                    waiting.tickets.extend(save.tickets);
                    *old = snapshot;
                    return;
                }
                None => Job::Save(save, snapshot),
            },
            other => other,
        };
        queue.waiting.push_back(job);
        self.changed.notify_all();
    }

    /// Waits for the queue to empty. Says whether it did in time.
    pub fn settle(&self, patience: Duration) -> bool {
        let is_working = |queue: &mut Queue| queue.is_busy || !queue.waiting.is_empty();
        !self.changed.wait_while_for(&mut self.queue.lock(), is_working, patience).timed_out()
    }

    /// The snapshots that are on their way to disk, oldest first.
    pub fn pending(&self) -> Vec<(Save, Arc<Snapshot>)> {
        let queue = self.queue.lock();
        let waiting = queue.waiting.iter().filter_map(|job| match job {
            Job::Save(save, snapshot) => Some((save.clone(), Arc::clone(snapshot))),
            _ => None,
        });
        queue.being_saved.clone().into_iter().chain(waiting).filter(|(save, _)| save.intent >= Intent::Auto).collect()
    }

    /// Works the queue for as long as the process lives.
    pub fn run(&self, service: &Service) {
        let mut worker = Worker { service, sessions: HashMap::new(), failed: HashMap::new(), retry: None };
        let mut queue = self.queue.lock();
        loop {
            let is_due = worker.retry.is_some_and(|(at, _)| at <= Instant::now());
            let Some(job) = queue.waiting.pop_front().or(is_due.then_some(Job::Retry)) else {
                queue.is_busy = false;
                self.changed.notify_all();
                match worker.retry {
                    Some((at, _)) => _ = self.changed.wait_until(&mut queue, at),
                    None => self.changed.wait(&mut queue),
                }
                continue;
            };
            queue.is_busy = true;
            if let Job::Save(save, snapshot) = &job {
                queue.being_saved = Some((save.clone(), Arc::clone(snapshot)));
            }
            MutexGuard::unlocked(&mut queue, || worker.work(job));
            queue.being_saved = None;
        }
    }
}

fn replaceable<'a>(waiting: &'a mut VecDeque<Job>, new: &Save) -> Option<(&'a mut Save, &'a mut Arc<Snapshot>)> {
    let (old, snapshot) = waiting.iter_mut().rev().find_map(|job| match job {
        Job::Save(save, snapshot) if save.session == new.session => Some((save, snapshot)),
        _ => None,
    })?;
    // A snapshot that is only watched must not be written on behalf of an earlier save, nor the other way round.
    let alike = (old.intent >= Intent::Auto) == (new.intent >= Intent::Auto) && old.intent != Intent::Baseline;
    (alike && old.id == new.id && old.epoch == new.epoch).then_some((old, snapshot))
}

/// A save that is to be tried again.
#[derive(Clone, Copy, Default)]
struct Failed {
    is_manual: bool,
    closing: Option<Ticket>,
}

struct Worker<'a> {
    service: &'a Service,
    sessions: HashMap<u64, Session>,
    failed: HashMap<u64, Failed>,
    /// When the next retry is due, and how long the wait for it is.
    retry: Option<(Instant, Duration)>,
}

impl Worker<'_> {
    fn work(&mut self, job: Job) {
        match job {
            Job::Save(save, snapshot) => self.take(save, &snapshot),
            Job::Restored(key, session) => drop(self.sessions.insert(key, *session)),
            Job::Closed(key, ticket) => self.close(key, ticket),
            Job::Deleted(id) => {
                for (key, session) in self.sessions.iter_mut().filter(|(_, session)| session.id() == id) {
                    session.settle();
                    self.failed.entry(*key).and_modify(|failed| failed.is_manual = false);
                }
            }
            Job::Retry => {
                let pause = self.retry.map_or(FIRST_RETRY, |(_, pause)| (pause * 2).min(SLOWEST_RETRY));
                self.failed.clone().into_keys().for_each(|key| self.save(key, false, Vec::new()));
                self.retry = (!self.failed.is_empty()).then(|| (Instant::now() + pause, pause));
            }
            Job::Stash(folder, ticket) => self.service.events.answer(ticket, || {
                let stashed = self.failed.keys().map(|key| recovery::stash(&self.sessions[key], &folder));
                stashed.collect::<Vec<_>>().into_iter().collect::<Result<Vec<()>>>().map(|stashed| stashed.len())
            }),
            Job::Call(call) => call(self.service),
        }
    }

    fn take(&mut self, save: Save, snapshot: &Snapshot) {
        let session = self.sessions.entry(save.session).or_default();
        let observed = guarded(|| snapshot.chat().map(|chat| session.observe(&save.id, chat, save.epoch)));
        match (observed, save.intent) {
            (Err(error), _) => self.report(save.session, Err(error), save.tickets),
            (Ok(()), Intent::Baseline) => session.settle(),
            (Ok(()), Intent::Watch) => {}
            (Ok(()), intent) => self.save(save.session, intent == Intent::Manual, save.tickets),
        }
    }

    fn save(&mut self, key: u64, is_manual: bool, tickets: Vec<Ticket>) {
        let mut failed = self.failed.remove(&key).unwrap_or_default();
        failed.is_manual |= is_manual;
        let session = self.sessions.entry(key).or_default();
        let result = guarded(|| session.save(&self.service.history, failed.is_manual));
        if let Err(Error::Io { .. } | Error::Locked(_)) = &result {
            self.failed.insert(key, failed);
            self.retry.get_or_insert((Instant::now() + FIRST_RETRY, FIRST_RETRY));
        }
        if let Ok(Outcome::Saved { save_id, is_new, .. }) = &result {
            self.service.indexer.want(|wanted| wanted.saved(save_id, *is_new));
        }
        self.report(key, result, tickets);
        if let Some(ticket) = failed.closing {
            self.close(key, ticket);
        }
    }

    fn close(&mut self, key: u64, ticket: Ticket) {
        if let Some(failed) = self.failed.get_mut(&key) {
            failed.closing = Some(ticket);
        } else {
            self.sessions.remove(&key);
            self.service.events.answer(ticket, || Ok(true));
        }
    }

    fn report(&self, session: u64, result: Result<Outcome>, tickets: Vec<Ticket>) {
        let (error, will_retry) = (result.as_ref().err().map(ToString::to_string), self.failed.contains_key(&session));
        self.service.events.send(Event::Save { session, result: result.ok(), error, will_retry, tickets });
    }
}
