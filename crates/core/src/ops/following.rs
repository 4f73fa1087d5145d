//! Remembers which agents this machine follows, so that a command can catch up with them while no editor is open.
//!
//! The editor and `cc-history connect` have a file each, so neither erases the other's part. The files are in the state
//! folder, since the cache may be deleted and the store may be synced to a machine with other folders.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::History;
use crate::sources::{Agent, Home};
use crate::store::lock::Locks;
use crate::{Error, Result, files};

/// Also named in `store/following.lua`, as are the folders above it and its fields.
const EDITOR_FILE: &str = "editor.json";
const CONNECT_FILE: &str = "connect.json";

/// What the user wants taken in of agents' sessions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IntakeOptions {
    /// The sessions in these folders, and in those below them, stay out of the store.
    pub exclude: Vec<PathBuf>,
    /// Whether the agents' edits are recorded.
    pub record_edits: bool,
}

impl IntakeOptions {
    /// Whether `folder` is in an excluded one, also by way of a link.
    pub(crate) fn excludes(&self, folder: &str) -> bool {
        let names = |path: &Path| {
            [Ok(path.into()), dunce::canonicalize(path)]
                .into_iter()
                .flatten()
                .map(|it: PathBuf| it.to_string_lossy().into_owned())
        };
        let mut roots = self.exclude.iter().flat_map(|root| names(root));
        roots.any(|root| names(Path::new(folder)).any(|folder| files::below(&root, &folder).is_some()))
    }
}

impl Default for IntakeOptions {
    fn default() -> Self {
        Self { exclude: Vec::new(), record_edits: true }
    }
}

/// A [`Home`] in a file. The agent is only a name, since a later release may have written one that we do not know.
#[derive(PartialEq, Serialize, Deserialize)]
struct Followed {
    agent: String,
    dir: PathBuf,
}

impl Followed {
    fn of(home: &Home) -> Result<Self> {
        let dir = std::path::absolute(&home.path).map_err(Error::io("find", &home.path))?;
        Ok(Self { agent: home.agent.name.into(), dir })
    }

    fn home(&self) -> Option<Home> {
        Some(Home { agent: Agent::named(&self.agent)?, path: self.dir.clone() })
    }
}

/// No field has a default: a file that has lost `exclude` must not pass for one that excludes nothing.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct EditorPart {
    /// The store's path as the editor has it, by which Lua finds this file without touching the store.
    store: PathBuf,
    agents: Vec<Followed>,
    #[serde(flatten)]
    options: IntakeOptions,
}

impl History {
    /// The options that an editor has last given for this store on this machine.
    pub fn intake_options(&self) -> Result<IntakeOptions> {
        self.editor_part(|part| part.options.clone())
    }

    /// The folders of the agents that the editor or `connect` follows.
    pub fn followed_agents(&self) -> Result<Vec<Home>> {
        let mut homes = self.followed_by_editor()?;
        for home in self.connected()?.iter().filter_map(Followed::home) {
            if !homes.iter().any(|known| (known.agent.name, &known.path) == (home.agent.name, &home.path)) {
                homes.push(home);
            }
        }
        Ok(homes)
    }

    /// The folders of the agents in the editor's option `agents`.
    pub fn followed_by_editor(&self) -> Result<Vec<Home>> {
        self.editor_part(|part| part.agents.iter().filter_map(Followed::home).collect())
    }

    /// Takes in what is new of the followed agents, calling `step` for each session. Returns what could not be read.
    pub fn catch_up(&self, step: impl FnMut()) -> Result<Vec<String>> {
        let homes = self.followed_agents()?;
        if homes.is_empty() {
            return Ok(Vec::new());
        }
        let imported = self.follow_agents(&homes, step);
        // Even after a failure, so that a command that only reads does not fail at its end.
        self.finish().and(imported).map(|imported| imported.problems)
    }

    /// Whether `connect` follows this folder.
    pub fn is_connected(&self, home: &Home) -> Result<bool> {
        Ok(self.connected()?.contains(&Followed::of(home)?))
    }

    /// Adds a folder to those that `connect` follows, or takes it out.
    pub fn set_connected(&self, home: &Home, is_connected: bool) -> Result<()> {
        let (folder, followed) = (self.following_folder()?, Followed::of(home)?);
        let _lock = Locks(folder.clone()).exclusive("connect")?;
        let mut connected = self.connected()?;
        connected.retain(|other| *other != followed);
        connected.extend(is_connected.then_some(followed));
        let path = folder.join(CONNECT_FILE);
        if connected.is_empty() { files::remove(&path) } else { files::write_json(&path, &connected) }
    }

    /// Replaces the editor's part. This history keeps to it even if it cannot be written, or another editor writes its own.
    pub(crate) fn set_editor_part(&self, homes: &[Home], options: IntakeOptions) -> Result<()> {
        let is_blank = homes.is_empty() && options == IntakeOptions::default();
        let agents = homes.iter().map(Followed::of).collect::<Result<_>>()?;
        let mut own = self.own_editor_part.lock();
        let part = own.insert(EditorPart { store: self.root().into(), agents, options });
        let path = self.following_folder()?.join(EDITOR_FILE);
        match self.read_editor_part() {
            Ok(stored) if stored.as_ref() == (!is_blank).then_some(part) => Ok(()),
            _ if is_blank => files::remove(&path),
            _ => files::write_json(&path, part),
        }
    }

    fn editor_part<T: Default>(&self, take: impl Fn(&EditorPart) -> T) -> Result<T> {
        match &*self.own_editor_part.lock() {
            Some(part) => Ok(take(part)),
            None => Ok(self.read_editor_part()?.as_ref().map(take).unwrap_or_default()),
        }
    }

    fn read_editor_part(&self) -> Result<Option<EditorPart>> {
        self.read_part(
            EDITOR_FILE,
            "No session is taken in until Neovim writes it again, when it next opens the history",
        )
    }

    fn connected(&self) -> Result<Vec<Followed>> {
        Ok(self.read_part(CONNECT_FILE, "Delete it, and run `cc-history connect` again")?.unwrap_or_default())
    }

    fn read_part<T: DeserializeOwned>(&self, name: &str, remedy: &str) -> Result<Option<T>> {
        let Ok(path) = self.following_folder().map(|folder| folder.join(name)) else { return Ok(None) };
        let parse = |text: String| serde_json::from_str(&text).map_err(|cause| format!("{cause}. {remedy}"));
        match files::read_text(&path) {
            Err(Error::Io { source, .. }) if source.kind() == ErrorKind::NotADirectory => Ok(None),
            text => text?.map(parse).transpose().map_err(|cause| Error::unreadable(&path, cause)),
        }
    }

    /// Named as the index's folder is, so that every path to one store leads here.
    fn following_folder(&self) -> Result<PathBuf> {
        Ok(self.state_folder()?.join("following").join(self.index.folder().file_name().unwrap_or_default()))
    }
}
