//! Chat ids, which are also file names.

use std::hash::{BuildHasher, RandomState};
use std::path::{Component, Path};

use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Result};

/// Leaves room, within the usual 255 bytes, for a suffix and the trash's prefix.
const MAX_BYTES: usize = 230;

/// A new id. It starts with Unix seconds, as the original's do, so that all ids sort by time.
pub fn generate() -> String {
    let now = chrono::Utc::now();
    let random = RandomState::new().hash_one(std::process::id()) as u32;
    format!("{}-{:03}{random:08x}", now.timestamp(), now.timestamp_subsec_millis())
}

/// An id like our own for a chat from another program, the same at every import.
pub fn foreign_id(created_at: Option<i64>, program: &str, name: &str) -> String {
    let hash = xxh3_64(format!("{program}/{name}").as_bytes()) >> 20;
    format!("{:010}-{hash:011x}", created_at.unwrap_or(0).max(0))
}

/// Refuses an id that is not a plain, visible file name.
pub fn check(id: &str) -> Result<()> {
    let plain = matches!(Path::new(id).components().next(), Some(Component::Normal(name)) if name == id);
    let odd = |c: char| c == '\\' || c.is_control() || (cfg!(windows) && c == ':');
    if plain && id.len() <= MAX_BYTES && !id.starts_with('.') && !id.contains(odd) {
        Ok(())
    } else {
        Err(Error::InvalidId(crate::text::cut(id, 80, "…").into_owned()))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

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
}
