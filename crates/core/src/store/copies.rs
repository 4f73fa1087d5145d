//! `agents/`: our copies of other agents' sessions. They count as chats, and only their files differ.

use std::path::PathBuf;

use super::{Folder, Keeper, Store, files};
use crate::chat::Chat;
use crate::{Result, id};

/// The folder's name in the store.
pub const FOLDER: &str = "agents";

impl Store {
    /// The folder of the copies.
    pub fn copies_folder(&self) -> PathBuf {
        self.root.join(FOLDER)
    }

    /// Whether the user has deleted a chat that held this session of an agent.
    pub(crate) fn is_dismissed(&self, session: &str) -> bool {
        self.dismissal(session).is_some_and(|mark| mark.exists())
    }

    /// Keeps the session that `chat` holds from being taken in again.
    pub(super) fn dismiss_session(&self, chat: &Chat) -> Result<()> {
        let mark = chat.extra("acp_session").as_str().and_then(|session| self.dismissal(session));
        mark.map_or(Ok(()), |mark| files::write(&mark, b""))
    }

    fn dismissal(&self, session: &str) -> Option<PathBuf> {
        id::check(session).ok().map(|()| self.copies_folder().join(format!("{session}.deleted")))
    }
}

impl Keeper<'_> {
    /// Removes a copy for which the chat `successor` now stands. The caller holds both locks.
    pub(crate) fn remove_copy(&self, id: &str, successor: &str) -> Result<()> {
        let of_copy = self.store.edits(id)?;
        if !of_copy.list.rewinds.is_empty() {
            let mut record = self.store.edits(successor)?;
            record.take_over_rewinds(of_copy);
            self.write_edits(successor, &record)?;
        }
        let mut parts = Folder::Chats.side_files().iter().chain(&[Folder::Chats]);
        self.change(id, |_| parts.try_for_each(|&folder| files::remove(&self.store.path(folder, id)?)))
    }
}
