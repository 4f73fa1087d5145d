//! Gemini CLI: `tmp/<project>/chats/session-*.jsonl`, in which a message is written again whenever it changes, or
//! `session-*.json` with the final messages. A sub-agent's file is in `chats/<parent's session>`.

mod project;

use std::collections::VecDeque;
use std::path::Path;

pub use project::folder_hash;
use rustc_hash::FxHashMap;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::branches::Place;
use super::builder::Builder;
use super::info::set_text;
use super::program::{Program, above, option};
use super::{Agent, Outcome, Reader, Source, Subfolder, accounts, document, in_home, jsonl, prompts, text, variable};
use crate::chat::text_of;
use crate::code::edits::State;
use crate::json::items;
use crate::sources::file_name;

/// The reply that Gemini CLI inserts after a compaction summary, and the one for a reply that was interrupted.
const STOCK_REPLIES: [&str; 2] =
    ["Got it. Thanks for the additional context!", "[The previous response was interrupted before it completed.]"];
/// How the prompts begin with which Gemini CLI steers the model.
const NUDGES: [&str; 2] = ["System: Please continue", "System: Potential loop detected"];
/// How the instructions to its sub-agents began, while their files had no `kind`.
const DELEGATIONS: [&str; 2] =
    ["Your task is to do a deep investigation", "Your task is to answer the following question"];
/// A message is taken as final once this many have followed it.
const UNSETTLED: usize = 100;

pub static AGENT: Agent = Agent {
    name: "gemini",
    title: "Gemini CLI",
    adapter: "gemini_cli",
    home: || variable("GEMINI_CLI_HOME").map(|home| home.join(".gemini")).or_else(|| in_home(".gemini")),
    folders: &[
        Subfolder { path: "tmp", depth: 6, watched_depth: 2 },
        // Where it writes from inside its sandbox on macOS.
        Subfolder { path: "../.cache/.gemini/tmp", depth: 6, watched_depth: 2 },
    ],
    is_session_file: |path| {
        let (name, is_in_chats) = (file_name(path), path.ancestors().skip(1).take(2).any(|it| it.ends_with("chats")));
        (is_in_chats && name.ends_with(".jsonl")) || (name.starts_with("session-") && name.ends_with(".json"))
    },
    reader: &Gemini,
    program: Program {
        resume: |session| option("--resume", session),
        start: |prompt, folder| {
            ["--prompt-interactive", prompt, "--include-directories", folder].map(Into::into).into()
        },
        look_at: |file| Some(("GEMINI_CLI_HOME", above(file, &[".gemini"])?)),
    },
};

struct Gemini;

impl Reader for Gemini {
    fn claims(&self, record: &Value) -> bool {
        record["sessionId"].is_string() && record["projectHash"].is_string()
    }

    /// A file's name has only the start of the id.
    fn holds(&self, path: &Path, session: &str) -> bool {
        let (name, start) = (file_name(path), String::from_iter(session.chars().take(8)));
        name.starts_with("session-") && name.contains(&format!("-{start}.json"))
    }

    fn read(&self, source: &Source, builder: &mut Builder) -> Outcome {
        let is_document = !file_name(source.path).ends_with(".jsonl");
        let (unsettled, seen) = Default::default();
        let mut replay = Replay { source, is_document, has_kind: false, unsettled, seen, is_repeating: false };
        if is_document {
            document::read(source.path, |record, _| replay.add(builder, record))?;
        } else {
            jsonl::read(source.path, jsonl::WHOLE, builder, |builder, record| replay.add(builder, record))?;
        }
        replay.settle(builder, 0);
        builder.info.folder_hash.take_if(|_| builder.info.folder.is_some());
        Ok(())
    }
}

/// Gives the builder the last version of each message. The records with which the agent saves tokens (`$patch`, and
/// setting `messages` anew) remove nothing.
struct Replay<'a> {
    source: &'a Source<'a>,
    is_document: bool,
    /// Whether the header says if the session is a sub-agent's.
    has_kind: bool,
    /// The latest messages, which may yet be written again.
    unsettled: VecDeque<Value>,
    seen: Seen,
    /// Whether the agent is writing earlier messages again under new ids, as it does after a compaction.
    is_repeating: bool,
}

/// The place before each settled message, by the hash of its id and by that of its words.
#[derive(Default)]
struct Seen {
    ids: FxHashMap<u64, Place>,
    words: FxHashMap<u64, Place>,
}

