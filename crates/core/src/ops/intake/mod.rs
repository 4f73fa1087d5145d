//! Updates our copies of agents' sessions from the agents' files, reading only the files that have changed.

mod accounts;
mod copy;
mod ledger;
pub(super) mod merge;
mod moved_on;
mod owner;
pub(super) mod reconcile;
mod report;
mod round;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use ledger::Ledger;
pub use report::SessionsReport;
use round::{Pending, Round, key};

use super::{History, Imported};
use crate::index::{Chore, Progress};
use crate::sources::Home;
use crate::sources::agents::SessionFile;
use crate::{Result, files, parallel};

/// How often the ledger is saved, which limits the work that a quit can lose.
const SAVE_EVERY: Duration = Duration::from_secs(2);
/// How many of a thread's sessions may wait to be stored.
const READ_AHEAD: usize = 2;

impl History {
    /// Imports what is new in these agents' folders, calling `step` before each session that is read.
    pub fn follow_agents(&self, homes: &[Home], step: impl FnMut()) -> Result<Imported> {
        let roots: Vec<_> = homes.iter().flat_map(Home::roots).collect();
        self.update_copies(homes.iter().flat_map(Home::files).collect(), &roots, step)
    }

    /// Like [`History::follow_agents`], for the files `found`. They are all that there is below `roots`.
    pub(super) fn update_copies(
        &self,
        mut found: Vec<SessionFile>,
        roots: &[PathBuf],
        mut step: impl FnMut(),
    ) -> Result<Imported> {
        let cache = self.index.folder();
        let before = Ledger::load(cache);
        let mut ledger = before.clone();
        let paths: HashSet<_> = found.iter().map(key).collect();
        ledger.keep_only(roots, |path| paths.contains(path));
        let mut round = Round::new(self, ledger)?;
        found.sort_by_key(|file| Reverse(files::modified(&file.metadata)));
        let mut saved = Instant::now();
        let mut pass = |round: &mut Round| {
            let pending: Vec<_> = found.iter().flat_map(|file| round.pending_in(file)).collect();
            let total = pending.len();
            parallel::ahead(&pending, READ_AHEAD, Pending::read_if_new, |sessions| {
                for (done, (pending, read)) in sessions.enumerate() {
                    self.index.handover.set_intake(Some(Progress { done, total }).filter(|it| !it.is_brief()));
                    step();
                    // Errors are ignored: without the ledger, files are only read again.
                    if saved.elapsed() > SAVE_EVERY {
                        (_, saved) = (round.ledger.save(cache), Instant::now());
                    }
                    self.index.handover.wait_for_room();
                    round.take_in(pending, read)?;
                }
                Result::Ok(())
            })?;
            round.finish()
        };
        // A second pass is for the sub-agents of sessions that the first has added.
        let result = pass(&mut round).and_then(|has_more| if has_more { pass(&mut round) } else { Ok(false) });
        let imported = round.report(&paths, roots.is_empty());
        if round.ledger != before {
            let _ = round.ledger.save(cache);
        }
        if self.index.handover.set_intake(None).is_some() {
            self.index.schedule(Chore::Index);
        }
        self.index.close_catalog();
        result.map(|_| imported)
    }
}
