//! The sessions that CodeCompanion saves itself: `<name>_chat.json`, with its title and dates in `<name>_meta.json`.

use serde_json::{Map, Value, json};

use super::{Conversion, Format, SourceFile, foreign};
use crate::chat::{integer, seconds};
use crate::files;

/// The ending of the name of the file with a session's messages.
pub const CHAT_ENDING: &str = "_chat.json";
/// The ending of the name of the file with its title and dates.
pub const META_ENDING: &str = "_meta.json";
const SCHEMA_VERSION: i64 = 1;

pub(super) const FORMAT: Format =
    Format { claims: |file| file.has("schema_version") || file.stem.ends_with("_chat"), read };

fn read(SourceFile { json: file, path, stem, time, .. }: SourceFile) -> Conversion {
    let name = stem.strip_suffix("_chat").unwrap_or(stem);
    let meta = files::read_json(&path.with_file_name(name.to_owned() + META_ENDING));
    let meta = meta.map_err(|error| error.to_string())?.unwrap_or_default();
    if let Some(version) = integer(&file["schema_version"]).filter(|&version| version > SCHEMA_VERSION) {
        return Err(format!("it is a session of schema_version {version}; only {SCHEMA_VERSION} is known"));
    }
    let mut settings = file["settings"].as_object().cloned().unwrap_or_default();
    if let Some(model) = file["model"].as_str() {
        settings.insert("model".into(), model.into());
    }
    // Only the tools' names are stored: the editor finds their schemas in the user's config.
    let groups = file["tools"]["groups"].as_object().cloned().unwrap_or_default();
    let names = groups.values().chain([&file["tools"]["items"]]).filter_map(Value::as_array).flatten();
    let in_use: Map<_, _> = names.filter_map(|name| Some((name.as_str()?.into(), true.into()))).collect();
    let created_at = seconds(&meta["created_at"]);
    let chat = json!({
        "title": meta["title"].as_str(),
        "cwd": meta["cwd"].as_str(),
        "updated_at": seconds(&meta["saved_at"]).or(created_at),
        "adapter": file["adapter"].as_str().or(file["adapter"]["name"].as_str()),
        "settings": settings,
        "cycle": file["cycle"],
        "context_items": file["context_items"],
        "messages": file["messages"],
        "in_use": in_use,
        "history": { "groups": groups },
    });
    foreign(chat, "codecompanion", name, created_at, time)
}
