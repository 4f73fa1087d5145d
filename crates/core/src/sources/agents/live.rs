//! The session files that an agent may be writing now. A folder's watch is not enough for them: macOS and Windows report
//! nothing of a file for as long as its writer keeps it open, as Codex and opencode do.

use std::cmp::Reverse;

use super::{Home, SessionFile};
use crate::files;

/// Few people run more sessions of one agent at a time.
const PER_AGENT: usize = 16;

/// Each agent's most recently written files, with their stamps.
#[derive(Default)]
pub struct LiveFiles(Vec<(i64, SessionFile)>);

impl LiveFiles {
    /// Those in these folders, as they are now.
    pub fn of(homes: &[Home]) -> Self {
        let newest = |home: &Home| {
            let mut found = home.files();
            found.sort_unstable_by_key(|file| Reverse(files::modified(&file.metadata)));
            found.into_iter().take(PER_AGENT)
        };
        Self(homes.iter().flat_map(newest).map(|file| (file.stamp(), file)).collect())
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any has been written to since.
    pub fn have_changed(&self) -> bool {
        self.0.iter().any(|(stamp, file)| file.stamp() != *stamp)
    }
}
