//! The ledger records which agents' files have been read on this machine. It is a cache, kept beside the index.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::sources::Agent;
use crate::sources::agents::{READER, UnknownKinds};
use crate::store::{Folder, Store};
use crate::{Result, files};

const FILE: &str = "agents-1.json";

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// The [`READER`] that read the files.
    reader: u32,
    /// The folders that were excluded then.
    exclude: Vec<PathBuf>,
    /// By path.
    pub(super) files: BTreeMap<String, FileState>,
    /// By the id of a copy, the state in which we left the chat that has its session.
    pub(super) chats: BTreeMap<String, ChatState>,
    /// For the id that a sub-agent's copy would have: that of the session or sub-agent which started it.
    pub(super) parents: BTreeMap<String, String>,
    /// For a copy's id: that of the session under whose id the agent has carried it on.
    pub(super) successors: BTreeMap<String, String>,
    /// By id, the stamp of each chat that is not a copy, and its [`crate::chat::Chat::sessions`].
    sessions: BTreeMap<String, (i64, BTreeSet<String>)>,
    /// The trash items that [`Ledger::mark_trashed_sessions`] has handled.
    trashed: BTreeSet<String>,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct FileState {
    /// The file's stamp when its sessions were listed.
    pub stamp: i64,
    /// By their [`crate::sources::agents::Listed::part`].
    pub sessions: BTreeMap<String, SessionState>,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SessionState {
    /// The session's stamp when it was read; 0 if it has yet to be read.
    pub stamp: i64,
    /// The id of the session's copy, and then those of its forks.
    pub ids: Vec<String>,
    /// A hash of the title that the agent keeps elsewhere.
    pub title: u64,
    pub kind: Kind,
    /// See [`crate::sources::agents::SessionInfo`].
    pub origin: u32,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_background: bool,
    /// Why the session gave no messages, or was not stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// Whether an editor has shown the problem.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_shown: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unknown: UnknownKinds,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    #[default]
    Session,
    Subagent,
    /// A sub-agent whose session is not in the store.
    Orphan,
    Empty,
    Excluded,
    Refused,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct ChatState {
    /// Changes when anyone writes, replaces, removes or restores the chat.
    pub stamp: i64,
    /// Whether a buffer showed it, so that new turns could not go into its file.
    pub was_open: bool,
}

impl Ledger {
    pub fn load(folder: &Path) -> Self {
        let text = files::read_text(&folder.join(FILE)).ok().flatten();
        let ledger = text.and_then(|text| serde_json::from_str::<Self>(&text).ok());
        ledger.filter(|ledger| ledger.reader == READER).unwrap_or(Self { reader: READER, ..Self::default() })
    }

    pub(super) fn save(&self, folder: &Path) -> Result<()> {
        files::write_json(&folder.join(FILE), self)
    }

    /// Each session's file, its part of that, and its state.
    pub(super) fn states(&mut self) -> impl Iterator<Item = (&String, &String, &mut SessionState)> {
        self.files.iter_mut().flat_map(|(path, file)| file.sessions.iter_mut().map(move |(part, it)| (path, part, it)))
    }

    /// Has the sessions that `is_affected` read again.
    pub(super) fn unsettle(&mut self, is_affected: impl Fn(&SessionState) -> bool) -> bool {
        self.states().filter(|(.., state)| is_affected(state)).map(|(.., state)| state.stamp = 0).count() > 0
    }

    pub(super) fn set_exclude(&mut self, exclude: &[PathBuf]) {
        if self.exclude != exclude {
            self.exclude = exclude.into();
            self.unsettle(|state| state.kind == Kind::Excluded);
        }
    }

    /// Follows the parents and successors of `id` to their end.
    pub(super) fn resolve(&self, id: &str) -> String {
        const MAX_STEPS: usize = 32;
        let steps = std::iter::successors(Some(id), |id| {
            self.parents.get(*id).or(self.successors.get(*id)).map(String::as_str)
        });
        steps.take(MAX_STEPS).last().unwrap_or(id).into()
    }

    /// Forgets the files below `roots` that are no longer `found`.
    pub(super) fn keep_only(&mut self, roots: &[PathBuf], found: impl Fn(&str) -> bool) {
        let count = self.files.len();
        self.files.retain(|path, _| found(path) || !roots.iter().any(|root| Path::new(path).starts_with(root)));
        if self.files.len() < count {
            let ids: BTreeSet<_> = self.states().flat_map(|(.., state)| state.ids.clone()).collect();
            self.chats.retain(|id, _| ids.contains(id));
            let known: BTreeSet<_> = self.parents.keys().chain(self.successors.keys()).cloned().chain(ids).collect();
            self.parents.retain(|_, parent| known.contains(parent));
            self.successors.retain(|_, successor| known.contains(successor));
        }
    }

    /// Marks the sessions of trashed chats as deleted. An older store can have expired chats without that mark.
    pub(super) fn mark_trashed_sessions(&mut self, store: &Store) -> Result<()> {
        let known = std::mem::take(&mut self.trashed);
        for item in store.trash()?.into_iter().filter(|item| item.folder == Folder::Chats) {
            if !known.contains(&item.name()) {
                let Ok(chat) = store.trashed_chat(&item) else { continue };
                store.mark_sessions_deleted(&chat)?;
            }
            self.trashed.insert(item.name());
        }
        Ok(())
    }

    /// By session id, the session's *owner*: the chat, not a copy, that was had with that session in the editor.
    pub(super) fn owners(&mut self, store: &Store) -> Result<HashMap<String, String>> {
        let mut known = std::mem::take(&mut self.sessions);
        for (id, stamp) in store.list(Folder::Chats)?.into_iter().filter(|(id, _)| Agent::of_chat(id).is_none()) {
            let state = known.remove(&id).filter(|(known, _)| *known == stamp);
            let state = state.unwrap_or_else(|| (stamp, sessions_of(store, &id).unwrap_or_default()));
            self.sessions.insert(id, state);
        }
        Ok(self
            .sessions
            .iter()
            .flat_map(|(id, (_, sessions))| sessions.iter().map(|it| (it.clone(), id.clone())))
            .collect())
    }
}

pub(super) fn describe_problem(path: &str, part: &str, cause: &str) -> String {
    if part.is_empty() { format!("{path}: {cause}") } else { format!("{path}, session {part}: {cause}") }
}

fn sessions_of(store: &Store, id: &str) -> Option<BTreeSet<String>> {
    const MARKS: [&str; 2] = ["\"acp_session\"", "\"sent_to\""];
    // Few chats have a session, and searching for the keys is far quicker than parsing.
    files::read_text(&store.path(Folder::Chats, id).ok()?)
        .ok()?
        .filter(|text| MARKS.iter().any(|it| text.contains(it)))?;
    Some(store.chat(id).ok()?.sessions())
}
