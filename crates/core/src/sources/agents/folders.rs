//! Finds agents' session files: in their own folders, or wherever the user points.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::{Agent, Listed, claimant, jsonl};
use crate::chat::Chat;
use crate::files;
use crate::sources::{Conversion, SourceFile, file_name};
use crate::watch::Watches;

/// How many levels deep to search a folder whose agent is not known.
const ANY_DEPTH: usize = 7;
/// A file's format is detected from the records in this many bytes at its start.
const OPENING_BYTES: u64 = 1 << 20;

/// The folder in which an agent keeps its data.
#[derive(Debug, Clone, Serialize)]
pub struct Home {
    /// The agent that owns the folder.
    pub agent: &'static Agent,
    /// The folder, or the single file that the user has named.
    pub path: PathBuf,
}

impl Home {
    /// The agent's usual folder, whether or not it exists.
    pub fn usual(agent: &'static Agent) -> Option<Self> {
        Some(Self { agent, path: (agent.home)()? })
    }

    /// Whether the folder holds any session file.
    pub fn has_sessions(&self) -> bool {
        !self.files().is_empty()
    }

    /// Adds the folders in which a change may mean that a session has grown.
    pub(crate) fn add_watches(&self, watches: &mut Watches) {
        for root in self.roots() {
            watches.presence(&root);
            watches.entries(&root, "");
            walk(&root, self.agent.watched_depth, &mut |path, found| {
                _ = found.is_dir().then(|| watches.entries(path, ""))
            });
            // The user has named a database, whose write-ahead log is beside it.
            if let Some(folder) = root.parent().filter(|_| root.is_file()) {
                watches.entries(folder, &file_name(&root));
            }
        }
    }

    /// The folders that hold the sessions. The user may have named such a folder, or a file, as the home.
    pub(crate) fn roots(&self) -> Vec<PathBuf> {
        let folders = self.agent.folders;
        match folders.is_empty() || self.path.is_file() || folders.contains(&&*file_name(&self.path)) {
            true => vec![self.path.clone()],
            false => folders.iter().map(|folder| self.path.join(folder)).collect(),
        }
    }

    pub(crate) fn files(&self) -> Vec<SessionFile> {
        let (agent, roots) = (self.agent, self.roots());
        let found = roots.iter().flat_map(|root| files_below(root, agent.depth + 1, agent.is_session_file));
        found.map(|(path, metadata)| SessionFile { path, agent, metadata }).collect()
    }
}

/// A file that holds an agent's sessions.
pub struct SessionFile {
    pub path: PathBuf,
    pub metadata: Metadata,
    agent: &'static Agent,
}

impl SessionFile {
    /// A number that changes when any session in the file does.
    pub fn stamp(&self) -> i64 {
        self.agent.reader.stamp(&self.path)
    }

    pub fn sessions(&self) -> Result<Vec<Listed>, String> {
        self.agent.reader.list(&self.path)
    }

    /// Reads the session with this [`Listed::part`]. The reader may resume from the `earlier` copy.
    pub fn read(&self, part: &str, earlier: Option<&Chat>) -> Conversion {
        let (name, time) = (file_name(&self.path), files::modified(&self.metadata).as_secs() as i64);
        let stem = name.rsplit_once(".json").map_or(&*name, |(stem, _)| stem);
        self.agent.read(SourceFile { path: &self.path, stem, json: Value::Null, time, part, earlier })
    }
}

/// The session files in a folder or file that the user has named; empty if no agent's are there.
pub fn session_files_at(path: &Path) -> Vec<SessionFile> {
    let homes = Agent::all().map(|agent| Home { agent, path: path.into() });
    let is_its = |file: &SessionFile| recognise(&file.path).is_some_and(|agent| agent.name == file.agent.name);
    let in_home = homes.filter(|home| home.roots() != [path]).map(|home| home.files()).find(|it| it.iter().any(is_its));
    in_home.unwrap_or_else(|| {
        let found = files_below(path, ANY_DEPTH, |path| Agent::all().any(|agent| (agent.is_session_file)(path)));
        let agents: Vec<_> = found.iter().map(|(path, _)| recognise(path)).collect();
        // A file that no reader recognises is given to its neighbours' agent, so that it is reported.
        let usual = agents.iter().flatten().next().copied();
        let file =
            |((path, metadata), agent): (_, &Option<_>)| Some(SessionFile { path, metadata, agent: agent.or(usual)? });
        found.into_iter().zip(&agents).filter_map(file).collect()
    })
}

/// The wanted files at or below `root`. A database that the user names may have any name.
fn files_below(root: &Path, depth: usize, is_wanted: fn(&Path) -> bool) -> Vec<(PathBuf, Metadata)> {
    let mut found = Vec::new();
    let mut consider = |path: &Path, metadata: &Metadata| {
        let is_database = path == root && path.extension().is_some_and(|ending| ending == "db");
        if metadata.is_file() && (is_database || is_wanted(path)) {
            found.push((path.into(), metadata.clone()));
        }
    };
    root.metadata().iter().for_each(|metadata| consider(root, metadata));
    walk(root, depth, &mut consider);
    found
}

/// Visits the entries of `folder` and of `depth - 1` levels of subfolders. Symbolic links are followed only at the top,
/// so that they cannot form a cycle.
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

/// The agent whose format a file is in, judged by its first records.
fn recognise(path: &Path) -> Option<&'static Agent> {
    let mut records = Vec::new();
    let _ = jsonl::each(path, 0..OPENING_BYTES, |record| records.extend((records.len() < 20).then_some(record)));
    if file_name(path).ends_with(".json") {
        records = files::read_json(path).into_iter().flatten().collect();
    }
    claimant(&SourceFile { path, stem: "", json: Value::Array(records), time: 0, part: "", earlier: None })
}
