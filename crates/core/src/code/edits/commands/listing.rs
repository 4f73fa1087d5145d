//! Lists the files of a project that git does not ignore.

use std::collections::HashSet;
use std::fs::{self, DirEntry, Metadata};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, SyncSender, TrySendError};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Limit;
use crate::code::git;
use crate::files;

/// The most files and folders in a repository, and in a folder outside git, where little is ignored.
const MAX_ENTRIES: [usize; 2] = if cfg!(test) { [400, 200] } else { [100_000, 10_000] };

/// Each holds a file descriptor.
const WAITING_FOLDERS: usize = 8;

/// What a project holds. Paths are from its root, with slashes.
#[derive(Default)]
pub struct Listing {
    /// Regular files and links.
    pub files: Vec<(String, Metadata)>,
    /// What is there but is not looked into: ignored, unreadable, or no file.
    pub skipped: HashSet<String>,
    /// The worktrees of the repository and of those inside it.
    pub repositories: Vec<PathBuf>,
}

impl Listing {
    fn add(&mut self, files: Vec<(String, DirEntry)>) {
        for (name, entry) in files {
            match entry.metadata() {
                Ok(file) => self.files.push((name, file)),
                Err(_) => _ = self.skipped.insert(name),
            }
        }
    }
}

/// What git has been asked, which is asked again only when the repository changes.
#[derive(Default)]
pub struct Lister {
    stamps: Option<[Option<i64>; 2]>,
    /// The user's own file of patterns, if their configuration names one.
    excludes: Option<PathBuf>,
    /// The files that git tracks although a pattern matches them, and their folders.
    tracked: HashSet<String>,
}

impl Lister {
    /// Leaves out the folders `ours`, which the editor writes by itself.
    pub fn list(&mut self, root: &Path, ours: &[PathBuf]) -> Result<Listing, Limit> {
        let (mut rules, folders) = (Vec::new(), git::folders(root));
        if let Some([own, shared]) = &folders {
            self.ask_git(root, [own.join("index"), shared.join("config")]);
            let excludes = self.excludes.clone().or_else(ignore::gitignore::gitconfig_excludes_path);
            rules.extend(excludes.into_iter().chain([shared.join("info/exclude")]).map(|file| patterns(root, &file)));
        }
        let limit = MAX_ENTRIES[usize::from(folders.is_none())];
        // Asking for each file's times takes longest, so another thread does it while this one reads on.
        let (wanted, folders) = mpsc::sync_channel::<Vec<(String, DirEntry)>>(WAITING_FOLDERS);
        let mut walk =
            Walk { tracked: &self.tracked, ours, rules, limit, seen: 0, listing: Listing::default(), wanted };
        let other = std::thread::Builder::new().spawn(move || {
            let mut listing = Listing::default();
            folders.into_iter().for_each(|files| listing.add(files));
            listing
        });
        walk.folder(root, "", false)?;
        let Walk { mut listing, wanted, .. } = walk;
        drop(wanted);
        let other = other.ok().and_then(|other| other.join().ok()).ok_or(Limit::Failed)?;
        listing.files.extend(other.files);
        listing.skipped.extend(other.skipped);
        if listing.skipped.contains("") { Err(Limit::Failed) } else { Ok(listing) }
    }

    fn ask_git(&mut self, root: &Path, sources: [PathBuf; 2]) {
        let stamps = Some(sources.map(|file| fs::metadata(file).ok().map(|file| files::stamp(&file))));
        if std::mem::replace(&mut self.stamps, stamps) != stamps {
            let excludes = git::run(root, &["config", "--path", "--get", "core.excludesFile"]);
            self.excludes = excludes.map(|path| root.join(path.trim_end()));
            let listed = git::run(root, &["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]);
            let names = listed.iter().flat_map(|listed| listed.split_terminator('\0'));
            self.tracked = names.flat_map(with_folders).map(Into::into).collect();
        }
    }
}

/// `name`, and each folder that it is in.
pub fn with_folders(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').map(|(at, _)| &name[..at]).chain([name])
}

fn patterns(folder: &Path, file: &Path) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    // As in git, a bad pattern spoils no other.
    let _ = file.is_file().then(|| builder.add(file));
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// Backups, swap files, and the file with which Neovim tests a folder as it saves.
fn is_editors(name: &str) -> bool {
    name.ends_with('~') || name == "4913" || name.starts_with('.') && name.ends_with(".swp")
}

/// The crate's own walker would not do: it does not tell what it has skipped, and knows nothing of tracked files.
struct Walk<'a> {
    tracked: &'a HashSet<String>,
    ours: &'a [PathBuf],
    /// The later, the stronger.
    rules: Vec<Gitignore>,
    limit: usize,
    seen: usize,
    listing: Listing,
    /// Takes the files of one folder.
    wanted: SyncSender<Vec<(String, DirEntry)>>,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Path, name: &str, is_ignored: bool) -> Result<(), Limit> {
        let room = self.limit - self.seen;
        let read = fs::read_dir(folder).and_then(|entries| entries.take(room + 1).collect::<Result<Vec<_>, _>>());
        let Ok(entries) = read else {
            self.listing.skipped.insert(name.into());
            return Ok(());
        };
        if entries.len() > room {
            return Err(Limit::Files(self.limit));
        }
        self.seen += entries.len();
        let (depth, mut files) = (self.rules.len(), Vec::new());
        let own_rules = entries.iter().find(|entry| entry.file_name() == ".gitignore");
        self.rules.extend(own_rules.map(|entry| patterns(folder, &entry.path())));
        for entry in entries {
            let (Ok(own), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else { continue };
            let (path, name) = (entry.path(), if name.is_empty() { own.clone() } else { [name, &own].join("/") });
            let mut matches = self.rules.iter().rev().map(|rules| rules.matched(&path, kind.is_dir()));
            let is_ignored = is_ignored || matches.find(|it| !it.is_none()).is_some_and(|it| it.is_ignore());
            let is_wanted = own != ".git" && !is_editors(&own) && (!is_ignored || self.tracked.contains(&name));
            if own == ".git" {
                self.listing.repositories.push(folder.into());
            }
            if is_wanted && kind.is_dir() && !self.ours.contains(&path) {
                self.folder(&path, &name, is_ignored)?;
            } else if is_wanted && (kind.is_file() || kind.is_symlink()) {
                files.push((name, entry));
            } else {
                self.listing.skipped.insert(name);
            }
        }
        if let Err(TrySendError::Full(files) | TrySendError::Disconnected(files)) = self.wanted.try_send(files) {
            self.listing.add(files);
        }
        self.rules.truncate(depth);
        Ok(())
    }
}
