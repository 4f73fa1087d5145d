//! File locks between processes, which the OS releases when a process ends. A lock file exists only while in use.
//!
//! Only the exclusive holder removes a lock file. A waiter may then acquire the removed file, so everyone checks after
//! locking that the path still names their file, and retries if not.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Result, files};

const LOCK_TIMEOUT: Duration = Duration::from_secs(3);

/// Held until dropped. Locks nothing if the lock file could not be created.
#[derive(Debug, Default)]
pub struct Lock(Option<(File, PathBuf)>);

impl Lock {
    /// Whether other processes can still see the lock, which they cannot once its folder is removed or replaced.
    pub fn is_in_place(&self) -> bool {
        self.0.as_ref().is_some_and(|(file, path)| is_at(file, path))
    }

    /// For a lock from [`Locks::mark_open`]: the value last given to [`Locks::set_purged`].
    pub fn is_purged(&self) -> bool {
        self.0.as_ref().is_some_and(|(file, _)| file.metadata().is_ok_and(|file| file.len() > 0))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Some((file, path)) = &self.0 {
            // Closing is not enough while a child that the editor has just forked shares the descriptor.
            let _ = file.unlock();
            remove_if_unused(file, path);
        }
    }
}

#[derive(Debug)]
pub struct Locks(pub PathBuf);

impl Locks {
    /// Guards reading and then changing one chat's files.
    pub fn chat(&self, id: &str) -> Result<Lock> {
        self.exclusive(&name_for("chat", id))
    }

    /// Waits up to [`LOCK_TIMEOUT`] to be the only holder of `name`.
    pub fn exclusive(&self, name: &str) -> Result<Lock> {
        self.take(name, File::try_lock)
    }

    /// Tells every process that a buffer shows this chat.
    pub fn mark_open(&self, id: &str) -> Lock {
        self.take(&name_for("open", id), File::try_lock_shared).unwrap_or_default()
    }

    /// Whether any process holds [`Locks::mark_open`] for this chat.
    pub fn is_open(&self, id: &str) -> bool {
        is_held(&self.0.join(name_for("open", id)))
    }

    /// Tells the buffers that show this chat whether it has been purged. The flag is the length of the lock file.
    pub fn set_purged(&self, id: &str, is_purged: bool) {
        let mark = File::options().write(true).open(self.0.join(name_for("open", id)));
        let _ = mark.and_then(|mark| mark.set_len(is_purged.into()));
    }

    /// Removes the lock files that ended processes have left.
    pub fn sweep(&self) {
        let listing = files::list(&self.0).unwrap_or_default();
        for (name, _) in listing.iter().filter(|(name, file)| file.is_file() && !name.starts_with('.')) {
            let path = self.0.join(name);
            if let Ok(file) = open_to_lock(&path) {
                remove_if_unused(&file, &path);
            }
        }
    }

    fn take(&self, name: &str, try_lock: fn(&File) -> std::result::Result<(), TryLockError>) -> Result<Lock> {
        let (path, start) = (self.0.join(name), Instant::now());
        while start.elapsed() < LOCK_TIMEOUT {
            // Where locks cannot be made, or the file system has none, saving unlocked beats not saving.
            let Some(file) = self.open(&path) else { return Ok(Lock(None)) };
            match try_lock(&file) {
                Err(TryLockError::WouldBlock) => sleep(Duration::from_millis(2)),
                Ok(()) if !is_at(&file, &path) => {}
                _ => return Ok(Lock(Some((file, path)))),
            }
        }
        Err(Error::Locked(path))
    }

    fn open(&self, path: &Path) -> Option<File> {
        if !self.0.is_dir() {
            // The store may be a git repository. Writing this also makes the folder.
            files::write(&self.0.join(".gitignore"), b"*\n").ok()?;
        }
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.read(true).write(true).create(true).truncate(false).open(path).ok()
    }
}

/// Whether anyone else has a lock on the file.
pub(super) fn is_held(path: &Path) -> bool {
    let Ok(file) = open_to_lock(path) else { return false };
    let tried = file.try_lock();
    let _ = file.unlock();
    matches!(tried, Err(TryLockError::WouldBlock))
}

/// NFS gives an exclusive lock only on a file that is open for writing.
fn open_to_lock(path: &Path) -> std::io::Result<File> {
    File::options().write(true).open(path)
}

fn remove_if_unused(file: &File, path: &Path) {
    if file.try_lock().is_ok() && is_at(file, path) {
        let _ = fs::remove_file(path);
    }
    let _ = file.unlock();
}

fn is_at(file: &File, path: &Path) -> bool {
    let both = file.metadata().ok().zip(fs::metadata(path).ok());
    both.is_some_and(|(held, named)| files::stamp(&held) == files::stamp(&named))
}

fn name_for(purpose: &str, id: &str) -> String {
    format!("{purpose}-{:016x}", xxh3_64(id.as_bytes()))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;

    #[test]
    fn a_lock_has_one_holder_while_its_file_is_removed_and_made_again() {
        let folder = tempfile::tempdir().unwrap();
        let (locks, is_inside) = (Locks(folder.path().into()), AtomicBool::new(false));
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for _ in 0..300 {
                        locks.sweep();
                        let _lock = locks.chat("1").unwrap();
                        assert!(!is_inside.swap(true, SeqCst));
                        std::thread::yield_now();
                        is_inside.store(false, SeqCst);
                    }
                });
            }
        });
        locks.sweep();
        assert!(files::list(folder.path()).unwrap().is_empty());
    }

    #[test]
    fn a_mark_lasts_until_its_last_holder_lets_go() {
        let folder = tempfile::tempdir().unwrap();
        let locks = Locks(folder.path().into());
        let (first, second) = (locks.mark_open("1"), locks.mark_open("1"));
        drop(first);
        locks.sweep();
        assert!(locks.is_open("1") && second.is_in_place());
        drop(second);
        assert!(files::list(folder.path()).unwrap().is_empty());
    }
}
