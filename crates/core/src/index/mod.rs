//! The index, a cache of the store in two SQLite files: the catalog and the text index. They are separate so that
//! listing and saving never wait for text to be indexed.
//!
//! Code that finds a changed file only marks it stale in the catalog (`stale.rs`, `scan.rs`). A listing then updates
//! the stale rows (`rows.rs`), and background work the stale text (`text.rs`).

pub(crate) mod activity;
pub(crate) mod block;
pub(crate) mod catalog;
pub(crate) mod columns;
pub(crate) mod database;
mod derived;
mod document;
mod facets;
pub(crate) mod fulltext;
mod handover;
mod machine;
pub(crate) mod passages;
mod rows;
mod scan;
mod stale;
mod text;
pub(crate) mod tokens;
mod upkeep;
pub(crate) mod vocabulary;
mod writing;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use catalog::Catalog;
use database::{Database, Remedy};
use fulltext::FullText;
use parking_lot::Mutex;
pub use text::Progress;
pub use upkeep::Notice;
pub(crate) use upkeep::{Chore, Needs, Upkeep};

use crate::store::Store;
use crate::store::lock::Locks;
use crate::{Error, Result};

pub(crate) struct Index {
    store: Arc<Store>,
    cache: PathBuf,
    /// Guard creating and deleting the index. They are in the cache, so that reading a store writes nothing to it.
    locks: Locks,
    catalog: Database,
    fulltext: Database,
    /// Held while files are compared with the catalog or read into it, so that two threads do not both read them all.
    listing: Mutex<()>,
    /// For each change that this process is making, the stamp of the store's folders before it.
    changing: Mutex<Vec<i64>>,
    /// See [`Index::with_kept_catalog`]. The number is the [`Database::file_id`] that it has open.
    kept_catalog: Mutex<Option<(Catalog, u64)>>,
    pub(crate) handover: handover::Handover,
    upkeep: Upkeep,
    /// How much [`Index::prepare`] has brought up to date since [`Index::forget_check`].
    checked: Mutex<Option<Needs>>,
    warning: Mutex<Option<String>>,
}

impl Index {
    /// The index of `store`, under Neovim's cache folder `cache`. Nothing is created yet.
    pub(crate) fn new(store: Arc<Store>, cache: &Path, upkeep: Upkeep) -> Self {
        let cache = cache.join("codecompanion-history").join(key(store.root()));
        Self {
            store,
            locks: Locks(cache.join("locks")),
            catalog: Database::new(&cache, catalog::NAME, catalog::SCHEMA, catalog::PAGE_BYTES),
            fulltext: Database::new(&cache, fulltext::NAME, fulltext::SCHEMA, fulltext::PAGE_BYTES),
            cache,
            listing: Mutex::default(),
            changing: Mutex::default(),
            kept_catalog: Mutex::default(),
            handover: handover::Handover::new(matches!(upkeep, Upkeep::Background(_))),
            upkeep,
            checked: Mutex::default(),
            warning: Mutex::default(),
        }
    }

    pub fn folder(&self) -> &Path {
        &self.cache
    }

    pub fn size(&self) -> u64 {
        self.catalog.size() + self.fulltext.size()
    }

    /// Deletes the index; the next use rebuilds it.
    pub fn discard(&self) -> Result<()> {
        let _lock = self.locks.exclusive("index")?;
        self.close_catalog();
        self.catalog.discard().and(self.fulltext.discard())
    }

    /// The indexes of the same store that Neovims with another `NVIM_APPNAME` have, of up to `depth` folders.
    fn siblings(&self, depth: usize) -> Vec<Self> {
        let Some(app) = self.cache.ancestors().nth(2) else { return Vec::new() };
        let name = std::env::var_os("NVIM_APPNAME").map(PathBuf::from).filter(|name| app.ends_with(name));
        let Some(caches) = app.ancestors().nth(name.map_or(1, |name| name.iter().count().max(1))) else {
            return Vec::new();
        };
        let mut walk = ignore::WalkBuilder::new(caches);
        let apps = walk.standard_filters(false).max_depth(Some(depth)).build().flatten();
        let (below, own) = (self.cache.strip_prefix(app).unwrap_or(&self.cache), dunce::canonicalize(&self.cache).ok());
        let has_one = |app: &ignore::DirEntry| {
            app.file_type().is_some_and(|kind| !kind.is_file())
                && dunce::canonicalize(app.path().join(below)).is_ok_and(|index| Some(index) != own)
        };
        let open =
            |app: ignore::DirEntry| Self::new(Arc::clone(&self.store), app.path(), Upkeep::Background(Box::new(drop)));
        apps.filter(has_one).map(open).collect()
    }

