//! The thread that follows agents' folders, and imports their sessions as they change. One such pass is a *round*.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::Runtime;
use crate::guarded;
use crate::sources::Home;
use crate::sources::agents::LiveFiles;
use crate::watch::{Change, Watcher, Watches};

/// A working agent writes all the time, so each round but the first pauses. The pause grows with the last round's duration.
const MIN_PAUSE: Duration = Duration::from_millis(500);
const MAX_PAUSE: Duration = Duration::from_secs(5);
const PAUSE_PER_WORK: u32 = 4;
/// The interval at which the [`LiveFiles`] are polled. It doubles while they do not change.
const MIN_POLL: Duration = Duration::from_secs(1);
const MAX_POLL: Duration = Duration::from_secs(15);

#[derive(Default)]
struct State {
    homes: Vec<Home>,
    /// Whether something may have changed since the last round began.
    is_due: bool,
    /// Whether the user is waiting for the next round, which then skips its pause.
    is_urgent: bool,
    must_restart: bool,
    rounds_begun: u64,
    rounds_ended: u64,
}

#[derive(Default)]
pub struct AgentsWatcher {
    state: Mutex<State>,
    changed: Condvar,
    round_ended: Condvar,
}

impl AgentsWatcher {
    pub fn set_homes(&self, homes: Vec<Home>) {
        self.update(|state| state.homes = homes);
    }

    /// Schedules a round.
    pub fn soon(&self) {
        self.update(|_| ());
    }

    /// Schedules a round without the usual pause.
    pub fn now(&self) {
        self.update(|state| state.is_urgent = true);
    }

    /// Returns when a round has taken in all that there is now.
    pub fn catch_up(&self) {
        let begun = self.state.lock().rounds_begun;
        self.now();
        self.round_ended.wait_while(&mut self.state.lock(), |state| state.rounds_ended <= begun);
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        state.is_due = true;
        self.changed.notify_one();
    }

    pub fn run(&self, runtime: &Arc<Runtime>) {
        let (mut watcher, mut live, mut pause) = (None::<Watcher>, LiveFiles::default(), Duration::ZERO);
        loop {
            self.wait_until_due(&live);
            let mut state = self.state.lock();
            self.changed.wait_while_for(&mut state, |state| !state.is_urgent, pause);
            let (homes, must_restart) = (state.homes.clone(), std::mem::take(&mut state.must_restart));
            (state.is_due, state.is_urgent) = (false, false);
            state.rounds_begun += 1;
            drop(state);

            // Watch and stamp the files first, so that a write during the round triggers another round.
            let start = Instant::now();
            if must_restart || watcher.as_ref().is_none_or(|watcher| watcher.watches != watches(&homes)) {
                watcher = (!homes.is_empty()).then(|| start_watching(runtime, &homes));
            }
            live = LiveFiles::of(&homes);
            if !homes.is_empty() {
                take_in(runtime, &homes);
            }
            self.state.lock().rounds_ended += 1;
            self.round_ended.notify_all();
            if !homes.is_empty() {
                pause = (MIN_PAUSE + start.elapsed() * PAUSE_PER_WORK).min(MAX_PAUSE);
            }
        }
    }

    fn wait_until_due(&self, live: &LiveFiles) {
        let mut timeout = if live.is_empty() { super::FOREVER } else { MIN_POLL };
        let is_quiet = |state: &mut State| !state.is_due;
        loop {
            let waited = self.changed.wait_while_for(&mut self.state.lock(), is_quiet, timeout);
            if !waited.timed_out() || live.have_changed() {
                return;
            }
            timeout = timeout.saturating_mul(2).min(MAX_POLL);
        }
    }
}

fn take_in(runtime: &Runtime, homes: &[Home]) {
    match guarded(|| runtime.history().follow_agents(homes, || ())) {
        Err(error) => runtime.events.warn(format!("The agents' sessions cannot be taken in: {error}")),
        Ok(imported) if imported.problems.is_empty() => {}
        Ok(_) => match &*runtime.history().take_new_refusals() {
            [] => {}
            [only] => runtime.events.warn(format!("An agent's session was not taken in. {only}")),
            all => {
                let (count, first) = (all.len(), &all[0]);
                runtime.events.warn(format!(
                    "{count} agents' sessions were not taken in; `cc-history doctor` names them. {first}"
                ));
            }
        },
    }
}

fn watches(homes: &[Home]) -> Watches {
    let mut watches = Watches::default();
    homes.iter().for_each(|home| home.add_watches(&mut watches));
    watches
}

fn start_watching(runtime: &Arc<Runtime>, homes: &[Home]) -> Watcher {
    let shared = Arc::clone(runtime);
    let report = move |change| shared.agents.update(|state| state.must_restart |= change == Change::Unknown);
    let watcher = Watcher::start(|| watches(homes), report);
    if let Some(cause) = &watcher.failure {
        runtime.events.warn(format!("An agent's folder cannot be watched, so its sessions may show late: {cause}"));
    }
    watcher
}
