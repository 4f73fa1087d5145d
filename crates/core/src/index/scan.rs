//! Finds the files that have changed in the store, and marks them stale.

use super::catalog::{Catalog, file_hash};
use super::rows::files_of;
use super::stale::Stage;
use super::{Chore, Index};
use crate::store::{Folder, trash};
use crate::{Result, files};

/// A store of up to this many files is compared with the catalog before each listing. A larger one is compared only if
/// its folders' times have changed, and relies on the editor's watcher for files that are rewritten in place.
const SMALL_STORE: usize = 200;
/// The fact that holds the stamp of a large store's folders when the catalog last knew of every change.
const FOLDERS: &str = "folders";

impl Index {
    /// Marks stale those of these ids, reported by a watcher, whose files differ from their rows.
    pub fn check(&self, ids: &[String]) -> Result<()> {
        self.with_repair(|| {
            let (catalog, mut changed) = (self.catalog()?, Vec::new());
            for (folder, id) in ids.iter().flat_map(|id| files_of(id)) {
                changed.extend((self.store.stamp(folder, id) != catalog.stamp(folder, id)?).then(|| id.to_owned()));
            }
            catalog.mark(Stage::Rows, &changed)
        })
    }

    /// Compares every file with its row, whatever the folders' times say.
    pub fn check_all(&self) -> Result<()> {
        let _listing = self.listing.lock();
        self.with_repair(|| self.compare_files(&self.catalog()?))
    }

    pub(super) fn may_have_missed_a_change(&self, catalog: &Catalog) -> Result<bool> {
        let (known, changing) = (catalog.fact(FOLDERS)?, self.changing.lock().clone());
        Ok(known.is_none_or(|known| !changing.contains(&known) && known != self.folders_stamp()))
    }

    pub(super) fn compare_files(&self, catalog: &Catalog) -> Result<()> {
        let (folders, mut total, mut checksum) = (self.folders_stamp(), 0, 0);
        for folder in Folder::all() {
            let hashes = self.store.list_as(folder, |name, stamp| file_hash(folder, name, stamp))?;
            total += hashes.len();
            checksum = hashes.into_iter().fold(checksum, |all, hash| all ^ hash);
        }
        if catalog.checksum()? != Some(checksum) {
            self.mark_differing_files(catalog)?;
        }
        let trusted = (total > SMALL_STORE).then_some(folders);
        if catalog.fact(FOLDERS)? == trusted { Ok(()) } else { catalog.set_fact(FOLDERS, trusted) }
    }

    fn mark_differing_files(&self, catalog: &Catalog) -> Result<()> {
        let mut changed = Vec::new();
        for folder in Folder::all() {
            let (mut known, mut listed) = (catalog.stamps(folder)?, self.store.list(folder)?);
            // A row with the stamp 0 is provisional, and so is marked already.
            listed.retain(|(name, stamp)| known.remove(name).is_none_or(|known| known != *stamp && known != 0));
            let prefix = if folder == Folder::Trash { trash::KEY_PREFIX } else { "" };
            let names = listed.into_iter().map(|(name, _)| name).chain(known.into_keys());
            changed.extend(names.map(|name| format!("{prefix}{name}")));
        }
        changed.sort_unstable();
        catalog.mark(Stage::Rows, &changed)
    }

    fn folders_stamp(&self) -> i64 {
        let folders = self.store.subfolders().flat_map(|folder| folder.metadata());
        folders.map(|folder| files::stamp(&folder)).sum()
    }

    /// Runs `change` on the files of `id`, and marks them stale, with any keys that `change` adds to its argument. An
    /// error of the index is ignored: the folders then look changed, and are compared later.
    pub fn track<T>(&self, id: &str, change: impl FnOnce(&mut Vec<String>) -> T) -> T {
        let (before, mut changed) = (self.folders_stamp(), vec![id.to_owned()]);
        self.changing.lock().push(before);
        let result = change(&mut changed);
        let _ = self.with_kept_catalog(|catalog| {
            catalog.mark(Stage::Rows, &changed)?;
            // Our own change is no reason to compare every file.
            let was_current = catalog.fact(FOLDERS)?.is_some_and(|known| self.changing.lock().contains(&known));
            if was_current { catalog.set_fact(FOLDERS, Some(self.folders_stamp())) } else { Ok(()) }
        });
        self.schedule(Chore::Index);
        let mut changing = self.changing.lock();
        if let Some(ours) = changing.iter().position(|&stamp| stamp == before) {
            changing.swap_remove(ours);
        }
        result
    }

    /// Runs `work` on a connection that stays open until [`Index::close_catalog`], since changes come in bursts and
    /// each would otherwise make and remove SQLite's files anew.
    fn with_kept_catalog<T>(&self, work: impl FnOnce(&Catalog) -> Result<T>) -> Result<T> {
        let (kept, file) = (self.kept_catalog.lock().take(), self.catalog.file_id());
        let catalog = match kept.filter(|(_, opened)| Some(*opened) == file) {
            Some((catalog, _)) => catalog,
            None => self.catalog()?,
        };
        let result = work(&catalog)?;
        *self.kept_catalog.lock() = file.map(|file| (catalog, file));
        Ok(result)
    }

    /// Ends a burst of changes.
    pub(crate) fn close_catalog(&self) {
        let kept = self.kept_catalog.lock().take();
        drop(kept);
    }

    /// Makes the next update, also of each sibling, wipe purged text from the text index's file.
    pub fn mark_purge(&self) {
        let now = chrono::Utc::now().timestamp_nanos_opt();
        for index in self.siblings(1).iter().chain([self]) {
            let _ = index.catalog().and_then(|catalog| catalog.set_fact(super::text::LAST_PURGE, now));
        }
    }

    pub fn last_touched(&self) -> i64 {
        self.with_kept_catalog(Catalog::last_touched).unwrap_or(0)
    }
}
