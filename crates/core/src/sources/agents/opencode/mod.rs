//! opencode: every session is in one SQLite file, `opencode.db`, and was once in the files under `storage`.
//! `opencode export` prints a session as JSON, and the other two are read in that form.

mod database;
mod storage;

use std::path::Path;

use serde_json::Value;

use super::accounts::{self, Hunk};
use super::branches::Place;
use super::builder::Builder;
use super::info::set_text;
use super::program::{Program, option};
use super::{Agent, Listed, Outcome, Reader, Source, Subfolder, document, in_home, sqlite, stamp_of, text, variable};
use crate::chat::text_of;
use crate::code::edits::State;
use crate::json::items;
use crate::sources::file_name;

const SKIPPED: &str = "idle synthetic system agent-switched model-switched location-switched skill";
const SKIPPED_PARTS: &str = "part/text part/step-start part/step-finish part/snapshot part/retry part/patch part/file
    part/agent part/compaction part/subtask";

pub static AGENT: Agent = Agent {
    name: "opencode",
    title: "opencode",
    adapter: "opencode",
    home: || {
        let folder = variable("XDG_DATA_HOME").or_else(|| in_home(".local/share"))?.join("opencode");
        Some(variable("OPENCODE_DB").map(|database| folder.join(database)).unwrap_or(folder))
    },
    folders: &[
        // Beside its database, opencode keeps snapshots of whole projects.
        Subfolder { path: "", depth: 0, watched_depth: 0 },
        Subfolder { path: "storage/session", depth: 1, watched_depth: 1 },
    ],
    is_session_file: |path| {
        (file_name(path).starts_with("opencode") && is_database(path)) || storage::root(path).is_some()
    },
    reader: &Opencode,
    program: Program {
        resume: |session| option("--session", session),
        start: |prompt, _| option("--prompt", prompt),
        look_at: |file| is_database(file).then_some(("OPENCODE_DB", file)),
    },
};

struct Opencode;

impl Reader for Opencode {
    fn claims(&self, record: &Value) -> bool {
        let is_export = record["info"]["id"].is_string() && record["messages"].is_array();
        is_export || (text(&record["id"]).starts_with("ses") && record["time"].is_object() && record["type"].is_null())
    }

    fn stamp(&self, path: &Path) -> i64 {
        if is_database(path) { sqlite::stamp(path) } else { stamp_of(path) + storage::stamp(path) }
    }

    fn list(&self, path: &Path) -> Outcome<Vec<Listed>> {
        let whole = || vec![Listed { part: String::new(), stamp: self.stamp(path) }];
        Ok(if is_database(path) { database::list(path)? } else { whole() })
    }

    fn read(&self, source: &Source, builder: &mut Builder) -> Outcome {
        // An export may only be older than the copy.
        builder.erases_turns = is_database(source.path) || storage::root(source.path).is_some();
        // The first of the messages that `/undo` has withdrawn, which stay until the next prompt; and the place before it.
        let (mut reverted, mut kept) = (Value::Null, None::<Place>);
        let mut receive = |mut record: Value, is_header: bool| {
            if is_header {
                reverted = record["info"]["revert"]["messageID"].clone();
                return begin(builder, &record["info"]);
            }
            // opencode 2 has a message's fields at the top, and its parts as `content`.
            let parts = record.get_mut("parts").map(Value::take).or_else(|| record.get_mut("content").map(Value::take));
            let info = record.get("info").unwrap_or(&record);
            kept = kept.or((reverted.is_string() && info["id"] == reverted).then(|| builder.branches.tip()));
            add(builder, info, items(&parts.unwrap_or_default()));
        };
        match storage::root(source.path) {
            _ if is_database(source.path) => database::read(source.path, source.part, &mut receive)?,
            Some(root) => storage::read(root, source.path, &mut receive)?,
            None => document::read(source.path, receive)?,
        }
        kept.inspect(|&place| builder.withdraw_after(place));
        Ok(())
    }
}

fn is_database(path: &Path) -> bool {
    file_name(path).ends_with(".db")
}

fn begin(builder: &mut Builder, info: &Value) {
    set_text(&mut builder.info.session, &info["id"]);
    set_text(&mut builder.info.title, &info["title"]);
    set_text(&mut builder.info.version, &info["version"]);
    builder.in_folder(info.get("directory").unwrap_or(&info["location"]["directory"]));
    info["parentID"].as_str().inspect(|parent| builder.in_subagent_file(text(&info["id"]), Some(parent)));
    // `opencode run` forbids the model to ask the user.
    let denies_questions = |rule: &Value| rule["permission"] == "question" && rule["action"] == "deny";
    builder.info.mark_headless(items(&info["permission"]).iter().any(denies_questions));
}