impl Replay<'_> {
    fn add(&mut self, builder: &mut Builder, mut record: Value) {
        if record["id"].is_string() {
            return self.put(builder, record);
        }
        if let Some(id) = record["$rewindTo"].as_str() {
            self.settle(builder, 0);
            if let Some(&place) = self.seen.ids.get(&xxh3_64(id.as_bytes())) {
                builder.withdraw_after(place);
                // A message that is written after this is new, whatever its id.
                self.seen.ids.retain(|_, before| *before < place);
            }
            return;
        }
        if let Some(patch) = record.get("$patch") {
            self.is_repeating &= patch["removeIds"].is_null();
            return;
        }
        let mut header = record.get_mut("$set").map(Value::take).unwrap_or_else(|| {
            self.begin(builder, &record);
            record
        });
        set_text(&mut builder.info.title, &header["summary"]);
        if let Some(Value::Array(messages)) = header.get_mut("messages").map(Value::take).filter(|it| it[0].is_object())
        {
            // These versions may be shortened, so they count only for a call's result that had not come yet.
            for earlier in &mut self.unsettled {
                let lacks_result = items(&earlier["toolCalls"]).iter().any(|call| call["result"].is_null());
                let later =
                    messages.iter().rfind(|it| lacks_result && it["id"] == earlier["id"] && it["toolCalls"].is_array());
                later.into_iter().for_each(|later| earlier["toolCalls"] = later["toolCalls"].clone());
            }
            self.settle(builder, 0);
            self.is_repeating = !self.seen.ids.is_empty();
            messages.into_iter().for_each(|message| self.put(builder, message));
            self.is_repeating = false;
        }
    }

    fn begin(&mut self, builder: &mut Builder, header: &Value) {
        let (path, Some(id)) = (self.source.path, header["sessionId"].as_str()) else {
            return builder.skip(header.as_object().and_then(|it| it.keys().next()).map_or("", String::as_str), "");
        };
        (builder.info.session, self.has_kind) = (Some(id.into()), header["kind"].is_string());
        set_text(&mut builder.info.folder_hash, &header["projectHash"]);
        builder.in_folder(&project::folder(path, text(&header["projectHash"])).into());
        if header["kind"] == "subagent" {
            let parent = path.parent().filter(|folder| folder.parent().is_some_and(|it| it.ends_with("chats")));
            // Before sub-agents had folders, their files had their parent's id.
            let own = if parent.is_some() { id.into() } else { file_name(path) };
            builder.in_subagent_file(&own, Some(parent.map(file_name).as_deref().unwrap_or(id)));
        }
    }

    fn put(&mut self, builder: &mut Builder, message: Value) {
        let (id, said) = (xxh3_64(text(&message["id"]).as_bytes()), said(&message));
        builder.at(&message["timestamp"]);
        if let Some(earlier) = self.unsettled.iter_mut().rfind(|earlier| earlier["id"] == message["id"]) {
            *earlier = message;
            return;
        } else if self.seen.ids.contains_key(&id) {
            return;
        } else if is_summary(&message, &said) {
            self.settle(builder, 0);
            self.is_repeating = !self.is_document;
        } else if self.is_repeating && (said.is_empty() || is_stock(&message, &said)) && message["toolCalls"].is_null()
        {
            return;
        } else if let Some(&place) = self.seen.words.get(&words(&message, &said)).filter(|_| self.is_repeating) {
            self.seen.ids.insert(id, place);
            return;
        } else {
            self.is_repeating = false;
        }
        self.unsettled.push_back(message);
        self.settle(builder, UNSETTLED);
    }

    /// Adds all but the last `count` messages.
    fn settle(&mut self, builder: &mut Builder, count: usize) {
        for message in self.unsettled.drain(..self.unsettled.len().saturating_sub(count)) {
            let (said, place) = (said(&message), builder.branches.tip());
            if self.seen.ids.is_empty() && !self.has_kind && DELEGATIONS.iter().any(|start| said.starts_with(start)) {
                let parent = builder.info.session.clone();
                parent.inspect(|parent| builder.in_subagent_file(&file_name(self.source.path), Some(parent)));
            }
            self.seen.ids.insert(xxh3_64(text(&message["id"]).as_bytes()), place);
            self.seen.words.insert(words(&message, &said), place);
            add(builder, &message, &said);
        }
    }
}

