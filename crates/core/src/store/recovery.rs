//! Text that could not be saved in the usual way waits in a recovery folder, outside the store or in it, until a later
//! start takes it in. `<id>.json` is a whole chat. `<id>.unsent` is a long chat less the messages that its file has:
//! a draft, or a reply that was coming in.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::link::{Epoch, Link};
use super::{Folder, Keeper, files};
use crate::chat::Chat;
use crate::chat::message::Message;
use crate::mask::Removal;
use crate::{Error, Result, id};

const UNSENT: &str = ".unsent";

/// Writes what a link has not saved into `folder`, and returns the file. `file` is the fingerprint of what the store
/// holds of it, and `skipped` how many of those messages to leave out.
pub fn stash(link: &Link, file: Option<u64>, skipped: usize, folder: &Path) -> Result<Option<PathBuf>> {
    let Some((chat, unarchived)) = link.unsaved() else { return Ok(None) };
    let mut removal = Removal::new(link.removed().clone());
    let (mut chat, unarchived) = (Chat::clone(&removal.chat(chat)), removal.messages(unarchived));
    chat.messages.drain(..skipped);
    chat.set_extra("unarchived", Some(json!(unarchived)).filter(|_| !unarchived.is_empty()));
    // As text, since JSON tools round large numbers.
    chat.set_extra("recovery", json!({ "file": file.map(|file| file.to_string()), "skipped": skipped }));
    let name = match id::check(link.id()) {
        Ok(()) => link.id().into(),
        Err(_) => format!("0-{:016x}", xxhash_rust::xxh3::xxh3_64(link.id().as_bytes())),
    };
    let path = folder.join(name + if skipped > 0 { UNSENT } else { ".json" });
    // With no check of the limits: a chat that is past them must still be somewhere.
    files::write_with(&path, |out| chat.write(out)).map(|_| Some(path))
}

/// The chat that a file of this name in a recovery folder belongs to.
pub(super) fn id_of(file: &str) -> Option<&str> {
    file.strip_suffix(".json").or(file.strip_suffix(UNSENT)).filter(|id| id::check(id).is_ok())
}

impl Keeper<'_> {
    /// Moves what waits in `folder`, or `only` one chat, into the store, overwriting nothing. Returns what went wrong.
    pub fn take_in(&self, folder: &Path, only: Option<&str>) -> Vec<Error> {
        let take_in_all = || {
            let mut waiting = if folder.is_dir() { files::list(folder)? } else { Vec::new() };
            waiting.sort_by_key(|(_, file)| files::modified(file));
            let _lock = (!waiting.is_empty()).then(|| self.store.locks.exclusive("recovery")).transpose()?;
            let named = waiting.iter().filter_map(|(file, _)| Some((file, id_of(file)?)));
            // The file of a chat that is open belongs to an editor that is still running.
            let abandoned =
                named.filter(|(_, id)| only.is_none_or(|only| only == *id) && !self.store.locks.is_open(id));
            Ok(abandoned
                .filter_map(|(file, id)| self.take_in_file(&folder.join(file), id).err())
                .map(still_waiting)
                .collect())
        };
        take_in_all().unwrap_or_else(|error| vec![error])
    }

    fn take_in_file(&self, path: &Path, id: &str) -> Result<()> {
        let Some(mut chat) = super::read_chat(path, id)?.map(Chat::without_credentials) else { return Ok(()) };
        let unarchived = chat.extra("unarchived").as_array().into_iter().flatten().cloned();
        let unarchived: Vec<Message> = unarchived.filter_map(Message::from_value).collect();
        let known: Option<u64> = chat.extra("recovery")["file"].as_str().and_then(|file| file.parse().ok());
        let skipped = chat.extra("recovery")["skipped"].as_u64().unwrap_or(0) as usize;
        ["unarchived", "recovery"].into_iter().for_each(|key| chat.set_extra(key, Value::Null));
        let stored = self.store.chat(id).ok();
        chat.messages.splice(..0, stored.iter().flat_map(|stored| stored.messages.iter().take(skipped).cloned()));

        let is_outdated =
            |stored: &Chat| Some(stored.fingerprint()) != known && stored.continues(&chat) && !chat.continues(stored);
        // The same file always makes the same fork, so a start that could not remove it causes no second one.
        let file = path.metadata().map_err(Error::io("read", path))?;
        let fork = format!("{}-{:011x}", files::modified(&file).as_secs(), files::stamp(&file) >> 12);
        let has_news = !unarchived.is_empty() || chat.draft().is_some() || !stored.as_ref().is_some_and(is_outdated);
        if has_news && self.store.metadata(Folder::Chats, &fork).is_none() {
            let mut link = Link::recovered(id, known.unwrap_or(0), unarchived, fork);
            link.observe(id, Arc::new(chat), Epoch::default());
            link.save(self, true)?;
        }
        files::remove(path)
    }
}

fn still_waiting(error: Error) -> Error {
    Error::Refused(format!("An unsaved chat cannot be taken into the store, and stays where it is: {error}"))
}
