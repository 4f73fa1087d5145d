//! `agents/`: our copies of other agents' sessions, which count as chats, and what the user has removed of each session.
//! That is kept by session and not by chat, because the agent's own file outlives any chat of ours and still has it all.

use std::path::{Path, PathBuf};

use super::Store;
use crate::chat::Chat;
use crate::chat::fields::ACP_SESSION;
use crate::mask::Removed;
use crate::{Error, Result, files, id};

/// The folder's name in the store.
const FOLDER: &str = "agents";
/// The extension of the empty mark that keeps a session from being taken in again.
const DELETED: &str = "deleted";
/// The extension of the list of secrets that have been taken out of a session.
const REDACTED: &str = "redacted";

impl Store {
    /// The folder of the copies.
    pub fn copies_folder(&self) -> PathBuf {
        self.root.join(FOLDER)
    }

    /// Whether a chat that held this session of an agent has been deleted, has expired or is not being saved.
    pub(crate) fn is_dismissed(&self, session: &str) -> bool {
        self.session_file(session, DELETED).is_some_and(|mark| mark.exists())
    }

    /// Keeps the sessions of `chat` from being taken in again, and its removed secrets from coming back.
    pub(crate) fn dismiss_sessions(&self, chat: &Chat) -> Result<()> {
        self.remember_removed(chat)?;
        let marks = chat.sessions().into_iter().filter_map(|session| self.session_file(&session, DELETED));
        marks.filter(|mark| !mark.exists()).try_for_each(|mark| files::write(&mark, b""))
    }

    /// The secrets to keep out of `chat`: those that its `stored` version lists, and those that have been taken out of
    /// its session by way of any chat.
    pub(crate) fn removed_secrets(&self, chat: &Chat, stored: Option<&Chat>) -> Result<Removed> {
        let path = chat.get(ACP_SESSION).and_then(|session| self.session_file(session, REDACTED));
        let mut removed = path.map(|path| read_removed(&path)).transpose()?.unwrap_or_default();
        removed.extend(stored.map(Removed::of).unwrap_or_default());
        Ok(removed)
    }

    /// Adds the removed secrets that `chat` lists to those of each of its sessions.
    pub(crate) fn remember_removed(&self, chat: &Chat) -> Result<()> {
        let removed = Removed::of(chat);
        if removed.is_empty() {
            return Ok(());
        }
        chat.sessions().into_iter().filter_map(|session| self.session_file(&session, REDACTED)).try_for_each(|path| {
            let mut all = match read_removed(&path) {
                Err(Error::Unreadable { .. }) => Removed::default(),
                all => all?,
            };
            if all.extend(removed.clone()) { files::write_json(&path, &all) } else { Ok(()) }
        })
    }

    fn session_file(&self, session: &str, extension: &str) -> Option<PathBuf> {
        id::check(session).ok().map(|()| self.copies_folder().join(format!("{session}.{extension}")))
    }
}

fn read_removed(path: &Path) -> Result<Removed> {
    let listed = files::read_json(path)?.map(serde_json::from_value).transpose();
    listed.map(Option::unwrap_or_default).map_err(|cause| Error::unreadable(path, cause))
}
