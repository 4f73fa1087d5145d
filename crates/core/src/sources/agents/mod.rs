//! The coding agents whose sessions we keep copies of. A copy is a chat with the id `<agent>@<session id>`.
//!
//! To add an agent, write one file here with its [`Agent`] and its [`Reader`], and list it in [`AGENTS`]. The test in
//! `tests.rs` then says what else it needs: a sample session, and rows in `chat/tools` if its tools have new names.

mod builder;
mod claude;
mod codex;
mod folders;
mod gemini;
mod jsonl;
mod live;
mod opencode;
pub mod prompts;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::{env, fmt};

use builder::Builder;
pub use builder::SessionInfo;
pub use folders::{Home, SessionFile, session_files_at};
pub use live::LiveFiles;
use serde::{Serialize, Serializer};

use super::{Conversion, Format, SourceFile};
use crate::files;

static AGENTS: &[&Agent] = &[&claude::AGENT, &codex::AGENT, &gemini::AGENT, &opencode::AGENT];

/// A program that keeps a history of its own.
pub struct Agent {
    /// The agent's name in options, ids and filters. It is part of the store's format.
    pub name: &'static str,
    /// The name to show to the user.
    pub title: &'static str,
    /// The name of the host's ACP adapter for the agent. If the host has none by that name, the user is asked for one.
    adapter: &'static str,
    /// Finds the agent's home folder, by the same environment variables as the agent does.
    home: fn() -> Option<PathBuf>,
    /// The subfolders of `home` that hold sessions; empty if `home` holds them itself.
    folders: &'static [&'static str],
    /// How many levels of subfolders below `folders` are searched for sessions.
    depth: usize,
    /// How many of those levels are watched: as far down as a session's main file can be.
    watched_depth: usize,
    /// Whether a file in `folders` holds sessions, judged by its path.
    is_session_file: fn(&Path) -> bool,
    reader: &'static (dyn Reader + Sync),
}

/// Reads one agent's files. An error gives only the cause, and the caller adds the path.
trait Reader {
    /// Whether the file is in this format, by [`SourceFile::records`].
    fn claims(&self, file: &SourceFile) -> bool;

    fn read(&self, file: SourceFile) -> Result<Builder, String>;

    /// A number that changes when any session in the file does.
    fn stamp(&self, path: &Path) -> i64 {
        path.metadata().map_or(0, |metadata| files::stamp(&metadata))
    }

    /// The sessions in the file. Most files hold one.
    fn list(&self, path: &Path) -> Result<Vec<Listed>, String> {
        Ok(vec![Listed { part: String::new(), stamp: self.stamp(path) }])
    }
}

/// A session that a file holds, before it is read.
#[derive(Clone)]
pub struct Listed {
    /// The session's id within the file; empty if the session is the whole file.
    pub part: String,
    /// Changes when the session does, and is never 0.
    pub stamp: i64,
}

impl Agent {
    /// Every agent that we can read.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        AGENTS.iter().copied()
    }

    /// The agent of this [`Agent::name`].
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|agent| agent.name == name)
    }

    /// The agent whose session the chat `id` is a copy of; none for any other chat.
    pub fn of_chat(id: &str) -> Option<&'static Self> {
        Self::named(id.split_once('@')?.0)
    }

    /// The agent that one of the host's adapters talks to.
    pub(crate) fn of_adapter(adapter: &str) -> Option<&'static Self> {
        Self::all().find(|agent| agent.adapter == adapter)
    }

    /// The id of our copy of one of the agent's sessions.
    pub(crate) fn chat_id(&self, session: &str) -> String {
        format!("{}@{session}", self.name)
    }

    fn read(&self, file: SourceFile) -> Conversion {
        let time = file.time;
        self.reader.read(file)?.finish(self, time)
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name)
    }
}

impl Serialize for Agent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.name.serialize(serializer)
    }
}

/// A session that an agent has exported as one JSON object, under any name.
pub(super) const EXPORT_FORMAT: Format = Format {
    claims: |file| claimant(file).is_some(),
    read: |file| claimant(&file).map_or(Ok(None), |agent| agent.read(file)),
};

fn claimant(file: &SourceFile) -> Option<&'static Agent> {
    Agent::all().find(|agent| agent.reader.claims(file))
}

/// The path in an environment variable, if that is set.
fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn in_home(folder: &str) -> Option<PathBuf> {
    env::home_dir().map(|home| home.join(folder))
}
