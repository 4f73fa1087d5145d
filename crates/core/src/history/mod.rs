//! A store with its index: what the editor and the command line call. Everything here is synchronous, and safe
//! beside other threads and processes.

mod changes;
mod checkup;
mod expiry;
mod indexing;
mod listing;
mod lookup;
pub mod recovery;
pub mod resumed;
mod scan;
pub mod session;
pub mod stats;
mod summaries;
mod trash;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

pub use checkup::Checkup;
pub use expiry::Retention;
pub use indexing::Progress;

use crate::index::catalog::{self, Catalog};
use crate::index::database::{Database, Remedy};
use crate::index::fulltext::{self, FullText};
use crate::store::Store;
use crate::store::lock::Locks;
use crate::{Error, Result};

/// One user's saved chats.
#[derive(Debug)]
pub struct History {
    /// The files.
    pub store: Store,
    cache: PathBuf,
    /// Guards making and deleting the index. It is beside the index, so that reading a store writes nothing to it.
    index_locks: Locks,
    catalog: Database,
    fulltext: Database,
    /// Held while the folders are scanned, so that two threads do not both read every file.
    scanning: Mutex<()>,
    /// The folders' stamp from before each change that this process is in the middle of.
    changing: Mutex<Vec<i64>>,
    text_is_behind: AtomicBool,
    index_warning: Mutex<Option<String>>,
}

impl History {
    /// The history in `root`, indexed under Neovim's cache folder `cache`. Nothing is read or created yet.
    pub fn new(root: &Path, cache: &Path) -> Self {
        let cache = cache.join("codecompanion-history").join(key(root));
        Self {
            store: Store::new(root.into()),
            index_locks: Locks(cache.join("locks")),
            catalog: Database::new(cache.join(catalog::FILE), catalog::SCHEMA),
            fulltext: Database::new(cache.join(fulltext::FILE), fulltext::SCHEMA),
            cache,
            scanning: Mutex::default(),
            changing: Mutex::default(),
            text_is_behind: AtomicBool::new(false),
            index_warning: Mutex::default(),
        }
    }

    /// The folder of this store's index.
    pub fn cache_folder(&self) -> &Path {
        &self.cache
    }

    /// The index's size in bytes.
    pub fn index_size(&self) -> u64 {
        self.catalog.size() + self.fulltext.size()
    }

    /// Throws the index away; the next use rebuilds it.
    pub fn discard_index(&self) -> Result<()> {
        let _lock = self.index_locks.exclusive("index")?;
        self.catalog.discard().and(self.fulltext.discard())
    }

    /// What the user has yet to be told: that the index has moved to memory, and why.
    pub fn take_index_warning(&self) -> Option<String> {
        self.index_warning.lock().take()
    }

    /// Clears away what ended processes have left, in the store and beside the index.
    pub fn tidy(&self) -> Result<()> {
        self.index_locks.sweep();
        self.store.tidy()
    }

    pub(crate) fn catalog(&self) -> Result<Catalog> {
        Catalog::new(self.connect(&self.catalog)?)
    }

    pub(crate) fn fulltext(&self) -> Result<FullText> {
        Ok(FullText(self.connect(&self.fulltext)?))
    }

    /// The text index as it stands, for a reader that will not wait for it to be built.
    pub(crate) fn fulltext_so_far(&self) -> Result<FullText> {
        let fulltext = self.fulltext()?;
        // Until the connection is dropped. Without it, each lookup takes and releases a file lock.
        fulltext.0.execute_batch("BEGIN")?;
        self.note_text_is_behind(!fulltext.is_built()?);
        Ok(fulltext)
    }

    /// Runs `operation`, and again if the index turns out to be damaged or unusable.
    pub(crate) fn mending<T>(&self, mut operation: impl FnMut() -> Result<T>) -> Result<T> {
        for attempt in 0..2 {
            let (remedy, error) = match operation() {
                Err(Error::Index(error)) => (Remedy::for_error(&error), Error::Index(error)),
                result => return result,
            };
            match remedy {
                Remedy::Wait | Remedy::Report => return Err(error),
                // A file deleted in mid-use also fails as if the disk had, so memory is the second resort.
                Remedy::UseMemory if attempt == 0 => {}
                Remedy::Rebuild if attempt == 0 && self.discard_index().is_ok() => {}
                _ => [&self.catalog, &self.fulltext].into_iter().try_for_each(|db| self.move_to_memory(db, &error))?,
            }
        }
        operation()
    }

    fn connect(&self, database: &Database) -> Result<rusqlite::Connection> {
        match database.connect(&self.index_locks) {
            Err(error @ Error::Io { .. }) => {
                self.move_to_memory(database, &error).and_then(|()| database.connect(&self.index_locks))
            }
            result => result,
        }
    }

    fn move_to_memory(&self, database: &Database, cause: &Error) -> Result<()> {
        // Both files are in one folder, so one warning does for the two.
        if !self.catalog.is_in_memory() && !self.fulltext.is_in_memory() {
            let folder = self.cache.display();
            *self.index_warning.lock() =
                Some(format!("The search index is kept in memory, since {folder} cannot hold it: {cause}"));
        }
        database.move_to_memory()
    }
}

/// The same for every path to one folder, also before the folder exists.
fn key(root: &Path) -> String {
    let absolute = std::path::absolute(root).unwrap_or_else(|_| root.into());
    let real = absolute.ancestors().find_map(|ancestor| {
        let rest = absolute.strip_prefix(ancestor).ok()?;
        Some(dunce::canonicalize(ancestor).ok()?.components().chain(rest.components()).collect::<PathBuf>())
    });
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(real.unwrap_or(absolute).as_os_str().as_encoded_bytes()))
}
