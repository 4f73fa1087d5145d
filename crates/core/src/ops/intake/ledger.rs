//! What has been read of the agents' files on this machine. It lies beside the index: without it, each is read again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::sources::Agent;
use crate::store::{Folder, Store};
use crate::{Result, files};

/// The name carries a version, to be raised when a reader learns to find more.
const FILE: &str = "agents-1.json";

/// Every file that has been read.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// By path.
    pub(super) files: BTreeMap<String, SeenFile>,
    /// By id, the stamp of each of our own chats, and its [`crate::chat::Chat::sessions`].
    #[serde(default)]
    sessions: BTreeMap<String, (i64, BTreeSet<String>)>,
    /// The items in the trash that [`Ledger::dismiss_trashed`] has dealt with.
    #[serde(default)]
    trashed: BTreeSet<String>,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct SeenFile {
    /// When its sessions were listed.
    pub stamp: i64,
    /// By their [`crate::sources::agents::Listed::part`].
    pub sessions: BTreeMap<String, Seen>,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Seen {
    /// When it was read; 0 if that is yet to be done.
    pub stamp: i64,
    /// The id of the copy that it goes into.
    pub id: Option<String>,
    pub is_subagent: bool,
    /// Whether what was read went nowhere. It is read again if its chat comes back from the trash.
    pub was_deleted: bool,
    /// Why it has given nothing.
    pub problem: Option<String>,
}

impl Ledger {
    /// The ledger in an index's folder.
    pub fn load(folder: &Path) -> Self {
        let text = files::read_text(&folder.join(FILE)).ok().flatten();
        text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
    }

    pub(super) fn save(&self, folder: &Path) -> Result<()> {
        files::write_json(&folder.join(FILE), self)
    }

    /// A message, naming the file and the cause, for each session that has given nothing and is still there.
    pub fn problems(&self) -> Vec<String> {
        let sessions = self.files.iter().flat_map(|(path, file)| file.sessions.iter().map(move |seen| (path, seen)));
        let problems = sessions.filter_map(|(path, (part, seen))| Some((path, part, seen.problem.as_ref()?)));
        problems
            .filter(|(path, ..)| Path::new(path).exists())
            .map(|(path, part, cause)| named(path, part, cause))
            .collect()
    }

    /// Forgets the files below `roots` that are not among those `found` there.
    pub(super) fn keep_only(&mut self, roots: &[PathBuf], found: impl Fn(&str) -> bool) {
        self.files.retain(|path, _| found(path) || !roots.iter().any(|root| Path::new(path).starts_with(root)));
    }

    /// Dismisses the sessions of the chats in the trash. A store can hold expired ones that have no mark.
    pub(super) fn dismiss_trashed(&mut self, store: &Store) -> Result<()> {
        let known = std::mem::take(&mut self.trashed);
        for item in store.trash()?.into_iter().filter(|item| item.folder == Folder::Chats) {
            if !known.contains(&item.name()) {
                let Ok(chat) = store.trashed_chat(&item) else { continue };
                store.dismiss_sessions(&chat)?;
            }
            self.trashed.insert(item.name());
        }
        Ok(())
    }

    /// By an agent's session id, the chat of our own that holds it.
    pub(super) fn owners(&mut self, store: &Store) -> Result<HashMap<String, String>> {
        let mut known = std::mem::take(&mut self.sessions);
        for (id, stamp) in store.list(Folder::Chats)?.into_iter().filter(|(id, _)| Agent::of_chat(id).is_none()) {
            let seen = known.remove(&id).filter(|(known, _)| *known == stamp);
            let seen = seen.unwrap_or_else(|| (stamp, sessions_of(store, &id).unwrap_or_default()));
            self.sessions.insert(id, seen);
        }
        Ok(self.sessions.iter().flat_map(|(id, (_, held))| held.iter().map(|it| (it.clone(), id.clone()))).collect())
    }
}

/// Says what is wrong with a session.
pub(super) fn named(path: &str, part: &str, cause: &str) -> String {
    if part.is_empty() { format!("{path}: {cause}") } else { format!("{path}, session {part}: {cause}") }
}

fn sessions_of(store: &Store, id: &str) -> Option<BTreeSet<String>> {
    const MARKS: [&str; 2] = ["\"acp_session\"", "\"sent_to\""];
    // Few chats have one, and looking for the word is far quicker than parsing.
    files::read_text(&store.path(Folder::Chats, id).ok()?)
        .ok()?
        .filter(|text| MARKS.iter().any(|it| text.contains(it)))?;
    Some(store.chat(id).ok()?.sessions())
}
