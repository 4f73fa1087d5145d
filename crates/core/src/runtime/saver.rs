//! The one ordered queue through which chats are saved, and the thread that runs it.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use serde::Deserialize;

use super::{Event, Request, Runtime};
use crate::chat::fields::ACP_SESSION;
use crate::chat::{Chat, Conversation};
use crate::mask::Removed;
use crate::ops::recovery;
use crate::ops::save::{Epoch, Link, NOTHING_SAID, Outcome};
use crate::{Error, Result, files, guarded};

const FIRST_RETRY: Duration = Duration::from_millis(500);
const SLOWEST_RETRY: Duration = Duration::from_secs(4);
/// A chat of more bytes than this is not rewritten just to save a draft.
const LONG_CHAT: usize = 1 << 20;
/// How long the writing of such a chat is put off, once its new messages are safe. One turn saves about seven times.
const PUT_OFF: Duration = Duration::from_secs(1);

/// What to do with a snapshot. When two merge in the queue, the variant that is listed later wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    /// Treat the snapshot as already saved, as when the chat has just been restored.
    Baseline,
    /// Write nothing, but track the messages that the host removes.
    Watch,
    /// Keep the draft, or the reply that is streaming in, safe from a crash.
    Unsent,
    /// Like `Auto`, but a long chat may get only its new messages kept safe, and be written a moment later.
    Checkpoint,
    /// Write the chat if it has changed.
    Auto,
    /// Write the chat, even if it has been deleted.
    Manual,
}

impl Intent {
    pub(super) fn writes(self) -> bool {
        self >= Self::Unsent
    }
}

/// Which buffer a snapshot is of, and how to save it.
#[derive(Debug, Clone, Deserialize)]
pub struct Save {
    /// The editor's key for the buffer. A buffer that is cleared gets a new key.
    pub(super) buffer: u64,
    pub(super) id: String,
    pub(super) epoch: Epoch,
    pub(super) intent: Intent,
    /// Whether the buffer's chat has ever had a file.
    pub(super) was_stored: bool,
}

pub enum Job {
    /// A snapshot of a buffer, and the requests that wait for it to be saved.
    Save(Save, Arc<Chat>, Vec<Request<()>>),
    /// A buffer now shows a stored chat, to which its later saves go.
    Restored(u64, Box<Link>),
    /// Asks for a buffer's [`Link::as_if_saved`].
    Read(u64, mpsc::Sender<Result<Conversation>>),
    Closed(u64, Request<()>),
    /// The chat with this id was deleted. Its unsaved snapshots must not bring it back.
    Deleted(String),
    /// A file of the chat with this id has changed in the store.
    Changed(String),
    /// Try the failed saves again now.
    Retry,
}

#[derive(Default)]
struct Queue {
    /// Each job with its serial number.
    waiting: VecDeque<(u64, Job)>,
    /// The serial number of the running job, and the snapshot that it saves.
    current: Option<(u64, Option<Snapshot>)>,
    last_serial: u64,
    /// The checkpoints whose chats have yet to be written, oldest first.
    put_off: Vec<PutOff>,
    /// How many threads wait for jobs. While any does, nothing stays put off.
    waiters: usize,
}

struct PutOff {
    /// That of the first checkpoint which it stands for.
    serial: u64,
    snapshot: Snapshot,
    due: Instant,
}

type Snapshot = (Save, Arc<Chat>);

impl Job {
    fn snapshot(&self) -> Option<Snapshot> {
        if let Self::Save(save, chat, _) = self { Some((save.clone(), Arc::clone(chat))) } else { None }
    }
}

impl Queue {
    fn unfinished(&self) -> impl Iterator<Item = (u64, Option<Snapshot>)> {
        let put_off = self.put_off.iter().map(|it| (it.serial, Some(it.snapshot.clone())));
        put_off.chain(self.current.clone()).chain(self.waiting.iter().map(|(serial, job)| (*serial, job.snapshot())))
    }

