//! Text that could not be saved normally waits in a recovery folder, outside the store or in it, until a later start
//! saves it. `<id>.json` is a whole chat. `<id>.unsent` is the *tail* of a long chat: a draft, or a reply that was
//! coming in, without the messages that the chat's file has.
//!
//! Recovery saves through [`Link::recovered`], which has never seen the chat's file. Such a link can replace a file only
//! with a chat that has all of its messages, and otherwise forks, so no recovery can shorten a stored chat.

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Epoch, History, Link, fork};
use crate::chat::fields::{PARENT, TAIL_START, UNARCHIVED};
use crate::chat::{Chat, Message};
use crate::mask::Removal;
use crate::store::{self, Folder};
use crate::{Error, Result, files, id};

const UNSENT: &str = ".unsent";

/// Where a tail was cut from its chat.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TailStart {
    /// The fingerprint of the chat's file. As text, since JSON tools round large numbers.
    file: Option<String>,
    /// How many of that file's messages come before the tail.
    skipped: usize,
}

impl TailStart {
    pub(super) fn new(fingerprint: u64, skipped: usize) -> Self {
        Self { file: Some(fingerprint.to_string()), skipped }
    }

    pub fn is_cut_from(&self, stored: &Chat) -> bool {
        self.head(stored).is_some()
    }

    /// The messages before the cut, if `stored` is the file that the tail was cut from or has only grown since.
    fn head(&self, stored: &Chat) -> Option<Vec<Message>> {
        let mut head = Chat::default();
        head.messages = stored.messages.get(..self.skipped)?.into();
        [stored, &head].iter().any(|chat| self.file == Some(chat.fingerprint().to_string())).then_some(head.messages)
    }
}

/// Writes what a link has not saved into `folder`, and returns the file. With a `cut`, that is only the tail.
pub fn stash(link: &Link, cut: Option<TailStart>, folder: &Path) -> Result<Option<PathBuf>> {
    let Some((chat, unarchived)) = link.unsaved() else { return Ok(None) };
    let mut removal = Removal::new(link.removed().clone());
    let (mut chat, unarchived) = (Chat::clone(&removal.chat(chat)), removal.messages(unarchived));
    chat.set(UNARCHIVED, Some(json!(unarchived)).filter(|_| !unarchived.is_empty()));
    if let Some(cut) = &cut {
        chat.messages.drain(..cut.skipped);
        chat.set(TAIL_START, json!(cut));
    }
    let name = match id::check(link.id()) {
        Ok(()) => link.id().into(),
        Err(_) => format!("0-{:016x}", xxhash_rust::xxh3::xxh3_64(link.id().as_bytes())),
    };
    let path = folder.join(name + if cut.is_some() { UNSENT } else { ".json" });
    // The limits are not checked: a chat that is past them must still be kept somewhere.
    files::write_with(&path, |out| chat.write(out)).map(|_| Some(path))
}

/// Whether `folder` has a tail of the chat `id`.
pub fn has_tail(folder: &Path, id: &str) -> bool {
    folder.join(format!("{id}{UNSENT}")).exists()
}

/// The id of the chat that a file in a recovery folder belongs to.
pub(super) fn id_of(file: &str) -> Option<&str> {
    file.strip_suffix(".json").or(file.strip_suffix(UNSENT)).filter(|id| id::check(id).is_ok())
}

impl History {
    /// Moves the chats in `folder`, or `only` one, into the store, overwriting nothing. Returns the errors.
    pub(crate) fn recover(&self, folder: &Path, only: Option<&str>) -> Vec<Error> {
        let recover_all = || {
            let mut waiting = if folder.is_dir() { files::list(folder)? } else { Vec::new() };
            waiting.sort_by_key(|(_, file)| files::modified(file));
            let _lock = (!waiting.is_empty()).then(|| self.store.locks.exclusive("recovery")).transpose()?;
            let named = waiting.iter().filter_map(|(file, _)| Some((file, id_of(file)?)));
            // The file of a chat that is open belongs to an editor that is still running.
            let abandoned =
                named.filter(|(_, id)| only.is_none_or(|only| only == *id) && !self.store.locks.is_open(id));
            Ok(abandoned
                .filter_map(|(file, id)| self.recover_file(&folder.join(file), id).err())
                .map(still_waiting)
                .collect())
        };
        recover_all().unwrap_or_else(|error| vec![error])
    }

    fn recover_file(&self, path: &Path, id: &str) -> Result<()> {
        let Some(mut chat) = store::read_chat(path, id)?.map(Chat::without_credentials) else { return Ok(()) };
        let unarchived = chat.get(UNARCHIVED).as_array().into_iter().flatten().cloned();
        let unarchived: Vec<Message> = unarchived.filter_map(Message::from_value).collect();
        let cut = TailStart::deserialize(chat.get(TAIL_START)).unwrap_or_default();
        [UNARCHIVED, TAIL_START].into_iter().for_each(|field| chat.set(field, None));
        let stored = match self.store.chat_or_deleted(id) {
            // A whole chat can become a fork of a damaged one. A tail must wait until its chat can be read.
            Err(Error::Unreadable { .. }) if cut.skipped == 0 => None,
            stored => stored?,
        };
        // The fork's id depends only on the file, so a file that could not be removed makes no second fork.
        let file = path.metadata().map_err(Error::io("read", path))?;
        let fork = format!("{}-{:011x}", files::modified(&file).as_secs(), files::stamp(&file) >> 12);
        let head = if cut.skipped == 0 { Some(Vec::new()) } else { stored.as_ref().and_then(|it| cut.head(it)) };
        // A tail without its earlier messages becomes a chat of its own, with a new id, since they may come back.
        let target = if head.is_some() { id } else { &fork };
        if head.is_none() {
            chat.set(PARENT, id);
            fork::reset_as_new(&mut chat);
        }
        chat.messages.splice(..0, head.unwrap_or_default());

        let is_outdated = |stored: &Chat| stored.continues(&chat) && !chat.continues(stored);
        let has_changes = !unarchived.is_empty() || chat.draft().is_some() || !stored.as_ref().is_some_and(is_outdated);
        if has_changes && !self.store.has(Folder::Chats, &fork) {
            let written_ms = files::modified(&file).as_millis() as i64;
            let mut link = Link::recovered(target, written_ms, unarchived, fork.clone());
            link.observe(target, Arc::new(chat), Epoch::default());
            link.save(self, true)?;
        }
        files::remove(path)
    }
}

fn still_waiting(error: Error) -> Error {
    Error::Refused(format!("An unsaved chat cannot be taken into the store, and stays where it is: {error}"))
}
