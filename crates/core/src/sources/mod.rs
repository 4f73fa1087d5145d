//! Chats from elsewhere. This works out what a path holds and reads it, and never writes there; `import.rs` adds
//! what it has read to the store.

pub mod agents;
mod chat_file;
mod grok;
mod host_session;
mod import;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

pub use import::Imported;

use crate::chat::Chat;
use crate::export::backup;
use crate::export::bundle::{self, Bundle, portable};
use crate::id::foreign_id;
use crate::store::{Folder, Store, files};
use crate::{Error, Result, json, project};
use host_session::{CHAT_ENDING, META_ENDING};

/// One program's way to keep its sessions in files.
trait Reader {
    /// Whether the file is in this format.
    fn claims(&self, file: &Found) -> bool;
    /// A number that changes when any session in the file does.
    fn stamp(&self, path: &Path) -> i64 {
        path.metadata().map_or(0, |metadata| files::stamp(&metadata))
    }
    /// The sessions in the file. Most files are one.
    fn list(&self, path: &Path) -> std::result::Result<Vec<Listed>, String> {
        Ok(vec![Listed { part: String::new(), stamp: self.stamp(path) }])
    }
    /// Converts one session to a chat, or says what is wrong with it.
    fn read(&self, file: Found) -> std::result::Result<Bundle, String>;
}

/// A session in a file.
#[derive(Clone)]
struct Listed {
    /// Which one it is; empty if it is the whole file.
    part: String,
    /// Changes when the session does, and is never 0.
    stamp: i64,
}

/// For files that are one JSON object. The first that claims a file reads it.
const READERS: [&dyn Reader; 5] =
    [&chat_file::ChatFile, &agents::Gemini, &agents::Opencode, &host_session::HostSession, &grok::Grok];

/// A session to be read.
struct Found<'a> {
    path: &'a Path,
    /// Its name, less `.json`.
    stem: &'a str,
    /// The file, if it is one JSON object. An agent's reader claims a file by the list of its first records.
    json: Value,
    /// When it was written: the date of a chat that has none.
    time: i64,
    /// See [`Listed::part`].
    part: &'a str,
    /// Our copy of the session, from which a reader may go on.
    earlier: Option<&'a Chat>,
}

impl Found<'_> {
    fn records(&self) -> &[Value] {
        self.json.as_array().map_or(std::slice::from_ref(&self.json), Vec::as_slice)
    }

    fn has(&self, field: &str) -> bool {
        self.json.get(field).is_some()
    }
}

/// Files that only list or describe the others in their folder.
const INDEXES: [&str; 3] = ["conversations.json", "index.json", "summaries_index.json"];
const UNKNOWN: &str = "it is not a backup, a chat, a CodeCompanion session or a Grok CLI conversation";

/// Takes each bundle, or the reason why one cannot be read. An error from it ends the import.
type Receiver<'a> = dyn FnMut(Result<Bundle>) -> Result<()> + 'a;

/// Reads a file, a store, or a folder of files.
fn read(path: &Path, receive: &mut Receiver) -> Result<()> {
    if !fs::metadata(path).map_err(Error::io("read", path))?.is_dir() {
        let session =
            file_name(path).strip_suffix(META_ENDING).map(|name| path.with_file_name(name.to_owned() + CHAT_ENDING));
        return read_file(session.as_deref().unwrap_or(path), receive);
    }
    let store = Store::new(path.into());
    if store.folder(Folder::Chats).is_dir() || store.list(Folder::Chats).is_ok_and(|copies| !copies.is_empty()) {
        let summary_index = store.summary_index().unwrap_or_default();
        return bundle::ids(&store)?
            .iter()
            .try_for_each(|id| receive(Bundle::read(&store, &id.as_str().into(), &summary_index)));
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
    let (json, name) = (files::parse_json(text, path)?, file_name(path));
    let time = path.metadata().map_or(0, |metadata| files::modified(&metadata).as_secs() as i64);
    let file = Found { path, stem: name.strip_suffix(".json").unwrap_or(&name), json, time, part: "", earlier: None };
    let reader = READERS.into_iter().find(|reader| file.has("messages") && reader.claims(&file));
    reader.map_or(Err(UNKNOWN.into()), |reader| reader.read(file)).map_err(|cause| Error::unreadable(path, cause))
}

/// A chat converted from the one that another `program` calls `name`.
fn foreign(
    chat: Value,
    program: &str,
    name: &str,
    created_at: Option<i64>,
    file_time: i64,
) -> std::result::Result<Bundle, String> {
    let (id, mut chat) = (foreign_id(created_at, program, name), portable(Chat::from_value(&chat)?, file_time));
    // A chat that was only opened and closed.
    if !chat.has_content() {
        return Ok(Bundle { id, ..Bundle::default() });
    }
    chat.set_extra("created_at", created_at);
    in_project(&mut chat);
    // The original takes these for granted, and a user may go back to it.
    for (field, empty) in
        [("settings", json!({})), ("context_items", json!([])), ("schemas", json!({})), ("in_use", json!({}))]
    {
        if chat.get(field).is_null() {
            chat.set(field, empty);
        }
    }
    Ok(Bundle::of(id, chat))
}

/// Files a chat under the project that holds its folder.
fn in_project(chat: &mut Chat) {
    let root = chat.text("cwd").map(Path::new).map(|cwd| if cwd.is_dir() { project::root(cwd) } else { cwd.into() });
    chat.set("project_root", root.as_deref().and_then(Path::to_str));
    project::note_repository(chat);
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
