//! The ledger records which agents' files have been read on this machine. It is a cache, kept beside the index.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::sources::Agent;
use crate::store::{Folder, Store};
use crate::{Result, files};

/// The name has a version. Raise it when an agent's reader learns to find more, so that every file is read again.
const FILE: &str = "agents-1.json";

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// By path.
    pub(super) files: BTreeMap<String, FileState>,
    /// By id, the stamp of each chat that is not a copy, and its [`crate::chat::Chat::sessions`].
    #[serde(default)]
    sessions: BTreeMap<String, (i64, BTreeSet<String>)>,
    /// The trash items that [`Ledger::mark_trashed_sessions`] has handled.
    #[serde(default)]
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
pub(super) struct SessionState {
    /// The session's stamp when it was read; 0 if it has yet to be read.
    pub stamp: i64,
    /// The id of the session's copy.
    pub id: Option<String>,
    pub is_subagent: bool,
    /// Whether the session was read but not stored. It is read again if its chat comes back from the trash.
    pub was_deleted: bool,
    /// Why the session gave no messages.
    pub problem: Option<String>,
}

impl Ledger {
    pub fn load(folder: &Path) -> Self {
        let text = files::read_text(&folder.join(FILE)).ok().flatten();
        text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
    }

    pub(super) fn save(&self, folder: &Path) -> Result<()> {
        files::write_json(&folder.join(FILE), self)
    }

    /// For each session that gave no messages and whose file still exists, a message with the file and the cause.
    pub fn problems(&self) -> Vec<String> {
        let sessions = self.files.iter().flat_map(|(path, file)| file.sessions.iter().map(move |state| (path, state)));
        let problems = sessions.filter_map(|(path, (part, state))| Some((path, part, state.problem.as_ref()?)));
        problems
            .filter(|(path, ..)| Path::new(path).exists())
            .map(|(path, part, cause)| describe_problem(path, part, cause))
            .collect()
    }

    /// Forgets the files below `roots` that are no longer `found`.
    pub(super) fn keep_only(&mut self, roots: &[PathBuf], found: impl Fn(&str) -> bool) {
        self.files.retain(|path, _| found(path) || !roots.iter().any(|root| Path::new(path).starts_with(root)));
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
