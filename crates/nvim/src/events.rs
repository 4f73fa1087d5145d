//! How worker threads, which must never touch Lua, tell it things: a queue, and a pipe that wakes the editor.

use cch_core::Result;
use cch_core::history::Progress;
use cch_core::history::session::Outcome;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

/// The number by which Lua knows which of its callbacks a result is for.
pub type Ticket = u64;

/// Something that Lua should know.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    /// The result of a request.
    Answer { ticket: Ticket, value: Value, error: Option<String> },
    /// A save was tried.
    Save { session: u64, result: Option<Outcome>, error: Option<String>, will_retry: bool, tickets: Vec<Ticket> },
    /// Listings or search results may differ now.
    Changed { progress: Option<Progress> },
    /// These chats have expired.
    Expired { ids: Vec<String> },
    /// Background work failed.
    Trouble { error: String },
}

/// The events that Lua has yet to take.
pub struct Events {
    queue: Mutex<Vec<Event>>,
    /// None once the editor is quitting.
    wake_fd: Mutex<Option<i32>>,
}

impl Events {
    /// `wake_fd` is the writing end of a pipe that the editor reads.
    pub fn new(wake_fd: i32) -> Self {
        Self { queue: Mutex::default(), wake_fd: Mutex::new(Some(wake_fd)) }
    }

    /// Neovim closes its end of the pipe as it quits, after which a write would kill it with SIGPIPE.
    pub fn stop_waking(&self) {
        *self.wake_fd.lock() = None;
    }

    /// Queues an event, and wakes the editor unless it is due to look anyway.
    pub fn send(&self, event: Event) {
        let mut queue = self.queue.lock();
        if let Some(wake_fd) = *self.wake_fd.lock()
            && queue.is_empty()
        {
            // SAFETY: the buffer holds the one byte that is written. The pipe does not block, and if it is
            // full the editor has been woken already.
            unsafe { libc::write(wake_fd, [1u8].as_ptr().cast(), 1) };
        }
        queue.push(event);
    }

    /// Runs `work`, and answers `ticket` with its result.
    pub fn answer<T: Serialize>(&self, ticket: Ticket, work: impl FnOnce() -> Result<T>) {
        self.send(match crate::guarded(|| Ok(serde_json::json!(work()?))) {
            Ok(value) => Event::Answer { ticket, value, error: None },
            Err(error) => Event::Answer { ticket, value: Value::Null, error: Some(error.to_string()) },
        });
    }

    /// Empties the queue.
    pub fn take(&self) -> Vec<Event> {
        std::mem::take(&mut self.queue.lock())
    }
}
