//! What a project's files held at the last look. The contents are only ever in memory, compressed.

use std::collections::HashSet;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustc_hash::FxHashMap;

use super::heads::Head;
use super::listing::{Listing, with_folders};
use crate::code::edits::{MAX_FILE_BYTES, PathState, State};
use crate::files;

/// Past this many compressed bytes, the largest files are watched without their content.
const MAX_BYTES: usize = if cfg!(test) { 1 << 20 } else { 128 << 20 };

/// A state with the file's bytes compressed. Equal bytes compress equally.
pub type Packed = PathState<Arc<[u8]>>;

impl Packed {
    pub(super) fn pack(state: &State) -> Self {
        // A record is JSON, which cannot hold such a target.
        if matches!(state, State::Link(target) if target.to_str().is_none()) {
            return Self::Unknown;
        }
        state.converted(|bytes| zstd::bulk::compress(bytes, 1).ok().map(Into::into))
    }

    pub(super) fn unpack(&self) -> State {
        self.converted(|frame| zstd::decode_all(&**frame).ok())
    }

    pub(super) fn size(&self) -> usize {
        self.content().map_or(0, |frame| frame.len())
    }
}

/// One file's change between two looks.
#[derive(Debug, Clone)]
pub struct Change {
    pub path: PathBuf,
    pub before: Packed,
    pub after: Packed,
    /// Whether it may be someone else's.
    pub is_doubted: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    content: i64,
    inode: u64,
    changed: SystemTime,
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(file);
        #[cfg(not(unix))]
        let inode = 0;
        Self { content: files::stamp(file), inode, changed: changed_at(file) }
    }

    /// Whether a write after `now` must give another stamp. Some file systems count in two seconds, and all in ticks.
    fn is_settled(&self, now: SystemTime) -> bool {
        let is_coarse = self.changed.duration_since(UNIX_EPOCH).is_ok_and(|time| time.subsec_nanos() == 0);
        now.duration_since(self.changed).is_ok_and(|age| age > Duration::from_millis(if is_coarse { 2050 } else { 50 }))
    }
}

/// When a file last changed. On Unix no program can set that back.
pub fn changed_at(file: &Metadata) -> SystemTime {
    #[cfg(unix)]
    let time = {
        use std::os::unix::fs::MetadataExt;
        Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32)
    };
    #[cfg(not(unix))]
    let time = files::modified(file);
    UNIX_EPOCH + time
}

struct Entry {
    state: Packed,
    /// None if we were told the state, and have not seen it.
    stamp: Option<Stamp>,
    /// Whether the file need not be read while it has that stamp.
    is_settled: bool,
    /// The number of the last look that listed it.
    look: u64,
}

#[derive(Default)]
pub struct Tree {
    entries: FxHashMap<String, Entry>,
    skipped: HashSet<String>,
    heads: Vec<Head>,
    bytes: usize,
    looks: u64,
    looked_at: Option<SystemTime>,
}

impl Tree {
    pub fn is_ready(&self) -> bool {
        self.looked_at.is_some()
    }

    /// Whether git may have changed `path` since the last look.
    pub fn has_head_moved(&self, path: &Path) -> bool {
        self.heads.iter().filter_map(Head::moved).any(|worktree| path.starts_with(worktree))
    }

    /// What was at `name`; none if that is not watched.
    pub fn get(&self, name: &str) -> Option<Packed> {
        self.looked_at.filter(|_| !with_folders(name).any(|name| self.skipped.contains(name)))?;
        Some(self.entries.get(name).map_or(Packed::Absent, |entry| entry.state.clone()))
    }

    /// Takes note of a write that was seen elsewhere.
    pub fn set(&mut self, name: &str, state: Packed) {
        self.put(name.into(), state, None, false);
    }

    /// Takes note of a new file that is not to be watched.
    pub fn skip(&mut self, name: String) {
        self.skipped.insert(name);
    }

