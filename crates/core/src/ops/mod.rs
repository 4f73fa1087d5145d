//! Operations: everything that changes the store. Each is synchronous, is safe beside other threads and processes, and
//! tells the index what it has changed.

mod changes;
mod delete;
mod expire;
pub mod export;
mod following;
mod fork;
mod handoff;
mod import;
mod intake;
mod merge;
pub(crate) mod recovery;
pub mod redact;
pub(crate) mod relocate;
mod resume;
pub(crate) mod rewind;
pub(crate) mod save;
pub mod summarize;
pub mod terminal;
mod unsaved;
mod welcome;
mod write;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use expire::Retention;
use following::EditorPart;
pub use following::IntakeOptions;
pub use fork::ForkPoint;
pub use handoff::{Withheld, masked_for};
pub use import::Imported;
pub use intake::SessionsReport;
use parking_lot::Mutex;
pub use relocate::ProjectLocation;
pub use resume::Resumed;
pub use rewind::count_conflicts;
pub use save::{Epoch, Link};
pub use unsaved::ChatRef;
use unsaved::UnsavedSideFiles;

use crate::index::{Index, Notice, Upkeep};
use crate::query::Finder;
use crate::store::{Folder, Store};
use crate::{Error, Result, files};

/// One user's saved chats, with their index.
pub struct History {
    pub(crate) store: Arc<Store>,
    pub(crate) index: Index,
    unsaved_side_files: UnsavedSideFiles,
    has_stale_derived_files: AtomicBool,
    state: Option<PathBuf>,
    own_editor_part: Mutex<Option<EditorPart>>,
}

impl History {
    /// The history in `root`, indexed under Neovim's cache folder `cache`. Nothing is read or created yet. Each
    /// [`History::finder`] updates as much of the index as it needs, and `index.json` is written on drop.
    pub fn new(root: &Path, cache: &Path) -> Self {
        Self::reporting(root, cache, |_| ())
    }

    /// Like [`History::new`], and passes the index's progress and warnings to `report`.
    pub fn reporting(root: &Path, cache: &Path, report: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        Self::with_upkeep(root, cache, Upkeep::OnDemand(Box::new(report)))
    }

    pub(crate) fn with_upkeep(root: &Path, cache: &Path, upkeep: Upkeep) -> Self {
        let store = Arc::new(Store::new(root.into()));
        let index = Index::new(Arc::clone(&store), cache, upkeep);
        Self {
            store,
            index,
            unsaved_side_files: UnsavedSideFiles::default(),
            has_stale_derived_files: AtomicBool::new(false),
            state: None,
            own_editor_part: Mutex::default(),
        }
    }

    /// Gives it Neovim's state folder, without which it knows of no followed agent and excludes nothing.
    pub fn with_state(mut self, state: &Path) -> Self {
        self.state = Some(state.into());
        self
    }

    /// Refuses a folder that holds no store. If agents are followed, it makes the store for their sessions instead.
    pub fn existing(self) -> Result<Self> {
        match self.store.check_exists() {
            Err(_) if !self.followed_agents()?.is_empty() => files::make_folder(&self.store.folder(Folder::Chats))?,
            checked => checked?,
        }
        Ok(self)
    }

    /// For reading and searching.
    pub fn finder(&self) -> Finder<'_> {
        Finder::new(&self.store, &self.index)
    }

    /// Where the store is.
    pub fn root(&self) -> &Path {
        self.store.root()
    }

    /// Our folder in Neovim's state folder.
    pub fn state_folder(&self) -> Result<PathBuf> {
        let folder = self.state.as_ref().map(|state| state.join("codecompanion-history"));
        folder.ok_or_else(|| Error::Refused("this history has no state folder".into()))
    }

    /// Where the index is, and its size in bytes.
    pub fn index_files(&self) -> (&Path, u64) {
        (self.index.folder(), self.index.size())
    }

    /// Rebuilds the index and `index.json` from the chats.
    pub fn reindex(&self) -> Result<()> {
        self.index.discard()?;
        self.finder().prepare_to_search()?;
        self.index.write_derived_files()
    }

    /// Writes `index.json` if a change has left it out of date. Dropping the history does so too, but cannot fail.
    pub fn finish(&self) -> Result<()> {
        if self.has_stale_derived_files.swap(false, Ordering::Relaxed) { self.index.finish() } else { Ok(()) }
    }

    /// Removes the temporary and lock files that ended processes have left, in the store and beside the index.
    pub(crate) fn tidy(&self) -> Result<()> {
        self.index.tidy();
        self.store.tidy()
    }
}

impl Drop for History {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}
