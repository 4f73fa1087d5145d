//! Which project a folder belongs to. A project is a repository wherever it is checked out, or else a plain folder.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::Deserialize;

use super::git;
use crate::chat::fields::{BRANCH, CWD, FORMER_ROOTS, PROJECT_ROOT, REPOSITORY, REPOSITORY_NAME};
use crate::chat::{Chat, Entry};
use crate::{files, json};

/// In order of precedence: a `.git` far up beats a `package.json` nearby.
const MARKERS: [&str; 8] =
    [".git", "package.json", "Cargo.toml", "pyproject.toml", "go.mod", "pom.xml", ".gitignore", "README.md"];

/// The nearest ancestor of `path`, itself included, with the first marker that any ancestor has; else `path`.
pub fn root(path: &Path) -> PathBuf {
    let marked = MARKERS.iter().find_map(|marker| path.ancestors().find(|folder| folder.join(marker).exists()));
    marked.unwrap_or(path).to_owned()
}

/// The project at a root. Git is asked on first use, so that the thread which creates the project never waits for it.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "String")]
pub struct Project {
    root: String,
    repository: OnceLock<git::Repository>,
}

impl From<String> for Project {
    fn from(root: String) -> Self {
        Self { root, repository: OnceLock::new() }
    }
}

impl Project {
    /// The folder that the project was created from.
    pub fn root(&self) -> &str {
        &self.root
    }

    /// Whether a chat belongs to this folder, to another worktree, or to any other clone of the repository.
    pub fn holds(&self, entry: &Entry) -> bool {
        entry.is_in(&self.root)
            || self.has_any(entry.repository.as_deref())
            || self.worktrees().any(|root| entry.is_in(root))
    }

    /// The chat's stored root, if its repository has moved from there to here.
    pub(crate) fn former_root<'a>(&self, chat: &'a Chat) -> Option<&'a str> {
        let (root, ids) = (chat.project()?, chat.get(REPOSITORY));
        // The old folder may exist again, empty or with another repository.
        (self.is_other_checkout_of(chat) && !Self::from(root.to_owned()).has_any(ids)).then_some(root)
    }

    /// Whether this is the chat's repository in another folder than the chat's.
    pub(crate) fn is_other_checkout_of(&self, chat: &Chat) -> bool {
        chat.project() != Some(&self.root) && self.has_any(chat.get(REPOSITORY))
    }

    /// Whether a chat's repository `ids` are this one's. Repositories from one template share their first commit, so
    /// that counts only if one of the two has no remote.
    fn has_any(&self, ids: Option<&str>) -> bool {
        let Some(ids) = ids.map(|ids| ids.split(' ')) else { return false };
        let git::Repository { ids: own, remotes, .. } = self.repository();
        let has = |list: &[String]| ids.clone().any(|id| list.iter().any(|own| own == id));
        has(remotes) || (has(own) && (remotes.is_empty() || ids.clone().count() == 1))
    }

    /// The roots of the repository's worktrees on this machine.
    pub(crate) fn worktrees(&self) -> impl Iterator<Item = &str> {
        self.repository().worktrees.iter().map(String::as_str)
    }

    fn repository(&self) -> &git::Repository {
        self.repository.get_or_init(|| git::Repository::at(Path::new(&self.root)))
    }
}

/// Sets the project of another program's chat from its working directory.
pub(crate) fn set_from_cwd(chat: &mut Chat) {
    let root = chat.get(CWD).map(Path::new).map(|cwd| if cwd.is_dir() { root(cwd) } else { cwd.into() });
    chat.set(PROJECT_ROOT, root.as_deref().and_then(Path::to_str));
    set_repository(chat);
}

/// Records in a chat the ids of the repository at its root, if there is one.
pub(crate) fn set_repository(chat: &mut Chat) {
    let ids = chat.get(PROJECT_ROOT).map(|root| git::Repository::at(Path::new(root)).ids);
    if let Some(ids) = ids.filter(|ids| !ids.is_empty()) {
        chat.set(REPOSITORY, &*ids.join(" "));
        let name = chat.get(PROJECT_ROOT).and_then(|root| git::repository_name(Path::new(root)));
        chat.set(REPOSITORY_NAME, name.as_deref());
    }
}

/// Records the repository, and the branch that is checked out, in a chat that is being continued.
pub(crate) fn set_checkout(chat: &mut Chat) {
    let checkout = chat.get(PROJECT_ROOT).and_then(|root| git::Checkout::if_quick(Path::new(root)));
    let Some(git::Checkout { mut ids, branch, repository_name }) = checkout else { return };
    // A worktree that has been removed keeps its name.
    if !ids.is_empty() {
        chat.set(REPOSITORY_NAME, repository_name.as_deref());
    }
    // Keep the old ids: if another repository has taken the folder's name, the chat now belongs to both.
    for earlier in chat.get(REPOSITORY).unwrap_or_default().split_whitespace() {
        if !ids.iter().any(|id| id == earlier) {
            ids.push(earlier.into());
        }
    }
    chat.set(REPOSITORY, (!ids.is_empty()).then_some(&*ids.join(" ")));
    if let Some(branch) = branch {
        chat.set(BRANCH, &*branch);
    }
}

/// Converts the paths in a chat to the form in which edits are stored: relative to the project's root if they are
/// inside it, so that they survive a move, and otherwise absolute.
pub(crate) struct Paths<'a> {
    cwd: Option<&'a str>,
    /// The project's root, then the roots that it had before it was moved.
    roots: Vec<&'a str>,
}

impl<'a> Paths<'a> {
    pub fn of(chat: &'a Chat) -> Self {
        let former = json::items(chat.get(FORMER_ROOTS)).iter().filter_map(|root| root.as_str());
        Self { cwd: chat.get(CWD), roots: chat.project().into_iter().chain(former).collect() }
    }

    /// Converts `path`, which may be relative to the chat's working directory.
    pub(crate) fn in_project(&self, path: &str) -> String {
        let whole = joined(self.cwd.unwrap_or(""), path);
        self.roots.iter().find_map(|root| files::below(root, &whole)).unwrap_or(&whole).into()
    }
}

/// `path` as seen from `folder`, with forward slashes and without `.` and `..`.
pub(crate) fn joined(folder: &str, path: &str) -> String {
    let is_from_windows = files::has_drive(folder) || files::has_drive(path);
    let [folder, path] = [folder, path].map(|it| if is_from_windows { it.replace('\\', "/") } else { it.into() });
    with_slashes(&path_clean::clean(Path::new(if files::has_drive(&path) { "" } else { &folder }).join(path)))
}

/// A path as text with forward slashes on every system.
pub(crate) fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
