//! Keeps apart the index files of machines that share a cache folder, as they do with a home on NFS. SQLite's
//! write-ahead log needs shared memory, so two machines that used one file would damage it.

use std::path::Path;
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use crate::store::files;

/// Another machine's index that has not been written for this long is taken to be abandoned, as after a change of name.
const ABANDONED_AFTER: Duration = Duration::from_secs(30 * 24 * 3600);

/// The name on this machine of the database `stem`, such as `text-4`.
pub fn file_name(stem: &str) -> String {
    format!("{stem}-{:08x}.db", xxh3_64(gethostname::gethostname().as_encoded_bytes()) as u32)
}

/// Removes the databases in `folder` other than `ours`: those of other releases, and those of other machines if they are
/// abandoned or `may_hold_purged_text`. One that is in use or read-only stays until the next time.
pub fn remove_others(folder: &Path, ours: [&Path; 2], may_hold_purged_text: bool) {
    let stem = |path: &Path| Some(path.file_stem()?.to_str()?.rsplit_once('-')?.0.to_owned());
    for (name, file) in files::list(folder).unwrap_or_default() {
        let database = folder.join(&name).with_extension("db");
        let is_this_release = ours.iter().any(|own| stem(own) == stem(&database));
        let is_abandoned = file.modified().ok().and_then(|at| at.elapsed().ok()) > Some(ABANDONED_AFTER);
        let is_unwanted = may_hold_purged_text || !is_this_release || (is_abandoned && name.ends_with(".db"));
        if name.contains(".db") && !ours.contains(&&*database) && is_unwanted {
            let _ = super::database::discard(&database);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn another_machines_index_stays_unless_it_is_abandoned_or_may_hold_purged_text() {
        let (folder, ours) = (tempfile::tempdir().unwrap(), ["catalog-4", "text-4"].map(file_name));
        let (live, abandoned) = (["text-4-live.db", "text-4-live.db-wal"], ["text-4-old.db", "text-4-old.db-wal"]);
        let (earlier, kept) = (["text-4.db", "text-3-live.db-shm"], ["agents-1.json", &ours[0], &ours[1]]);
        for name in live.iter().chain(&abandoned).chain(&earlier).chain(&kept) {
            let file = std::fs::File::create(folder.path().join(name)).unwrap();
            abandoned.contains(name).then(|| file.set_modified(std::time::UNIX_EPOCH).unwrap());
        }
        let left_after = |may_hold_purged_text| {
            let [catalog, text] = ours.each_ref().map(|name| folder.path().join(name));
            remove_others(folder.path(), [&catalog, &text], may_hold_purged_text);
            BTreeSet::from_iter(files::list(folder.path()).unwrap().into_iter().map(|(name, _)| name))
        };
        assert_eq!(left_after(false), kept.iter().chain(&live).map(|name| name.to_string()).collect());
        assert_eq!(left_after(true), kept.map(String::from).into());
    }
}
