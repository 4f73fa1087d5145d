//! pi: `agent/sessions/<folder>/<time>_<session>.jsonl`, whose entries form a tree.

use std::path::Path;

use serde_json::Value;

use super::accounts::Hunk;
use super::builder::Builder;
use super::info::set_text;
use super::program::Program;
use super::tree::Tree;
use super::{Agent, Outcome, Reader, Source, Subfolder, in_home, jsonl, prompts, text, variable};
use crate::chat::text_of;
use crate::json::items;
use crate::sources::file_name;

const SKIPPED: &str = "custom custom_message thinking_level_change label usage context_edit
    message/system message/custom message/hookMessage";
/// How an extension begins the names of the sessions in which it runs sub-agents.
const SUBAGENT: &str = "subagent-";

pub static AGENT: Agent = Agent {
    name: "pi",
    title: "pi",
    adapter: "pi",
    home: || {
        let sessions = variable("PI_CODING_AGENT_DIR").map(|folder| folder.join("sessions"));
        variable("PI_CODING_AGENT_SESSION_DIR").or(sessions).or_else(|| in_home(".pi/agent/sessions"))
    },
    // The user can move the sessions to a folder of any name, so the home is that folder, or one above it.
    folders: &[Subfolder { path: "", depth: 5, watched_depth: 3 }],
    is_session_file: |path| {
        let name = file_name(path);
        name.ends_with(".jsonl") && name.starts_with(|c: char| c.is_ascii_digit()) && name.contains('_')
    },
    reader: &Pi,
    program: Program {
        resume: |session| vec!["--session".into(), session.into()],
        start: |prompt, _| vec![prompt.into()],
        look_at: |file| Some(("PI_CODING_AGENT_SESSION_DIR", file.parent()?)),
    },
};

struct Pi;

impl Reader for Pi {
    fn claims(&self, record: &Value) -> bool {
        record["type"] == "session" && record["id"].is_string() && record["cwd"].is_string()
    }

    fn read(&self, source: &Source, builder: &mut Builder) -> Outcome {
        let (mut tree, mut began) = (Tree::default(), String::new());
        Ok(jsonl::read_appended(source, builder, |builder, entry| {
            builder.at(&entry["timestamp"]);
            if entry["type"] == "session" {
                began = text(&entry["timestamp"]).into();
                return begin(builder, &entry);
            }
            let (id, parent) = (&entry["id"], &entry["parentId"]);
            if tree.is_repeat(builder, id) {
                return;
            }
            // Any entry that does not follow the last one begins a branch. In version 1, none has a parent.
            let is_first = id.is_string() && entry.get("parentId").is_some_and(Value::is_null);
            let is_last = builder.info.recent.is_empty() || Tree::is_latest(builder, parent);
            builder.must_restart |= builder.is_resumed && id.is_string() && !is_last;
            let place = tree.enter(builder, id, parent).or(is_first.then_some(0));
            if let Some(place) = place.filter(|_| is_said(&entry)) {
                builder.branches.withdraw_after(place);
            }
            add(builder, &entry, &began);
            builder.end_reasoning();
            tree.add_at(builder, id, place.filter(|_| !is_said(&entry)));
        })?)
    }
}

fn is_said(entry: &Value) -> bool {
    matches!(text(&entry["type"]), "message" | "branch_summary" | "compaction")
}

fn begin(builder: &mut Builder, header: &Value) {
    set_text(&mut builder.info.session, &header["id"]);
    builder.in_folder(&header["cwd"]);
    builder.info.version = header["version"].as_u64().map(|version| format!("format {version}"));
    let parent = header["parentSession"].as_str().map(|path| file_name(Path::new(path)));
    builder.info.forked_from = parent.and_then(|name| Some(name.strip_suffix(".jsonl")?.rsplit_once('_')?.1.into()));
}

fn add(builder: &mut Builder, entry: &Value, began: &str) {
    match text(&entry["type"]) {
        "message" => add_message(builder, &entry["message"]),
        "compaction" | "branch_summary" => builder.compacted(text(&entry["summary"])),
        "model_change" => set_text(&mut builder.info.model, &entry["modelId"]),
        "session_info" => {
            set_text(&mut builder.info.given_title, &entry["name"]);
            if text(&entry["name"]).starts_with(SUBAGENT) && text(&entry["timestamp"]) >= began {
                begin_subagent(builder);
            }
        }
        kind => builder.skip(kind, SKIPPED),
    }
}

/// A sub-agent that is a fork has repeated its parent's turns so far. Any other names no parent, and so is kept as a
/// run of its own.
fn begin_subagent(builder: &mut Builder) {
    builder.info.mark_headless(true);
    if let Some((own, parent)) = builder.info.session.clone().zip(builder.info.forked_from.take()) {
        builder.must_restart |= builder.is_resumed;
        builder.forget();
        builder.in_subagent_file(&own, Some(&parent));
    }
}

fn add_message(builder: &mut Builder, message: &Value) {
    let content = &message["content"];
    match text(&message["role"]) {
        "user" => builder.prompt(&typed(content), None),
        "assistant" => add_reply(builder, message),
        "toolResult" => {
            let (id, details, has_failed) = (&message["toolCallId"], &message["details"], message["isError"] == true);
            let hunks = details["patch"].as_str().map_or_else(|| Hunk::numbered(text(&details["diff"])), Hunk::parse);
            if !has_failed && message["toolName"] == "edit" {
                let path = builder.latest_call(id).and_then(|call| call.path()).unwrap_or_default();
                builder.patched(id, &path, hunks);
            }
            builder.result(id, &text_of(content), has_failed);
        }
        "bashExecution" => builder.shell(text(&message["command"]), text(&message["output"])),
        "branchSummary" | "compactionSummary" => builder.compacted(text(&message["summary"])),
        role => builder.skip(&format!("message/{role}"), SKIPPED),
    }
}

/// pi replaces the command that calls a skill with the skill's text.
fn typed(content: &Value) -> String {
    let said = text_of(content);
    let name = said.strip_prefix("<skill name=\"").and_then(|rest| rest.split_once('"'));
    match name.zip(prompts::element(&said, "skill")) {
        Some(((name, _), (_, rest))) => format!("/skill:{name} {}", rest.trim()),
        None if said.trim().is_empty() && !items(content).is_empty() => "[image]".into(),
        None => said.into(),
    }
}

fn add_reply(builder: &mut Builder, message: &Value) {
    set_text(&mut builder.info.model, &message["model"]);
    for block in items(&message["content"]) {
        match text(&block["type"]) {
            "text" => builder.reply(text(&block["text"])),
            "thinking" => builder.reasoning(text(&block["thinking"])),
            "toolCall" => builder.call(&block["id"], &block["name"], &block["arguments"]),
            kind => builder.skip(&format!("assistant/{kind}"), ""),
        }
    }
    let usage = &message["usage"];
    let input = [&usage["input"], &usage["cacheRead"], &usage["cacheWrite"]];
    builder.usage(&message["timestamp"].to_string(), &input, &[&usage["output"]]);
}
