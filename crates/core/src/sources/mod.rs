//! Other programs' formats, each converted to a chat. Nothing here writes a file, or knows of the store.

pub(crate) mod agents;
mod chat_file;
mod grok;
mod host_session;

use std::path::{Path, PathBuf};

pub use agents::{Agent, Home};
use host_session::{CHAT_ENDING, META_ENDING};
use serde_json::{Value, json};

use crate::chat::Chat;
use crate::chat::fields::{CONTEXT_ITEMS, CREATED_AT, IN_USE, SCHEMAS, SETTINGS};
use crate::code::project;
use crate::id::foreign_id;
use crate::{Error, Result, files};

/// A chat from another program.
pub(crate) struct Converted {
    /// The chat's id in our store, the same at every read.
    pub id: String,
    pub chat: Chat,
}

/// What a file that is one JSON object holds.
pub(crate) enum Found {
    Chat(Converted),
    Session(agents::SessionFile),
    Nothing,
}

/// None if the file has no content. An error gives only the cause, and the caller adds the path.
type Conversion = std::result::Result<Option<Converted>, String>;

/// A format in which a chat is one JSON object.
struct Format {
    /// Whether a file is in this format.
    claims: fn(&SourceFile) -> bool,
    read: fn(SourceFile) -> Conversion,
}

/// A file is read in the first format that claims it.
const FORMATS: [Format; 3] = [chat_file::FORMAT, host_session::FORMAT, grok::FORMAT];

/// Another program's file, with what a reader needs to convert it.
struct SourceFile<'a> {
    path: &'a Path,
    /// The file's name without `.json`.
    stem: &'a str,
    json: Value,
    /// The file's modification time, used as the date of a chat that has none.
    time: i64,
}

impl SourceFile<'_> {
    fn has(&self, field: &str) -> bool {
        self.json.get(field).is_some()
    }
}

/// Files that only list or describe the others in their folder.
const INDEXES: [&str; 3] = ["conversations.json", "index.json", "summaries_index.json"];
const UNKNOWN: &str =
    "it is not a backup, a chat, a CodeCompanion session, an agent's export or a Grok CLI conversation";

/// The JSON files to import for `path`: a folder's possible chats, or the file itself. A host session's meta file
/// stands for its chat file.
pub(crate) fn json_files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        let main = file_name(path).strip_suffix(META_ENDING).map(|name| name.to_owned() + CHAT_ENDING);
        return Ok(vec![main.map_or_else(|| path.into(), |name| path.with_file_name(name))]);
    }
    let is_chat = |name: &String| {
        name.ends_with(".json") && !name.starts_with('.') && !name.ends_with(META_ENDING) && !INDEXES.contains(&&**name)
    };
    let mut names: Vec<String> = files::list(path)?.into_iter().map(|(name, _)| name).filter(is_chat).collect();
    names.sort_unstable();
    Ok(names.iter().map(|name| path.join(name)).collect())
}

/// Converts a file that is one JSON object with this `text`.
pub(crate) fn convert(path: &Path, text: &str) -> Result<Found> {
    if let Some(file) = agents::SessionFile::holding(path, text) {
        return Ok(Found::Session(file));
    }
    let (json, name) = (files::parse_json(text, path)?, file_name(path));
    let time = path.metadata().map_or(0, |metadata| files::modified(&metadata).as_secs() as i64);
    let file = SourceFile { path, stem: name.strip_suffix(".json").unwrap_or(&name), json, time };
    let format = FORMATS.into_iter().find(|format| file.has("messages") && (format.claims)(&file));
    let converted = format.map_or(Err(UNKNOWN.into()), |format| (format.read)(file));
    Ok(converted.map_err(|cause| Error::unreadable(path, cause))?.map_or(Found::Nothing, Found::Chat))
}

/// Finishes a conversion: `chat` is JSON in our file format, which the other `program` calls `name`.
fn foreign(chat: Value, program: &str, name: &str, created_at: Option<i64>, file_time: i64) -> Conversion {
    let mut chat = Chat::from_value(&chat)?.portable(file_time);
    if !chat.has_content() {
        return Ok(None);
    }
    chat.set(CREATED_AT, created_at);
    project::set_from_cwd(&mut chat);
    // The original plugin needs these fields, and a user may go back to it.
    for (field, empty) in [(SETTINGS, json!({})), (CONTEXT_ITEMS, json!([])), (SCHEMAS, json!({})), (IN_USE, json!({}))]
    {
        if chat.get(field).is_null() {
            chat.set(field, empty);
        }
    }
    Ok(Some(Converted { id: foreign_id(created_at, program, name), chat }))
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