    /// Deletes the [siblings](Index::siblings), which may not be opened again for a long time.
    pub fn discard_siblings(&self) -> Result<()> {
        self.siblings(2).iter().try_for_each(|sibling| {
            machine::remove_others(&sibling.cache, [sibling.catalog.path(), sibling.fulltext.path()], true);
            sibling.discard()
        })
    }

    /// The warning that the index has moved to memory, if the user has not had it yet.
    pub fn take_warning(&self) -> Option<String> {
        self.warning.lock().take()
    }

    /// Removes the lock files that ended processes have left.
    pub fn tidy(&self) {
        self.locks.sweep();
    }

    pub(crate) fn catalog(&self) -> Result<Catalog> {
        Catalog::new(self.connect(&self.catalog)?)
    }

    pub(crate) fn fulltext(&self) -> Result<FullText> {
        Ok(FullText(self.connect(&self.fulltext)?))
    }

    /// [`Index::current_catalog`] in a read transaction, which makes many lookups cheaper.
    pub(crate) fn catalog_to_read(&self) -> Result<Catalog> {
        let catalog = self.current_catalog()?;
        database::begin_reading(&catalog.0).map(|()| catalog)
    }

    /// The text index as it is, even if incomplete. Schedules its build if that has not finished.
    pub(crate) fn fulltext_so_far(&self) -> Result<FullText> {
        let fulltext = self.fulltext()?;
        database::begin_reading(&fulltext.0)?;
        if !fulltext.is_built()? {
            self.schedule(Chore::Index);
        }
        Ok(fulltext)
    }

    /// Runs `operation`, and retries after rebuilding a damaged index or moving an unusable one to memory.
    pub(crate) fn with_repair<T>(&self, mut operation: impl FnMut() -> Result<T>) -> Result<T> {
        for attempt in 0..2 {
            let (remedy, error) = match operation() {
                Err(Error::Index(error)) => (Remedy::for_error(&error), Error::Index(error)),
                result => return result,
            };
            match remedy {
                Remedy::Report => return Err(error),
                // A file deleted while in use fails like a bad disk, so retry once before moving to memory.
                Remedy::UseMemory if attempt == 0 => {}
                Remedy::Rebuild if attempt == 0 && self.discard().is_ok() => {}
                _ => [&self.catalog, &self.fulltext].into_iter().try_for_each(|db| self.move_to_memory(db, &error))?,
            }
        }
        operation()
    }

    fn connect(&self, database: &Database) -> Result<rusqlite::Connection> {
        match database.connect(&self.locks) {
            Err(error @ Error::Io { .. }) => {
                self.move_to_memory(database, &error).and_then(|()| database.connect(&self.locks))
            }
            result => result,
        }
    }

    fn move_to_memory(&self, database: &Database, cause: &Error) -> Result<()> {
        // Both files are in one folder, so one warning covers both.
        if !self.catalog.is_in_memory() && !self.fulltext.is_in_memory() {
            let folder = self.cache.display();
            *self.warning.lock() =
                Some(format!("The search index is kept in memory, since {folder} cannot hold it: {cause}"));
        }
        database.move_to_memory()
    }
}

/// The name of a store's cache folder: the same for every path to the store, even before the store exists.
fn key(root: &Path) -> String {
    let absolute = std::path::absolute(root).unwrap_or_else(|_| root.into());
    let real = absolute.ancestors().find_map(|ancestor| {
        let rest = absolute.strip_prefix(ancestor).ok()?;
        Some(dunce::canonicalize(ancestor).ok()?.components().chain(rest.components()).collect::<PathBuf>())
    });
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(real.unwrap_or(absolute).as_os_str().as_encoded_bytes()))
}
