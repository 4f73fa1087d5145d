//! Reads the files that opencode kept before it had a database: `session/<project>/<session>.json`,
//! `message/<session>/*.json` and `part/<message>/*.json`, all under `storage`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::sources::agents::stamp_of;
use crate::{Result, files};

/// The `storage` folder, if `file` is a session's in it.
pub fn root(file: &Path) -> Option<&Path> {
    let sessions = file.ancestors().nth(2).filter(|folder| folder.ends_with("storage/session"))?;
    sessions.parent().filter(|_| file.extension().is_some_and(|ending| ending == "json"))
}

/// A number that changes when the session gets a message, or its last message a part.
pub fn stamp(file: &Path) -> i64 {
    let Some(root) = root(file) else { return 0 };
    let messages = below(root, "message", file);
    stamp_of(&messages) + json_files(&messages).last().map_or(0, |last| stamp_of(&below(root, "part", last)))
}

/// Gives `receive` the session's header, with true, and then each message, as `opencode export` would print them.
pub fn read(root: &Path, file: &Path, receive: &mut dyn FnMut(Value, bool)) -> Result<()> {
    receive(json!({ "info": files::read_json(file)? }), true);
    // A file that cannot be read counts as a record of no known kind.
    let read = |path: &PathBuf| files::read_json(path).ok().flatten().unwrap_or_default();
    let mut messages: Vec<_> =
        json_files(&below(root, "message", file)).into_iter().map(|it| (read(&it), it)).collect();
    messages.sort_by_key(|(info, _)| info["time"]["created"].as_i64());
    for (info, path) in messages {
        let parts: Vec<_> = json_files(&below(root, "part", &path)).iter().map(read).collect();
        receive(json!({ "info": info, "parts": parts }), false);
    }
    Ok(())
}

/// The folder of this `kind` that is named after the file `owner`.
fn below(root: &Path, kind: &str, owner: &Path) -> PathBuf {
    root.join(kind).join(owner.file_stem().unwrap_or_default())
}

/// By name, which is in order of time.
fn json_files(folder: &Path) -> Vec<PathBuf> {
    let names = files::list(folder).unwrap_or_default().into_iter().map(|(name, _)| name);
    let mut paths: Vec<_> = names.filter(|name| name.ends_with(".json")).map(|name| folder.join(name)).collect();
    paths.sort_unstable();
    paths
}
