//! Tells editors that run commands in one project of each other, through an empty file that they lock and lengthen.

use std::fs::File;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use crate::files;

/// Held while this editor runs commands in a project.
pub struct Presence {
    file: File,
    /// The length that we gave the file; none if another editor was there first.
    length: Option<u64>,
}

impl Presence {
    pub fn enter(state: &Path, root: &Path) -> Option<Self> {
        let folder = state.join("codecompanion-history/commands");
        files::make_folder(&folder).ok()?;
        let path = folder.join(format!("{:016x}", xxh3_64(root.as_os_str().as_encoded_bytes())));
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path).ok()?;
        let is_taken = matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock));
        let length = (file.metadata().ok()?.len() + 1) % 4096;
        let is_marked = file.set_len(length).is_ok();
        let _ = (file.unlock(), file.try_lock_shared());
        Some(Self { file, length: (is_marked && !is_taken).then_some(length) })
    }

    /// Whether another editor has run a command since we entered.
    pub fn has_had_company(&self) -> bool {
        self.length != self.file.metadata().ok().map(|file| file.len())
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        // A process that is just being started may share the lock, which closing would then not release.
        let _ = self.file.unlock();
    }
}
