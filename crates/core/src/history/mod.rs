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
use crate::{Error, Result};

/// One user's saved chats.
#[derive(Debug)]
pub struct History {
    /// The files.
    pub store: Store,
    cache: PathBuf,
    catalog: Database,
    fulltext: Database,
    /// Held while the folders are scanned, so that two threads do not both read every file.
    scanning: Mutex<()>,
    /// The folders' stamp from before each change that this process is in the middle of.
    changing: Mutex<Vec<i64>>,
    text_is_behind: AtomicBool,
}

impl History {
    /// The history in `root`, indexed under Neovim's cache folder `cache`. Nothing is read or created yet.
    pub fn new(root: &Path, cache: &Path) -> Self {
        let cache = cache.join("codecompanion-history").join(key(root));
        Self {
            store: Store::new(root.into(), cache.join("locks")),
            catalog: Database::new(cache.join(catalog::FILE), catalog::SCHEMA),
            fulltext: Database::new(cache.join(fulltext::FILE), fulltext::SCHEMA),
            cache,
            scanning: Mutex::default(),
            changing: Mutex::default(),
            text_is_behind: AtomicBool::new(false),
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
        let _lock = self.store.locks.exclusive("index")?;
        self.catalog.discard().and(self.fulltext.discard())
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
            let remedy = match operation() {
                Err(Error::Index(error)) if Remedy::for_error(&error) != Remedy::Wait => Remedy::for_error(&error),
                result => return result,
            };
            // A file deleted in mid-use also fails as if the disk had, so memory is the second resort.
            let retry_on_disk = attempt == 0 && (remedy == Remedy::UseMemory || self.discard_index().is_ok());
            if !retry_on_disk {
                self.catalog.move_to_memory()?;
                self.fulltext.move_to_memory()?;
            }
        }
        operation()
    }

    fn connect(&self, database: &Database) -> Result<rusqlite::Connection> {
        match database.connect(&self.store.locks) {
            Err(Error::Io { .. }) => database.move_to_memory().and_then(|()| database.connect(&self.store.locks)),
            result => result,
        }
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
