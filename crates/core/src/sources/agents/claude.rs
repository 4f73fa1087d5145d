//! Claude Code: `projects/<folder>/<session>.jsonl`, and each sub-agent's file under `<session>/subagents`.

use std::collections::HashMap;

use serde_json::Value;

use super::lines;
use super::log::{Log, items, note};
use crate::agent::Agent;
use crate::export::bundle::Bundle;
use crate::sources::{Found, Reader};

pub(super) struct Claude;

impl Reader for Claude {
    fn claims(&self, file: &Found) -> bool {
        let is_its = |record: &Value| ["parentUuid", "leafUuid"].iter().any(|field| record.get(field).is_some());
        file.records()
            .iter()
            .any(|record| is_its(record) || (record["sessionId"].is_string() && record["type"].is_string()))
    }

    fn read(&self, file: Found) -> Result<Bundle, String> {
        let is_subagent = file.stem.starts_with("agent-");
        // Each names the last record that it covers, which may be another session's.
        let mut summaries = HashMap::new();
        let mut log = lines::grow(&file, |log, record| {
            note(&mut log.facts.session, &record["sessionId"]);
            if let Some(leaf) = record["leafUuid"].as_str() {
                summaries.insert(leaf.to_owned(), record["summary"].clone());
            } else if let Some(summary) = record["uuid"].as_str().and_then(|id| summaries.get(id)) {
                note(&mut log.facts.title, summary);
            }
            log.in_subagent = is_subagent || record["isSidechain"] == true;
            add(log, &record);
        })?;
        log.facts.is_subagent = is_subagent;
        // A fork's records may still name the session that they were copied from.
        if !is_subagent && (is_uuid(file.stem) || log.facts.session.is_none()) {
            log.facts.session = Some(file.stem.into());
        }
        log.finish(Agent::Claude, file.time)
    }
}

fn add(log: &mut Log, record: &Value) {
    log.at(&record["timestamp"]);
    log.in_folder(&record["cwd"]);
    note(&mut log.facts.branch, &record["gitBranch"]);
    match record["type"].as_str().unwrap_or_default() {
        "user" => add_user(log, record),
        "assistant" => add_reply(log, record),
        "ai-title" => note(&mut log.facts.title, &record["aiTitle"]),
        "custom-title" => note(&mut log.facts.given_title, &record["customTitle"]),
        "attachment" if record["attachment"]["type"] == "queued_command" => {
            log.prompt(&text(&record["attachment"]["prompt"]));
        }
        "progress" if record["data"]["type"] == "agent_progress" => {
            log.in_subagent = true;
            add(log, &record["data"]["message"]);
        }
        _ => {}
    }
}

fn add_user(log: &mut Log, record: &Value) {
    let content = &record["message"]["content"];
    for block in items(content).iter().filter(|block| block["type"] == "tool_result") {
        log.result(&block["tool_use_id"], &text(&block["content"]), block["is_error"] == true);
    }
    if record["isCompactSummary"] == true {
        log.compacted(&text(content));
    } else if record["isMeta"] != true {
        log.prompt_after(&text(content), record["parentUuid"].as_str());
    }
}

fn add_reply(log: &mut Log, record: &Value) {
    let (message, usage) = (&record["message"], &record["message"]["usage"]);
    // Notices and errors, which no model wrote.
    if message["model"] == "<synthetic>" {
        return;
    }
    if !log.in_subagent {
        note(&mut log.facts.model, &message["model"]);
    }
    log.reply(message["content"].as_str().unwrap_or_default());
    for block in items(&message["content"]) {
        match block["type"].as_str().unwrap_or_default() {
            "text" => log.reply(block["text"].as_str().unwrap_or_default()),
            "thinking" => log.reasoning(block["thinking"].as_str().unwrap_or_default()),
            "tool_use" => log.call(&block["id"], &block["name"], &block["input"]),
            _ => {}
        }
    }
    let input = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"].map(|name| &usage[name]);
    log.usage(message["id"].as_str().unwrap_or_default(), &input, &[&usage["output_tokens"]]);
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
