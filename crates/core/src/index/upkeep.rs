//! Keeps the index up to date, on a background thread or on demand, so that callers need not.

use std::ops::ControlFlow;

use super::{Index, Progress};
use crate::Result;

pub(crate) enum Upkeep {
    /// In an editor, a background thread updates the index, and readers use it as it is. The function wakes the thread.
    Background(Box<dyn Fn(Chore) + Send + Sync>),
    /// In a command, each reader updates the index before reading. The function receives progress and warnings.
    OnDemand(Box<dyn Fn(Notice) + Send + Sync>),
}

/// Work for the background thread.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Chore {
    /// Something has been marked stale.
    Index,
    /// A chat has been added, which may put the store over `max_chats`.
    Expire,
}

/// What a command tells its user while the index is updated.
#[derive(Debug)]
pub enum Notice {
    /// Text is being indexed.
    Indexing(Progress),
    /// Indexing has ended.
    Indexed,
    /// Something went wrong that does not stop the command.
    Warning(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Needs {
    Rows,
    /// The text index, and the catalog's rows too.
    Text,
}

impl Index {
    /// Wakes the background thread, if there is one.
    pub(crate) fn schedule(&self, chore: Chore) {
        if let Upkeep::Background(wake) = &self.upkeep {
            wake(chore);
        }
    }

    /// Makes the next [`Index::prepare`] look at the files again.
    pub(crate) fn forget_check(&self) {
        *self.checked.lock() = None;
    }

    /// Updates the index for a reader, unless a background thread does that or it has just been done.
    pub(crate) fn prepare(&self, needs: Needs) -> Result<()> {
        let Upkeep::OnDemand(report) = &self.upkeep else { return Ok(()) };
        self.close_catalog();
        // Held throughout, so that concurrent readers do not each build the index.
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

    /// Writes the derived files at the end of a command. In an editor, the background thread writes them.
    pub(crate) fn finish(&self) -> Result<()> {
        if matches!(self.upkeep, Upkeep::OnDemand(_)) { self.write_derived_files() } else { Ok(()) }
    }
}