    fn put(&mut self, name: String, state: Packed, stamp: Option<Stamp>, is_settled: bool) {
        self.bytes -= self.entries.remove(&name).map_or(0, |old| old.state.size());
        let state = if self.bytes + state.size() > MAX_BYTES { Packed::Unknown } else { state };
        self.bytes += state.size();
        if state != Packed::Absent {
            self.entries.insert(name, Entry { state, stamp, is_settled, look: self.looks });
        }
    }

    /// Catches up with a listing that was begun at `now`, and gives `found` each change. `overwritten` tells what a
    /// file held before a write that we are yet to take note of.
    pub fn update(
        &mut self,
        root: &Path,
        (listing, now): (Listing, SystemTime),
        overwritten: impl Fn(&Path) -> Option<State>,
        mut found: impl FnMut(Change),
    ) {
        self.looks += 1;
        let mut stale = Vec::new();
        for (name, file) in listing.files {
            let entry = self.entries.get_mut(&name);
            let is_current = entry.is_some_and(|entry| {
                entry.look = self.looks;
                entry.is_settled && entry.stamp == Some(Stamp::of(&file))
            });
            stale.extend((!is_current).then_some((name, Some(file))));
        }
        let unlisted = self.entries.iter().filter(|(_, entry)| entry.look != self.looks);
        let gone_inodes: HashSet<_> = unlisted.clone().filter_map(|(_, entry)| Some(entry.stamp?.inode)).collect();
        stale.extend(unlisted.map(|(name, _)| (name.clone(), None)));
        // Small files first, so that the memory goes to as many as it can.
        stale.sort_by_cached_key(|(name, file)| (file.as_ref().map(Metadata::len), name.clone()));
        let moved: Vec<PathBuf> = self.heads.iter().filter_map(|head| head.moved().map(Into::into)).collect();
        for (name, file) in stale {
            let (path, before, stamp) = (root.join(&name), self.get(&name), file.as_ref().map(Stamp::of));
            if file.is_none() && with_folders(&name).any(|name| listing.skipped.contains(name)) {
                self.set(&name, Packed::Absent);
                continue;
            }
            // Some room is left for the changes to come.
            let is_kept = before.as_ref().is_some_and(|before| *before != Packed::Unknown);
            let room = if is_kept { MAX_BYTES } else { (MAX_BYTES / 8 * 7).saturating_sub(self.bytes) };
            let read = match &file {
                None => State::Absent,
                Some(file) if file.len() > room.min(MAX_FILE_BYTES) as u64 => State::Unknown,
                Some(_) => State::read(&path),
            };
            // Asked after the read, so that a write which the read may have seen is known by now.
            let overwritten = overwritten(&path);
            let (is_read, after) = (overwritten.is_none(), Packed::pack(&overwritten.unwrap_or(read)));
            let old_stamp = self.entries.get(&name).and_then(|entry| entry.stamp);
            let differs = |before: &Packed| match (before, &after) {
                (Packed::Unknown | Packed::File { .. }, Packed::Unknown) | (Packed::Unknown, Packed::File { .. }) => {
                    is_read && old_stamp.zip(stamp).is_some_and(|(old, new)| old.content != new.content)
                }
                _ => !before.is_same(&after) || before.differs_in_mode(&after),
            };
            if let Some(before) = before.filter(differs) {
                // An old file that turns up, moved from where we do not look, may have no other copy.
                let born = file.as_ref().and_then(|file| file.created().ok()).zip(self.looked_at);
                let is_brought_in = before == Packed::Absent
                    && born.is_some_and(|(born, looked_at)| born + Duration::from_secs(2) < looked_at)
                    && stamp.is_some_and(|stamp| !gone_inodes.contains(&stamp.inode));
                let is_doubted = is_brought_in || moved.iter().any(|worktree| path.starts_with(worktree));
                found(Change { path, before, after: after.clone(), is_doubted });
            }
            let stamp = stamp.filter(|_| is_read);
            self.put(name, after, stamp, stamp.is_some_and(|stamp| stamp.is_settled(now)));
        }
        self.heads = listing.repositories.into_iter().filter_map(Head::of).collect();
        (self.skipped, self.looked_at) = (listing.skipped, Some(now));
    }
}
