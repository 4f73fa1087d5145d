//! Chats that could not be saved in the usual way: written by Lua when the library was missing, or by us when
//! the editor quit with the store unwritable. Each is a chat file named for its id.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::History;
use super::session::{Epoch, Session};
use crate::chat::Chat;
use crate::store::{self, Shelf, files};
use crate::{Result, id};

/// Writes what a session could not save into `folder`.
pub fn stash(session: &Session, folder: &Path) -> Result<()> {
    let Some((chat, unarchived)) = session.unsaved() else { return Ok(()) };
    let mut chat = chat.clone();
    chat.set_extra("unarchived", Some(unarchived).filter(|messages| !messages.is_empty()));
    let id = id::check(session.id()).map_or_else(|_| id::generate(), |()| session.id().into());
    files::write_json(&folder.join(format!("{id}.json")), &chat)
}

impl History {
    /// Moves the chats in `folder` into the store, overwriting nothing, and gives the result for each.
    pub fn take_in(&self, folder: &Path) -> Result<Vec<Result<String>>> {
        let waiting = files::list(folder)?;
        if waiting.is_empty() {
            return Ok(Vec::new());
        }
        let _lock = self.store.locks.exclusive("recovery")?;
        let ids = waiting.iter().filter_map(|(file, _)| Some((folder.join(file), Shelf::Chats.name_of(file)?)));
        Ok(ids.filter_map(|(path, id)| self.take_in_file(&path, id).transpose()).collect())
    }

    fn take_in_file(&self, path: &Path, id: &str) -> Result<Option<String>> {
        let Some(chat) = store::read_chat(path, id)? else { return Ok(None) };
        let mut chat = Chat::from_snapshot(chat.into_value()).map_err(|cause| crate::Error::unreadable(path, cause))?;
        let unarchived = chat.extra("unarchived").as_array().cloned().unwrap_or_default();
        chat.set_extra("unarchived", Value::Null);
        let is_outdated = |stored: Chat| stored.continues(&chat) && !chat.continues(&stored);
        if unarchived.is_empty() && chat.draft().is_none() && self.store.chat(id).is_ok_and(is_outdated) {
            return files::remove(path).map(|_| None);
        }
        // The same file always makes the same fork, so a start that could not remove it causes no second one.
        let file = path.metadata().map_err(crate::Error::io("read", path))?;
        let fork = format!("{}-{:011x}", files::modified(&file).as_secs(), files::stamp(&file) >> 12);
        if self.store.metadata(Shelf::Chats, &fork).is_some() {
            return files::remove(path).map(|_| None);
        }
        let mut session = Session::recovered(id, unarchived, fork);
        session.observe(id, Arc::new(chat), Epoch::default());
        session.save(self, true)?;
        files::remove(path)?;
        Ok(Some(session.id().into()))
    }
}
