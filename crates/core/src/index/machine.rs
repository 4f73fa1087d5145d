//! Names the index files, and removes obsolete ones. Each machine has its own, since a cache folder may be shared, as
//! on NFS, and SQLite's write-ahead log needs shared memory: two machines that used one file would damage it.

use std::path::Path;
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use crate::files;

/// Another machine's index that has not been written for this long is taken to be abandoned, as after a change of name.
const ABANDONED_AFTER: Duration = Duration::from_secs(30 * 24 * 3600);

/// The name on this machine of the database `stem`, such as `text-4`.
pub fn file_name(stem: &str) -> String {
    format!("{stem}-{:08x}.db", xxh3_64(gethostname::gethostname().as_encoded_bytes()) as u32)
}

/// Removes the index files in `folder` of older versions than `ours`, and other machines' abandoned ones; or all but
/// `ours`, if they `may_hold_purged_text`. One that is in use or read-only stays until the next time.
pub fn remove_others(folder: &Path, ours: [&Path; 2], may_hold_purged_text: bool) {
    for (name, file) in files::list(folder).unwrap_or_default() {
        let Some((kind, version, machine)) = parse(&name) else { continue };
        let mut own = ours.iter().filter_map(|path| parse(path.file_name()?.to_str()?));
        let Some((_, own_version, own_machine)) = own.find(|own| own.0 == kind) else { continue };
        let is_abandoned = file.modified().ok().and_then(|at| at.elapsed().ok()) > Some(ABANDONED_AFTER);
        let is_obsolete = version < own_version || (version == own_version && is_abandoned && name.ends_with(".db"));
        if (version, machine) != (own_version, own_machine) && (is_obsolete || may_hold_purged_text) {
            let _ = super::database::discard(&folder.join(&name));
        }
    }
}

/// Splits `KIND-VERSION-MACHINE.db`, or the name of its `-wal` or `-shm` file. The oldest names have no machine.
fn parse(name: &str) -> Option<(&str, u32, Option<&str>)> {
    let (stem, _) = name.split_once('.').filter(|(_, ending)| matches!(*ending, "db" | "db-wal" | "db-shm"))?;
    let mut parts = stem.splitn(3, '-');
    Some((parts.next()?, parts.next()?.parse().ok()?, parts.next()))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn only_older_abandoned_or_purged_index_files_are_removed() {
        let (folder, ours) = (tempfile::tempdir().unwrap(), ["catalog-4", "text-4"].map(file_name));
        let (live, abandoned) = (["text-4-live.db", "text-4-live.db-wal"], ["text-4-old.db", "text-4-old.db-wal"]);
        let earlier = ["text-3.db", "text-3-live.db-shm", "catalog-1.db", "catalog-1.db-wal"];
        let (wal, shm) = (format!("{}-wal", ours[0]), format!("{}-shm", ours[1]));
        let (newer, foreign) =
            (["text-5-live.db", "text-10.db-wal"], ["agents-1.json", "agents-1.db", "text-3.db.bak"]);
        let kept = [&foreign[..], &[&ours[0], &ours[1], &wal, &shm]].concat();
        for name in live.iter().chain(&abandoned).chain(&earlier).chain(&newer).chain(&kept) {
            let file = std::fs::File::create(folder.path().join(name)).unwrap();
            abandoned.contains(name).then(|| file.set_modified(std::time::UNIX_EPOCH).unwrap());
        }
        let left_after = |may_hold_purged_text| {
            let [catalog, text] = ours.each_ref().map(|name| folder.path().join(name));
            remove_others(folder.path(), [&catalog, &text], may_hold_purged_text);
            BTreeSet::from_iter(files::list(folder.path()).unwrap().into_iter().map(|(name, _)| name))
        };
        assert_eq!(left_after(false), kept.iter().chain(&live).chain(&newer).map(|name| name.to_string()).collect());
        assert_eq!(left_after(true), kept.iter().map(|name| name.to_string()).collect());
    }
}
