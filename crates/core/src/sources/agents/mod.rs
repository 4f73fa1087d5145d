//! The coding agents whose sessions we keep copies of. A copy is a chat with the id `<agent>@<session id>`.
//!
//! To add an agent, write one file here with its [`Agent`] and its [`Reader`], and list it in [`AGENTS`]. The test in
//! `tests.rs` then says what else it needs: a sample session, and rows in `chat/tools` if its tools have new names.

mod accounts;
mod branches;
mod builder;
mod claude;
mod codex;
mod copilot;
mod document;
mod folders;
mod gemini;
mod info;
mod jsonl;
mod live;
mod opencode;
mod outcomes;
mod pi;
pub(crate) mod program;
pub mod prompts;
mod session;
mod sqlite;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fmt};

use builder::Builder;
use folders::Subfolder;
pub use folders::{Home, SessionFile, Titles, session_files_at};
pub use gemini::folder_hash;
pub use info::{READER, SessionInfo, UnknownKinds};
pub use live::LiveFiles;
use program::Program;
use serde::{Serialize, Serializer};
use serde_json::Value;
pub use session::{Fork, MAX_WEIGHT, Session, weight};

use crate::chat::Chat;
use crate::files;

static AGENTS: &[&Agent] =
    &[&claude::AGENT, &codex::AGENT, &gemini::AGENT, &opencode::AGENT, &copilot::AGENT, &pi::AGENT];

/// A program that keeps a history of its own.
pub struct Agent {
    /// The agent's name in options, ids and filters. It is part of the store's format.
    pub name: &'static str,
    /// The name to show to the user.
    pub title: &'static str,
    /// The name of the host's ACP adapter for the agent. If the host has none by that name, the user is asked for one.
    pub(crate) adapter: &'static str,
    /// Finds the agent's home folder, by the same environment variables as the agent does.
    home: fn() -> Option<PathBuf>,
    /// The folders that hold sessions.
    folders: &'static [Subfolder],
    /// Whether a file in `folders` holds sessions, judged by its path.
    is_session_file: fn(&Path) -> bool,
    reader: &'static (dyn Reader + Sync),
    pub(crate) program: Program,
}

/// The session that a reader is to read.
struct Source<'a> {
    path: &'a Path,
    /// Which of the file's sessions; empty if it holds just one.
    part: &'a str,
    /// Our copy of the session, from which a reader may resume.
    earlier: Option<&'a Chat>,
}

/// The caller adds the path to an error.
type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Reads one agent's files.
trait Reader {
    /// Whether a file is in this format, if `record` is among its first lines, or is its one JSON object.
    fn claims(&self, record: &Value) -> bool;

    fn read(&self, source: &Source, builder: &mut Builder) -> Outcome;

    /// A number that changes when any session in the file does.
    fn stamp(&self, path: &Path) -> i64 {
        stamp_of(path)
    }

    /// The sessions in the file. Most files hold one.
    fn list(&self, path: &Path) -> Outcome<Vec<Listed>> {
        Ok(vec![Listed { part: String::new(), stamp: self.stamp(path) }])
    }

    /// Whether a session file has this session. Most are named for theirs, or are in a folder that is.
    fn holds(&self, path: &Path, session: &str) -> bool {
        let name = super::file_name(path);
        let stem = name.rsplit_once(".json").map_or(&*name, |(stem, _)| stem);
        let is_named = stem.strip_suffix(session).is_some_and(|start| start.is_empty() || start.ends_with(['-', '_']));
        // A database that is busy may well have it.
        let is_listed = || self.list(path).map_or(true, |listed| listed.iter().any(|it| it.part == session));
        is_named
            || path.parent().is_some_and(|folder| folder.ends_with(session))
            || (name.ends_with(".db") && is_listed())
    }

    /// For an agent that keeps titles apart from its sessions: the folder that has the title for this file.
    fn titles_folder<'a>(&self, _: &'a Path) -> Option<&'a Path> {
        None
    }

    /// The titles in a [`Reader::titles_folder`], by session id.
    fn titles(&self, _: &Path) -> HashMap<String, String> {
        HashMap::new()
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
}

/// The session's id within the id of its copy.
pub fn session_of(id: &str) -> &str {
    id.split_once('@').map_or(id, |(_, session)| session)
}

/// The id that the agent knows: [`session_of`], without what marks a part or a fork.
pub fn own_session_of(id: &str) -> &str {
    session_of(id).split('~').next().unwrap_or_default()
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

/// The agent in whose format this record is.
fn claimant(record: &Value) -> Option<&'static Agent> {
    // The last agents' formats are the most distinct.
    AGENTS.iter().copied().rfind(|agent| agent.reader.claims(record))
}

/// A file's [`files::stamp`]; 0 if it is absent.
fn stamp_of(path: &Path) -> i64 {
    path.metadata().map_or(0, |metadata| files::stamp(&metadata))
}

/// A field's text; empty if it is anything else.
fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}

/// The path in an environment variable, if that is set.
fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn in_home(folder: &str) -> Option<PathBuf> {
    env::home_dir().map(|home| home.join(folder))
}
