//! `agents/`: our copies of agents' sessions, which count as chats, and a record of the sessions and secrets that the
//! user has removed. That record is kept by session and not by chat, because the agent's own file outlives our chat.

use std::path::{Path, PathBuf};

use super::{Folder, Store, TrashItem};
use crate::chat::Chat;
use crate::chat::fields::ACP_SESSION;
use crate::mask::Removed;
use crate::sources::Agent;
use crate::{Error, Result, files, id};

const FOLDER: &str = "agents";
/// The extension of the empty file that keeps a session from being imported again.
const DELETED: &str = "deleted";
/// The extension of the list of secrets removed from a session.
const REDACTED: &str = "redacted";

/// What stands between a copy's id and the number of one of its parts.
const PART: &str = "~part";

/// The id of a *part*, from 1: a chat with older turns of a session that is too long for its copy.
pub fn part_id(copy: &str, number: usize) -> String {
    format!("{copy}{PART}{number}")
}

/// The id of the copy that `id` is a part of; none for any other chat.
pub fn whole_of(id: &str) -> Option<&str> {
    let (copy, number) = id.rsplit_once(PART)?;
    (Agent::of_chat(copy).is_some() && number.parse::<usize>().is_ok()).then_some(copy)
}

impl Store {
    /// The ids of a copy's parts, oldest first.
    pub fn parts(&self, id: &str) -> Vec<String> {
        let listing = Agent::of_chat(id).and_then(|_| files::list(&self.copies_folder()).ok()).unwrap_or_default();
        let ids = listing.iter().filter_map(|(file, _)| Folder::Chats.name_of(file));
        let mut parts: Vec<String> = ids.filter(|part| whole_of(part) == Some(id)).map(Into::into).collect();
        parts.sort_by(|one, other| (one.len(), one).cmp(&(other.len(), other)));
        parts
    }

    /// The parts that went to the trash with the copy `item`.
    pub fn trashed_parts(&self, item: &TrashItem) -> Result<Vec<TrashItem>> {
        let mut parts =
            if item.folder == Folder::Chats && Agent::of_chat(&item.id).is_some() { self.trash()? } else { Vec::new() };
        parts.retain(|it| {
            it.folder == item.folder && whole_of(&it.id) == Some(&item.id) && it.deleted_ms >= item.deleted_ms
        });
        Ok(parts)
    }

    pub fn copies_folder(&self) -> PathBuf {
        self.root.join(FOLDER)
    }

    /// Whether a chat with this session has been deleted, has expired or is not being saved.
    pub(crate) fn is_session_deleted(&self, session: &str) -> bool {
        self.session_file(session, DELETED).is_some_and(|mark| mark.exists())
    }

    /// Keeps the sessions of `chat` from being imported again, and its removed secrets from coming back.
    pub(crate) fn mark_sessions_deleted(&self, chat: &Chat) -> Result<()> {
        self.remember_removed(chat)?;
        chat.sessions().iter().try_for_each(|session| self.mark_session_deleted(session))
    }

    pub(crate) fn mark_session_deleted(&self, session: &str) -> Result<()> {
        self.session_file(session, DELETED)
            .filter(|mark| !mark.exists())
            .map_or(Ok(()), |mark| files::write(&mark, b""))
    }

    /// The secrets to mask in `chat`: those listed by its `stored` version, and those removed from its session.
    pub(crate) fn removed_secrets(&self, chat: &Chat, stored: Option<&Chat>) -> Result<Removed> {
        let mut removed =
            chat.get(ACP_SESSION).map(|session| self.removed_from(session)).transpose()?.unwrap_or_default();
        removed.extend(stored.map(Removed::of).unwrap_or_default());
        Ok(removed)
    }

    /// Adds the removed secrets that `chat` lists to the list of each of its sessions.
    pub(crate) fn remember_removed(&self, chat: &Chat) -> Result<()> {
        let removed = Removed::of(chat);
        chat.sessions().iter().try_for_each(|session| self.add_removed(session, &removed).map(drop))
    }

    /// The secrets that have been removed from a session.
    pub(crate) fn removed_from(&self, session: &str) -> Result<Removed> {
        self.removed_file(session).map_or(Ok(Removed::default()), |path| read_removed(&path))
    }

    /// Adds to [`Store::removed_from`], and returns whether any of the secrets was new.
    pub(crate) fn add_removed(&self, session: &str, removed: &Removed) -> Result<bool> {
        let Some(path) = self.removed_file(session).filter(|_| !removed.is_empty()) else { return Ok(false) };
        let mut all = match read_removed(&path) {
            Err(Error::Unreadable { .. }) => Removed::default(),
            all => all?,
        };
        if all.extend(removed.clone()) { files::write_json(&path, &all).map(|()| true) } else { Ok(false) }
    }

    /// A session's parts and forks share its list, since its file has the secrets of them all.
    fn removed_file(&self, session: &str) -> Option<PathBuf> {
        self.session_file(session.split('~').next()?, REDACTED)
    }

    fn session_file(&self, session: &str, extension: &str) -> Option<PathBuf> {
        id::check(session).ok().map(|()| self.copies_folder().join(format!("{session}.{extension}")))
    }
}

fn read_removed(path: &Path) -> Result<Removed> {
    let listed = files::read_json(path)?.map(serde_json::from_value).transpose();
    listed.map(Option::unwrap_or_default).map_err(|cause| Error::unreadable(path, cause))
}