    /// Takes the oldest checkpoint that is put off, if it is due or the next job must come after it.
    fn take_due(&mut self) -> Option<PutOff> {
        let first = self.put_off.first()?;
        let can_go_first = |job: &Job| {
            let Job::Save(next, ..) = job else { return matches!(job, Job::Changed(_)) };
            let is_same_chat = |(save, _): &Snapshot| (save.buffer == next.buffer) == (save.id == next.id);
            next.intent >= Intent::Checkpoint && self.put_off.iter().all(|it| is_same_chat(&it.snapshot))
        };
        let is_due = self.waiters > 0 || first.due <= Instant::now();
        (is_due || self.waiting.front().is_some_and(|(_, job)| !can_go_first(job))).then(|| self.put_off.remove(0))
    }
}

#[derive(Default)]
pub struct Saver {
    queue: Mutex<Queue>,
    changed: Condvar,
}

impl Saver {
    /// Adds a job. A snapshot replaces a waiting one of the same buffer, unless that would lose messages or a baseline.
    pub fn push(&self, job: Job) {
        let mut queue = self.queue.lock();
        if let Job::Changed(id) = &job
            && queue.waiting.iter().any(|(_, other)| matches!(other, Job::Changed(same) if same == id))
        {
            return;
        }
        if let Job::Save(new, snapshot, requests) = &job {
            let mut waiting = queue.waiting.iter_mut().rev().map(|(_, job)| job);
            let last = waiting.find(|job| matches!(job, Job::Save(old, ..) if old.buffer == new.buffer));
            if let Some(Job::Save(old, replaced, waiters)) = last
                && (old.intent.writes(), &old.id, &old.epoch) == (new.intent.writes(), &new.id, &new.epoch)
                && old.intent.min(new.intent) != Intent::Baseline
            {
                (old.intent, *replaced) = (old.intent.max(new.intent), Arc::clone(snapshot));
                return waiters.extend(requests.iter().cloned());
            }
        }
        queue.last_serial += 1;
        let serial = queue.last_serial;
        queue.waiting.push_back((serial, job));
        self.changed.notify_all();
    }

    /// The serial number of the last job so far.
    pub fn serial(&self) -> u64 {
        self.queue.lock().last_serial
    }

    /// Waits for the jobs up to `serial`, or only for those among them that write the chat `id`.
    pub fn wait_for(&self, serial: u64, id: Option<&str>, timeout: Duration) {
        let counts = |(at, saved): (u64, Option<Snapshot>)| {
            at <= serial && id.is_none_or(|id| saved.is_some_and(|(save, _)| save.id == id && save.intent.writes()))
        };
        let mut queue = self.queue.lock();
        queue.waiters += 1;
        if !queue.put_off.is_empty() {
            self.changed.notify_all();
        }
        self.changed.wait_while_for(&mut queue, |queue| queue.unfinished().any(counts), timeout);
        queue.waiters -= 1;
    }

    /// The snapshots that are on their way to disk, oldest first.
    pub fn queued(&self) -> Vec<Snapshot> {
        self.queue.lock().unfinished().filter_map(|(_, saved)| saved).filter(|(save, _)| save.intent.writes()).collect()
    }

    pub fn run(&self, runtime: &Runtime) {
        let mut buffers = Buffers { runtime, open: HashMap::new(), retry: None };
        let mut queue = self.queue.lock();
        loop {
            let retry_at = buffers.retry.map(|(at, _)| at);
            let retry = retry_at.is_some_and(|at| at <= Instant::now()).then_some((0, Job::Retry));
            if let Some(PutOff { serial, snapshot, .. }) = queue.take_due() {
                let buffer = snapshot.0.buffer;
                queue.current = Some((serial, Some(snapshot)));
                MutexGuard::unlocked(&mut queue, || {
                    runtime.rescuer.on_late_write(buffer);
                    buffers.save(buffer, Intent::Auto);
                });
            } else if let Some((serial, job)) = queue.waiting.pop_front().or(retry) {
                let snapshot = job.snapshot();
                let is_replaced =
                    |it: &mut PutOff| snapshot.as_ref().is_some_and(|new| new.0.buffer == it.snapshot.0.buffer);
                let replaced = queue.put_off.extract_if(.., is_replaced).next();
                let (serial, due) = replaced.map_or((serial, Instant::now() + PUT_OFF), |it| (it.serial, it.due));
                queue.current = Some((serial, snapshot.clone()));
                let is_put_off = MutexGuard::unlocked(&mut queue, || buffers.work(job));
                queue.put_off.extend(snapshot.filter(|_| is_put_off).map(|snapshot| PutOff { serial, snapshot, due }));
                queue.put_off.sort_by_key(|it| it.due);
            } else {
                match queue.put_off.first().map(|it| it.due).into_iter().chain(retry_at).min() {
                    Some(at) => _ = self.changed.wait_until(&mut queue, at),
                    None => self.changed.wait(&mut queue),
                }
                continue;
            }
            queue.current = None;
            self.changed.notify_all();
        }
    }
}

