//! The sessions that CodeCompanion saves itself: `<name>_chat.json`, with its title and dates in `<name>_meta.json`.

use serde_json::{Map, Value, json};

use super::{Conversion, Format, SourceFile, foreign};
use crate::chat::{integer, seconds};
use crate::files;

/// How the name of a session's main file ends.
pub const CHAT_ENDING: &str = "_chat.json";
/// How the name of its other file ends.
pub const META_ENDING: &str = "_meta.json";
const SCHEMA_VERSION: i64 = 1;

pub(super) struct HostSession;

impl Format for HostSession {
    fn claims(&self, file: &SourceFile) -> bool {
        file.has("schema_version") || file.stem.ends_with("_chat")
    }

    fn read(&self, file: SourceFile) -> Conversion {
        let name = file.stem.strip_suffix("_chat").unwrap_or(file.stem);
        let meta = files::read_json(&file.path.with_file_name(name.to_owned() + META_ENDING));
        convert(file.json, &meta.map_err(|error| error.to_string())?.unwrap_or_default(), name, file.time)
    }
}

/// `meta` is null if that file is missing.
fn convert(file: Value, meta: &Value, name: &str, file_time: i64) -> Conversion {
    if let Some(version) = integer(&file["schema_version"]).filter(|&version| version > SCHEMA_VERSION) {
        return Err(format!("it is a session of schema_version {version}; only {SCHEMA_VERSION} is known"));
    }
    let mut settings = file["settings"].as_object().cloned().unwrap_or_default();
    if let Some(model) = file["model"].as_str() {
        settings.insert("model".into(), model.into());
    }
    // The editor finds their schemas in the user's config.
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
    foreign(chat, "codecompanion", name, created_at, file_time)
}
