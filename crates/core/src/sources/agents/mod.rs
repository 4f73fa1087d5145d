//! Other coding agents' sessions: where their files are, and a reader for each format. `intake.rs` keeps the copies.

mod claude;
mod codex;
mod gemini;
mod intake;
mod ledger;
mod lines;
mod live;
mod log;
pub(super) mod merging;
mod opencode;
mod wording;

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(super) use gemini::Gemini;
pub use ledger::Ledger;
pub(crate) use live::LiveFiles;
pub(super) use opencode::Opencode;

use super::{Found, Reader, file_name};
use crate::agent::Agent;
use crate::store::files;
use crate::watch::Watches;

/// No agent keeps a session further below its own folder.
const DEPTH: usize = 7;
/// A file's format is told from the records in this much of its start.
const OPENING_BYTES: u64 = 1 << 20;

/// How one agent keeps its sessions.
struct Layout {
    reader: &'static dyn Reader,
    /// The folders, in the agent's own, that hold them.
    folders: &'static [&'static str],
    /// How far below those a folder can be whose files show that a session has gone on.
    watched_depth: usize,
}

fn layout(agent: Agent) -> Layout {
    let (reader, folders, watched_depth): (&dyn Reader, &[&str], _) = match agent {
        Agent::Claude => (&claude::Claude, &["projects"], 1),
        Agent::Codex => (&codex::Codex, &["sessions", "archived_sessions"], 3),
        Agent::Gemini => (&Gemini, &["tmp"], 2),
        Agent::Opencode => (&Opencode, &[], 0),
    };
    Layout { reader, folders, watched_depth }
}

/// An agent's folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Home {
    /// Whose it is.
    pub agent: Agent,
    /// Where it is.
    pub path: PathBuf,
}

impl Home {
    /// Each agent's usual folder, whether or not it exists.
    pub fn usual() -> Vec<Self> {
        Agent::ALL.into_iter().filter_map(|agent| Some(Self { agent, path: agent.home()? })).collect()
    }

    /// Whether the agent has kept any session there.
    pub fn has_sessions(&self) -> bool {
        !self.files().is_empty()
    }

    /// Adds the folders in which a change may mean that a session has gone on.
    pub(crate) fn add_watches(&self, watches: &mut Watches) {
        for root in self.roots() {
            watches.presence(&root);
            watches.entries(&root, "");
            walk(&root, layout(self.agent).watched_depth, &mut |path, found| {
                _ = found.is_dir().then(|| watches.entries(path, ""))
            });
            // The user has named a database, and its log lies beside it.
            if let Some(folder) = root.parent().filter(|_| root.is_file()) {
                watches.entries(folder, &file_name(&root));
            }
        }
    }

    /// The folders that hold its sessions. The user may have named one of those, or a file, instead of the agent's own.
    fn roots(&self) -> Vec<PathBuf> {
        let folders = layout(self.agent).folders;
        match folders.is_empty() || self.path.is_file() || folders.contains(&&*file_name(&self.path)) {
            true => vec![self.path.clone()],
            false => folders.iter().map(|folder| self.path.join(folder)).collect(),
        }
    }

    fn files(&self) -> Vec<SessionFile> {
        self.roots().iter().flat_map(|root| session_files(root, Some(self.agent))).collect()
    }
}

/// A file that, by its name, holds sessions.
struct SessionFile {
    path: PathBuf,
    /// None if only its content can tell.
    agent: Option<Agent>,
    metadata: Metadata,
}

fn session_files(root: &Path, agent: Option<Agent>) -> Vec<SessionFile> {
    let mut found = Vec::new();
    let mut consider = |path: &Path, metadata: &Metadata| {
        let is_its = |agent| is_session_file(agent, path);
        let is_database = path == root && path.extension().is_some_and(|ending| ending == "db");
        if metadata.is_file() && (is_database || agent.map_or_else(|| Agent::ALL.into_iter().any(is_its), is_its)) {
            found.push(SessionFile { path: path.into(), agent, metadata: metadata.clone() });
        }
    };
    root.metadata().iter().for_each(|metadata| consider(root, metadata));
    // Beside its database, opencode keeps snapshots of whole projects.
    walk(root, if agent == Some(Agent::Opencode) { 1 } else { DEPTH }, &mut consider);
    found
}

fn is_session_file(agent: Agent, path: &Path) -> bool {
    let name = file_name(path);
    match agent {
        // A workflow's journal lies among its sub-agents' files.
        Agent::Claude => name.ends_with(".jsonl") && name != "journal.jsonl",
        Agent::Codex => name.ends_with(".jsonl") || name.ends_with(".jsonl.zst"),
        Agent::Gemini => {
            let is_in_chats = path.ancestors().skip(1).take(2).any(|folder| folder.ends_with("chats"));
            (is_in_chats && name.ends_with(".jsonl")) || (name.starts_with("session-") && name.ends_with(".json"))
        }
        Agent::Opencode => name.starts_with("opencode") && name.ends_with(".db"),
    }
}

/// Visits what is in `folder`, and `depth - 1` levels of folders below it. Links are followed only at the top, so
/// that none can lead in a circle.
fn walk(folder: &Path, depth: usize, visit: &mut dyn FnMut(&Path, &Metadata)) {
    let mut level = vec![folder.to_owned()];
    for reached in 0..depth {
        for folder in std::mem::take(&mut level) {
            for (name, metadata) in files::list(&folder).unwrap_or_default() {
                let path = folder.join(name);
                visit(&path, &metadata);
                level.extend((metadata.is_dir() && (reached == 0 || !path.is_symlink())).then_some(path));
            }
        }
    }
}

/// Whose format a file is in, by its first records.
fn recognise(path: &Path) -> Option<Agent> {
    let mut records = Vec::new();
    let _ = lines::each(path, 0..OPENING_BYTES, |record| records.extend((records.len() < 20).then_some(record)));
    if file_name(path).ends_with(".json") {
        records = files::read_json(path).into_iter().flatten().collect();
    }
    let file = Found { path, stem: "", json: Value::Array(records), time: 0, part: "", earlier: None };
    Agent::ALL.into_iter().find(|&agent| layout(agent).reader.claims(&file))
}

/// The agents' files in a folder or file that the user has named; none if it is not an agent's.
fn files_at(path: &Path) -> Vec<SessionFile> {
    let homes = Agent::ALL.map(|agent| Home { agent, path: path.into() });
    let is_home = |files: &Vec<SessionFile>| files.iter().any(|file| recognise(&file.path) == file.agent);
    let in_home = homes.iter().filter(|home| home.roots() != [path]).map(Home::files).find(is_home);
    in_home.unwrap_or_else(|| {
        let mut files = session_files(path, None);
        files.iter_mut().for_each(|file| file.agent = recognise(&file.path));
        // A file that no reader knows is taken for one like its neighbours, so that it is reported.
        let Some(usual) = files.iter().find_map(|file| file.agent) else { return Vec::new() };
        files.iter_mut().for_each(|file| _ = file.agent.get_or_insert(usual));
        files
    })
}