#[derive(Default)]
struct Buffer {
    link: Link,
    /// The strongest intent among the saves that have failed, if they are to be tried again.
    failed: Option<Intent>,
    closing: Option<Request<()>>,
    /// The file that holds a long chat's newest messages until the whole chat is next saved.
    unsent_file: Option<PathBuf>,
    /// The redacted secrets of which the editor has been told.
    told: Removed,
}

/// The state of the saver's thread.
struct Buffers<'a> {
    runtime: &'a Runtime,
    open: HashMap<u64, Buffer>,
    /// When the next retry is due, and the pause that leads up to it.
    retry: Option<(Instant, Duration)>,
}

impl Buffers<'_> {
    /// Returns whether the job is a checkpoint whose chat has yet to be written.
    fn work(&mut self, job: Job) -> bool {
        match job {
            Job::Save(save, snapshot, requests) => {
                if save.intent == Intent::Watch && !save.was_stored {
                    self.dismiss_agent_session(&snapshot);
                }
                let buffer = self.open.entry(save.buffer).or_default();
                buffer.link.observe(&save.id, snapshot, save.epoch);
                if save.intent == Intent::Baseline {
                    buffer.link.take_as_saved();
                    buffer.look_for_removed(save.buffer, self.runtime);
                }
                let is_kept = matches!(save.intent, Intent::Unsent | Intent::Checkpoint) && self.keep_tail(save.buffer);
                let error = (save.intent.writes() && !is_kept).then(|| self.save(save.buffer, save.intent)).flatten();
                let result = || error.clone().map(Error::Refused).map_or(Ok(()), Err);
                requests.into_iter().for_each(|request| request.answer(result()));
                return is_kept && save.intent == Intent::Checkpoint;
            }
            Job::Restored(key, link) => self.open.entry(key).or_default().link = *link,
            Job::Read(key, answer) => {
                if let Some(Buffer { link, .. }) = self.open.get_mut(&key) {
                    let _ = answer.send(guarded(|| link.as_if_saved(self.runtime.history())));
                }
            }
            Job::Closed(key, request) => {
                self.open.entry(key).or_default().closing = Some(request);
                self.finish_closing(key);
            }
            Job::Deleted(id) => {
                for (key, buffer) in self.open.iter_mut().filter(|(_, buffer)| buffer.link.id() == id) {
                    buffer.link.take_as_saved();
                    buffer.failed = buffer.failed.map(|_| Intent::Auto);
                    buffer.unsent_file.take().map(|file| files::remove(&file));
                    self.runtime.rescuer.on_safe(*key, &buffer.link);
                }
            }
            Job::Changed(id) => {
                for (key, buffer) in self.open.iter_mut().filter(|(_, buffer)| buffer.link.id() == id) {
                    buffer.look_for_removed(*key, self.runtime);
                }
            }
            Job::Retry => {
                let pause = self.retry.map_or(FIRST_RETRY, |(_, pause)| (pause * 2).min(SLOWEST_RETRY));
                for key in self.failed() {
                    self.save(key, Intent::Auto);
                    self.finish_closing(key);
                }
                self.retry = (!self.failed().is_empty()).then(|| (Instant::now() + pause, pause));
            }
        }
        false
    }

    /// Keeps what a long chat has gained since its last save. Returns false if the whole chat must be saved.
    fn keep_tail(&mut self, key: u64) -> bool {
        let (runtime, buffer) = (self.runtime, self.open.entry(key).or_default());
        let is_kept = buffer.failed.is_none() && guarded(|| buffer.keep_unsent(runtime)).unwrap_or(false);
        is_kept.then(|| runtime.rescuer.on_safe(key, &buffer.link)).is_some()
    }

    /// A chat that autosave skips must not reach the store through an import of its agent's session.
    fn dismiss_agent_session(&self, chat: &Chat) {
        if chat.get(ACP_SESSION).is_some() && chat.prompts().next().is_some() {
            let dismissed = self.runtime.history().store.mark_sessions_deleted(chat);
            dismissed.unwrap_or_else(|error| self.runtime.events.warn(error));
        }
    }

    fn failed(&self) -> Vec<u64> {
        self.open.iter().filter(|(_, buffer)| buffer.failed.is_some()).map(|(key, _)| *key).collect()
    }

    /// Returns the reason if nothing was saved.
    fn save(&mut self, key: u64, intent: Intent) -> Option<String> {
        let (runtime, buffer) = (self.runtime, self.open.entry(key).or_default());
        let intent = intent.max(buffer.failed.take().unwrap_or(intent));
        let result = guarded(|| buffer.link.save(runtime.history(), intent == Intent::Manual));
        buffer.tell_of_removed(key, runtime);
        if let Err(Error::Io { .. } | Error::Locked(_)) = &result {
            buffer.failed = Some(intent.max(Intent::Auto));
            self.retry.get_or_insert((Instant::now() + FIRST_RETRY, FIRST_RETRY));
        }
        if result.is_ok() {
            buffer.unsent_file.take().map(|file| files::remove(&file));
            runtime.rescuer.on_safe(key, &buffer.link);
        } else {
            runtime.rescuer.on_failure(key);
        }
        if let Ok(Outcome::Saved { .. } | Outcome::Unchanged) = &result {
            let kept = runtime.history().store_unsaved_side_files(buffer.link.id());
            kept.unwrap_or_else(|error| runtime.events.warn(error));
        }
        if let Ok(Outcome::Saved { is_new, .. }) = &result {
            runtime.indexer.schedule(|pending| {
                pending.held.extend(buffer.link.cached().map(|chat| (key, chat)));
                pending.expiry |= is_new;
            });
        }
        let (error, will_retry) = (result.as_ref().err().map(Error::to_string), buffer.failed.is_some());
        let is_empty = matches!(result, Ok(Outcome::Empty));
        runtime.events.send(Event::Save { buffer: key, result: result.ok(), error: error.clone(), will_retry });
        error.or(is_empty.then(|| NOTHING_SAID.into()))
    }

    /// Forgets a closed buffer, unless its save is still being retried.
    fn finish_closing(&mut self, key: u64) {
        let ready = self.open.get_mut(&key).filter(|buffer| buffer.failed.is_none());
        if let Some(request) = ready.and_then(|buffer| buffer.closing.take()) {
            self.open.remove(&key);
            // An agent's session is not imported while a buffer shows it, so it may be due now.
            self.runtime.agents.soon();
            request.answer(self.runtime.rescuer.close(key, &self.runtime.settings.rescue));
        }
    }
}

