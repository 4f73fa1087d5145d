//! Other programs' formats, each converted to a chat. Nothing here writes a file, or knows of the store.

pub(crate) mod agents;
mod chat_file;
mod grok;
mod host_session;

use std::path::{Path, PathBuf};

pub use agents::{Agent, Home};
use host_session::{CHAT_ENDING, META_ENDING};
use serde_json::{Value, json};

use crate::chat::fields::{CONTEXT_ITEMS, CREATED_AT, IN_USE, SCHEMAS, SETTINGS};
use crate::chat::{Chat, Message};
use crate::code::project;
use crate::id::foreign_id;
use crate::{Error, Result, files};

/// A chat from another program.
pub(crate) struct Converted {
    /// The id that it gets here, the same at every reading.
    pub id: String,
    pub chat: Chat,
    /// The turns that the user took back in that program.
    pub withdrawn: Vec<Message>,
}

/// None if nothing was said. The error completes "cannot read this file: ".
type Conversion = std::result::Result<Option<Converted>, String>;

/// A format in which a chat is one JSON object, and that is not an agent's.
trait Format {
    /// Whether the file is in this format.
    fn claims(&self, file: &SourceFile) -> bool;
    fn read(&self, file: SourceFile) -> Conversion;
}

/// The first that claims a file reads it.
const FORMATS: [&dyn Format; 4] = [&chat_file::ChatFile, &agents::AnyAgent, &host_session::HostSession, &grok::Grok];

/// A file to be read.
struct SourceFile<'a> {
    path: &'a Path,
    /// Its name, less `.json` or `.jsonl`.
    stem: &'a str,
    /// The file, if it has been read as one JSON object; for telling its format, it may be a list of its first records.
    json: Value,
    /// When it was written: the date of a chat that has none.
    time: i64,
    /// Which of its sessions is meant; empty if it holds just one.
    part: &'a str,
    /// Our copy of the session, from which a reader may go on.
    earlier: Option<&'a Chat>,
}

impl SourceFile<'_> {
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

/// The JSON files that `path` stands for: those in a folder that may be chats, or the one that has a file's messages.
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

/// Converts a file that is one JSON object with this `text`. None if nothing was said in it.
pub(crate) fn convert(path: &Path, text: &str) -> Result<Option<Converted>> {
    let (json, name) = (files::parse_json(text, path)?, file_name(path));
    let time = path.metadata().map_or(0, |metadata| files::modified(&metadata).as_secs() as i64);
    let stem = name.strip_suffix(".json").unwrap_or(&name);
    let file = SourceFile { path, stem, json, time, part: "", earlier: None };
    let format = FORMATS.into_iter().find(|format| file.has("messages") && format.claims(&file));
    format.map_or(Err(UNKNOWN.into()), |format| format.read(file)).map_err(|cause| Error::unreadable(path, cause))
}

/// A chat in the shape of our files, which another `program` calls `name`.
fn foreign(chat: Value, program: &str, name: &str, created_at: Option<i64>, file_time: i64) -> Conversion {
    let mut chat = Chat::from_value(&chat)?.portable(file_time);
    if !chat.has_content() {
        return Ok(None);
    }
    chat.set(CREATED_AT, created_at);
    project::set_from_cwd(&mut chat);
    // The original takes these for granted, and a user may go back to it.
    for (field, empty) in [(SETTINGS, json!({})), (CONTEXT_ITEMS, json!([])), (SCHEMAS, json!({})), (IN_USE, json!({}))]
    {
        if chat.get(field).is_null() {
            chat.set(field, empty);
        }
    }
    Ok(Some(Converted { id: foreign_id(created_at, program, name), chat, withdrawn: Vec::new() }))
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
