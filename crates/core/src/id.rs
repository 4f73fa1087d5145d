//! Chat ids, which are also file names.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Result, text};

/// Leaves room, within the usual 255 bytes, for a suffix and the trash's prefix.
const MAX_BYTES: usize = 230;

/// A new id. It starts with Unix seconds, as the original plugin's do, so that all ids sort by time.
pub fn generate() -> String {
    let now = chrono::Utc::now();
    let random = RandomState::new().hash_one(std::process::id()) as u32;
    format!("{}-{:03}{random:08x}", now.timestamp(), now.timestamp_subsec_millis())
}

/// An id in our usual form for another program's chat, the same at every import.
pub(crate) fn foreign_id(created_at: Option<i64>, program: &str, name: &str) -> String {
    let hash = xxh3_64(format!("{program}/{name}").as_bytes()) >> 20;
    format!("{:010}-{hash:011x}", created_at.unwrap_or(0).max(0))
}

/// Refuses an id that cannot be a file's name on this system.
pub fn check(id: &str) -> Result<()> {
    if cfg!(windows) && is_reserved_on_windows(id) { Err(invalid(id)) } else { check_plain(id) }
}

/// Refuses an id that is invalid on every system: anything but a plain, visible file name.
pub(crate) fn check_plain(id: &str) -> Result<()> {
    let odd = |c: char| c == '/' || c == '\\' || c.is_control();
    let is_plain = (1..=MAX_BYTES).contains(&id.len()) && !id.starts_with('.') && !id.contains(odd);
    if is_plain { Ok(()) } else { Err(invalid(id)) }
}

fn invalid(id: &str) -> Error {
    Error::InvalidId(text::cut(id, 80, "…").into_owned())
}

/// Whether Windows forbids a character in `id`, or takes `id` for a device whatever extension follows.
fn is_reserved_on_windows(id: &str) -> bool {
    let stem = id.split('.').next().unwrap_or(id).trim_end().to_lowercase();
    let is_port = matches!(stem.strip_suffix(char::is_numeric), Some("com" | "lpt"));
    let is_device = is_port || matches!(&*stem, "con" | "prn" | "aux" | "nul" | "conin$" | "conout$");
    is_device || id.contains(['<', '>', ':', '"', '|', '?', '*'])
}

/// A store's ids, for detecting collisions with new ids. On macOS and Windows, ids that differ only in case would share
/// a file. They count as colliding on Linux too, since a store may be synced.
pub(crate) struct UsedIds {
    exact: HashSet<String>,
    folded: HashSet<String>,
}

impl UsedIds {
    pub fn new(ids: Vec<String>) -> Self {
        Self { folded: ids.iter().map(|id| fold(id)).collect(), exact: ids.into_iter().collect() }
    }

    /// Returns `id` if it can have a file of its own; otherwise a substitute, the same at every import.
    pub(crate) fn admit(&mut self, id: String) -> String {
        if self.exact.contains(&id) || (check(&id).is_ok() && self.folded.insert(fold(&id))) {
            self.exact.insert(id.clone());
            return id;
        }
        foreign_id(None, "id", &id)
    }
}

/// Folds case, and Unicode normalization too, since macOS ignores both in file names.
fn fold(id: &str) -> String {
    id.to_uppercase().to_lowercase().nfd().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_made_together_differ_and_are_valid() {
        let ids: HashSet<String> = (0..1000).map(|_| generate()).collect();
        assert_eq!(ids.len(), 1000);
        assert!(ids.iter().all(|id| check(id).is_ok()));
    }

    #[test]
    fn only_plain_file_names_pass() {
        for id in ["1758033827", "my chat", "日本語", "1 (conflicted copy)", "a..b"] {
            assert!(check(id).is_ok(), "{id}");
        }
        for id in ["", ".", "..", "../x", "a/b", "a/", "/a", "a\\b", "a\0", "a\n", ".hidden", &"x".repeat(300)] {
            assert!(check(id).is_err(), "{id}");
        }
    }

    #[test]
    fn what_windows_reserves_is_refused_there_alone() {
        for id in ["CON", "nul.old", "aux .1", "Com1", "lpt²", "10:30", "why?"] {
            assert!(is_reserved_on_windows(id), "{id}");
            assert_eq!(check(id).is_err(), cfg!(windows), "{id}");
        }
        for id in ["console", "com", "com10", "1-nul", "a.con"] {
            assert!(!is_reserved_on_windows(id), "{id}");
        }
    }
}
