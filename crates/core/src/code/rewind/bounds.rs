//! Which files a rewind may touch. A chat may have been imported, so neither its paths nor its root are trusted.

use std::path::{Component, Path, PathBuf};

use super::reverse::Reversed;
use super::{FileChange, Report, RewindOptions, SkipReason};
use crate::chat::Chat;
use crate::code::edits::{Record, State, real_path};
use crate::code::project::Project;

pub struct Bounds {
    /// The chat's project root, if that folder exists.
    root: Option<PathBuf>,
    /// The folders that can be written without a confirmation.
    trusted: Vec<PathBuf>,
    allows_outside: bool,
    unsaved: Vec<PathBuf>,
}

impl Bounds {
    /// A chat's root is trusted if we saw its edits happen there, or if the user is working in it now.
    pub fn new(chat: &Chat, record: &Record, options: &RewindOptions) -> Self {
        let real = |path: &str| dunce::canonicalize(path).ok().filter(|_| Path::new(path).is_absolute());
        let folders =
            |project: &Project| project.worktrees().chain([project.root()]).filter_map(real).collect::<Vec<_>>();
        let here = &options.here;
        let root = here.former_root(chat).map(|_| here.root()).or(chat.project()).and_then(real);
        // The home folder and its parents are no project: working there must not make every file writable.
        let home = std::env::home_dir().and_then(|home| dunce::canonicalize(home).ok());
        let is_project = |root: &Path| root.parent().is_some() && !home.as_ref().is_some_and(|it| it.starts_with(root));
        let trusted_root = root.as_deref().filter(|root| is_project(root)).and_then(Path::to_str);
        let trusted_root = trusted_root
            .filter(|&root| record.list.witnessed_in.contains(root) || folders(here).contains(&root.into()));
        let mut trusted = trusted_root.map(|root| folders(&root.to_owned().into())).unwrap_or_default();
        trusted.extend(real(here.root()).filter(|root| is_project(root) && here.is_other_checkout_of(chat)));
        let unsaved = options.unsaved.iter().map(|path| followed(real_path(path))).collect();
        Self { root, trusted, allows_outside: options.outside, unsaved }
    }

    /// The real path of the file that the record calls `name`.
    pub fn path(&self, name: &str, follows_link: bool) -> Option<PathBuf> {
        let whole = if Path::new(name).is_absolute() { name.into() } else { self.root.as_ref()?.join(name) };
        let path = real_path(&path_clean::clean(whole));
        Some(if follows_link { followed(path) } else { path })
    }

    /// Reads a file and works out what it should become. If the file must be skipped, adds the reason to `report`.
    pub fn plan(
        &self,
        name: &str,
        follows_link: bool,
        wanted: impl FnOnce(&State) -> Result<Reversed, SkipReason>,
        report: &mut Report,
    ) -> Option<FileChange> {
        let Some(path) = self.path(name, follows_link) else {
            report.skip(name.into(), &SkipReason::NoFolder);
            return None;
        };
        let found = State::read(&path);
        let wanted = if found == State::Unknown { Err(SkipReason::Unreadable) } else { wanted(&found) };
        let change = wanted.map(|Reversed { state, has_markers }| FileChange {
            name: name.into(),
            path: path.clone(),
            found,
            wanted: state,
            has_markers,
            attributes: Vec::new(),
        });
        // What keeps a file from being written at all matters more than a conflict in it.
        let is_unchanged = change.as_ref().is_ok_and(|change| !change.changes_anything());
        let is_hopeless = change.as_ref().is_err_and(|reason| !reason.is_conflict());
        match if is_unchanged || is_hopeless { change } else { self.check_writable(&path).and(change) } {
            Ok(change) => Some(change),
            Err(reason) => {
                report.skip(path.to_string_lossy().into_owned(), &reason);
                None
            }
        }
    }

    fn check_writable(&self, path: &Path) -> Result<(), SkipReason> {
        let is_git_folder = |part: Component| part.as_os_str().eq_ignore_ascii_case(".git");
        let is_unsaved = |other: &PathBuf| other == path || super::disk::is_same_file(other, path);
        if path.components().any(is_git_folder) {
            Err(SkipReason::Git)
        } else if self.unsaved.iter().any(is_unsaved) {
            Err(SkipReason::Unsaved)
        } else if path.symlink_metadata().is_ok_and(|file| file.permissions().readonly()) {
            Err(SkipReason::ReadOnly)
        } else if self.allows_outside || self.trusted.iter().any(|root| path.starts_with(root)) {
            Ok(())
        } else {
            Err(SkipReason::Outside)
        }
    }
}

fn followed(path: PathBuf) -> PathBuf {
    dunce::canonicalize(&path).unwrap_or(path)
}
