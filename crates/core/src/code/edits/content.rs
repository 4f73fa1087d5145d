//! The state of a path at one moment: a file with its content, a link, or nothing.

use std::fs::{self, File, Metadata};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The content of a larger file is not kept. The host's own tool edits none that is larger.
pub const MAX_FILE_BYTES: usize = 2 << 20;

/// What is at a path. `Bytes` is a file's content, or a hash that stands for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PathState<Bytes> {
    Absent,
    /// Not seen, too large, or not a regular file.
    Unknown,
    /// A symbolic link, with its target.
    Link(PathBuf),
    File {
        content: Bytes,
        /// The Unix permissions, if they were seen.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        mode: Option<u32>,
    },
}

/// A state with the file's bytes.
pub type State = PathState<Vec<u8>>;
/// A state with the hash under which a [`super::Record`] keeps the file's bytes.
pub type Content = PathState<String>;

impl<Bytes: PartialEq> PathState<Bytes> {
    /// Whether both states are known, and differ at most in their mode.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { content: ours, .. }, Self::File { content: theirs, .. }) => ours == theirs,
            _ => self == other && *self != Self::Unknown,
        }
    }

    pub(crate) fn mode(&self) -> Option<u32> {
        if let Self::File { mode, .. } = self { *mode } else { None }
    }

    /// Whether both are files that were seen with different permissions.
    pub(crate) fn differs_in_mode(&self, other: &Self) -> bool {
        self.mode().zip(other.mode()).is_some_and(|(ours, theirs)| ours != theirs)
    }

    pub fn content(&self) -> Option<&Bytes> {
        if let Self::File { content, .. } = self { Some(content) } else { None }
    }

    /// Converts a file's content. The state becomes unknown if `convert` returns none.
    pub(super) fn converted<Other>(&self, convert: impl FnOnce(&Bytes) -> Option<Other>) -> PathState<Other> {
        match self {
            Self::Absent => PathState::Absent,
            Self::Unknown => PathState::Unknown,
            Self::Link(target) => PathState::Link(target.clone()),
            Self::File { content, mode } => {
                convert(content).map_or(PathState::Unknown, |content| PathState::File { content, mode: *mode })
            }
        }
    }
}

impl State {
    /// A file of which only the content is known.
    pub fn of(content: impl Into<Vec<u8>>) -> Self {
        Self::File { content: content.into(), mode: None }
    }

    /// What is at `path` now. A link is not followed.
    pub fn read(path: &Path) -> Self {
        let read = fs::symlink_metadata(path).and_then(|file| match file {
            file if file.is_symlink() => fs::read_link(path).map(Self::Link),
            file if file.is_file() && file.len() <= MAX_FILE_BYTES as u64 => {
                let mut content = Vec::with_capacity(file.len() as usize + 1);
                File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut content)?;
                Ok(if content.len() > MAX_FILE_BYTES {
                    Self::Unknown
                } else {
                    Self::File { content, mode: mode(&file).map(|mode| without_access_list(mode, path)) }
                })
            }
            _ => Ok(Self::Unknown),
        });
        read.unwrap_or_else(|error| if error.kind() == ErrorKind::NotFound { Self::Absent } else { Self::Unknown })
    }
}

/// With an access control list, a mode's bits for the group are the most that the list may grant anyone. Without the
/// list they would open the file to its group.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn without_access_list(mode: u32, path: &Path) -> u32 {
    #[cfg(target_os = "linux")]
    if mode & 0o070 != 0 && xattr::get(path, "system.posix_acl_access").is_ok_and(|list| list.is_some()) {
        return mode & !0o070;
    }
    mode
}

#[cfg(unix)]
fn mode(file: &Metadata) -> Option<u32> {
    Some(std::os::unix::fs::MetadataExt::mode(file) & 0o777)
}

#[cfg(not(unix))]
fn mode(_: &Metadata) -> Option<u32> {
    None
}

/// Resolves the symbolic links among the folders of `path`, which need not exist. The last component may stay a link.
pub fn real_path(path: &Path) -> PathBuf {
    let existing = path.ancestors().skip(1).find_map(|folder| Some((folder, dunce::canonicalize(folder).ok()?)));
    let real = existing.and_then(|(folder, real)| Some(real.join(path.strip_prefix(folder).ok()?)));
    real.unwrap_or_else(|| path.into())
}
