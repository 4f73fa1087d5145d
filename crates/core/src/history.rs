//! The way in: one user's saved chats, with their index. Everything that it leads to is synchronous, and safe beside
//! other threads and processes.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use crate::Result;
use crate::chat::entry::Entry;
use crate::export::{self, Exported};
use crate::index::Index;
use crate::query::Finder;
use crate::sources::Imported;
use crate::sources::agents::{Home, Ledger};
use crate::store::redaction::{self, Redacted};
use crate::store::trash::Item;
use crate::store::{Folder, Keeper, Retention, Store};
use crate::unsaved::UnsavedRecords;

/// A store and its index.
#[derive(Debug)]
pub struct History {
    store: Arc<Store>,
    index: Index,
    pub(crate) unsaved_records: UnsavedRecords,
}

impl History {
    /// The history in `root`, indexed under Neovim's cache folder `cache`. Nothing is read or created yet.
    pub fn new(root: &Path, cache: &Path) -> Self {
        let store = Arc::new(Store::new(root.into()));
        Self { index: Index::new(Arc::clone(&store), cache), store, unsaved_records: UnsavedRecords::default() }
    }

    /// Like [`History::new`], but refuses a folder that holds no store.
    pub fn existing(root: &Path, cache: &Path) -> Result<Self> {
        let history = Self::new(root, cache);
        history.store.check_exists().map(|()| history)
    }

    /// For changing chats.
    pub fn keeper(&self) -> Keeper<'_> {
        Keeper { store: &self.store, observer: &self.index }
    }

    /// For reading and searching them.
    pub fn finder(&self) -> Finder<'_> {
        Finder { store: &self.store, index: &self.index }
    }

    /// For bringing the index up to date.
    pub fn index(&self) -> &Index {
        &self.index
    }

    /// Writes the files that `request` asks for; or everything to `out`, of which `request.path` is then only the name.
    pub fn export(&self, request: &export::Request, out: Option<&mut dyn Write>) -> Result<Exported> {
        match out {
            Some(out) => export::to_stream(&self.store, request, out),
            None => export::to_files(&self.store, request),
        }
    }

    /// Imports whatever `path` holds, calling `step` after each chat. What cannot be read costs only itself.
    pub fn import(&self, path: &Path, step: impl FnMut()) -> Result<Imported> {
        let imported = self.keeper().import(path, self.index.folder(), step);
        let has_news = imported.as_ref().is_ok_and(|new| new.added.len() + new.updated.len() + new.summaries > 0);
        if has_news { self.index.write_derived_files().and(imported) } else { imported }
    }

    /// Takes in what is new in these agents' folders, calling `step` before each session that it reads.
    pub fn follow_agents(&self, homes: &[Home], step: impl FnMut()) -> Result<Imported> {
        self.keeper().follow_agents(homes, self.index.folder(), step)
    }

    /// A message for each session of an agent that has given nothing.
    pub fn empty_sessions(&self) -> Vec<String> {
        Ledger::load(self.index.folder()).problems()
    }

    /// Takes secrets out of the files and the index for good, calling `step` after each chat.
    pub fn redact(&self, request: &redaction::Request, step: impl FnMut()) -> Result<Redacted> {
        let mut redacted = self.keeper().redact(request, step)?;
        if !request.dry_run && !redacted.chats.is_empty() {
            let results =
                [self.index.write_derived_files(), self.index.refresh(|_| ControlFlow::Continue(())), self.tidy()];
            redacted.problems.extend(results.iter().filter_map(|result| Some(result.as_ref().err()?.to_string())));
        }
        Ok(redacted)
    }

    /// The chats that are past the limits, each with when it was last touched.
    pub fn expired(&self, retention: &Retention) -> Result<Vec<(Entry, i64)>> {
        if !retention.expires_chats() {
            return Ok(Vec::new());
        }
        let mut rows = self.index.with_repair(|| self.index.current_catalog()?.all(Folder::Chats))?;
        rows.retain(|row| row.entry.agent().is_none());
        rows.sort_by(|a, b| (b.touched_at, b.recency()).cmp(&(a.touched_at, a.recency())));
        Ok(self.keeper().expired(retention, rows.into_iter().map(|row| (row.entry, row.touched_at)).collect()))
    }

    /// Moves those to the trash, telling `moved` of each, until it says to stop.
    pub fn expire(&self, retention: &Retention, moved: impl FnMut(Item) -> ControlFlow<()>) -> Result<()> {
        self.keeper().expire(&self.expired(retention)?, moved)
    }

    /// Clears away what ended processes have left, in the store and beside the index.
    pub fn tidy(&self) -> Result<()> {
        self.index.tidy();
        self.store.tidy()
    }
}
