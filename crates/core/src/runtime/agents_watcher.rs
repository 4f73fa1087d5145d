//! The thread that takes in agents' sessions as they change. One such pass over their folders is a *round*.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::Runtime;
use crate::guarded;
use crate::sources::Home;
use crate::sources::agents::LiveFiles;
use crate::watch::{Change, Watcher, Watches};

/// An agent at work writes all the time, so a round waits, and the longer the more the last one cost.
const LEAST_PAUSE: Duration = Duration::from_millis(500);
const MOST_PAUSE: Duration = Duration::from_secs(5);
const PAUSE_PER_WORK: u32 = 4;
/// The time between two looks at the [`LiveFiles`]. It doubles while they stay as they are.
const QUICKEST_LOOK: Duration = Duration::from_secs(1);
const SLOWEST_LOOK: Duration = Duration::from_secs(15);

#[derive(Default)]
struct State {
    homes: Vec<Home>,
    /// Whether something may have changed since the last round began.
    is_due: bool,
    /// Whether someone is waiting to see it.
    is_urgent: bool,
    must_restart: bool,
}

/// The other threads' end of it.
#[derive(Default)]
pub struct AgentsWatcher {
    state: Mutex<State>,
    changed: Condvar,
}

impl AgentsWatcher {
    /// Watches these folders from now on, and no others.
    pub fn set_homes(&self, homes: Vec<Home>) {
        self.update(|state| state.homes = homes);
    }

    /// Asks for a round.
    pub fn soon(&self) {
        self.update(|_| ());
    }

    /// Asks for a round without the usual pause.
    pub fn now(&self) {
        self.update(|state| state.is_urgent = true);
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        state.is_due = true;
        self.changed.notify_one();
    }

    /// Works for as long as the process lives.
    pub fn run(&self, runtime: &Arc<Runtime>) {
        let (mut watcher, mut live, mut pause) = (None::<Watcher>, LiveFiles::default(), LEAST_PAUSE);
        loop {
            self.wait_until_due(&live);
            let mut state = self.state.lock();
            self.changed.wait_while_for(&mut state, |state| !state.is_urgent, pause);
            let (homes, must_restart) = (state.homes.clone(), std::mem::take(&mut state.must_restart));
            (state.is_due, state.is_urgent) = (false, false);
            drop(state);

            // The watches and the stamps come first, so that what is written during the round calls for another.
            let start = Instant::now();
            if must_restart || watcher.as_ref().is_none_or(|watcher| watcher.watches != watches(&homes)) {
                watcher = (!homes.is_empty()).then(|| start_watching(runtime, &homes));
            }
            live = LiveFiles::of(&homes);
            if !homes.is_empty()
                && let Err(error) = guarded(|| runtime.history().follow_agents(&homes, || ()))
            {
                runtime.events.trouble(format!("The agents' sessions cannot be taken in: {error}"));
            }
            pause = (LEAST_PAUSE + start.elapsed() * PAUSE_PER_WORK).min(MOST_PAUSE);
        }
    }

    fn wait_until_due(&self, live: &LiveFiles) {
        let mut patience = if live.is_empty() { super::FOREVER } else { QUICKEST_LOOK };
        let is_quiet = |state: &mut State| !state.is_due;
        loop {
            let waited = self.changed.wait_while_for(&mut self.state.lock(), is_quiet, patience);
            if !waited.timed_out() || live.have_changed() {
                return;
            }
            patience = patience.saturating_mul(2).min(SLOWEST_LOOK);
        }
    }
}

fn watches(homes: &[Home]) -> Watches {
    let mut watches = Watches::default();
    homes.iter().for_each(|home| home.add_watches(&mut watches));
    watches
}

fn start_watching(runtime: &Arc<Runtime>, homes: &[Home]) -> Watcher {
    let hearer = Arc::clone(runtime);
    let report = move |change| hearer.agents.update(|state| state.must_restart |= change == Change::Unknown);
    let watcher = Watcher::start(|| watches(homes), report);
    if let Some(cause) = &watcher.failure {
        runtime.events.trouble(format!("An agent's folder cannot be watched, so its sessions may show late: {cause}"));
    }
    watcher
}
