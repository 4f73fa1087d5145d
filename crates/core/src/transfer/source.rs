//! Works out what a path given to an import holds, and reads it. Nothing there is ever written to.

use std::fs;
use std::path::Path;

use super::bundle::{self, Bundle};
use super::host_session::{CHAT_ENDING, META_ENDING};
use super::{backup, grok, host_session};
use crate::store::{Shelf, Store, files};
use crate::{Error, Result, id, json};

/// Files that only list or describe the others in their folder.
const INDEXES: [&str; 3] = ["conversations.json", "index.json", "summaries_index.json"];
const UNKNOWN: &str = "it is not a backup, a chat, a CodeCompanion session or a Grok CLI conversation";

/// Takes each bundle, or the reason why one cannot be read. An error from it ends the import.
pub type Receiver<'a> = dyn FnMut(Result<Bundle>) -> Result<()> + 'a;

/// Reads a file, a store, or a folder of files.
pub fn read(path: &Path, receive: &mut Receiver) -> Result<()> {
    if !fs::metadata(path).map_err(Error::io("read", path))?.is_dir() {
        let session =
            file_name(path).strip_suffix(META_ENDING).map(|name| path.with_file_name(name.to_owned() + CHAT_ENDING));
        return read_file(session.as_deref().unwrap_or(path), receive);
    }
    let store = Store::new(path.into());
    if store.folder(Shelf::Chats).is_dir() {
        let summary_index = store.summary_index().unwrap_or_default();
        return bundle::ids(&store)?.iter().try_for_each(|id| receive(Bundle::read(&store, id, &summary_index)));
    }
    let is_chat = |name: &String| {
        name.ends_with(".json") && !name.starts_with('.') && !name.ends_with(META_ENDING) && !INDEXES.contains(&&**name)
    };
    let mut names: Vec<String> = files::list(path)?.into_iter().map(|(name, _)| name).filter(is_chat).collect();
    if names.is_empty() {
        return Err(Error::Refused(format!("{} holds no chats to import", path.display())));
    }
    names.sort_unstable();
    names.iter().try_for_each(|name| read_file(&path.join(name), receive))
}

fn read_file(path: &Path, receive: &mut Receiver) -> Result<()> {
    // A backup holds many chats, so the limit on one chat's size is not for it.
    let text = match files::read_text_of_any_size(path) {
        Ok(Some(text)) => text,
        Ok(None) => return receive(Err(Error::unreadable(path, "there is no such file"))),
        Err(error) => return receive(Err(error)),
    };
    let text = json::mended(&text);
    let Some(backup) = backup::find(&text) else {
        return receive(read_one_chat(path, &text));
    };
    let unreadable = |cause| Error::unreadable(path, cause);
    match backup::read(backup) {
        Ok(mut bundles) => bundles.try_for_each(|bundle| receive(bundle.map_err(unreadable))),
        Err(cause) => receive(Err(unreadable(cause))),
    }
}

fn read_one_chat(path: &Path, text: &str) -> Result<Bundle> {
    let (file, name) = (files::parse_json(text, path)?, file_name(path));
    let time = path.metadata().map_or(0, |metadata| files::modified(&metadata).as_secs() as i64);
    let stem = name.strip_suffix(".json").unwrap_or(&name);
    let has = |field| file.get(field).is_some();
    let bundle = if !has("messages") {
        Err(UNKNOWN.into())
    } else if has("save_id") {
        // As in a store, the file's name is the id.
        let id = Some(stem)
            .filter(|id| id::check(id).is_ok())
            .map_or_else(|| bundle::foreign_id(None, "file", stem), Into::into);
        bundle::portable(file, time).map(|chat| Bundle::of(id, chat))
    } else if has("schema_version") || name.ends_with(CHAT_ENDING) {
        let name = name.strip_suffix(CHAT_ENDING).unwrap_or(stem);
        let meta = files::read_json(&path.with_file_name(name.to_owned() + META_ENDING))?;
        host_session::read(file, &meta.unwrap_or_default(), name, time)
    } else if has("session") || has("metadata") {
        grok::read(file, stem, time)
    } else {
        Err(UNKNOWN.into())
    };
    bundle.map_err(|cause| Error::unreadable(path, cause))
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
