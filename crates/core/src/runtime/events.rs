//! Events and requests: how background threads, which must never call the editor, report to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde::Serialize;

use crate::Result;
use crate::index::Progress;
use crate::mask::Removed;
use crate::ops::save::Outcome;

/// Something that the editor should know.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Event {
    /// The [`Request`] with this ticket has its answer.
    Answered { ticket: u64 },
    /// A save of this buffer was tried.
    Save { buffer: u64, result: Option<Outcome>, error: Option<String>, will_retry: bool },
    /// This buffer still has secrets that have been redacted from its chat.
    Redacted { buffer: u64, removed: Removed },
    /// Listings or search results may differ now.
    Changed { progress: Option<Progress> },
    /// These chats have expired.
    Expired { ids: Vec<String> },
    /// Background work failed.
    Warning { error: String },
}

/// The queue of events that the editor has not read yet.
pub struct Events {
    queue: Mutex<Vec<Event>>,
    wake: Box<dyn Fn() + Send + Sync>,
    last_ticket: AtomicU64,
}

impl Events {
    pub(super) fn new(wake: impl Fn() + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { queue: Mutex::default(), wake: Box::new(wake), last_ticket: AtomicU64::new(0) })
    }

    /// Queues an event. The editor is woken only for the first, since it reads the whole queue at once.
    pub(super) fn send(&self, event: Event) {
        let mut queue = self.queue.lock();
        if queue.is_empty() {
            (self.wake)();
        }
        queue.push(event);
    }

    pub(super) fn warn(&self, error: impl ToString) {
        self.send(Event::Warning { error: error.to_string() });
    }

    pub(super) fn take(&self) -> Vec<Event> {
        std::mem::take(&mut self.queue.lock())
    }

    pub(super) fn request<T>(self: &Arc<Self>) -> Request<T> {
        let ticket = self.last_ticket.fetch_add(1, Ordering::Relaxed) + 1;
        Request { ticket, events: Arc::clone(self), answer: Arc::new((Mutex::new(None), Condvar::new())) }
    }
}

/// Work that another thread will answer.
pub struct Request<T> {
    /// Identifies the request in [`Event::Answered`].
    pub ticket: u64,
    events: Arc<Events>,
    answer: Arc<(Mutex<Option<Result<T>>>, Condvar)>,
}

impl<T> Request<T> {
    /// Waits for the answer. Returns false on a timeout.
    pub fn wait(&self, timeout: Duration) -> bool {
        let (answer, given) = &*self.answer;
        !given.wait_while_for(&mut answer.lock(), |answer| answer.is_none(), timeout).timed_out()
    }

    /// Takes the answer, if it has come. A second call returns `None`.
    pub fn take(&self) -> Option<Result<T>> {
        self.answer.0.lock().take()
    }

    pub(super) fn answer(self, result: Result<T>) {
        // Send under the lock, so that a thread that sees the answer also sees the event.
        let mut answer = self.answer.0.lock();
        *answer = Some(result);
        self.events.send(Event::Answered { ticket: self.ticket });
        self.answer.1.notify_all();
    }
}

impl<T> Clone for Request<T> {
    fn clone(&self) -> Self {
        Self { ticket: self.ticket, events: Arc::clone(&self.events), answer: Arc::clone(&self.answer) }
    }
}
