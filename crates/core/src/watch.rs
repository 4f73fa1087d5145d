//! File system notifications for folders, without polling. Starting a watch reads the disk, and so can hang.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use notify::event::ModifyKind;
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};

/// The most symbolic links followed for one path, so that a cycle ends.
const MAX_LINKS: usize = 8;

/// What matters in a watched folder.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Interest {
    /// Any change to an entry whose name starts with this.
    Entries(String),
    /// The creation or removal of the subfolder with this name.
    Folder(OsString),
}

/// What to watch, keyed by each folder's real path, since macOS reports real paths.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Watches(BTreeMap<PathBuf, BTreeSet<Interest>>);

#[derive(Debug, PartialEq)]
pub enum Change {
    /// This entry of a folder was created, changed or removed.
    Entry(PathBuf),
    /// A watched folder was created or removed, or the system dropped events. Anything may have changed, and the
    /// watcher must be started again, since a watch ends with its folder.
    Unknown,
}

impl Watches {
    /// Watches the entries of `folder` whose names start with `prefix`, if there is such a folder.
    pub fn entries(&mut self, folder: &Path, prefix: &str) {
        self.add(folder, Interest::Entries(prefix.into()));
    }

    /// Watches the nearest existing parent for the folder `path` to be created or removed. A link's target counts too.
    pub fn presence(&mut self, path: &Path) {
        let target = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
        for path in std::iter::successors(Some(path.to_owned()), target).take(MAX_LINKS) {
            for (folder, next) in path.ancestors().filter_map(|below| below.parent().zip(below.file_name())) {
                if self.add(folder, Interest::Folder(next.into())) {
                    break;
                }
            }
        }
    }

    /// Returns whether `folder` exists.
    fn add(&mut self, folder: &Path, interest: Interest) -> bool {
        let real = dunce::canonicalize(folder).ok().filter(|real| real.is_dir());
        real.map(|real| self.0.entry(real).or_default().insert(interest)).is_some()
    }

    fn changes(&self, event: notify::Result<notify::Event>) -> Vec<Change> {
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else { return vec![Change::Unknown] };
        let is_move = match event.kind {
            // Our own reads would otherwise trigger more reads.
            EventKind::Access(_) => return Vec::new(),
            EventKind::Modify(kind) => matches!(kind, ModifyKind::Name(_)),
            _ => true,
        };
        let change = |path: PathBuf| {
            let name = path.file_name().unwrap_or_default();
            let interests = || path.parent().and_then(|folder| self.0.get(folder)).into_iter().flatten();
            let is_wanted =
                |it: &Interest| matches!(it, Interest::Entries(start) if name.to_string_lossy().starts_with(start));
            if is_move && (self.0.contains_key(&path) || interests().any(|it| *it == Interest::Folder(name.into()))) {
                return Some(Change::Unknown);
            }
            interests().any(is_wanted).then_some(Change::Entry(path))
        };
        event.paths.into_iter().filter_map(change).collect()
    }
}

/// Reports changes until it is dropped.
pub struct Watcher {
    _system: Option<RecommendedWatcher>,
    pub watches: Watches,
    /// Why some folders are not watched, such as the system's limit on watches.
    pub failure: Option<String>,
}

