//! Who keeps the index up to date, so that no caller has to think of it.

use std::ops::ControlFlow;

use super::{Index, Progress};
use crate::Result;

/// The two ways.
pub(crate) enum Upkeep {
    /// In an editor a thread does, and readers take the index as it stands. This wakes the thread.
    Background(Box<dyn Fn(Chore) + Send + Sync>),
    /// Elsewhere each reader does, before it reads. This hears how that goes.
    OnDemand(Box<dyn Fn(Notice) + Send + Sync>),
}

/// Work for an editor's thread.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Chore {
    /// Something is marked as out of date.
    Index,
    /// There is one more chat, which may be one too many.
    Expire,
}

/// What a command tells its user of the upkeep.
#[derive(Debug)]
pub enum Notice {
    /// Text is being indexed.
    Indexing(Progress),
    /// That has ended.
    Indexed,
    /// Something went wrong that does not stop the command.
    Warning(String),
}

/// How much of the index a reader needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Needs {
    Rows,
    /// The rows too.
    Text,
}

impl Index {
    /// Wakes the editor's thread, if there is one.
    pub(crate) fn call_for(&self, chore: Chore) {
        if let Upkeep::Background(wake) = &self.upkeep {
            wake(chore);
        }
    }

    /// Makes the next [`Index::prepare`] look at the files again.
    pub(crate) fn forget_check(&self) {
        *self.checked.lock() = None;
    }

    /// Brings the index up to date for a reader, unless a thread does that or it has just been done.
    pub(crate) fn prepare(&self, needs: Needs) -> Result<()> {
        let Upkeep::OnDemand(report) = &self.upkeep else { return Ok(()) };
        // Held throughout, so that readers that come together do not each build the index.
        let mut checked = self.checked.lock();
        if checked.is_none() {
            self.check_all().and_then(|()| self.update_rows())?;
            *checked = Some(Needs::Rows);
        }
        if *checked < Some(needs) {
            let updated = self.update(true, |progress| {
                report(Notice::Indexing(progress));
                ControlFlow::Continue(())
            });
            [Notice::Indexed].into_iter().chain(self.take_warning().map(Notice::Warning)).for_each(report);
            *checked = updated.map(|()| Some(needs))?;
        }
        Ok(())
    }

    /// Runs a reader, after [`Index::prepare`] and [with repair](Index::with_repair).
    pub(crate) fn read<T>(&self, needs: Needs, reader: impl FnMut() -> Result<T>) -> Result<T> {
        self.prepare(needs)?;
        self.with_repair(reader)
    }

    /// Writes the derived files after a command's changes. An editor's thread writes them by itself.
    pub(crate) fn finish(&self) {
        if let Upkeep::OnDemand(report) = &self.upkeep {
            self.write_derived_files().unwrap_or_else(|error| report(Notice::Warning(error.to_string())));
        }
    }
}
