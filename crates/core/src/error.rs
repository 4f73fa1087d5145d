//! Every way an operation can fail, worded for the user.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode::{DatabaseBusy, DatabaseLocked, FileLockingProtocolFailed, OutOfMemory};

/// The result of an operation on the history.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure, with what was being done, to which file, and why.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("cannot {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("{0:?} is not a valid id: it must be a plain file name")]
    InvalidId(String),
    #[error("there is no {what} with the id {id:?}")]
    NotFound { what: &'static str, id: String },
    #[error("another process has held the lock {} for too long", .0.display())]
    Locked(PathBuf),
    #[error("the index failed: {0}")]
    Index(#[from] rusqlite::Error),
    /// A request that cannot be met; the text says why.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    /// For `map_err`: names the action and the path of an I/O error.
    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action, path: path.to_owned(), source }
    }

    /// The message without the path of the file that could not be read.
    pub(crate) fn cause(&self) -> String {
        match self {
            Self::Io { source, .. } => source.to_string(),
            Self::Unreadable { cause, .. } => cause.clone(),
            other => other.to_string(),
        }
    }

    /// Whether the failure is temporary: someone else is using a lock or the index.
    pub(crate) fn is_busy(&self) -> bool {
        let code = if let Self::Index(error) = self { error.sqlite_error_code() } else { None };
        matches!(self, Self::Locked(_))
            || matches!(code, Some(DatabaseBusy | DatabaseLocked | FileLockingProtocolFailed | OutOfMemory))
    }

    /// The error for a file that exists but cannot be parsed.
    pub(crate) fn unreadable(path: &Path, cause: impl ToString) -> Self {
        Self::Unreadable { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// Turns a panic into an error, so that a bug costs one operation and not a thread or the editor.
pub fn guarded<T>(operation: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(operation)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::Refused(format!("internal error, please report it: {}", text.unwrap_or("unknown"))))
    })
}
