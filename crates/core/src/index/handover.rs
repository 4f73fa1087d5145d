//! Keeps the copies that have just been written in memory until the indexer has them, so that it need not read them back.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::Progress;
use crate::chat::Chat;

/// With this many bytes waiting, no more are taken.
const MAX_BYTES: usize = 12 << 20;
/// An indexer that takes nothing for this long is busy with other chats, and is not waited for until it does.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
struct State {
    /// By id, each with its size. Holding a chat keeps it in the store's cache.
    chats: HashMap<String, (Arc<Chat>, usize)>,
    is_stuck: bool,
    /// How far a round over many sessions has come.
    intake: Option<Progress>,
}

impl State {
    fn is_full(&self) -> bool {
        self.chats.values().map(|(_, bytes)| bytes).sum::<usize>() >= MAX_BYTES
    }
}

pub struct Handover {
    has_indexer: bool,
    state: Mutex<State>,
    taken: Condvar,
}

impl Handover {
    pub fn new(has_indexer: bool) -> Self {
        Self { has_indexer, state: Mutex::default(), taken: Condvar::new() }
    }

    pub fn offer(&self, id: &str, chat: Arc<Chat>) {
        let (mut state, bytes) = (self.state.lock(), chat.size());
        if self.has_indexer && !state.is_full() {
            state.chats.insert(id.into(), (chat, bytes));
        }
    }

    /// Lets the indexer catch up with a writer of many chats.
    pub fn wait_for_room(&self) {
        let mut state = self.state.lock();
        let waited = self.taken.wait_while_for(&mut state, |state| state.is_full() && !state.is_stuck, PATIENCE);
        state.is_stuck |= waited.timed_out();
    }

    /// Tells the indexer that more is to come, which it then reports as its own progress. Returns what it was told before.
    pub fn set_intake(&self, progress: Option<Progress>) -> Option<Progress> {
        std::mem::replace(&mut self.state.lock().intake, progress)
    }

    pub fn intake(&self) -> Option<Progress> {
        self.state.lock().intake
    }

    pub fn ids(&self) -> Vec<String> {
        self.state.lock().chats.keys().cloned().collect()
    }

    pub fn release(&self, id: &str) {
        let mut state = self.state.lock();
        let released = state.chats.remove(id);
        state.is_stuck &= released.is_none();
        drop(state);
        self.taken.notify_all();
    }
}
