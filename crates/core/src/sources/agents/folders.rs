//! Finds agents' session files: in their own folders, or wherever the user points.

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::builder::Builder;
use super::{Agent, Listed, Session, Source, claimant, document, jsonl, opencode};
use crate::chat::Chat;
use crate::json::Refusal;
use crate::sources::file_name;
use crate::watch::Watches;
use crate::{Error, files};

/// How many levels deep to search a folder whose agent is not known.
const ANY_DEPTH: usize = 7;
/// A file's format is detected from this many records, within this many bytes at its start.
const OPENING: (usize, u64) = (20, 16 << 20);

/// A folder in which an agent keeps sessions.
pub struct Subfolder {
    /// From the agent's home. One that leads out of the home counts only if it comes back to a folder of that name.
    pub path: &'static str,
    /// How many levels of subfolders are searched for sessions.
    pub depth: usize,
    /// How many of those levels are watched: as far down as a session's main file can be.
    pub watched_depth: usize,
}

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
        for (root, folder) in self.folders() {
            watches.presence(&root);
            watches.entries(&root, "");
            walk(&root, folder.watched_depth, &mut |path, found| _ = found.is_dir().then(|| watches.entries(path, "")));
            self.agent.reader.titles_folder(&root).inspect(|titles| watches.entries(titles, "session_index"));
            // The user has named a database, whose write-ahead log is beside it.
            if let Some(folder) = root.parent().filter(|_| root.is_file()) {
                watches.entries(folder, &file_name(&root));
            }
        }
    }

    /// The folders that hold the sessions.
    pub(crate) fn roots(&self) -> Vec<PathBuf> {
        self.folders().into_iter().map(|(root, _)| root).collect()
    }

    /// The user may have named one of the agent's subfolders, or a file, as the home.
    fn folders(&self) -> Vec<(PathBuf, &'static Subfolder)> {
        let (all, name) = (self.agent.folders, file_name(&self.path));
        let is_named = |it: &&Subfolder| self.path.is_file() || (!it.path.is_empty() && self.path.ends_with(it.path));
        if let Some(named) = all.iter().find(is_named) {
            return vec![(self.path.clone(), named)];
        }
        let own = all.iter().filter(|it| !it.path.starts_with("..") || it.path.split('/').any(|part| part == name));
        own.map(|folder| (path_clean::clean(self.path.join(folder.path)), folder)).collect()
    }

    pub(crate) fn files(&self) -> Vec<SessionFile> {
        let (agent, folders) = (self.agent, self.folders());
        let found = folders.iter().flat_map(|(root, it)| files_below(root, it.depth + 1, agent.is_session_file));
        found.map(|(path, metadata)| SessionFile { path, agent, metadata }).collect()
    }
}

/// A file that holds an agent's sessions.
pub struct SessionFile {
    pub path: PathBuf,
    pub metadata: Metadata,
    pub agent: &'static Agent,
}

impl SessionFile {
    /// The file at `path`, whatever its name, if its `text` is an agent's session as one JSON object.
    pub fn holding(path: &Path, text: &str) -> Option<Self> {
        let (header, path) = (document::split(text).ok()?.0, std::path::absolute(path).ok()?);
        let agent = claimant(&header).filter(|_| header["messages"].is_array() && header["save_id"].is_null())?;
        Some(Self { agent, metadata: path.metadata().ok()?, path })
    }

    /// A number that changes when any session in the file does.
    pub fn stamp(&self) -> i64 {
        self.agent.reader.stamp(&self.path)
    }

    pub fn sessions(&self) -> Result<Vec<Listed>, String> {
        self.agent.reader.list(&self.path).map_err(|cause| cause.to_string())
    }

    /// Reads the session with this [`Listed::part`]. The reader may resume from the `earlier` copy. Of a long session,
    /// `overflow` gets all but the last messages.
    pub fn read(
        &self,
        part: &str,
        earlier: Option<&Chat>,
        overflow: &mut dyn FnMut(Session),
    ) -> crate::Result<Session> {
        let name = self.path.to_string_lossy();
        let hash = format!("{:016x}", xxh3_64(name.trim_end_matches(files::COMPRESSED).as_bytes()));
        let mut builder = Builder::new(self.agent, hash, files::modified(&self.metadata).as_secs() as i64, overflow);
        let source = Source { path: &self.path, part, earlier };
        self.agent.reader.read(&source, &mut builder).map_err(|cause| match cause.downcast::<Error>() {
            Ok(error) => *error,
            Err(cause) if cause.is::<Refusal>() => Error::unreadable(&self.path, cause),
            Err(cause) => Error::io("read", &self.path)(std::io::Error::other(cause.to_string())),
        })?;
        if builder.must_restart { self.read(part, None, overflow) } else { Ok(builder.finish()) }
    }
}

/// The titles that agents keep apart from their sessions. Each folder's are read once.
#[derive(Default)]
pub struct Titles(HashMap<PathBuf, HashMap<String, String>>);

impl Titles {
    pub fn get(&mut self, file: &SessionFile, session: &str) -> Option<&String> {
        let (reader, folder) = (file.agent.reader, file.agent.reader.titles_folder(&file.path)?);
        self.0.entry(folder.into()).or_insert_with(|| reader.titles(folder)).get(session)
    }
}

/// The session files in a folder or file that the user has named; empty if no agent's are there.
pub fn session_files_at(path: &Path) -> Vec<SessionFile> {
    let homes = Agent::all().map(|agent| Home { agent, path: path.into() });
    let is_its = |file: &SessionFile| recognise(&file.path).is_some_and(|agent| agent.name == file.agent.name);
    let mut in_homes = homes.filter(|home| home.roots().iter().all(|root| root != path)).map(|home| home.files());
    in_homes.find(|found| found.iter().any(is_its)).unwrap_or_else(|| {
        let found = files_below(path, ANY_DEPTH, |path| Agent::all().any(|agent| (agent.is_session_file)(path)));
        let agents: Vec<_> = found.iter().map(|(path, _)| recognise(path)).collect();
        // A file that no reader recognises is given to its neighbours' agent, so that it is reported.
        let usual = |path: &Path| agents.iter().flatten().copied().find(|agent| (agent.is_session_file)(path));
        let file = |((path, metadata), agent): ((PathBuf, _), &Option<_>)| {
            Some(SessionFile { agent: agent.or_else(|| usual(&path))?, path, metadata })
        };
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
    match path.extension().and_then(|ending| ending.to_str()) {
        Some("db") => Some(&opencode::AGENT),
        Some("json") => claimant(&document::header(path)?),
        _ => jsonl::first(path, 0..OPENING.1, OPENING.0).iter().find_map(claimant),
    }
}
