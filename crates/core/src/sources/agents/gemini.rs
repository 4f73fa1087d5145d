//! Gemini CLI: `tmp/<project>/chats/session-*.jsonl`, in which a message is written again whenever it changes, or
//! `session-*.json` with the final messages. A sub-agent's file is in `chats/<parent's session>`.

use std::collections::HashMap;

use serde_json::Value;

use super::builder::{Builder, set_text};
use super::{Agent, Reader, in_home, jsonl, variable};
use crate::chat::text_of;
use crate::files;
use crate::json::items;
use crate::sources::{SourceFile, file_name};

const REWIND: &str = "$rewindTo";
/// The reply that Gemini CLI inserts after a compaction summary.
const ACKNOWLEDGEMENT: &str = "Got it. Thanks for the additional context!";

pub static AGENT: Agent = Agent {
    name: "gemini",
    title: "Gemini CLI",
    adapter: "gemini_cli",
    home: || variable("GEMINI_CLI_HOME").map(|home| home.join(".gemini")).or_else(|| in_home(".gemini")),
    folders: &["tmp"],
    depth: 6,
    watched_depth: 2,
    is_session_file: |path| {
        let (name, is_in_chats) = (file_name(path), path.ancestors().skip(1).take(2).any(|it| it.ends_with("chats")));
        (is_in_chats && name.ends_with(".jsonl")) || (name.starts_with("session-") && name.ends_with(".json"))
    },
    reader: &Gemini,
};

struct Gemini;

impl Reader for Gemini {
    fn claims(&self, file: &SourceFile) -> bool {
        file.records().iter().any(|record| record["sessionId"].is_string() && record["projectHash"].is_string())
    }

    fn read(&self, file: SourceFile) -> Result<Builder, String> {
        let (mut builder, mut replay) = (Builder::default(), Replay::default());
        let mut pointers = file.path.ancestors().skip(2).take(2).map(|folder| folder.join(".project_root"));
        builder
            .in_folder(&pointers.find_map(|pointer| files::read_text(&pointer).ok()?).as_deref().map(str::trim).into());
        if file.json.is_object() {
            replay.add(&mut builder, file.json);
        } else if file_name(file.path).ends_with(".json") {
            replay
                .add(&mut builder, files::read_json(file.path).map_err(|error| error.to_string())?.unwrap_or_default());
        } else {
            jsonl::each(file.path, 0..u64::MAX, |record| replay.add(&mut builder, record))
                .map_err(|it| it.to_string())?;
        }
        if builder.info.is_subagent {
            (builder.info.session, builder.in_subagent) = (file.path.parent().map(file_name), true);
        }
        replay.messages.iter().for_each(|message| add(&mut builder, message));
        Ok(builder)
    }
}

/// The last version of each message, with the rewinds between them. The records with which the agent saves tokens
/// (`$patch`, and setting `messages` anew) remove nothing.
#[derive(Default)]
struct Replay {
    messages: Vec<Value>,
    places: HashMap<String, usize>,
}

impl Replay {
    fn add(&mut self, builder: &mut Builder, record: Value) {
        if record[REWIND].is_string() {
            self.messages.push(record);
        } else if record["id"].is_string() {
            self.put(record);
        } else {
            let header = record.get("$set").unwrap_or(&record);
            set_text(&mut builder.info.session, &header["sessionId"]);
            set_text(&mut builder.info.title, &header["summary"]);
            builder.info.is_subagent |= header["kind"] == "subagent";
            for message in items(&header["messages"]) {
                if message["id"].as_str().is_some_and(|id| !self.places.contains_key(id)) {
                    self.put(message.clone());
                }
            }
        }
    }

    fn put(&mut self, message: Value) {
        let id = message["id"].as_str().unwrap_or_default().to_owned();
        match *self.places.entry(id).or_insert(self.messages.len()) {
            at if at < self.messages.len() => self.messages[at] = message,
            _ => self.messages.push(message),
        }
    }
}

fn add(builder: &mut Builder, message: &Value) {
    builder.at(&message["timestamp"]);
    let said = text(message.get("displayContent").filter(|shown| !shown.is_null()).unwrap_or(&message["content"]));
    match message["type"].as_str().unwrap_or_default() {
        "user" if said.contains("<state_snapshot>") => builder.compacted(&said),
        "user" => {
            let typed = said.split_once("--- Content from referenced files ---").map_or(&*said, |(typed, _)| typed);
            builder.prompt_after(typed, message["id"].as_str());
        }
        "gemini" if said != ACKNOWLEDGEMENT => add_reply(builder, message, &said),
        _ => message[REWIND].as_str().into_iter().for_each(|id| builder.withdraw(id)),
    }
}

fn add_reply(builder: &mut Builder, message: &Value, said: &str) {
    set_text(&mut builder.info.model, &message["model"]);
    for thought in items(&message["thoughts"]) {
        builder.reasoning(format!("{}\n{}", text_of(&thought["subject"]), text_of(&thought["description"])).trim());
    }
    builder.reply(said);
    for call in items(&message["toolCalls"]) {
        builder.call(&call["id"], &call["name"], &call["args"]);
        let response = &call["result"][0]["functionResponse"]["response"];
        let output = [&response["output"], &response["error"], &call["result"]].into_iter().find(|it| !it.is_null());
        output.inspect(|output| builder.result(&call["id"], &text_of(output), call["status"] != "success"));
    }
    let tokens = &message["tokens"];
    builder.usage(&text_of(&message["id"]), &[&tokens["input"]], &[&tokens["output"], &tokens["thoughts"]]);
}

fn text(content: &Value) -> String {
    let parts = items(content).iter().filter(|part| part["thought"] != true).chain([content]);
    parts.filter_map(|part| part.as_str().or(part["text"].as_str())).collect::<Vec<_>>().join("\n")
}