fn add(builder: &mut Builder, info: &Value, parts: &[Value]) {
    builder.at(&info["time"]["created"]);
    builder.in_folder(&info["path"]["cwd"]);
    let said = || {
        let texts = parts.iter().filter(|part| is_said(part)).map(|part| text(&part["text"]));
        texts.chain(info["text"].as_str()).collect::<Vec<_>>().join("\n")
    };
    match text(info.get("role").unwrap_or(&info["type"])) {
        "user" if said().trim().is_empty() && parts.iter().any(|part| part["type"] == "file") => {
            builder.prompt("[image]", None)
        }
        "user" => builder.prompt(&said(), None),
        "assistant" if info["summary"] == true => builder.compacted(&said()),
        "assistant" => add_reply(builder, info, parts),
        "compaction" => builder.compacted(text(&info["summary"])),
        "shell" => builder.shell(text(&info["command"]), text(info["output"].get("output").unwrap_or(&info["output"]))),
        kind => builder.skip(kind, SKIPPED),
    }
}

fn is_said(part: &Value) -> bool {
    part["type"] == "text" && part["synthetic"] != true && part["ignored"] != true
}

fn add_reply(builder: &mut Builder, info: &Value, parts: &[Value]) {
    set_text(&mut builder.info.model, info.get("modelID").unwrap_or(&info["model"]["id"]));
    for part in parts {
        builder.at(&part["state"]["time"]["start"]);
        match text(&part["type"]) {
            "text" if is_said(part) => builder.reply(&text_of(&part["text"])),
            "reasoning" => builder.reasoning(&text_of(&part["text"])),
            "tool" => add_call(builder, part),
            kind => builder.skip(&format!("part/{kind}"), SKIPPED_PARTS),
        }
    }
    builder.end_reasoning();
    let (tokens, cache) = (&info["tokens"], &info["tokens"]["cache"]);
    let input = [&tokens["input"], &cache["read"], &cache["write"]];
    builder.usage(text(&info["id"]), &input, &[&tokens["output"], &tokens["reasoning"]]);
}

fn add_call(builder: &mut Builder, part: &Value) {
    let (state, id) = (&part["state"], part.get("callID").unwrap_or(&part["id"]));
    let (metadata, status) = (&state["metadata"], text(&state["status"]));
    builder.call(id, part.get("tool").unwrap_or(&part["name"]), &state["input"]);
    let fields = [&state["output"], &state["error"]["message"], &state["error"], &state["content"]];
    let output = fields.into_iter().map(text_of).find(|output| !output.is_empty()).unwrap_or_default();
    if status == "completed" {
        if metadata["exists"] == false || output.starts_with("Created file successfully") {
            builder.created(id);
        }
        items(&metadata["files"])
            .iter()
            .chain(metadata.get("filediff"))
            .for_each(|file| add_account(builder, id, file));
    }
    if !matches!(status, "pending" | "running" | "streaming") {
        builder.result(id, &output, status != "completed");
    }
}

/// Earlier releases give the whole file before and after, and later ones a diff.
fn add_account(builder: &mut Builder, id: &Value, file: &Value) {
    let (path, moved_to) = (text(file.get("filePath").unwrap_or(&file["file"])), file["movePath"].as_str());
    let hunks = Hunk::parse(text(file.get("patch").unwrap_or(&file["diff"])));
    let [before, after] = ["before", "after"].map(|side| accounts::file(&file[side]));
    match text(file.get("type").unwrap_or(&file["status"])) {
        "add" | "added" if after == State::Unknown => builder.created_at(id, path),
        "add" | "added" => builder.edited(id, path, &State::Absent, &after),
        "delete" | "deleted" => builder.edited(id, path, &before, &State::Absent),
        _ if before == State::Unknown => {
            moved_to.inspect(|new_path| builder.moved(id, path, new_path));
            builder.patched(id, moved_to.unwrap_or(path), hunks);
        }
        _ => match moved_to {
            Some(new_path) => {
                builder.edited(id, path, &before, &State::Absent);
                builder.edited(id, new_path, &State::Absent, &after);
            }
            None => builder.edited(id, path, &before, &after),
        },
    }
}
