//! Claude Code: `projects/<folder>/<session>.jsonl`, and each sub-agent's file under `<session>/subagents`.

use std::collections::HashMap;

use serde_json::Value;

use super::builder::{Builder, set_text};
use super::{Agent, Reader, in_home, jsonl, variable};
use crate::json::items;
use crate::sources::{SourceFile, file_name};

pub static AGENT: Agent = Agent {
    name: "claude",
    title: "Claude Code",
    adapter: "claude_code",
    home: || variable("CLAUDE_CONFIG_DIR").or_else(|| in_home(".claude")),
    folders: &["projects"],
    depth: 6,
    watched_depth: 1,
    // A workflow's journal is among its sub-agents' files, but is no session.
    is_session_file: |path| file_name(path).ends_with(".jsonl") && !path.ends_with("journal.jsonl"),
    reader: &Claude,
};

struct Claude;

impl Reader for Claude {
    fn claims(&self, file: &SourceFile) -> bool {
        let is_its = |record: &Value| ["parentUuid", "leafUuid"].iter().any(|field| record.get(field).is_some());
        file.records()
            .iter()
            .any(|record| is_its(record) || (record["sessionId"].is_string() && record["type"].is_string()))
    }

    fn read(&self, file: SourceFile) -> Result<Builder, String> {
        let is_subagent = file.stem.starts_with("agent-");
        // Summaries by the id of the last record that each covers, which may be another session's.
        let mut summaries = HashMap::new();
        let mut builder = jsonl::read_appended(&file, |builder, record| {
            set_text(&mut builder.info.session, &record["sessionId"]);
            if let Some(leaf) = record["leafUuid"].as_str() {
                summaries.insert(leaf.to_owned(), record["summary"].clone());
            } else if let Some(summary) = record["uuid"].as_str().and_then(|id| summaries.get(id)) {
                set_text(&mut builder.info.title, summary);
            }
            builder.in_subagent = is_subagent || record["isSidechain"] == true;
            add(builder, &record);
        })?;
        builder.info.is_subagent = is_subagent;
        // A fork's records may still name the session that they were copied from.
        if !is_subagent && (is_uuid(file.stem) || builder.info.session.is_none()) {
            builder.info.session = Some(file.stem.into());
        }
        Ok(builder)
    }
}

fn add(builder: &mut Builder, record: &Value) {
    builder.at(&record["timestamp"]);
    builder.in_folder(&record["cwd"]);
    set_text(&mut builder.info.branch, &record["gitBranch"]);
    match record["type"].as_str().unwrap_or_default() {
        "user" => add_user(builder, record),
        "assistant" => add_reply(builder, record),
        "ai-title" => set_text(&mut builder.info.title, &record["aiTitle"]),
        "custom-title" => set_text(&mut builder.info.given_title, &record["customTitle"]),
        "attachment" if record["attachment"]["type"] == "queued_command" => {
            builder.prompt(&text(&record["attachment"]["prompt"]));
        }
        "progress" if record["data"]["type"] == "agent_progress" => {
            builder.in_subagent = true;
            add(builder, &record["data"]["message"]);
        }
        _ => {}
    }
}

fn add_user(builder: &mut Builder, record: &Value) {
    let content = &record["message"]["content"];
    for block in items(content).iter().filter(|block| block["type"] == "tool_result") {
        builder.result(&block["tool_use_id"], &text(&block["content"]), block["is_error"] == true);
    }
    if record["isCompactSummary"] == true {
        builder.compacted(&text(content));
    } else if record["isMeta"] != true {
        builder.prompt_after(&text(content), record["parentUuid"].as_str());
    }
}

fn add_reply(builder: &mut Builder, record: &Value) {
    let (message, usage) = (&record["message"], &record["message"]["usage"]);
    // Notices and errors, which no model wrote.
    if message["model"] == "<synthetic>" {
        return;
    }
    if !builder.in_subagent {
        set_text(&mut builder.info.model, &message["model"]);
    }
    builder.reply(message["content"].as_str().unwrap_or_default());
    for block in items(&message["content"]) {
        match block["type"].as_str().unwrap_or_default() {
            "text" => builder.reply(block["text"].as_str().unwrap_or_default()),
            "thinking" => builder.reasoning(block["thinking"].as_str().unwrap_or_default()),
            "tool_use" => builder.call(&block["id"], &block["name"], &block["input"]),
            _ => {}
        }
    }
    let input = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"].map(|name| &usage[name]);
    builder.usage(message["id"].as_str().unwrap_or_default(), &input, &[&usage["output_tokens"]]);
}

fn text(content: &Value) -> String {
    let blocks = items(content).iter().filter_map(|block| match block["type"].as_str()? {
        "text" => block["text"].as_str(),
        "image" => Some("[image]"),
        _ => None,
    });
    content.as_str().into_iter().chain(blocks).collect::<Vec<_>>().join("\n")
}

fn is_uuid(name: &str) -> bool {
    name.len() == 36 && name.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}