/// A hash of what a message says and calls, which stays when it is written under a new id.
fn words(message: &Value, said: &str) -> u64 {
    let call = if said.is_empty() { &message["toolCalls"][0]["id"] } else { &Value::Null };
    xxh3_64(format!("{}{call}{said}", message["type"]).as_bytes())
}

/// A message's text, less the files that the agent has added to a prompt.
fn said(message: &Value) -> String {
    let content = message.get("displayContent").filter(|shown| !shown.is_null()).unwrap_or(&message["content"]);
    let parts = items(content).iter().filter(|part| part["thought"] != true).chain([content]);
    let texts = parts.filter_map(|part| part.as_str().or(part["text"].as_str()));
    let is_context = |part: &&str| {
        let whole = |tag| prompts::element(part, tag).is_some_and(|(_, rest)| rest.trim().is_empty());
        message["type"] == "user" && (whole("session_context") || whole("hook_context"))
    };
    let whole = texts.filter(|part| !is_context(part)).collect::<Vec<_>>().join("\n");
    let files = whole.split_once("\n--- Content from referenced files ---").filter(|_| message["type"] == "user");
    files.map_or(&*whole, |(typed, _)| typed).trim().into()
}

fn is_summary(message: &Value, said: &str) -> bool {
    // The model may think aloud before its summary, but says nothing after it.
    let summary = said.strip_suffix("```").unwrap_or(said).trim_end();
    let has_tag = said.starts_with("<state_snapshot>") || said.contains("\n<state_snapshot>");
    message["type"] == "user" && has_tag && summary.ends_with("</state_snapshot>")
}

fn is_stock(message: &Value, said: &str) -> bool {
    match text(&message["type"]) {
        "user" => NUDGES.iter().any(|start| said.starts_with(start)),
        _ => STOCK_REPLIES.contains(&said),
    }
}

fn add(builder: &mut Builder, message: &Value, said: &str) {
    builder.at(&message["timestamp"]);
    match text(&message["type"]) {
        _ if is_stock(message, said) => {}
        "user" if is_summary(message, said) => builder.compacted(said),
        // A command of the user's own has its prompt as its content, and is only displayed as a command.
        "user" if message["displayContent"].is_null() && prompts::only_steers(said) => {}
        "user" => builder.prompt(said, None),
        "gemini" => add_reply(builder, message, said),
        kind => builder.skip(kind, "info warning error"),
    }
}

fn add_reply(builder: &mut Builder, message: &Value, said: &str) {
    set_text(&mut builder.info.model, &message["model"]);
    for thought in items(&message["thoughts"]) {
        builder.reasoning(format!("{}\n{}", text_of(&thought["subject"]), text_of(&thought["description"])).trim());
    }
    builder.reply(said);
    items(&message["toolCalls"]).iter().for_each(|call| add_call(builder, call));
    builder.end_reasoning();
    let tokens = &message["tokens"];
    builder.usage(text(&message["id"]), &[&tokens["input"]], &[&tokens["output"], &tokens["thoughts"]]);
}

fn add_call(builder: &mut Builder, call: &Value) {
    let (id, display, has_failed) = (&call["id"], &call["resultDisplay"], call["status"] != "success");
    if let Some(hash) = builder.info.folder_hash.as_ref().filter(|_| builder.info.folder.is_none()) {
        let paths = call["args"].as_object().into_iter().flat_map(|it| it.values()).chain([&display["filePath"]]);
        builder.in_folder(&project::among_ancestors(paths.filter_map(Value::as_str), hash).into());
    }
    builder.call(id, &call["name"], &call["args"]);
    if !has_failed && display["newContent"].is_string() {
        let path = display["filePath"].as_str().unwrap_or(text(&call["args"]["file_path"]));
        let (original, said) = (&display["originalContent"], call["result"].to_string());
        // A new file's original is empty, or null.
        let is_new =
            display["isNewFile"].as_bool().unwrap_or_else(|| text(original).is_empty() && said.contains("reated"));
        let before = if is_new { State::Absent } else { accounts::file(original) };
        builder.edited(id, path, &before, &accounts::file(&display["newContent"]));
    }
    // Some tools answer in further parts, after a stock response.
    let texts = items(&call["result"]).iter().filter_map(|part| {
        let response = &part["functionResponse"]["response"];
        [&response["output"], &response["error"], &part["text"], part].into_iter().find_map(Value::as_str)
    });
    if !call["result"].is_null() {
        builder.result(id, &texts.chain(call["result"].as_str()).collect::<Vec<_>>().join("\n"), has_failed);
    }
}
