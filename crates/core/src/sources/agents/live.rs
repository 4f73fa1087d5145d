//! The session files that an agent may be writing now. A folder's watch is not enough for them: macOS and Windows report
//! nothing of a file for as long as its writer keeps it open, as Codex and opencode do.

use std::cmp::Reverse;
use std::path::PathBuf;

use super::{Home, layout};
use crate::agent::Agent;
use crate::store::files;

/// Few people run more sessions of one agent at a time.
const PER_AGENT: usize = 16;

/// Each agent's most recently written files, with their stamps.
#[derive(Debug, Default)]
pub struct LiveFiles(Vec<(Agent, PathBuf, i64)>);

impl LiveFiles {
    /// Those in these folders, as they are now.
    pub fn of(homes: &[Home]) -> Self {
        let newest = |home: &Home| {
            let (mut found, agent) = (home.files(), home.agent);
            found.sort_unstable_by_key(|file| Reverse(files::modified(&file.metadata)));
            found.into_iter().take(PER_AGENT).map(move |file| (agent, file.path))
        };
        let stamped = |(agent, path): (Agent, PathBuf)| (agent, path.clone(), layout(agent).reader.stamp(&path));
        Self(homes.iter().flat_map(newest).map(stamped).collect())
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any has been written to since.
    pub fn have_changed(&self) -> bool {
        self.0.iter().any(|(agent, path, stamp)| layout(*agent).reader.stamp(path) != *stamp)
    }
}
