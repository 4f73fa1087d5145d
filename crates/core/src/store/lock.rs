//! OS locks between processes. They live outside the store, so that sync tools never see them, and they end
//! with their process.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::xxh3_64;

use super::files;
use crate::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(3);
/// Chats share this many lock files, so nobody may hold two chats' locks at once.
const STRIPES: u64 = 256;

/// Held until dropped.
#[derive(Debug)]
pub struct Lock(Option<File>);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that the editor has just forked shares the descriptor.
        let _ = self.0.as_ref().map(File::unlock);
    }
}

/// The lock files of one store.
#[derive(Debug)]
pub struct Locks(pub PathBuf);

impl Locks {
    /// Guards reading and then changing one chat's files.
    pub fn chat(&self, id: &str) -> Result<Lock> {
        self.exclusive(&(xxh3_64(id.as_bytes()) % STRIPES).to_string())
    }

    /// Waits, within a limit, to be the only holder of `name`.
    pub fn exclusive(&self, name: &str) -> Result<Lock> {
        // Without a usable cache folder, saving unlocked beats not saving.
        let Some(file) = self.open(name) else { return Ok(Lock(None)) };
        let start = Instant::now();
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            if start.elapsed() > PATIENCE {
                return Err(Error::Locked(self.0.join(name)));
            }
            sleep(Duration::from_millis(2));
        }
        Ok(Lock(Some(file)))
    }

    /// Tells every process that a buffer shows this chat.
    pub fn mark_open(&self, id: &str) -> Lock {
        Lock(self.open(&open_mark(id)).filter(|file| file.lock_shared().is_ok()))
    }

    /// Whether any process holds [`Locks::mark_open`] for this chat.
    pub fn is_open(&self, id: &str) -> bool {
        let mark = File::open(self.0.join(open_mark(id)));
        mark.is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
    }

    fn open(&self, name: &str) -> Option<File> {
        files::make_folder(&self.0).ok()?;
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.read(true).write(true).create(true).truncate(false).open(self.0.join(name)).ok()
    }
}

fn open_mark(id: &str) -> String {
    format!("open-{:016x}", xxh3_64(id.as_bytes()))
}