impl Watcher {
    /// Watches what `wanted` returns. If the folders change during the start, reports [`Change::Unknown`].
    pub fn start(wanted: impl Fn() -> Watches, report: impl Fn(Change) + Clone + Send + 'static) -> Self {
        let (watches, mut errors) = (wanted(), Vec::new());
        let (known, pass_on) = (watches.clone(), report.clone());
        let system = notify::recommended_watcher(move |event| known.changes(event).into_iter().for_each(&pass_on));
        let mut system = system.map_err(|error| errors.push(error)).ok();
        // Add all folders in one batch, since macOS restarts its stream for each change to the list.
        if let Some(mut paths) = system.as_mut().map(|system| system.paths_mut()) {
            for folder in watches.0.keys() {
                // Try twice: the folder may have just been removed and created again.
                let mut add = || paths.add(folder, RecursiveMode::NonRecursive);
                errors.extend(add().or_else(|_| add()).err().filter(|_| folder.exists()));
            }
            errors.extend(paths.commit().err());
        }
        if wanted() != watches {
            report(Change::Unknown);
        }
        Self { _system: system, watches, failure: errors.first().map(ToString::to_string) }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::sync::mpsc;

    use notify::event::{AccessKind, CreateKind, DataChange, Flag, MetadataKind, RemoveKind, RenameMode};

    use super::*;

    fn store_in(parent: &Path) -> Watches {
        let mut watches = Watches::default();
        watches.presence(&parent.join("store"));
        watches.entries(&parent.join("store"), "chat");
        watches
    }

    #[test]
    fn only_a_folder_that_comes_or_goes_calls_for_a_new_start() {
        let folder = tempfile::tempdir().unwrap();
        let parent = dunce::canonicalize(folder.path()).unwrap();
        fs::create_dir(parent.join("store")).unwrap();
        let entry = |name: &str| vec![Change::Entry(parent.join(name))];
        for (kind, name, expected) in [
            (EventKind::Create(CreateKind::File), "store/chat1", entry("store/chat1")),
            (EventKind::Modify(ModifyKind::Data(DataChange::Any)), "store/chat1", entry("store/chat1")),
            (EventKind::Access(AccessKind::Any), "store/chat1", vec![]),
            (EventKind::Create(CreateKind::File), "store/other", vec![]),
            (EventKind::Create(CreateKind::Folder), "store.bak", vec![]),
            (EventKind::Modify(ModifyKind::Metadata(MetadataKind::Any)), "store", vec![]),
            (EventKind::Remove(RemoveKind::Folder), "store", vec![Change::Unknown]),
            (EventKind::Modify(ModifyKind::Name(RenameMode::From)), "", vec![Change::Unknown]),
        ] {
            let event = notify::Event::new(kind).add_path(parent.join(name));
            assert_eq!(store_in(&parent).changes(Ok(event)), expected, "{kind:?} of {name}");
        }
    }

    #[test]
    fn dropped_events_and_errors_may_hide_anything() {
        let overflow = notify::Event::new(EventKind::Other).set_flag(Flag::Rescan);
        for event in [Ok(overflow), Err(notify::Error::generic("failed"))] {
            assert_eq!(Watches::default().changes(event), [Change::Unknown]);
        }
    }

    #[test]
    fn a_folder_that_comes_or_goes_as_the_watcher_starts_is_reported() {
        let changes: [fn(&Path); 2] =
            [|parent| _ = fs::remove_dir(parent), |parent| _ = fs::create_dir(parent.join("store"))];
        for change in changes {
            let folder = tempfile::tempdir().unwrap();
            let (parent, (send, heard)) = (folder.path().join("parent"), mpsc::channel());
            fs::create_dir(&parent).unwrap();
            let wanted = || {
                let watches = store_in(&parent);
                change(&parent);
                watches
            };
            let watcher = Watcher::start(wanted, move |change| _ = send.send(change));
            assert_eq!((heard.try_recv(), watcher.failure), (Ok(Change::Unknown), None));
        }
    }

    #[cfg(unix)]
    #[test]
    fn the_target_of_a_link_is_waited_for_too() {
        let folder = tempfile::tempdir().unwrap();
        let parent = dunce::canonicalize(folder.path()).unwrap();
        std::os::unix::fs::symlink("disk/chats", parent.join("store")).unwrap();
        let mounted = notify::Event::new(EventKind::Create(CreateKind::Folder)).add_path(parent.join("disk"));
        assert_eq!(store_in(&parent).changes(Ok(mounted)), [Change::Unknown]);
    }
}
