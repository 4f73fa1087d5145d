//! Finds a store's rescue folders: the recovery folders in Neovim's state folder.
//!
//! An editor names its rescue folder by a hash of the store's path as the user wrote it, since it must not wait for the
//! store's disk to resolve links. So one store can have several, and a label file beside each names the store.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::{Result, files};

/// The extension of a label file, which holds the store's path.
const LABEL: &str = "store";
/// A rescue folder is `<state home>/<NVIM_APPNAME>/codecompanion-history/recovery/<hash>`.
const BELOW_APP: &str = "codecompanion-history/recovery";

/// Records that `folder` belongs to the store at `root`, without touching the store.
pub fn label(folder: &Path, root: &Path) -> Result<()> {
    let path = folder.with_extension(LABEL);
    if path.exists() { Ok(()) } else { files::write(&path, root.to_string_lossy().as_bytes()) }
}

/// The `known` rescue folders of the store at `root`, and those of editors that reach it by another path or have
/// another `NVIM_APPNAME`.
pub fn all_folders(known: &[PathBuf], root: &Path) -> BTreeSet<PathBuf> {
    let inside = |folder: &Path| -> Vec<PathBuf> {
        files::list(folder).unwrap_or_default().into_iter().map(|(name, _)| folder.join(name)).collect()
    };
    let apps = known.iter().filter_map(|folder| folder.ancestors().nth(4)).flat_map(inside);
    let parents = apps.map(|app| app.join(BELOW_APP)).chain(known.iter().filter_map(|it| Some(it.parent()?.into())));
    let real = dunce::canonicalize(root).ok();
    let is_ours = |folder: &PathBuf| {
        let named = || files::read_text(&folder.with_extension(LABEL)).ok().flatten();
        // Skip an empty folder before resolving its label: another store may be on a disk that hangs.
        !inside(folder).is_empty() && named().is_some_and(|it| real.is_some() && dunce::canonicalize(it).ok() == real)
    };
    parents.flat_map(|parent| inside(&parent)).filter(is_ours).chain(known.iter().cloned()).collect()
}