impl Buffer {
    fn look_for_removed(&mut self, buffer: u64, runtime: &Runtime) {
        // The next save reports a file that cannot be read.
        let _ = guarded(|| self.link.look_for_removed(runtime.history()));
        self.tell_of_removed(buffer, runtime);
    }

    fn tell_of_removed(&mut self, buffer: u64, runtime: &Runtime) {
        runtime.rescuer.on_removed(buffer, self.link.removed());
        if self.told != *self.link.removed() && self.link.shows_removed() {
            self.told = self.link.removed().clone();
            runtime.events.send(Event::Redacted { buffer, removed: self.told.clone() });
        }
    }

    fn keep_unsent(&mut self, runtime: &Runtime) -> Result<bool> {
        let is_long = self.link.unsaved().is_some_and(|(chat, _)| chat.size() > LONG_CHAT);
        let Some(start) = is_long.then(|| self.link.tail_start()).flatten() else { return Ok(false) };
        let stored = runtime.history().finder().chat(self.link.id())?;
        // A tail is only of use with the file that it was cut from, and must not replace another editor's.
        let is_anothers = self.unsent_file.is_none() && recovery::has_tail(&runtime.settings.rescue, self.link.id());
        if self.link.learn_removed(Removed::of(&stored)) || !start.is_cut_from(&stored) || is_anothers {
            return Ok(false);
        }
        self.unsent_file = recovery::stash(&self.link, Some(start), &runtime.settings.rescue)?;
        Ok(true)
    }
}
