//! The session files that an agent may be writing now. Watching their folder is not enough: macOS and Windows report
//! no change to a file while its writer keeps it open, as Codex and opencode do.

use std::cmp::Reverse;

use super::{Home, SessionFile};
use crate::files;

/// Few people run more sessions of one agent at a time.
const PER_AGENT: usize = 16;

/// Each agent's most recently written files, with their stamps.
#[derive(Default)]
pub struct LiveFiles(Vec<(i64, SessionFile)>);

impl LiveFiles {
    /// Finds and stamps the most recently written files in these folders.
    pub fn of(homes: &[Home]) -> Self {
        let newest = |home: &Home| {
            let mut found = home.files();
            found.sort_unstable_by_key(|file| Reverse(files::modified(&file.metadata)));
            found.into_iter().take(PER_AGENT)
        };
        Self(homes.iter().flat_map(newest).map(|file| (file.stamp(), file)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any of the files has been written to since it was stamped.
    pub fn have_changed(&self) -> bool {
        self.0.iter().any(|(stamp, file)| file.stamp() != *stamp)
    }
}
